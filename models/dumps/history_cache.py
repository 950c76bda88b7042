"""A compressed copy of a dump's article histories, which is much faster to read again than the dump."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from models.core.progress import ProgressCallback
from models.dumps.deltas import expand_text
from models.dumps.parser import Revision
from models.dumps.reader import PROGRESS_STAGE, Dump, History
from models.dumps.record_spool import RecordSpool
from models.wikitext.titles import ARTICLE_NAMESPACE


class HistoryCache:
    """A copy takes about 2% of the XML. One that exceeds `max_bytes` is discarded."""

    def __init__(self, dump: Dump, max_bytes: int, progress: ProgressCallback) -> None:
        self.dump, self._max_bytes, self._progress = dump, max_bytes, progress
        self._spool: RecordSpool | None = RecordSpool()

    def record_histories(self) -> Iterator[History]:
        """Yield the dump's histories. The caller must consume all revisions of each."""
        for history in self.dump.iter_histories():
            if history.namespace == ARTICLE_NAMESPACE:
                history.revisions = self._record_revisions(history.title, history.revisions)
            yield history

    def replay_articles(self) -> Iterator[History]:
        """Yield the histories of articles again: from the copy, or from the dump if there is none."""
        if self._spool is None:
            histories = self.dump.iter_histories()
            yield from (history for history in histories if history.namespace == ARTICLE_NAMESPACE)
            return
        for (page_number, title), records in groupby(self._spool, itemgetter(0)):
            self._progress(PROGRESS_STAGE, page_number, self.dump.page_count)
            yield History(title, ARTICLE_NAMESPACE, _restore_revisions(records))
        self._progress(PROGRESS_STAGE, 1, 1)

    def _record_revisions(self, title: str, revisions: Iterator[Revision]) -> Iterator[Revision]:
        page, previous_text = (self.dump.page_count, title), None
        for revision in revisions:
            if self._spool is not None:
                delta, change = (0, 0, revision.text), revision.change
                if change and change.base_text is previous_text:
                    delta = change.prefix_length, change.suffix_length, change.added
                self._spool.add(
                    page, revision.id, revision.time.timestamp(), revision.user, revision.comment, delta
                )
                if self._spool.disk_bytes > self._max_bytes:
                    self._spool = None
            previous_text = revision.text
            yield revision


def _restore_revisions(records: Iterable[tuple[Any, ...]]) -> Iterator[Revision]:
    text = ""
    for _, revision_id, timestamp, user, comment, delta in records:
        text, change = expand_text(text, *delta)
        yield Revision(revision_id, datetime.fromtimestamp(timestamp, UTC), user, comment, text, change)

"""Mining labels from dumps: from the revisions in a history, and between two snapshots."""

import pickle
import shelve
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from models.core.errors import DabsmithError
from models.core.progress import ProgressCallback, ignore_progress, scale_progress
from models.dumps.dab_detection import DabDetector, has_same_dependencies
from models.dumps.fixes import add_answer_aliases, extract_labels
from models.dumps.history_cache import HistoryCache
from models.dumps.parser import Revision
from models.dumps.reader import Dump, History, Page
from models.dumps.record_spool import RecordSpool
from models.labels import LabeledPage
from models.wikitext.conventions import Conventions
from models.wikitext.links import find_links, get_redirect_target
from models.wikitext.titles import ARTICLE_NAMESPACE, TEMPLATE_NAMESPACE, TitleRules

_DEFAULT_CONVENTIONS = Conventions()
MAX_CACHE_BYTES = 1 << 30
"""The temporary disk space for copies of the histories, over all dumps."""

type TitleState = tuple[float, bool, str | None]
"""(start timestamp, whether the page is a dab page, redirect target)."""


class DabTimeline:
    """Records which titles led to a dab page at which times.

    Call `add_history` for every page, then `finalize`, before any query. Only dab pages and their redirects
    are kept in memory. If `dab_titles` is set, it replaces detection by template.
    """

    def __init__(
        self, rules: TitleRules, conventions: Conventions, dab_titles: Collection[str] | None
    ) -> None:
        self._rules = rules
        self._detector = DabDetector(rules, conventions)
        self._dab_titles = (
            None if dab_titles is None else set(filter(None, map(rules.parse_article_title, dab_titles)))
        )
        self._changes, self._redirects = RecordSpool(), RecordSpool()
        self._states: dict[str, list[TitleState]] = defaultdict(list)
        self.has_history = False
        """Whether any page has two revisions in one file, or a dab page has states from two files."""

    def add_history(self, history: History) -> datetime | None:
        """Record the state changes in `history`, and return the time of its newest revision."""
        newest = state = scanned_text = None
        for revision in history.revisions:
            if history.namespace == ARTICLE_NAMESPACE:
                redirect = get_redirect_target(revision.text, self._rules)
                if self._dab_titles is not None or redirect:
                    dependencies, scanned_text = set[str](), None
                else:
                    change = revision.change
                    if not (change and change.base_text is scanned_text and has_same_dependencies(change)):
                        dependencies = self._detector.find_dependencies(revision.text)
                    scanned_text = revision.text
                if state != (dependencies, redirect):
                    state = dependencies, redirect
                    self._changes.add(history.title, revision.time.timestamp(), dependencies, redirect)
            self.has_history |= newest is not None
            if not newest or revision.time >= newest.time:
                newest = revision
        if newest and history.namespace == TEMPLATE_NAMESPACE:
            self._detector.add_template(
                Page(history.title, TEMPLATE_NAMESPACE, None, newest.text, newest.time)
            )
        if state and state[1]:
            self._redirects.add(history.title, state[1])
        return newest.time if newest else None

    def finalize(self) -> int:
        """Compute each title's states, and return the number of pages that were ever dab pages."""
        markers = self._detector.find_markers()
        dab_pages = self._dab_titles
        if dab_pages is None:
            dab_pages = {title for title, _, dependencies, _ in self._changes if dependencies & markers}
        redirects = {title for title, _, _, redirect in self._changes if redirect in dab_pages}
        for title, time, dependencies, redirect in self._changes:
            if title in dab_pages or title in redirects:
                is_dab = (
                    bool(dependencies & markers) if self._dab_titles is None else title in self._dab_titles
                )
                self._states[title].append((time, is_dab, redirect))
        for states in self._states.values():
            states.sort(key=itemgetter(0))
            self.has_history |= len(states) > 1
        for title in dab_pages - self._states.keys():
            self._states[title].append((float("-inf"), True, None))
        return len(dab_pages)

    def was_dab(self, title: str, time: datetime) -> bool:
        """Return whether `title` led to a dab page at `time`, directly or through one redirect."""
        if title not in self._states:
            return False
        _, is_dab, redirect = self._get_state(title, time.timestamp())
        return is_dab or (redirect is not None and self._get_state(redirect, time.timestamp())[1])

    def _get_state(self, title: str, timestamp: float) -> TitleState:
        states = self._states.get(title, [])
        index = bisect_left(states, timestamp, key=itemgetter(0))
        if index < len(states) and states[index][0] == timestamp:
            return states[index]
        return states[index - 1] if index else (timestamp, False, None)

    def find_aliases(self, titles: Iterable[str]) -> dict[str, list[str]]:
        """Map each of `titles` to the page that it resolves to, followed by all redirects to that page."""
        pages = {title: title for title in titles}
        pages.update((title, target) for title, target in self._redirects if title in pages)
        aliases = {page: [page] for page in pages.values()}
        for title, target in self._redirects:
            if target in aliases:
                aliases[target].append(title)
        # A sense that now redirects to a dab page does not make that page an answer.
        return {title: aliases[page] for title, page in pages.items() if not self._is_dab_now(page)}

    def _is_dab_now(self, title: str) -> bool:
        return self._get_state(title, float("inf"))[1]


class _DatedDump(NamedTuple):
    cache: HistoryCache
    newest_time: datetime


def mine_labels(
    paths: Sequence[Path],
    dab_titles: Collection[str] | None = None,
    conventions: Conventions = _DEFAULT_CONVENTIONS,
    bot_name: str = "",
    threads: int = 1,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[LabeledPage]:
    """Yield the fixes that editors made in the dumps at `paths`, which may be in any order.

    A page that is in two files is also compared between them. There are two passes: first to build the
    `DabTimeline`, then to compare revisions.
    """
    stage = "Finding dab pages"
    # The callback reads `stage` when it is called, so it reports the second pass too.
    caches = _open_dumps(paths, threads, lambda _, completed, total: progress(stage, completed, total))
    timeline = DabTimeline(caches[0].dump.rules, conventions, dab_titles)
    dated_dumps = []
    for cache in caches:
        if newest_time := max(
            filter(None, map(timeline.add_history, cache.record_histories())), default=None
        ):
            dated_dumps.append(_DatedDump(cache, newest_time))
    if not timeline.finalize():
        raise DabsmithError(
            "No dab page was found in the dump; list them in a file, one a line, and pass it as --dab-titles."
        )

    if not timeline.has_history:
        raise DabsmithError(
            "No page has two revisions to compare; give a full-history dump, or two snapshots."
        )

    stage = "Comparing revisions"
    spool = RecordSpool()
    answers: set[str] = set()
    dated_dumps.sort(key=lambda dated_dump: dated_dump.newest_time)
    for page in _LabelMiner(timeline, conventions, bot_name).mine_dumps(dated_dumps):
        spool.add(pickle.dumps(page))
        answers.update(answer for label in page.links for answer in label.answers)
    aliases = timeline.find_aliases(answers)
    for (record,) in spool:
        yield add_answer_aliases(pickle.loads(record), aliases)


def _open_dumps(paths: Sequence[Path], threads: int, progress: ProgressCallback) -> list[HistoryCache]:
    callbacks = [scale_progress(progress, index, len(paths)) for index in range(len(paths))]
    dumps = [Dump([path], threads, callback) for path, callback in zip(paths, callbacks, strict=True)]
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise DabsmithError("A dump is given twice; name each file once.")
    if len(databases := sorted({dump.database for dump in dumps} - {""})) > 1:
        raise DabsmithError(f"The dumps are from {' and '.join(databases)}; give the files of one wiki.")
    max_bytes = MAX_CACHE_BYTES // len(dumps)
    return [HistoryCache(dump, max_bytes, callback) for dump, callback in zip(dumps, callbacks, strict=True)]


class _LabelMiner:
    def __init__(self, timeline: DabTimeline, conventions: Conventions, bot_name: str) -> None:
        self._timeline, self._conventions, self._bot_name = timeline, conventions, bot_name

    def mine_dumps(self, dated_dumps: list[_DatedDump]) -> Iterator[LabeledPage]:
        with (
            TemporaryDirectory() as temporary_directory,
            shelve.open(f"{temporary_directory}/snapshots") as previous_snapshots,
        ):
            for dated_dump in dated_dumps:
                for history in dated_dump.cache.replay_articles():
                    yield from self._mine_history(
                        history, dated_dump, previous_snapshots, dated_dump is not dated_dumps[-1]
                    )

    def _mine_history(
        self, history: History, dated_dump: _DatedDump, previous_snapshots: shelve.Shelf, has_later_dump: bool
    ) -> Iterator[LabeledPage]:
        rules, timeline = dated_dump.cache.dump.rules, self._timeline
        latest_revision, snapshot_time = previous_snapshots.get(history.title, (None, None))
        gap_end: datetime | None = None

        def iter_revisions() -> Iterator[Revision]:
            nonlocal latest_revision, gap_end
            snapshot_revision = latest_revision
            if snapshot_revision:
                yield snapshot_revision
            for revision in history.revisions:
                if not latest_revision or revision.time >= latest_revision.time:
                    gap_end = (
                        revision.time if snapshot_revision and latest_revision is snapshot_revision else None
                    )
                    latest_revision = revision
                    yield revision

        def was_dab(title: str, time: datetime) -> bool:
            # The fix may date from any time between two snapshots, so require a dab page at both ends.
            return timeline.was_dab(title, time) and (not gap_end or timeline.was_dab(title, snapshot_time))

        yield from extract_labels(
            history.title, iter_revisions(), rules, self._conventions, was_dab, self._bot_name
        )
        if has_later_dump and latest_revision:
            links = find_links(latest_revision.text, rules)
            if snapshot_time or any(timeline.was_dab(link.target, dated_dump.newest_time) for link in links):
                previous_snapshots[history.title] = latest_revision, dated_dump.newest_time

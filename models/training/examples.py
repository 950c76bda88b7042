"""Training examples: queries with their features and correct candidates."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, lengths_to_offsets
from models.labels import LabeledPage, matches_label
from models.ranking.features.matrix import FEATURE_NAMES, Features, list_candidate_titles
from models.ranking.index import CorpusIndex, batch_pages

_TITLE_CACHE_SIZE = 100_000


class Examples(NamedTuple):
    values: Array
    """A row of features for each pair."""
    is_correct: Array
    """For each pair. A query may have no correct candidate."""
    starts: Array
    """The offset of each query's pairs."""
    pages: Array
    """The node of each query's page. Cross-validation keeps the queries of a page in one fold."""

    @property
    def query_count(self) -> int:
        return len(self.pages)

    def select_queries(self, mask: Array) -> Examples:
        lengths = np.diff(self.starts)
        pair_mask = np.repeat(mask, lengths)
        return Examples(
            self.values[pair_mask],
            self.is_correct[pair_mask],
            lengths_to_offsets(lengths[mask]),
            self.pages[mask],
        )


def make_batch_examples(features: Features, is_correct: Array, page_nodes: Array) -> Examples:
    """Return the examples of a batch of pages, without the queries that have no candidate."""
    starts = np.unique(features.pairs.starts)
    pages = features.pairs.page_starts.searchsorted(starts[:-1], "right") - 1
    return Examples(features.values, is_correct, starts, page_nodes[pages])


def make_empty_examples(column_count: int = len(FEATURE_NAMES)) -> Examples:
    values = np.empty((0, column_count), np.float32)
    return Examples(values, np.empty(0, bool), np.zeros(1, np.int64), np.empty(0, np.int64))


def concatenate_examples(*parts: Examples) -> Examples:
    if len(nonempty_parts := [part for part in parts if part.query_count]) == 1:
        return nonempty_parts[0]  # The values can take hundreds of MB to copy.
    values, is_correct, starts, pages = zip(*parts, strict=True)
    lengths = np.concatenate(list(map(np.diff, starts)))
    return Examples(
        np.concatenate(values), np.concatenate(is_correct), lengths_to_offsets(lengths), np.concatenate(pages)
    )


def generate_label_examples(index: CorpusIndex, labeled_pages: Iterable[LabeledPage]) -> Iterator[Examples]:
    """Yield the examples in batches. A label on a link that is not ambiguous in `index` is skipped."""
    resolve = lru_cache(maxsize=_TITLE_CACHE_SIZE)(index.resolve_answer)
    for labeled_batch in batch_pages(labeled_pages):
        requests, answers = [], []
        for labeled_page, (page, links) in zip(
            labeled_batch, index.find_labeled_links(labeled_batch), strict=True
        ):
            if links:
                requests.append((page, links))
                answers_by_start = {label.start: label.answers for label in labeled_page.links}
                answers += [answers_by_start[link.link.start] for link in links]
        if requests:
            batch, features = index.compute_link_features(requests, with_support=False)
            titles = list_candidate_titles(index.tables.titles, batch, features.pairs)
            is_correct = [
                matches_label(title, answers[query], resolve)
                for title, query in zip(titles, features.pairs.query_indexes.tolist(), strict=True)
            ]
            page_nodes = np.array([page.node for page, _ in requests])
            yield make_batch_examples(features, np.array(is_correct, bool), page_nodes)

"""The link graph, in both directions."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from models.core.arrays import MAX_ROWS_IN_MEMORY, Array, lengths_to_offsets
from models.core.hashing import HashIndex, find_indices, hash_to_uniform
from models.core.kernels import kernel
from models.corpus.spool import Spool
from models.corpus.titles import Titles, resolve_nodes
from models.wikitext.tokenizer import IN_LEAD

INLINK_SAMPLE_SIZE = 1024
"""The expected number of source articles stored for a target that has more."""
_CHUNK_LINK_COUNT = 1 << 16
"""Small enough for the CPU cache."""


class Links(NamedTuple):
    """Each article's links, in page order."""

    starts: Array
    """Offsets into `targets` and `rows`, by article."""
    targets: Array
    """Nodes, with redirects resolved, or -1."""
    rows: Array
    """Rows of the anchor table."""


class Inlinks(NamedTuple):
    article_counts: Array
    link_counts: Array
    starts: Array
    """Offsets into `sources`, by node."""
    sources: Array
    """`2 * article`, plus 1 if the article links to the node in its lead.

    All targets are sampled with the same hash of the article, so the overlap of two samples estimates
    the overlap of the full sets.
    """


def iter_counted_masks(spool: Spool, titles: Titles) -> Iterator[tuple[slice, Array]]:
    """Yield (slice of links, whether each counts). Those on a dab page or a duplicate page do not."""
    nodes = find_indices(titles.hashes, spool.article_hashes)
    is_counted = titles.articles[nodes] == np.arange(len(nodes))
    return ((chunk, is_counted[articles]) for chunk, articles in iter_link_chunks(spool.link_starts))


def iter_link_targets(spool: Spool, titles: Titles) -> Iterator[Array]:
    """Yield `Links.targets` in chunks."""
    title_index = HashIndex(titles.hashes)
    for chunk, is_counted in iter_counted_masks(spool, titles):
        yield np.where(
            is_counted, resolve_nodes(titles, title_index.find_indices(spool.link_hashes[chunk])), -1
        )


def iter_link_chunks(link_starts: Array) -> Iterator[tuple[slice, Array]]:
    """Yield (slice of links, source article of each link), never splitting an article."""
    start = 0
    while start < len(link_starts) - 1:
        link_limit = link_starts[start] + min(MAX_ROWS_IN_MEMORY, _CHUNK_LINK_COUNT)
        end = max(start + 1, int(np.searchsorted(link_starts, link_limit, "right")) - 1)
        link_counts = np.diff(link_starts[start : end + 1])
        yield (
            slice(int(link_starts[start]), int(link_starts[end])),
            np.repeat(np.arange(start, end), link_counts),
        )
        start = end


def build_inlinks(spool: Spool, links: Links, node_count: int) -> Inlinks:
    article_counts, link_counts = np.zeros((2, node_count), np.int32)
    is_first = np.zeros(len(links.targets), bool)  # The first link to its target on its page.
    for chunk, articles in iter_link_chunks(links.starts):
        targets = links.targets[chunk]
        first_links = np.unique(articles << 32 | (targets + 1), return_index=True)[1]
        first_links = first_links[targets[first_links] >= 0]
        is_first[chunk][first_links] = True
        np.add.at(article_counts, targets[first_links], np.int32(1))
        np.add.at(link_counts, targets[targets >= 0], np.int32(1))

    def iter_samples() -> Iterator[tuple[Array, Array]]:
        for chunk, articles in iter_link_chunks(links.starts):
            first_links = np.flatnonzero(is_first[chunk])
            targets = links.targets[chunk][first_links]
            mask = hash_all_to_uniform(articles[first_links]) * article_counts[targets] < INLINK_SAMPLE_SIZE
            yield (
                targets[mask],
                articles[first_links[mask]] * 2 + (spool.link_flags[chunk][first_links[mask]] & IN_LEAD > 0),
            )

    return Inlinks(article_counts, link_counts, *group_values(iter_samples, node_count))


def group_values(
    iter_pairs: Callable[[], Iterator[tuple[Array, Array]]], group_count: int
) -> tuple[Array, Array]:
    """Counting-sort values by group, and return (offsets by group, values).

    `iter_pairs` yields chunks of (groups, values), and is called twice.
    """
    group_sizes = np.zeros(group_count, np.int64)
    for groups, _ in iter_pairs():
        np.add.at(group_sizes, groups, 1)
    starts = lengths_to_offsets(group_sizes)
    cursors, sorted_values = starts[:-1].copy(), np.empty(starts[-1], np.int32)
    for groups, values in iter_pairs():
        _scatter_values(groups.astype(np.int32), values.astype(np.int32), cursors, sorted_values)
    return starts, sorted_values


@kernel
def hash_all_to_uniform(values: Array) -> Array:
    """Map each of `values` to a deterministic pseudo-random number in [0, 1)."""
    draws = np.empty(len(values))
    for i in range(len(values)):
        draws[i] = hash_to_uniform(values[i], 0)
    return draws


@kernel
def _scatter_values(groups: Array, values: Array, cursors: Array, output: Array) -> None:
    """Write `values[i]` to `output[cursors[groups[i]]]`, and advance that cursor."""
    for i in range(len(groups)):
        output[cursors[groups[i]]] = values[i]
        cursors[groups[i]] += 1

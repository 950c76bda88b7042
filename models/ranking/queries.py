"""The queries of a batch of pages, and their candidates."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, lengths_to_offsets
from models.core.errors import DabsmithError
from models.corpus.titles import ARTICLE, DAB, MISSING, Titles, find_nodes, get_page_kinds, resolve_nodes
from models.ranking.pages import Pages
from models.wikitext.dab_entries import DabEntry
from models.wikitext.tokenizer import compute_line_keys, encode_lines, tokenize_lines

_MAX_UNLISTED_CANDIDATES = 14
_MAX_PAGE_CANDIDATES = 250_000
"""For all links of a page: ten times the total for 1,000 links to common dab pages."""


class Queries(NamedTuple):
    page_starts: Array
    """The offset of each page's queries."""
    spans: Array
    keys: Array
    name_keys: Array
    """The phrase key of the dab page's title; for a mention, the same as `keys`."""
    entry_starts: Array
    """The offset of each query's entries in `entry_nodes`."""
    entry_nodes: Array
    """The nodes that the dab pages list; -1 for a sense that is not in the model."""


class HiddenNodes(NamedTuple):
    """The nodes that each page's queries treat as nonexistent. Only training has any."""

    starts: Array
    nodes: Array


class QueryBatch(NamedTuple):
    """`Queries`, with their texts."""

    queries: Queries
    entries: Sequence[DabEntry]
    """Parallel to `queries.entry_nodes`."""
    lines: Array
    """As from `encode_lines`: each entry's title and description, then each query's dab page, or ""."""
    max_unlisted_candidates: int


class Pairs(NamedTuple):
    """All pairs of a batch, grouped by query."""

    page_starts: Array
    starts: Array
    """The offset of each page's pairs, and of each query's."""
    query_indexes: Array
    nodes: Array
    entry_indexes: Array
    """The candidate's index in `Queries.entry_nodes`, or -1 if it is unlisted."""


class Senses(NamedTuple):
    """The distinct entries of a dab page, with their resolved nodes."""

    dab_page: str
    entries: Sequence[DabEntry]
    nodes: Array
    lines: bytes
    """Two lines for each entry: its title and its description."""


def make_senses(dab_page: str, entries: Sequence[DabEntry], nodes: Array) -> Senses:
    lines = encode_lines(f"{entry.title}\n{entry.description} {entry.heading}" for entry in entries)
    return Senses(dab_page, entries, nodes, lines.tobytes())


def make_no_hidden_nodes(pages: Pages) -> HiddenNodes:
    return HiddenNodes(np.zeros(len(pages.nodes) + 1, np.int64), as_readonly(np.empty(0, np.int32)))


def compute_name_keys(title_lines: Array) -> Array:
    """Return the phrase key of each title in `title_lines`, without its qualifier."""
    return compute_line_keys(tokenize_lines(title_lines), with_qualifier=False)


def compute_name_key(title: str) -> int:
    return compute_name_keys(encode_lines([title])).item()


def resolve_senses(
    titles: Titles,
    dab_page: str,
    entries: Sequence[DabEntry],
    redirects: Mapping[str, str],
    old_titles: Mapping[str, str] | None = None,
) -> Senses:
    """Resolve `entries` to nodes, and drop duplicates, secondary entries and those for `dab_page` itself.

    `redirects` come from the live wiki. An entry is looked up by its redirect target and then by its own
    title, because the model has a moved page only under its old title. One that is still not found
    inherits the article that the model has under its title in `old_titles`.
    """
    entries = [entry for entry in entries if not entry.secondary]
    entry_titles = [entry.title for entry in entries]
    redirect_titles = [redirects.get(title, title) for title in entry_titles]
    all_nodes = resolve_nodes(titles, find_nodes(titles, [dab_page, *entry_titles, *redirect_titles]))
    # If the dump predates the dab page, its title still resolves to one of the senses.
    dab_node = all_nodes[0] if get_page_kinds(titles, all_nodes[:1])[0] == DAB else -1
    entry_nodes, redirect_nodes = all_nodes[1 : len(entries) + 1], all_nodes[len(entries) + 1 :]
    nodes = np.where(redirect_nodes >= 0, redirect_nodes, entry_nodes)
    if old_titles:
        old_nodes = resolve_nodes(
            titles, find_nodes(titles, [old_titles.get(title, title) for title in entry_titles])
        )
        inherits = (get_page_kinds(titles, nodes) == MISSING) & (get_page_kinds(titles, old_nodes) == ARTICLE)
        nodes = np.where(inherits, old_nodes, nodes)
    first_indexes: dict[tuple[str, str], int] = {}
    for index, (entry, node) in enumerate(zip(entries, nodes.tolist(), strict=True)):
        if dab_page not in (entry.title, redirect_titles[index]) and (node < 0 or node != dab_node):
            first_indexes.setdefault((entry.title, entry.section), index)
    indexes = list(first_indexes.values())
    return make_senses(dab_page, [entries[index] for index in indexes], nodes[indexes])


def check_candidate_count(link_senses: Sequence[Senses]) -> None:
    """Raise `DabsmithError` if one page's links, with `link_senses`, exceed `_MAX_PAGE_CANDIDATES`."""
    if sum(len(senses.entries) + _MAX_UNLISTED_CANDIDATES for senses in link_senses) > _MAX_PAGE_CANDIDATES:
        raise DabsmithError(
            f"The page's ambiguous links have over {_MAX_PAGE_CANDIDATES:,} candidates in all: "
            "score it in parts."
        )


def make_link_queries(pages: Pages, links: Array, link_senses: Sequence[Senses]) -> QueryBatch:
    """Build one query for each of `links`, which are indexes into `pages.targets`, sorted by page."""
    dab_lines = encode_lines(senses.dab_page for senses in link_senses)
    queries = Queries(
        page_starts=links.searchsorted(pages.link_starts),
        spans=pages.spans[links],
        keys=pages.keys[links],
        name_keys=compute_name_keys(dab_lines),
        entry_starts=lengths_to_offsets(np.array([len(senses.entries) for senses in link_senses], np.int64)),
        entry_nodes=np.concatenate([senses.nodes for senses in link_senses]),
    )
    entries = [entry for senses in link_senses for entry in senses.entries]
    lines = np.frombuffer(b"".join([*(senses.lines for senses in link_senses), dab_lines.data]), np.uint8)
    return QueryBatch(queries, entries, lines, _MAX_UNLISTED_CANDIDATES)

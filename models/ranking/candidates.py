"""Candidate generation, with counts of how the wiki and the page have linked each phrase."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, to_int64
from models.core.hashing import (
    SLOT_KEY,
    SLOT_VALUE,
    count_values,
    find_slot,
    get_count,
    lower_bound,
    make_hash_table,
)
from models.core.kernels import kernel, private_kernel
from models.corpus.anchors import Anchors
from models.corpus.graph import Links
from models.corpus.titles import DAB, MISSING
from models.corpus.vocabulary import WORD_ID_BITS
from models.ranking.pages import (
    SPAN_END,
    SPAN_START,
    Page,
    Pages,
    compute_distance_weight,
    count_article_values,
    get_page,
)
from models.ranking.queries import HiddenNodes, Pairs, Queries
from models.wikitext.tokenizer import SPELLING_BITS, SPELLING_MASK, WORD_SHIFT, get_word_bucket

# Columns of both count arrays: other pages' links whose anchor is the query's phrase in any spelling, in the
# same spelling, or the dab page's title.
ANCHOR_LINKS, SPELLING_LINKS, NAME_LINKS = range(3)
# The further columns of `pair_counts`. The two anchor columns hold the distance weight of the nearest link.
TITLE_MATCH, SAME_ANCHOR_ON_PAGE, LONGER_ANCHOR_ON_PAGE, LINKED_ON_PAGE = range(3, 7)
_PAIR_COLUMN_COUNT = 7
# The further columns of `query_counts`.
SINGLETON_ROWS, DAB_PAGE_LINKS, PAGE_ANCHOR_COUNT = range(3, 6)
_QUERY_COLUMN_COUNT = 6

_MAX_CHAIN_LENGTH = 256
"""The maximum number of the page's anchors read for one first word, or for one last word."""


class CandidateTables(NamedTuple):
    anchors: Anchors
    page_kinds: Array
    inlink_counts: Array
    """By node: the number of articles that link to it."""
    links: Links


class CandidateCounts(NamedTuple):
    pairs: Pairs
    pair_counts: Array
    """Shape (pairs, `_PAIR_COLUMN_COUNT`)."""
    query_counts: Array
    """Shape (queries, `_QUERY_COLUMN_COUNT`)."""


class _LinkIndex(NamedTuple):
    """The page's links by target, and in linked lists by the first and by the last word of their anchors."""

    own_target_counts: Array
    own_anchor_row_counts: Array
    """`count_values` of the targets, and of the anchor table rows, of the page's links in the dump."""
    target_counts: Array
    """A hash table with value 1 for each target."""
    heads: Array
    """A hash table from 2 * word + side (`SPAN_START` or `SPAN_END`) to the first link of that list."""
    next_links: Array
    """Shape (links, sides): the next link of the same list, or -1."""


class _CandidateSet(NamedTuple):
    """The candidates of one query, listed ones first."""

    indexes: Array
    """A hash table from a node to its index in `nodes` and `counts`."""
    nodes: Array
    counts: Array
    size: Array
    """The number of candidates, in an array of length 1 so that kernels can increment it."""


@private_kernel
def _build_link_index(links: Links, page: Page) -> _LinkIndex:
    link_count = len(page.targets)
    target_counts, heads = make_hash_table(link_count), make_hash_table(2 * link_count)
    next_links = np.empty((link_count, 2), np.int32)
    for link in range(link_count):
        if page.targets[link] >= 0:
            slot = find_slot(target_counts, page.targets[link])
            target_counts[slot, SLOT_KEY], target_counts[slot, SLOT_VALUE] = page.targets[link], 1
            for side in range(2 if page.spans[link, SPAN_START] < page.spans[link, SPAN_END] else 0):
                key = 2 * get_word_bucket(page.tokens[page.spans[link, side] - side], WORD_ID_BITS) + side
                slot = find_slot(heads, key)
                next_links[link, side] = heads[slot, SLOT_VALUE]
                heads[slot, SLOT_KEY], heads[slot, SLOT_VALUE] = key, link
    own_target_counts = count_article_values(links.starts, links.targets, page.article)
    own_anchor_row_counts = count_article_values(links.starts, links.rows, page.article)
    return _LinkIndex(own_target_counts, own_anchor_row_counts, target_counts, heads, next_links)


@private_kernel
def _find_matching_links(
    page: Page, link_index: _LinkIndex, start: int, end: int, matching_links: Array
) -> int:
    """Fill `matching_links` with the links whose anchors begin or end with `page.tokens[start:end]`.

    Returns their number.
    """
    match_count, length = 0, end - start
    for side in range(2 if length > 0 else 0):
        key = 2 * get_word_bucket(page.tokens[end - 1 if side else start], WORD_ID_BITS) + side
        link = link_index.heads[find_slot(link_index.heads, key), SLOT_VALUE]
        for _ in range(_MAX_CHAIN_LENGTH):
            if link < 0:
                break
            # Adding `side` makes an anchor that equals the phrase match only once, as a prefix.
            is_match = page.spans[link, SPAN_END] - page.spans[link, SPAN_START] >= length + side
            match_start = page.spans[link, side] - side * length
            for offset in range(length if is_match else 0):
                anchor_word = page.tokens[match_start + offset] >> WORD_SHIFT
                is_match &= anchor_word == page.tokens[start + offset] >> WORD_SHIFT
            matching_links[match_count] = link
            match_count, link = match_count + is_match, link_index.next_links[link, side]
    return match_count


@private_kernel
def _find_anchor_rows(anchor_keys: Array, key: int) -> tuple[int, int]:
    """Return the range of anchor table rows for all spellings of the phrase `key`."""
    start = end = lower_bound(anchor_keys, key & ~SPELLING_MASK)
    while key and end < len(anchor_keys) and anchor_keys[end] >> SPELLING_BITS == key >> SPELLING_BITS:
        end += 1
    return start, end


@private_kernel
def _get_or_add_candidate(candidates: _CandidateSet, node: int) -> int:
    """Return the index of `node` in `candidates`, appending it if it is absent."""
    slot = find_slot(candidates.indexes, node)
    if candidates.indexes[slot, SLOT_VALUE] < 0:
        candidates.indexes[slot, SLOT_KEY], candidates.indexes[slot, SLOT_VALUE] = node, candidates.size[0]
        candidates.nodes[candidates.size[0]] = node
        candidates.size[0] += 1
    return candidates.indexes[slot, SLOT_VALUE]


@private_kernel
def _count_anchor_links(
    tables: CandidateTables,
    own_anchor_row_counts: Array,
    hidden_nodes: Array,
    key: int,
    name_key: int,
    candidates: _CandidateSet,
    totals: Array,
) -> None:
    """Add other pages' links with the anchor `key` or `name_key` to `candidates` and to `totals`."""
    anchors, page_kinds = tables.anchors, tables.page_kinds
    is_anchor_name = key >> SPELLING_BITS == name_key >> SPELLING_BITS
    for phrase in range(1 if is_anchor_name else 2):
        start, end = _find_anchor_rows(anchors.keys, name_key if phrase else key)
        matches_anchor, matches_name = phrase == 0, phrase == 1 or is_anchor_name
        for row in range(start, end):
            node = anchors.targets[row]
            link_count = anchors.counts[row] - get_count(own_anchor_row_counts, row)
            is_dab_page = node >= 0 and page_kinds[node] == DAB
            if node >= 0 and get_count(hidden_nodes, node):
                continue
            index = _get_or_add_candidate(candidates, node) if node >= 0 and not is_dab_page else -1
            for column, is_match in (
                (ANCHOR_LINKS, matches_anchor),
                (SPELLING_LINKS, anchors.keys[row] == key),
                (NAME_LINKS, matches_name),
            ):
                totals[column] += link_count * is_match
                if index >= 0:
                    candidates.counts[index, column] += link_count * is_match
            totals[SINGLETON_ROWS] += matches_anchor and link_count == 1
            totals[DAB_PAGE_LINKS] += link_count * (matches_anchor and is_dab_page)
            if index >= 0 and anchors.counts[row] == 0:  # A row with count 0 comes from a title.
                candidates.counts[index, TITLE_MATCH] = 1


@private_kernel
def _compute_priority(counts: Array) -> float:
    """Return the selection priority of an unlisted candidate, from its row of `pair_counts`."""
    link_count = counts[ANCHOR_LINKS] + counts[SPELLING_LINKS] + counts[NAME_LINKS] + counts[TITLE_MATCH]
    is_on_page = counts[SAME_ANCHOR_ON_PAGE] > 0 or (link_count > 0 and counts[LINKED_ON_PAGE] > 0)
    return link_count + 1e6 * is_on_page + 3 * (counts[LONGER_ANCHOR_ON_PAGE] > 0)


@kernel
def generate_candidates(
    tables: CandidateTables, pages: Pages, queries: Queries, hidden: HiddenNodes, max_unlisted: int
) -> CandidateCounts:
    """Return the candidates of each query, with their counts.

    They are the dab page's entries, and the `max_unlisted` with the highest priority among: other targets of
    the anchor or of the dab page's title, pages with either as their title, and the targets of this page's
    anchors that begin or end with the phrase.
    """
    anchors, page_kinds, inlink_counts, links = tables
    query_count = len(queries.keys)
    max_pair_count = len(queries.entry_nodes) + query_count * max_unlisted
    starts, query_indexes = np.zeros(query_count + 1, np.int64), np.empty(max_pair_count, np.int32)
    nodes, entry_indexes = np.empty(max_pair_count, np.int32), np.empty(max_pair_count, np.int32)
    pair_counts = np.empty((max_pair_count, _PAIR_COLUMN_COUNT), np.float32)
    query_counts = np.zeros((query_count, _QUERY_COLUMN_COUNT), np.float32)
    page_starts, matching_links = (
        np.zeros(len(pages.nodes) + 1, np.int64),
        np.empty(2 * _MAX_CHAIN_LENGTH, np.int32),
    )

    pair_count = 0
    for page_index in range(len(pages.nodes)):
        page = get_page(pages, page_index)
        link_index = _build_link_index(links, page)
        hidden_nodes = count_values(hidden.nodes[hidden.starts[page_index] : hidden.starts[page_index + 1]])
        for query in range(queries.page_starts[page_index], queries.page_starts[page_index + 1]):
            key, name_key = queries.keys[query], queries.name_keys[query]
            start, end = to_int64(queries.spans[query, SPAN_START]), to_int64(queries.spans[query, SPAN_END])
            first_entry = queries.entry_starts[query]
            entry_count = queries.entry_starts[query + 1] - first_entry
            match_count = _find_matching_links(page, link_index, start, end, matching_links)
            capacity = entry_count + match_count
            for phrase_key in key, name_key:
                start_row, end_row = _find_anchor_rows(anchors.keys, phrase_key)
                capacity += end_row - start_row
            counts = np.zeros((capacity, _PAIR_COLUMN_COUNT), np.float32)
            candidates = _CandidateSet(
                make_hash_table(capacity), np.empty(capacity, np.int32), counts, np.zeros(1, np.int64)
            )
            for index in range(entry_count):
                candidates.nodes[index] = queries.entry_nodes[first_entry + index]
                if candidates.nodes[index] >= 0:
                    _get_or_add_candidate(candidates, candidates.nodes[index])
                candidates.size[0] = index + 1
            _count_anchor_links(
                tables,
                link_index.own_anchor_row_counts,
                hidden_nodes,
                key,
                name_key,
                candidates,
                query_counts[query],
            )
            for link in matching_links[:match_count]:
                if not get_count(hidden_nodes, page.targets[link]):
                    is_same_anchor = page.keys[link] >> SPELLING_BITS == key >> SPELLING_BITS
                    index = _get_or_add_candidate(candidates, page.targets[link])
                    column = SAME_ANCHOR_ON_PAGE if is_same_anchor else LONGER_ANCHOR_ON_PAGE
                    distance_weight = compute_distance_weight(page.spans[link, SPAN_START] - start)
                    counts[index, column] = max(counts[index, column], distance_weight)
                    query_counts[query, PAGE_ANCHOR_COUNT] += is_same_anchor

            priorities = np.zeros(candidates.size[0] + 1, np.float32)  # The last is a sentinel.
            for index in range(candidates.size[0]):
                node = candidates.nodes[index]
                counts[index, LINKED_ON_PAGE] = node >= 0 and get_count(link_index.target_counts, node) > 0
                # A missing page with one inlink has a node only if that link's anchor is a dab page's title.
                if index >= entry_count and (
                    page_kinds[node] != MISSING
                    or inlink_counts[node] - min(get_count(link_index.own_target_counts, node), 1) > 1
                    or (entry_count > 0 and counts[index, NAME_LINKS] > 0)
                ):
                    priorities[index] = _compute_priority(counts[index])
            for rank in range(entry_count + max_unlisted):
                index = rank
                if rank >= entry_count:
                    index = candidates.size[0]
                    for unlisted_index in range(entry_count, candidates.size[0]):
                        index = unlisted_index if priorities[unlisted_index] > priorities[index] else index
                    if priorities[index] <= 0:
                        break
                    priorities[index] = 0
                query_indexes[pair_count], nodes[pair_count] = query, candidates.nodes[index]
                entry_indexes[pair_count] = first_entry + index if index < entry_count else -1
                if nodes[pair_count] >= 0:  # Entries for two sections of one page share its counts.
                    index = _get_or_add_candidate(candidates, nodes[pair_count])
                for column in range(_PAIR_COLUMN_COUNT):
                    pair_counts[pair_count, column] = counts[index, column]
                pair_count += 1
            starts[query + 1] = pair_count
        page_starts[page_index + 1] = pair_count
    pairs = Pairs(
        page_starts, starts, query_indexes[:pair_count], nodes[:pair_count], entry_indexes[:pair_count]
    )
    return CandidateCounts(pairs, pair_counts[:pair_count], query_counts)

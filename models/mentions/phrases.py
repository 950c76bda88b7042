"""Search for known anchors in a token sequence, and their occurrence counts in the dump."""

import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, iter_chunks, save_table, stored_as, to_int64
from models.core.hashing import HashIndex, find_indices
from models.core.kernels import kernel, prefetch
from models.corpus.anchors import Anchors
from models.corpus.spool import Spool, TokenBlock
from models.corpus.titles import Titles, iter_line_chunks
from models.ranking.pages import SPAN_END, SPAN_START
from models.wikitext.tokenizer import (
    GAP_BREAK,
    GAP_MASK,
    NUMERIC,
    SPELLING_BITS,
    SPELLING_MASK,
    extend_phrase_key,
    tokenize_lines,
)

ANCHOR_ROW = 2
"""The column of a match that follows `SPAN_START` and `SPAN_END`."""
_MAX_PHRASE_LENGTH = 12
_IS_PREFIX, _IS_ANCHOR = 1, 2
"""The low bits of `Phrases.prefix_filter`."""
_SPELLING_FLAGS = (4 << np.arange(SPELLING_MASK + 1) % 6).astype(np.uint8)
"""The other six bits, by spelling. They spare counting many lookups, and not every saved filter has them."""
_ANCHOR_FLAGS = np.full(SPELLING_MASK + 1, _IS_ANCHOR, np.uint8)
_CHUNK_SIZE = 1024
"""The number of tokens that `_count_phrases` matches at a time, which keeps its arrays in the CPU cache."""
_COUNTER_SIZE = 1 << 14


@stored_as(prefix_filter="sieve", occurrence_counts="occurrences", number_adjacent_counts="beside_numbers")
class Phrases(NamedTuple):
    prefix_filter: Array
    """By phrase hash: whether the phrase may be an anchor, or an anchor's prefix. It has false positives."""
    occurrence_counts: Array
    """At the first anchor table row of each spelling: its occurrences, linked or not."""
    number_adjacent_counts: Array
    """The same, for the occurrences next to a number."""


def find_phrases(tokens: Array, starts: Array, anchor_keys: Array, prefix_filter: Array) -> Array:
    """Return a row of `SPAN_START`, `SPAN_END` and `ANCHOR_ROW` for each known anchor, sorted by span.

    Only anchors that begin at one of the token indexes `starts` are found.
    """
    capacity = len(starts) * _MAX_PHRASE_LENGTH
    spans, keys = np.empty((capacity, 2), np.int32), np.empty(capacity, np.int64)
    match_count = _match_phrases(
        tokens, starts.astype(np.uint32), prefix_filter, as_readonly(_ANCHOR_FLAGS), spans, keys
    )
    rows = find_indices(anchor_keys, as_readonly(keys[:match_count]))
    matches = np.column_stack([spans[:match_count], rows]).compress(rows >= 0, axis=0)
    return matches.take(np.argsort(matches[:, SPAN_START], kind="stable"), axis=0)


@kernel
def _match_phrases(
    tokens: Array, starts: Array, prefix_filter: Array, required_flags: Array, spans: Array, keys: Array
) -> int:
    """Write the `spans` and `keys` of the matches, shortest first, and return their count.

    A phrase matches if its byte of `prefix_filter` has `required_flags[spelling]`.
    Each round extends all remaining prefixes by one token without a branch, so that cache misses overlap.
    `starts` is overwritten.
    """
    prefix_keys = np.zeros(len(starts), np.int64)
    one, match_count, prefix_count = np.uint64(1), np.uint64(0), np.uint64(len(starts))
    last_token, filter_mask = np.uint64(len(tokens) - 1), len(prefix_filter) - 1
    for offset in range(np.uint64(_MAX_PHRASE_LENGTH)):
        previous_count, prefix_count = prefix_count, np.uint64(0)
        for index in range(previous_count):
            prefix_keys[index] = key = extend_phrase_key(prefix_keys[index], tokens[starts[index] + offset])
            prefetch(prefix_filter, key >> SPELLING_BITS & filter_mask)
        for index in range(previous_count):
            start, key = starts[index], prefix_keys[index]
            end, flags = start + offset + one, prefix_filter[np.uint64(key >> SPELLING_BITS & filter_mask)]
            spans[match_count, SPAN_START], spans[match_count, SPAN_END], keys[match_count] = start, end, key
            match_count += np.uint64(flags & required_flags[np.uint8(key)] != 0)
            can_continue = (end <= last_token) & (tokens[min(end, last_token)] & GAP_MASK != GAP_BREAK)
            starts[prefix_count], prefix_keys[prefix_count] = start, key
            prefix_count += np.uint64(can_continue & (flags & _IS_PREFIX != 0))
    return to_int64(match_count)


def is_adjacent_to_number(tokens: Array, starts: Array, ends: Array) -> Array:
    """Return whether the token before or after each span `starts[i]:ends[i]` is numeric."""
    is_numeric = np.concatenate([[False], tokens & NUMERIC > 0, [False]])
    return is_numeric[starts] | is_numeric[ends + 1]


class PhraseBuilder:
    """Builds `Phrases` for all anchors, and all titles with and without their qualifier.

    Call `add_anchors` for each block, and then `count_occurrences` for each, in any thread.
    """

    def __init__(self, spool: Spool, titles: Titles, anchors: Anchors) -> None:
        self._spool, self._anchor_index, self._lock = spool, HashIndex(anchors.keys), threading.Lock()
        self._prefix_filter = np.zeros(1 << (len(anchors.keys) * 4).bit_length(), np.uint8)
        # Packed as by `_count_phrases`. The last element receives the counts of row -1.
        self._counts = np.zeros(len(anchors.keys) + 1, np.int64)
        for chunk in iter_line_chunks(titles.text):
            lines = tokenize_lines(chunk)
            for ends in lines.qualifier_starts, lines.starts[1:]:
                _add_to_filter(lines.tokens, np.stack([lines.starts[:-1], ends], axis=1), self._prefix_filter)
        for chunk_slice in iter_chunks(len(anchors.keys)):
            keys = anchors.keys[chunk_slice]
            slots = keys >> SPELLING_BITS & len(self._prefix_filter) - 1
            key_flags = _SPELLING_FLAGS[keys & SPELLING_MASK]
            for flag in np.unique(_SPELLING_FLAGS):
                self._prefix_filter[slots[key_flags == flag]] |= flag

    def add_anchors(self, block: TokenBlock) -> None:
        link_starts = self._spool.link_starts[block.first_article :][: len(block.starts)]
        article_offsets = np.repeat(block.starts[:-1], np.diff(link_starts))
        spans = article_offsets[:, None] + self._spool.link_spans[link_starts[0] : link_starts[-1]]
        _add_to_filter(block.tokens, spans, self._prefix_filter)

    def count_occurrences(self, block: TokenBlock) -> None:
        keys, counts = _count_phrases(block.tokens, as_readonly(self._prefix_filter))
        rows = self._anchor_index.find_indices(keys)
        with self._lock:
            _add_counts(self._counts, rows, counts)

    def save_table(self, model_directory: Path) -> None:
        occurrence_counts, number_adjacent_counts = self._counts[:-1, None].view("<i4").T
        save_table(model_directory, Phrases(self._prefix_filter, occurrence_counts, number_adjacent_counts))


@kernel
def _count_phrases(tokens: Array, prefix_filter: Array) -> tuple[Array, Array]:
    """Return the keys that pass `prefix_filter`, and their `occurrences | those next to a number << 32`.

    Most phrases are repeats, so a direct-mapped counter sums them. A key that it evicts may be listed again.
    """
    counter, starts = np.zeros((_COUNTER_SIZE, 2), np.int64), np.empty(_CHUNK_SIZE, np.uint32)
    spans = np.empty((_CHUNK_SIZE * _MAX_PHRASE_LENGTH, 2), np.int32)
    chunk_keys = np.empty(len(spans), np.int64)
    keys = np.empty(len(tokens) * _MAX_PHRASE_LENGTH + 1, np.int64)
    counts, key_count = np.empty(len(keys), np.int64), np.uint64(0)
    for first_token in range(0, len(tokens), _CHUNK_SIZE):
        start_count = min(_CHUNK_SIZE, len(tokens) - first_token)
        for index in range(start_count):
            starts[index] = first_token + index
        for match in range(
            _match_phrases(tokens, starts[:start_count], prefix_filter, _SPELLING_FLAGS, spans, chunk_keys)
        ):
            key, start, end = chunk_keys[match], spans[match, SPAN_START], spans[match, SPAN_END]
            neighbors = tokens[max(start - 1, 0)] * (start > 0) | tokens[min(end, len(tokens) - 1)] * (
                end < len(tokens)
            )
            slot = np.uint64(key >> SPELLING_BITS & _COUNTER_SIZE - 1)
            keys[key_count], counts[key_count] = old_key, old_count = counter[slot, 0], counter[slot, 1]
            key_count += np.uint64((old_key != key) & (old_count > 0))
            counter[slot, 0] = key
            counter[slot, 1] = old_count * (old_key == key) + 1 + (to_int64(neighbors & NUMERIC > 0) << 32)
    for slot_index in range(_COUNTER_SIZE):
        keys[key_count], counts[key_count] = counter[slot_index, 0], counter[slot_index, 1]
        key_count += np.uint64(counter[slot_index, 1] > 0)
    return keys[:key_count], counts[:key_count]


@kernel
def _add_counts(totals: Array, rows: Array, counts: Array) -> None:
    """`np.add.at`, which holds the GIL and is several times slower."""
    for index in range(len(rows)):
        prefetch(totals, rows[min(index + 16, len(rows) - 1)])
        totals[rows[index]] += counts[index]


@kernel
def _add_to_filter(tokens: Array, spans: Array, prefix_filter: Array) -> None:
    for index in range(len(spans)):
        key, start, end = 0, spans[index, SPAN_START], spans[index, SPAN_END]
        if end - start <= _MAX_PHRASE_LENGTH:
            for position in range(start, end):
                key = extend_phrase_key(key, tokens[position])
                flag = _IS_PREFIX if position + 1 < end else _IS_ANCHOR
                prefix_filter[key >> SPELLING_BITS & (len(prefix_filter) - 1)] |= flag

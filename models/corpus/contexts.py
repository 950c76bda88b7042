"""Samples of the text around the links to each target, and to each qualifier type.

A target's *qualifier type* is the most frequent word of its qualifier: "film" for "Heat (1995 film)". The
contexts of links to other films are evidence for a film that has no inlinks yet. A *group* is a node or a
qualifier type; the types are numbered after the nodes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, save_table, stored_as, to_int64
from models.core.hashing import find_indices, hash_lines
from models.core.kernels import kernel, prefetch
from models.corpus.graph import Inlinks, Links, group_values, hash_all_to_uniform, iter_link_chunks
from models.corpus.spool import Spool, TokenBlock
from models.corpus.titles import Titles, iter_line_chunks
from models.corpus.vocabulary import WordVectors
from models.wikitext.tokenizer import (
    CAPITALIZED,
    LEFT_PUNCTUATION_SHIFT,
    PUNCTUATION_MASK,
    RIGHT_PUNCTUATION_SHIFT,
    SLOT_MASK,
    SLOT_SHIFT,
    TokenizedLines,
    get_word_bucket,
    get_word_buckets,
    tokenize_lines,
)

BUCKET_BITS = 16
BUCKET_COUNT = 1 << BUCKET_BITS

# A context is a row of 16-bit hashes: the positional columns, then a bag of nearby words, padded with 0.
POSITIONAL_COLUMNS = ("word_before", "word_after", "second_before", "second_after", "signs", "slot")
POSITIONAL_COLUMN_COUNT = len(POSITIONAL_COLUMNS)
_PUNCTUATION_COLUMN = POSITIONAL_COLUMNS.index("signs")
_SLOT_COLUMN = POSITIONAL_COLUMNS.index("slot")
BAG_SIZE = 18
CONTEXT_SIZE = POSITIONAL_COLUMN_COUNT + BAG_SIZE
_BAG_WINDOW_SIZE = 40
"""Tokens on each side of the anchor."""
_MIN_BAG_IDF = 1.0
"""Words in more than 1/e of the articles are too uninformative for the bag."""

_SENSE_SAMPLE_SIZE = 128
_TARGET_SAMPLE_SIZE = 24
_QUALIFIER_TYPE_SAMPLE_SIZE = 256
MAX_CONTEXTS = 40_000_000
"""At 52 bytes each. If a wiki would exceed this, all sample sizes are scaled down."""
_COUNTING_BATCH_SIZE = 1 << 16


@stored_as("usages")
class Contexts(NamedTuple):
    starts: Array
    """Offsets into `articles` and `rows`, by group."""
    articles: Array
    """The source article of each context."""
    rows: Array
    """Shape (contexts, `CONTEXT_SIZE`)."""
    background: Array
    """The fraction of contexts with each hash: one row per positional column, and a last row for the bag."""
    qualifier_counts: Array
    """For each word bucket, the number of titles with that word in their qualifier."""


@kernel
def encode_context(
    tokens: Array,
    word_indexes: Array,
    word_idf: Array,
    start: int,
    end: int,
    context: Array,
    positions: Array,
) -> None:
    """Write the context of `tokens[start:end]` to `context`, with the bag's words nearest first.

    Token `i` has IDF `word_idf[word_indexes[i]]`. `positions` has the length of `context`, and receives the
    token index of each word in the bag.
    """
    for column in range(len(context)):
        context[column] = 0
    for column, position in enumerate((start - 1, end, start - 2, end + 1)):
        if 0 <= position < len(tokens):
            context[column] = get_word_bucket(tokens[position], BUCKET_BITS)
    if start < end:
        left_punctuation = tokens[start] >> LEFT_PUNCTUATION_SHIFT & PUNCTUATION_MASK
        right_punctuation = tokens[end - 1] >> RIGHT_PUNCTUATION_SHIFT & PUNCTUATION_MASK
        capital_bit = 1 if tokens[start] & CAPITALIZED else 0
        context[_PUNCTUATION_COLUMN] = left_punctuation << 5 | right_punctuation << 1 | capital_bit
        context[_SLOT_COLUMN] = tokens[start] >> SLOT_SHIFT & SLOT_MASK
    size, bag_filter = np.uint64(POSITIONAL_COLUMN_COUNT), 1  # A bit for each word % 64, and for word 0.
    for step in range(2 * _BAG_WINDOW_SIZE):
        index = np.uint64(end + (step >> 1) if step & 1 else start - 1 - (step >> 1))
        if index < np.uint64(len(tokens)):
            word = get_word_bucket(tokens[index], BUCKET_BITS)
            is_new = to_int64(word_idf[word_indexes[index]] > _MIN_BAG_IDF)
            if bag_filter >> (word & 63) & is_new:
                for column in range(POSITIONAL_COLUMN_COUNT, to_int64(size) + 1):
                    is_new &= context[column] != word
            context[size], positions[size] = word * is_new, index
            size, bag_filter = size + np.uint64(is_new), bag_filter | is_new << (word & 63)
            if size == np.uint64(len(context)):
                break


def find_qualifier_types(lines: TokenizedLines, qualifier_counts: Array) -> Array:
    """Return the qualifier type of each title in `lines`, or -1 for a title without a qualifier."""
    qualifier_types = np.full(len(lines.qualifier_starts), -1, np.int32)
    line_indexes, words = _extract_qualifier_words(lines)
    order = np.lexsort((words, qualifier_counts[words]))
    qualifier_types[line_indexes[order]] = words[order]
    return qualifier_types


class ContextBuilder:
    """Samples links, and collects their contexts. `sense_nodes`, which dab pages list, get larger samples."""

    def __init__(
        self, spool: Spool, titles: Titles, links: Links, inlinks: Inlinks, sense_nodes: Array
    ) -> None:
        self._spool = spool
        self._qualifier_counts, qualifier_types = _index_qualifiers(titles)
        sampling_rates = _compute_sampling_rates(inlinks, qualifier_types, sense_nodes)
        self._starts, link_indexes = _sample_links(links, qualifier_types, sampling_rates)
        self._articles = np.empty(len(link_indexes), np.int32)
        self._rows = np.empty((len(link_indexes), CONTEXT_SIZE), np.uint16)
        # `link << 32 | row` for each context.
        self._samples = link_indexes.astype(np.int64) << 32
        self._samples |= np.arange(len(link_indexes), dtype=np.int32)
        self._samples.sort()
        self._block_starts = self._samples.searchsorted(spool.link_starts[spool.block_articles] << 32)

    def encode_block(self, block_index: int, block: TokenBlock, vectors: WordVectors) -> None:
        """Fill the rows of the links in `block`. Threads may call this for different blocks."""
        samples = self._samples[self._block_starts[block_index] : self._block_starts[block_index + 1]]
        links, rows = samples >> 32, samples & 0xFFFFFFFF
        link_starts = self._spool.link_starts[block.first_article :][: len(block.starts)]
        texts = link_starts.searchsorted(links, "right") - 1
        self._articles[rows] = block.first_article + texts
        _encode_link_contexts(block, vectors, texts, self._spool.link_spans[links], rows, self._rows)

    def save_table(self, model_directory: Path) -> None:
        counts = np.zeros((POSITIONAL_COLUMN_COUNT + 1, BUCKET_COUNT), np.int64)
        for start in range(0, len(self._rows), _COUNTING_BATCH_SIZE):
            rows = self._rows[start : start + _COUNTING_BATCH_SIZE]
            for column, words in enumerate(
                [*rows.T[:POSITIONAL_COLUMN_COUNT], rows[:, POSITIONAL_COLUMN_COUNT:]]
            ):
                counts[column] += np.bincount(words.ravel(), minlength=BUCKET_COUNT)
        background = ((counts + 3) / (len(self._rows) + 300)).astype(np.float32)
        save_table(
            model_directory,
            Contexts(self._starts, self._articles, self._rows, background, self._qualifier_counts),
        )


def _index_qualifiers(titles: Titles) -> tuple[Array, Array]:
    """Return `Contexts.qualifier_counts` and the qualifier type of each node."""
    qualifier_counts = np.zeros(BUCKET_COUNT, np.int32)
    for title_lines in iter_line_chunks(titles.text):
        _, words = _extract_qualifier_words(tokenize_lines(title_lines))
        qualifier_counts += np.bincount(words, minlength=BUCKET_COUNT)
    qualifier_types = np.empty(len(titles.hashes), np.int32)
    for title_lines in iter_line_chunks(titles.text):
        nodes = find_indices(titles.hashes, as_readonly(hash_lines(title_lines)))
        qualifier_types[nodes] = find_qualifier_types(tokenize_lines(title_lines), qualifier_counts)
    return qualifier_counts, qualifier_types


def _extract_qualifier_words(lines: TokenizedLines) -> tuple[Array, Array]:
    """Return the line index and the word bucket of every token in a qualifier."""
    line_indexes = np.repeat(np.arange(len(lines.qualifier_starts)), np.diff(lines.starts))
    in_qualifier = np.arange(len(line_indexes)) >= lines.qualifier_starts[line_indexes]
    return line_indexes[in_qualifier], get_word_buckets(lines.tokens[in_qualifier], BUCKET_BITS)


def _compute_sampling_rates(inlinks: Inlinks, qualifier_types: Array, sense_nodes: Array) -> Array:
    """Return the fraction of each group's links to sample."""
    node_count = len(qualifier_types)
    sample_sizes = np.full(node_count + BUCKET_COUNT, _QUALIFIER_TYPE_SAMPLE_SIZE, np.float32)
    sample_sizes[:node_count] = _TARGET_SAMPLE_SIZE
    sample_sizes[sense_nodes] = _SENSE_SAMPLE_SIZE
    type_link_counts = np.bincount(qualifier_types + 1, inlinks.link_counts, BUCKET_COUNT + 1)[1:]
    link_counts = np.concatenate([inlinks.link_counts, type_link_counts], dtype=np.float32)
    while np.minimum(sample_sizes, link_counts).sum(dtype=np.float64) > MAX_CONTEXTS:
        sample_sizes *= 0.95
    return sample_sizes / np.maximum(link_counts, 1)


def _sample_links(links: Links, qualifier_types: Array, sampling_rates: Array) -> tuple[Array, Array]:
    """Return (offsets by group, indexes of the sampled links)."""
    node_count = len(qualifier_types)

    def iter_samples() -> Iterator[tuple[Array, Array]]:
        for chunk, _ in iter_link_chunks(links.starts):
            link_indexes = chunk.start + np.flatnonzero(links.targets[chunk] >= 0)
            targets, draws = links.targets[link_indexes], hash_all_to_uniform(link_indexes)
            target_mask = draws < sampling_rates[targets]
            yield targets[target_mask], link_indexes[target_mask]
            type_groups = node_count + qualifier_types[targets]
            type_mask = (type_groups >= node_count) & (draws < sampling_rates[type_groups])
            yield type_groups[type_mask], link_indexes[type_mask]

    return group_values(iter_samples, len(sampling_rates))


@kernel
def _encode_link_contexts(
    block: TokenBlock, vectors: WordVectors, texts: Array, spans: Array, rows: Array, contexts: Array
) -> None:
    """Write the context of `spans[i]` of the block's article `texts[i]` to `contexts[rows[i]]`."""
    positions = np.empty(CONTEXT_SIZE, np.int32)
    for index in range(len(spans)):
        prefetch(contexts, CONTEXT_SIZE * rows[min(index + 4, len(rows) - 1)])
        first_token, end_token = block.starts[texts[index]], block.starts[texts[index] + 1]
        tokens, word_indexes = block.tokens[first_token:end_token], vectors.token_word_indexes[first_token:]
        start, end = to_int64(spans[index, 0]), to_int64(spans[index, 1])
        encode_context(tokens, word_indexes, vectors.idf, start, end, contexts[rows[index]], positions)

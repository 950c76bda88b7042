"""Inverse document frequencies, and each article's truncated tf-idf vector."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import (
    Array,
    ArrayWriter,
    as_readonly,
    concatenate_ranges,
    get_field_path,
    get_group_indexes,
    stored_as,
    to_int64,
)
from models.core.hashing import SLOT_KEY, SLOT_VALUE, find_slot, make_hash_table
from models.core.kernels import kernel
from models.corpus.spool import Spool, TokenBlock
from models.wikitext.tokenizer import get_word_bucket

MAX_WORDS_PER_ARTICLE = 200
MAX_TOTAL_WORDS = 350_000_000
"""Over all articles, at 4 bytes each. With millions of articles, this lowers the per-article limit."""
WORD_ID_BITS = 24
WEIGHT_BITS, WEIGHT_SCALE = 8, 255
_MIN_ARTICLE_TOKENS = 4
"""A shorter page, such as a bare stub notice, carries no information about its subject."""
_LOG_FREQUENCIES = np.log(np.arange(256).clip(1), dtype=np.float32)
_DOCUMENT_COUNT, _LAST_ARTICLE = range(2)
_SORT_WEIGHT_BITS = 24
_SORT_WEIGHT_SCALE = 1 << _SORT_WEIGHT_BITS - 1


@stored_as(idf="rarity")
class Vocabulary(NamedTuple):
    idf: Array
    """Inverse document frequency, by word bucket. The length is a power of two."""
    starts: Array
    """Offsets into `words`, by article."""
    words: Array
    """`word_id << WEIGHT_BITS | weight`, by descending weight in the article's unit tf-idf vector."""


class WordVectors(NamedTuple):
    """The tf-idf vectors of consecutive texts. `ids`, `idf` and `weights` have each text's distinct words."""

    starts: Array
    """Offsets into `ids`, `idf` and `weights`, by text."""
    ids: Array
    idf: Array
    weights: Array
    """(1 + log tf) × idf, normalized to unit length."""
    token_word_indexes: Array
    """For each token, the index of its word in `ids`."""


@kernel
def get_idf(idf: Array, word_id: int) -> float:
    return idf[np.uint64((word_id * len(idf)) >> WORD_ID_BITS)]


@kernel(error_model="numpy")
def compute_word_vectors(tokens: Array, token_starts: Array, idf: Array) -> WordVectors:
    """Return the vector of each text `tokens[token_starts[i]:token_starts[i + 1]]`."""
    starts = np.empty(len(token_starts), np.int64)
    ids, word_indexes = np.empty(len(tokens), np.int32), np.empty(len(tokens), np.uint32)
    word_idf, weights = np.empty(len(tokens), np.float32), np.empty(len(tokens) + 1, np.float32)
    starts[0] = word_count = 0
    for text in range(len(token_starts) - 1):
        slots = make_hash_table(token_starts[text + 1] - token_starts[text])
        # A third of the tokens are new words, so a branch on that would often be mispredicted.
        for position in range(np.uint64(token_starts[text]), np.uint64(token_starts[text + 1])):
            word = get_word_bucket(tokens[position], WORD_ID_BITS)
            slot = find_slot(slots, word)
            weights[np.uint64(word_count)], is_new = 0, slots[slot, SLOT_VALUE] < 0
            index = np.uint32(slots[slot, SLOT_VALUE] + is_new * (word_count + 1))
            slots[slot, SLOT_KEY], slots[slot, SLOT_VALUE] = word, index
            ids[index], word_indexes[position] = word, index
            weights[index] += 1
            word_count += is_new
        starts[text + 1] = word_count
        words = range(np.uint64(starts[text]), np.uint64(word_count))
        squared_norm = 1e-9
        for word_index in words:
            word_idf[word_index] = get_idf(idf, to_int64(ids[word_index]))
            frequency = np.uint32(weights[word_index])
            is_tabulated = frequency < len(_LOG_FREQUENCIES)
            log_frequency = _LOG_FREQUENCIES[frequency] if is_tabulated else np.log(weights[word_index])
            weights[word_index] = word_idf[word_index] * (1 + log_frequency)
            squared_norm += weights[word_index] ** 2
        scale = np.float32(1 / np.sqrt(squared_norm))
        for word_index in words:
            weights[word_index] *= scale
    return WordVectors(starts, ids[:word_count], word_idf[:word_count], weights[:word_count], word_indexes)


class VocabularyBuilder:
    """Call `count_documents` for each block, then `save_idf`, then write each block's `pack_top_words`."""

    def __init__(self, spool: Spool) -> None:
        self._article_count = int(np.count_nonzero(np.diff(spool.token_starts) >= _MIN_ARTICLE_TOKENS))
        self._bucket_bits = min(max(spool.token_starts.item(-1).bit_length() - 4, 14), WORD_ID_BITS)
        self._buckets = np.zeros((1 << self._bucket_bits, 2), np.int32)
        self._word_limit = min(MAX_WORDS_PER_ARTICLE, MAX_TOTAL_WORDS // max(self._article_count, 1))

    def count_documents(self, block: TokenBlock) -> None:
        _count_document_frequencies(block, self._bucket_bits, self._buckets)

    def save_idf(self, model_directory: Path) -> Array:
        frequencies = np.minimum(self._buckets[:, _DOCUMENT_COUNT], self._article_count)
        del self._buckets
        idf = as_readonly(np.log((self._article_count + 2) / (frequencies + 1), dtype=np.float32))
        np.save(get_field_path(model_directory, Vocabulary, "idf"), idf)
        return idf

    def pack_top_words(self, block: TokenBlock, vectors: WordVectors) -> tuple[Array, Array]:
        """Return the block's part of `Vocabulary.words`, and the number of words of each article."""
        # One sort orders the words by article, and then by descending weight.
        keys = get_group_indexes(vectors.starts) << _SORT_WEIGHT_BITS
        keys |= ((1 - vectors.weights) * _SORT_WEIGHT_SCALE).astype(np.int32)
        keys <<= WORD_ID_BITS
        keys |= vectors.ids
        keys.sort()
        word_counts = np.minimum(np.diff(vectors.starts), self._word_limit)
        word_counts[np.diff(block.starts) < _MIN_ARTICLE_TOKENS] = 0
        keys = keys[concatenate_ranges(vectors.starts[:-1], vectors.starts[:-1] + word_counts)[0]]
        weights = 1 - (keys >> WORD_ID_BITS & (1 << _SORT_WEIGHT_BITS) - 1) / _SORT_WEIGHT_SCALE
        quantized_weights = np.ceil(weights * (WEIGHT_SCALE - 1)).astype(np.uint32)
        return keys.astype(np.uint32) << WEIGHT_BITS | quantized_weights, word_counts

    @contextmanager
    def open_word_writer(self, model_directory: Path) -> Iterator[Callable[[Array, Array], None]]:
        """Yield a function that appends a result of `pack_top_words`."""
        with (
            ArrayWriter(get_field_path(model_directory, Vocabulary, "words"), np.uint32) as word_writer,
            ArrayWriter(get_field_path(model_directory, Vocabulary, "starts"), np.int64) as start_writer,
        ):

            def write_words(words: Array, word_counts: Array) -> None:
                start_writer.append(word_writer.row_count + word_counts.cumsum())
                word_writer.append(words)

            start_writer.append([0])
            yield write_words


@kernel
def _count_document_frequencies(block: TokenBlock, bucket_bits: int, buckets: Array) -> None:
    """Add the articles of `block` to the document count of each of the 2 ** `bucket_bits` word `buckets`."""
    first_article, starts, tokens = block
    for index in range(1, len(starts)):
        article_number = first_article + index  # 1-based, so that 0 means none.
        for position in range(np.uint64(starts[index - 1]), np.uint64(starts[index])):
            bucket = np.uint64(get_word_bucket(tokens[position], bucket_bits))
            buckets[bucket, _DOCUMENT_COUNT] += buckets[bucket, _LAST_ARTICLE] != article_number
            buckets[bucket, _LAST_ARTICLE] = article_number

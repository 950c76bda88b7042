"""Lossless compression of a block of tokens, from 8 bytes each to under 3.

Word hashes look random, so zstd alone gains little and is slow. Instead, words are numbered in order of first
occurrence, which gives the frequent ones small numbers. A token is stored as that number and its other
fields, by byte plane, which zstd compresses.
"""

from compression import zstd

import numpy as np

from models.core.arrays import Array, as_readonly, to_int64
from models.core.kernels import kernel
from models.wikitext.tokenizer import SLOT_SHIFT, WORD_BITS, WORD_SHIFT

_NUMBER_BITS = 16
"""Word numbers wrap around, and a word whose number was reused is stored again."""
_NUMBER_MASK, _FIELD_MASK = (1 << _NUMBER_BITS) - 1, (1 << WORD_SHIFT) - 1
_PLANE_COUNT, _WORD_BYTES = 6, 5
_NEW_WORD_SHIFT = 7
"""The bit that marks a new word. It is inserted between the fields, so that it fills up the first plane."""
_LOW_FIELD_MASK = (1 << _NEW_WORD_SHIFT) - 1
_NUMBER_SHIFT = 32
_HEADER_BYTES = 4


def encode_tokens(tokens: Array) -> bytes:
    """Return the number of new words as a uint32, those words, and the compressed planes."""
    planes, words = np.empty((_PLANE_COUNT, len(tokens)), np.uint8), np.empty(len(tokens) + 1, np.int64)
    word_count = _split_tokens(as_readonly(tokens), planes, words)
    word_bytes = words[:word_count, None].view(np.uint8)[:, :_WORD_BYTES].tobytes()
    return b"".join([word_count.to_bytes(_HEADER_BYTES), word_bytes, zstd.compress(planes.ravel().data, 1)])


def decode_tokens(data: bytes) -> Array:
    """Return the read-only tokens that `encode_tokens` turned into `data`."""
    word_count = int.from_bytes(data[:_HEADER_BYTES])
    word_bytes = np.frombuffer(data, np.uint8, word_count * _WORD_BYTES, _HEADER_BYTES)
    words = np.zeros(word_count + 1, np.int64)
    words[:-1, None].view(np.uint8)[:, :_WORD_BYTES] = word_bytes.reshape(-1, _WORD_BYTES)
    planes = np.frombuffer(zstd.decompress(data[_HEADER_BYTES + len(word_bytes) :]), np.uint8)
    tokens = np.empty(len(planes) // _PLANE_COUNT, np.int64)
    _join_tokens(planes.reshape(_PLANE_COUNT, -1), words, tokens)
    return as_readonly(tokens)


@kernel
def _split_tokens(tokens: Array, planes: Array, words: Array) -> int:
    """Fill `planes` and `words` from `tokens`, and return the number of new words."""
    numbers = np.zeros(_NUMBER_MASK + 1, np.uint16)  # A direct-mapped cache, by a word's top bits.
    word_count, previous_slot = np.uint64(0), 0
    for position in range(len(tokens)):
        word, fields = tokens[position] >> WORD_SHIFT, tokens[position] & _FIELD_MASK
        bucket = np.uint16(word >> WORD_BITS - _NUMBER_BITS)
        age = np.uint16(word_count - np.uint64(1) - numbers[bucket])
        words[word_count] = -1
        is_new = words[word_count - min(age + np.uint64(1), word_count)] != word
        number = to_int64(numbers[bucket]) * (not is_new)
        numbers[bucket], words[word_count] = number + to_int64(word_count) * is_new, word
        word_count += np.uint64(is_new)
        # The slot rarely changes, so only its change is stored.
        fields, previous_slot = fields ^ previous_slot << SLOT_SHIFT, fields >> SLOT_SHIFT
        code = fields & _LOW_FIELD_MASK | is_new << _NEW_WORD_SHIFT | (fields & ~_LOW_FIELD_MASK) << 1
        code |= number << _NUMBER_SHIFT
        for plane in range(_PLANE_COUNT):
            planes[plane, position] = code >> 8 * plane
    return to_int64(word_count)


@kernel
def _join_tokens(planes: Array, words: Array, tokens: Array) -> None:
    """Fill `tokens`: the inverse of `_split_tokens`."""
    for position in range(len(tokens)):
        code = 0
        for plane in range(_PLANE_COUNT):
            code |= to_int64(planes[plane, position]) << 8 * plane
        tokens[position] = code
    word_count = slot = 0
    for position in range(len(tokens)):
        code = tokens[position]
        is_new = code >> _NEW_WORD_SHIFT & 1
        word_count += is_new
        age = (word_count - 1 - (code >> _NUMBER_SHIFT)) & _NUMBER_MASK & is_new - 1
        fields = (code & _LOW_FIELD_MASK | code >> 1 & _FIELD_MASK & ~_LOW_FIELD_MASK) ^ slot << SLOT_SHIFT
        tokens[position], slot = (
            words[np.uint64(word_count - 1 - age)] << WORD_SHIFT | fields,
            fields >> SLOT_SHIFT,
        )

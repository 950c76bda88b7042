"""The CRC-32 of every word of a page, without creating a string for each."""

import sys
from functools import cache

import numpy as np

from models.core.arrays import Array
from models.core.kernels import kernel

_CRC_POLYNOMIAL, _CRC_MASK = 0xEDB88320, 0xFFFFFFFF


def _build_crc_table() -> Array:
    table = np.arange(256)
    for _ in range(8):
        table = table >> 1 ^ _CRC_POLYNOMIAL * (table & 1)
    return table


_CRC_TABLE = _build_crc_table()


@cache
def _get_word_characters() -> Array:
    """Return, by code point, whether it is alphanumeric or the underscore."""
    characters = np.arange(sys.maxunicode + 1, dtype=np.uint32).view("U1")
    return np.strings.isalnum(characters) | (characters == "_")


def hash_words(text: str) -> Array:
    r"""Return `zlib.crc32` of the UTF-8 of each match of `\w+` in `text`."""
    is_word_character = _get_word_characters().take(
        np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    )
    return _hash_runs(np.frombuffer(text.encode(errors="replace"), np.uint8), is_word_character)


@kernel
def _hash_runs(data: Array, is_word_character: Array) -> Array:
    """`is_word_character` has an element for each character of the UTF-8 `data`."""
    hashes, word_count, character, crc = np.empty(len(data) + 1, np.int64), 0, -1, _CRC_MASK
    was_in_word = False
    for byte in data:
        character += byte >> 6 != 2  # A continuation byte starts no character.
        is_in_word = is_word_character[character]
        word_count += was_in_word & (not is_in_word)
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8 if is_in_word else _CRC_MASK
        hashes[word_count], was_in_word = crc ^ _CRC_MASK, is_in_word
    return hashes[: word_count + was_in_word]

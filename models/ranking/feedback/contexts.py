"""A link's context as sets of hashed tokens, so that links can be compared without their pages.

Contexts are stored in the database: a change to the tokens requires a migration that deletes them.
"""

import re
import struct
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from zlib import crc32

from models.wikitext.links import Link
lazy from models.core.arrays import sorted_unique
lazy from models.ranking.feedback.word_hashes import hash_words


class Field(IntEnum):
    ANCHOR = 0
    ADJACENT = 1  # prefixes of the text on each side, starting at the link
    TRIGRAMS = 2  # of the nearest characters
    WORDS = 3
    NEAR_LINKS = 4
    TITLE = 5
    PAGE_WORDS = 6
    PAGE_LINKS = 7


FIELD_SHIFT = 29
"""A token is a little-endian uint32: its `Field` in the top three bits, then its hash."""

_HASH_MASK = (1 << FIELD_SHIFT) - 1
_ADJACENT_LENGTHS = (1, 2, 3, 4, 6, 8, 11, 15, 20)
_TRIGRAM_RADIUS, _WORD_RADIUS, _LINK_RADIUS = 25, 60, 300  # in characters
_STEM_LENGTH = 6
_LINKS_PER_SIDE = 3
_PAGE_WORD_COUNT, _PAGE_LINK_COUNT = 48, 64
MAX_PAGE_LENGTH = 20_000

_WORD = re.compile(r"\w+")
_DIGIT = re.compile(r"\d")
LINK_TARGET = re.compile(r"\[\[([^\[\]|#]+)")


def compute_context(title: str, text: str, link: Link) -> bytes:
    """Return the tokens of `link`, which is in `text` on the page `title`."""
    before = text[max(0, link.start - _LINK_RADIUS) : link.start]
    after = text[link.end : link.end + _LINK_RADIUS]
    left, right = _normalize_text(before[-_TRIGRAM_RADIUS:]), _normalize_text(after[:_TRIGRAM_RADIUS])
    link_trail = match[0] if (match := _WORD.match(right)) else ""
    words = _WORD.findall(f"{before[-_WORD_RADIUS:]} {after[:_WORD_RADIUS]}".lower())
    strings_by_field = {
        Field.ANCHOR: [link.anchor + link_trail],
        Field.ADJACENT: [f"<{left[-length:]}" for length in _ADJACENT_LENGTHS]
        + [f">{right[:length]}" for length in _ADJACENT_LENGTHS],
        Field.TRIGRAMS: _list_trigrams(left, "<") + _list_trigrams(right, ">"),
        Field.WORDS: [word[:_STEM_LENGTH] for word in words],
        # The title is included, because a page resembles the pages that link to it.
        Field.NEAR_LINKS: [
            title,
            *LINK_TARGET.findall(before)[-_LINKS_PER_SIDE:],
            *LINK_TARGET.findall(after)[:_LINKS_PER_SIDE],
        ],
    }
    tokens = [token for field, strings in strings_by_field.items() for token in _hash_strings(field, strings)]
    return struct.pack(f"<{len(tokens)}I", *tokens) + _compute_page_tokens(title, text[:MAX_PAGE_LENGTH])


@lru_cache(maxsize=1)
def _compute_page_tokens(title: str, text: str) -> bytes:
    """Return sorted tokens. The smallest hashes are a sample on which similar pages agree (MinHash)."""
    word_hashes = sorted_unique(hash_words(text.lower()) & _HASH_MASK)[:_PAGE_WORD_COUNT]
    tokens = [
        *_hash_strings(Field.TITLE, _list_trigrams(f" {_normalize_text(title)} ")),
        *(word_hashes | Field.PAGE_WORDS << FIELD_SHIFT).tolist(),
        *_hash_strings(Field.PAGE_LINKS, LINK_TARGET.findall(text))[:_PAGE_LINK_COUNT],
    ]
    return struct.pack(f"<{len(tokens)}I", *tokens)


def _normalize_text(text: str) -> str:
    return _DIGIT.sub("0", text.lower())


def _list_trigrams(text: str, prefix: str = "") -> list[str]:
    return [prefix + text[start : start + 3] for start in range(len(text) - 2)]


def _hash_strings(field: Field, strings: Iterable[str]) -> list[int]:
    """Return the sorted, distinct tokens of `strings`."""
    field_bits = field << FIELD_SHIFT
    return sorted({field_bits | crc32(string.encode("utf-8", "replace")) & _HASH_MASK for string in strings})

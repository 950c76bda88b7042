"""Tokenization of texts and titles. A token packs a visible word's hash and its context into 64 bits."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from numpy import uint64

from models.core.arrays import Array, as_readonly, to_int64
from models.core.hashing import HASH_SEED, NEWLINE, hash_lines, mix_hash
from models.core.kernels import kernel, private_kernel
from models.wikitext.flags import HEADING, HIDDEN, LINK, REFERENCE, TEMPLATE

# Character classes, and the layout of an entry in the character table.
SEPARATOR, LETTER, CAPITAL, DIGIT, UNSPACED, MARK = range(6)
CLASS_SHIFT = 16
LOWERCASE_MASK = 0xFFFF

# Scripts without spaces between words, where each character counts as a word:
# Thai and Lao, Tibetan, Myanmar, Khmer, Han and kana, compatibility Han, half-width kana.
_UNSPACED_RANGES = (
    (0x0E00, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
)


@cache
def get_character_table() -> Array:
    """Return `class << CLASS_SHIFT | lowercase code point` for each Basic Multilingual Plane character."""
    code_points = np.arange(0x10000, dtype=np.uint32)
    characters = code_points.view("U1")
    classes = np.where(np.strings.isalnum(characters), LETTER, SEPARATOR).astype(np.uint32)
    classes[np.strings.isdecimal(characters)] = DIGIT
    for first, last in _UNSPACED_RANGES:
        script = classes[first : last + 1]
        script[script == LETTER] = UNSPACED
    for code_point in np.flatnonzero(classes == SEPARATOR).tolist():
        if unicodedata.category(chr(code_point))[0] == "M":
            classes[code_point] = MARK
    lowercase = code_points.copy()
    for code_point in np.flatnonzero(np.strings.isupper(characters) & (classes == LETTER)).tolist():
        classes[code_point], lowercase[code_point] = CAPITAL, ord(chr(code_point).lower()[0])
    return as_readonly(classes << CLASS_SHIFT | lowercase)


# A token's fields, from the lowest bit.
GAP_SPACE, GAP_JOINER, GAP_PUNCTUATION, GAP_BREAK = range(4)
GAP_MASK = 3  # the strongest separator before the word
CAPITALIZED, IN_PROSE, IN_LINK, IN_LEAD, NUMERIC = 4, 8, 16, 32, 64
LEFT_PUNCTUATION_SHIFT, RIGHT_PUNCTUATION_SHIFT = 7, 11
PUNCTUATION_MASK = 15  # the class of the punctuation on each side: an index of _PUNCTUATION_CLASSES
SLOT_SHIFT, SLOT_MASK = 15, 0x3FF  # a hash of its template parameter, or else of its section's heading
WORD_SHIFT, WORD_BITS = 25, 38  # the hash of the lowercased word

# A phrase key is the hash of the words, with a low byte that encodes their capitalization and separators.
SPELLING_BITS = 8
SPELLING_MASK = 0xFF
FIRST_CAPITAL = 0x80

_PUNCTUATION_CLASSES = (
    "",
    "'’",
    '"“”„«»「」',
    "(（",
    ")）",
    ",，、،",
    ".。!?",
    ":;：",
    "*#",
    "|",
    "=",
    "\n",
    "-–—",
    "/&",
    "{}",
)
_OTHER_PUNCTUATION = len(_PUNCTUATION_CLASSES)
_NEWLINE, _EQUALS, _CLOSING_BRACKET = b"\n=]"


class Words(NamedTuple):
    """The tokens of a text, with the start and end of each in bytes."""

    tokens: Array
    starts: Array
    ends: Array


def _build_separator_table() -> Array:
    """Return `punctuation class << 2 | gap type` for each Basic Multilingual Plane character."""
    punctuation_classes = np.full(0x10000, _OTHER_PUNCTUATION, np.uint8)
    gaps = np.full(0x10000, GAP_PUNCTUATION, np.uint8)
    whitespace = " \t\r_[]\N{NO-BREAK SPACE}\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH SPACE}"
    for punctuation, characters in enumerate((whitespace, *_PUNCTUATION_CLASSES[1:])):
        punctuation_classes[list(map(ord, characters))] = punctuation
    for gap, characters in (GAP_SPACE, whitespace + "'’"), (GAP_JOINER, "-–/&"), (GAP_BREAK, "\n|={}<>"):
        gaps[list(map(ord, characters))] = gap
    return punctuation_classes << 2 | gaps


_SEPARATORS = _build_separator_table()


def allocate_words(byte_count: int) -> Words:
    """Return uninitialized arrays that can hold the tokens of `byte_count` bytes."""
    return Words(*(np.empty(byte_count, dtype) for dtype in (np.int64, np.int32, np.int32)))


@private_kernel
def _decode_character(data: Array, offset: uint64) -> tuple[int, uint64]:
    """Return the code point of the UTF-8 character at `offset`, and the offset after it."""
    lead = to_int64(data[offset])
    if lead < 0x80:
        return lead, offset + uint64(1)
    second = to_int64(data[offset + uint64(1)])
    if lead < 0xE0:
        return (lead & 31) << 6 | second & 63, offset + uint64(2)
    third = to_int64(data[offset + uint64(2)])
    if lead < 0xF0:
        return (lead & 15) << 12 | (second & 63) << 6 | third & 63, offset + uint64(3)
    # Outside the table: map it to a rare Han character, which is one token.
    return 0x3400 + (third << 6 ^ to_int64(data[offset + uint64(3)])) % 0x1900, offset + uint64(4)


@kernel
def tokenize(
    data: Array,
    region_flags: Array,
    character_table: Array,
    words: Words,
    first_token: int,
    first_offset: int,
) -> int:
    """Tokenize UTF-8 `data`, except hidden text and unlinked text in references. Link trails are joined.

    Write the tokens to `words` from index `first_token`, with `first_offset` added to their offsets, and
    return the index after the last.
    """
    tokens, starts, ends = words
    size, offset, index, one = uint64(len(data)), uint64(0), uint64(first_token), uint64(1)
    gap, punctuation, token_class, word_hash, fields = GAP_BREAK, 0, SEPARATOR, 0, 0
    section_hash, parameter_hash = 0, 0
    while offset < size:
        region = to_int64(region_flags[offset])
        if region & HIDDEN or region & (REFERENCE | LINK) == REFERENCE:
            token_class, offset = SEPARATOR, _decode_character(data, offset)[1]
            continue
        code_point, end = _decode_character(data, offset)
        character = to_int64(character_table[uint64(code_point)])
        character_class = character >> CLASS_SHIFT
        if character_class == SEPARATOR or (character_class == MARK and token_class == SEPARATOR):
            if code_point != _CLOSING_BRACKET or not region & LINK:
                token_class = SEPARATOR
            separator = to_int64(_SEPARATORS[uint64(code_point)])
            gap = max(gap, separator & GAP_MASK)
            if separator >> 2:
                if index > uint64(first_token) and not punctuation:
                    tokens[index - one] |= (separator >> 2) << RIGHT_PUNCTUATION_SHIFT
                punctuation = separator >> 2
                if code_point == _EQUALS and region & TEMPLATE:
                    parameter_hash = word_hash
                elif code_point == _NEWLINE:
                    parameter_hash = 0
            offset = end
            continue
        if character_class != MARK and (character_class == UNSPACED or token_class != LETTER):
            slot = parameter_hash if parameter_hash and region & TEMPLATE else section_hash
            fields = gap | punctuation << LEFT_PUNCTUATION_SHIFT | (slot >> 50 & SLOT_MASK) << SLOT_SHIFT
            fields |= CAPITALIZED * (character_class == CAPITAL) | NUMERIC * (character_class == DIGIT)
            fields |= 0 if section_hash or region & HEADING else IN_LEAD
            fields |= (IN_LINK if region & LINK else 0) | (0 if region & ~LINK else IN_PROSE)
            starts[index] = first_offset + to_int64(offset)
            index, word_hash, gap, punctuation = index + one, HASH_SEED, GAP_SPACE, 0
            token_class = UNSPACED if character_class == UNSPACED else LETTER
        while True:  # Consumes the following letters and digits of the same region.
            word_hash = ((word_hash ^ (character & LOWERCASE_MASK)) * 0x5851F42D4C957F2D) & 0x7FFFFFFFFFFFFFFF
            word_hash ^= word_hash >> 31
            offset = end
            if offset == size or region_flags[offset] != region or token_class != LETTER:
                break
            code_point, end = _decode_character(data, offset)
            character = to_int64(character_table[uint64(code_point)])
            if not LETTER <= character >> CLASS_SHIFT <= DIGIT:
                break
        tokens[index - one] = word_hash >> WORD_SHIFT << WORD_SHIFT | fields
        ends[index - one] = first_offset + to_int64(offset)
        if region & HEADING:
            section_hash = word_hash
    return to_int64(index)


@kernel(inline="always")
def get_word_bucket(token: int, bit_count: int) -> int:
    """Return the index of the token's word in a table of `2**bit_count` entries."""
    return token >> (WORD_SHIFT + WORD_BITS - bit_count)


get_word_buckets = cast(Callable[[Array, int], Array], get_word_bucket.py_func)
"""`get_word_bucket` for an array of tokens, outside kernels."""


@kernel(inline="always")
def extend_phrase_key(key: int, token: int) -> int:
    """Return the key of the phrase `key` followed by `token`. The empty phrase has key 0."""
    words_hash = mix_hash(key >> SPELLING_BITS ^ HASH_SEED, token >> WORD_SHIFT) & ~SPELLING_MASK
    if key == 0:
        return words_hash | (FIRST_CAPITAL if token & CAPITALIZED else 0)
    return words_hash | (key & FIRST_CAPITAL) | ((key & 0x7F) * 9 + (token & (CAPITALIZED | GAP_MASK))) % 127


@kernel
def compute_phrase_keys(tokens: Array, spans: Array) -> Array:
    """Return the phrase key of `tokens[start:end]` for each (start, end) row of `spans`."""
    keys = np.empty(len(spans), np.int64)
    for i in range(len(spans)):
        key = 0
        for token_index in range(spans[i, 0], spans[i, 1]):
            key = extend_phrase_key(key, tokens[token_index])
        keys[i] = key
    return keys


_OPEN_PARENTHESIS, _CLOSE_PARENTHESIS, _COMMA, _SPACE = b"(), "


class TokenizedLines(NamedTuple):
    """Tokenized titles or other short texts. Line `i` is `tokens[starts[i] : starts[i + 1]]`."""

    tokens: Array
    starts: Array
    qualifier_starts: Array
    """The token index of each line's qualifier, such as "(fish)" or ", Texas", or else of its end."""


def encode_lines(texts: Iterable[str]) -> Array:
    """Return `texts` as one array of newline-terminated UTF-8 lines."""
    return np.frombuffer("\n".join([*texts, ""]).encode(errors="replace"), np.uint8)


def hash_titles(titles: Iterable[str]) -> Array:
    return as_readonly(hash_lines(encode_lines(titles)))


def tokenize_lines(lines: Array) -> TokenizedLines:
    """Tokenize the output of `encode_lines`."""
    words = allocate_words(len(lines))
    token_count = tokenize(lines, np.zeros(len(lines), np.uint8), get_character_table(), words, 0, 0)
    token_starts = words.starts[:token_count]
    line_ends = np.flatnonzero(lines == NEWLINE)
    qualifier_offsets = line_ends.copy()
    spaces = np.flatnonzero(lines[1:-1] == _SPACE) + 1
    commas = spaces[lines[spaces - 1] == _COMMA][::-1]
    qualifier_offsets[np.searchsorted(line_ends, commas)] = commas
    parentheses = spaces[lines[spaces + 1] == _OPEN_PARENTHESIS]
    parenthesis_lines = np.searchsorted(line_ends, parentheses)
    is_closed = lines[line_ends[parenthesis_lines] - 1] == _CLOSE_PARENTHESIS
    qualifier_offsets[parenthesis_lines[is_closed]] = parentheses[is_closed]
    starts = token_starts.searchsorted(np.append(0, line_ends).astype(np.int32))
    qualifier_starts = token_starts.searchsorted(qualifier_offsets.astype(np.int32))
    return TokenizedLines(as_readonly(words.tokens[:token_count]), starts, qualifier_starts)


def compute_line_keys(lines: TokenizedLines, with_qualifier: bool = True) -> Array:
    """Return the phrase key of each line, which equals that of an anchor with the same text."""
    ends = lines.starts[1:] if with_qualifier else lines.qualifier_starts
    return compute_phrase_keys(lines.tokens, np.stack([lines.starts[:-1], ends], axis=1).astype(np.int32))

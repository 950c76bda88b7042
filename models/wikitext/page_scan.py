"""The model's input in training and in scoring: a page's tokens and its links to articles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, lengths_to_offsets, to_int64
from models.core.hashing import NEWLINE, hash_lines
from models.core.kernels import kernel
from models.wikitext.flags import HIDDEN
from models.wikitext.links import encode_page
from models.wikitext.scanner import (
    ANCHOR_END,
    ANCHOR_START,
    COLUMN_COUNT,
    START,
    TARGET_END,
    TARGET_START,
    scan_links,
)
from models.wikitext.spans import compute_region_flags
from models.wikitext.titles import MAX_TITLE_BYTES, PLAIN_CHARACTER, TitleRules
from models.wikitext.tokenizer import (
    Words,
    allocate_words,
    compute_phrase_keys,
    encode_lines,
    get_character_table,
    tokenize,
)

_MIN_LINK_BYTES = len("[[a]]")
_TWO_BYTE_RANGE = range(0x80, 0x800)
_SPACE, _PERIOD = b" ."


class ScannedPage(NamedTuple):
    data: Array
    words: Words
    link_rows: Array
    """The rows of `scan_links` that are links to articles."""
    targets: list[str]
    anchor_spans: Array
    """The (start, end) token indices of each link's anchor."""
    anchor_keys: Array
    """The phrase key of each link's anchor."""


@dataclass(frozen=True)
class ScannedBatch:
    """The concatenated fields of `ScannedPage` for several pages, with offsets into the whole."""

    data: Array
    words: Words
    link_rows: Array
    target_lines: Array
    target_line_indexes: Array
    """The normalized targets as from `encode_lines`, and the line of each link."""
    anchor_spans: Array
    anchor_keys: Array
    byte_starts: Array
    token_starts: Array
    link_starts: Array
    """All three are by page."""

    @cached_property
    def targets(self) -> list[str]:
        titles = self.target_lines.tobytes().decode().split("\n")
        return list(map(titles.__getitem__, self.target_line_indexes.tolist()))

    def hash_targets(self) -> Array:
        return hash_lines(self.target_lines)[self.target_line_indexes]

    def iter_pages(self) -> Iterator[ScannedPage]:
        starts = zip(
            self.byte_starts.tolist(), self.token_starts.tolist(), self.link_starts.tolist(), strict=True
        )
        for page_starts, page_ends in pairwise(starts):
            data, tokens, links = map(slice, page_starts, page_ends, strict=True)
            words = Words(
                self.words.tokens[tokens],
                self.words.starts[tokens] - data.start,
                self.words.ends[tokens] - data.start,
            )
            yield ScannedPage(
                self.data[data],
                words,
                self.link_rows[links] - data.start,
                self.targets[links],
                self.anchor_spans[links] - tokens.start,
                self.anchor_keys[links],
            )


def scan_page(text: str, rules: TitleRules) -> ScannedPage:
    return next(scan_texts([text], rules).iter_pages())


def scan_texts(texts: Sequence[str], rules: TitleRules) -> ScannedBatch:
    """Scan each of `texts` separately. One call for many has less overhead, and holds the GIL less."""
    pages = [encode_page(text) for text in texts]
    data_bytes, page_starts = (
        b"".join(page.data for page in pages),
        lengths_to_offsets(np.fromiter(map(len, pages), np.int64)),
    )
    data, buffers = np.frombuffer(data_bytes, np.uint8), allocate_words(len(data_bytes))
    link_rows, token_count = _scan_pages(data, page_starts, get_character_table(), buffers)
    words = Words(
        as_readonly(buffers.tokens[:token_count]), buffers.starts[:token_count], buffers.ends[:token_count]
    )

    plain_lines, line_indexes = _copy_plain_targets(data, link_rows, _get_initials(rules))
    other_links = np.flatnonzero(line_indexes < 0)
    other_titles = [
        rules.parse_article_title(data_bytes[start:end].decode(errors="surrogatepass"))
        for start, end in link_rows[other_links, TARGET_START : TARGET_END + 1].tolist()
    ]
    article_links = other_links[np.fromiter(map(bool, other_titles), bool, len(other_titles))]
    line_indexes[article_links] = len(link_rows) - len(other_links) + np.arange(len(article_links))
    lines = as_readonly(np.concatenate([plain_lines, encode_lines(filter(None, other_titles))]))
    link_rows, line_indexes = link_rows.compress(line_indexes >= 0, axis=0), line_indexes[line_indexes >= 0]

    spans = words.starts.searchsorted(link_rows[:, ANCHOR_START : ANCHOR_END + 1]).astype(np.int32)
    anchor_keys = compute_phrase_keys(words.tokens, spans)
    token_starts = words.starts.searchsorted(page_starts.astype(np.int32))
    link_starts = link_rows[:, START].searchsorted(page_starts)
    return ScannedBatch(
        data,
        words,
        link_rows,
        lines,
        line_indexes,
        spans,
        anchor_keys,
        page_starts,
        token_starts,
        link_starts,
    )


@kernel
def _scan_pages(data: Array, page_starts: Array, character_table: Array, words: Words) -> tuple[Array, int]:
    """Fill `words`, and return the rows of `scan_links` and the token count. Offsets are into `data`."""
    link_rows = np.empty((len(data) // _MIN_LINK_BYTES + 1, COLUMN_COUNT), np.int32)
    link_count, token_count = 0, to_int64(0)
    for page in range(len(page_starts) - 1):
        page_start = page_starts[page]
        page_data = data[page_start : page_starts[page + 1]]
        page_rows, region_flags = scan_links(page_data), compute_region_flags(page_data)
        for link in range(len(page_rows)):
            for offset in range(page_rows[link, TARGET_START], page_rows[link, ANCHOR_START]):
                region_flags[offset] |= HIDDEN
            for column in range(COLUMN_COUNT):
                link_rows[link_count, column] = page_start + page_rows[link, column]
            link_count += 1
        token_count = tokenize(page_data, region_flags, character_table, words, token_count, page_start)
    return link_rows[:link_count], token_count


@cache
def _get_initials(rules: TitleRules) -> Array:
    """Return, for each code point of up to two bytes, its form as a title's first letter.

    It is 0 for a character that is not plain, and -1 for a form with another length.
    """
    initials = np.zeros(_TWO_BYTE_RANGE.stop, np.int32)
    for character in re.findall(PLAIN_CHARACTER, "".join(map(chr, range(len(initials))))):
        initial = rules.capitalize(character)
        initials[ord(character)] = ord(initial) if len(initial.encode()) == len(character.encode()) else -1
    return initials


@kernel
def _copy_plain_targets(data: Array, link_rows: Array, initials: Array) -> tuple[Array, Array]:
    """Return the lines of the targets that need only capitalization, and each link's line, or else -1.

    That is most targets: plain characters, with periods and single spaces after the first.
    """
    lines, line_indexes = np.empty(len(data), np.uint8), np.empty(len(link_rows), np.int64)
    size, line_count, one = np.uint64(0), 0, np.uint64(1)
    for link in range(len(link_rows)):
        start, end = np.uint64(link_rows[link, TARGET_START]), np.uint64(link_rows[link, TARGET_END])
        is_plain, initial = end - start <= np.uint64(MAX_TITLE_BYTES), 0
        for offset in range(start, end):
            byte, next_byte = to_int64(data[offset]), to_int64(data[offset + one])
            lines[size + offset - start] = byte
            if byte >> 6 != 2:  # Not a continuation byte.
                form = initials[np.uint64(byte if byte < 0x80 else (byte & 31) << 6 | next_byte & 63)] * (
                    byte < 0xE0
                )
                initial = form if offset == start else initial
                is_plain &= (form != 0) | (byte == _PERIOD) | (byte == _SPACE) & (next_byte != _SPACE)
        line_indexes[link] = -1
        if is_plain and initial > 0 and data[end - one] != _SPACE:
            if initial < 0x80:
                lines[size] = initial
            else:
                lines[size], lines[size + one] = 0xC0 | initial >> 6, 0x80 | initial & 63
            lines[size + end - start], line_indexes[link] = NEWLINE, line_count
            size, line_count = size + end - start + one, line_count + 1
    return lines[:size], line_indexes

"""A fast test of which links an edit may have changed, so that most edits need no `Link` objects."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from models.core.arrays import Array, to_int64
from models.core.hashing import HASH_SEED, NEWLINE
from models.core.kernels import kernel, private_kernel
from models.wikitext.links import encode_page
from models.wikitext.scanner import END, START, TARGET_END, TARGET_START, scan_links
from models.wikitext.titles import TitleRules

_BRACE = ord("{")
_SEPARATOR_BYTE = 0xFF
"""It never occurs in UTF-8."""
_SEPARATOR = bytes([_SEPARATOR_BYTE])
_TITLE_CACHE_SIZE = 10_000
_MAX_LOOKAHEAD = 256
"""The number of new links searched for each old link, which keeps the time linear."""


def find_affected_targets(old_text: str, new_text: str, rules: TitleRules) -> set[str]:
    """Return a superset of the targets of the removed, edited, tagged or untagged links of `old_text`."""
    old_data, new_data = encode_page(old_text), encode_page(new_text)
    lines = _list_unmatched_targets(old_data, scan_links(old_data), new_data, scan_links(new_data))
    if not len(lines):
        return set()
    return set(filter(None, map(_get_title_parser(rules), lines.tobytes().split(_SEPARATOR))))


@cache
def _get_title_parser(rules: TitleRules) -> Callable[[bytes], str | None]:
    """Most of the affected links are to other languages, and the same ones recur in a page's history."""
    return lru_cache(_TITLE_CACHE_SIZE)(
        lambda raw: rules.parse_article_title(raw.decode(errors="surrogatepass"))
    )


@private_kernel
def _hash_links(data: Array, rows: Array) -> Array:
    """Hash each link's wikitext, with the rest of its line before the next link if that may hold a tag."""
    hashes = np.empty(len(rows), np.int64)
    for link in range(len(rows)):
        end = rows[link, END]
        trail = data[end : rows[link + 1, START] if link + 1 < len(rows) else len(data)]
        length, has_template = 0, False
        for byte in trail:
            if byte == NEWLINE:
                break
            length, has_template = length + 1, has_template | (byte == _BRACE)
        state = HASH_SEED
        for byte in data[rows[link, START] : end + length * has_template]:
            state = (state ^ to_int64(byte)) * 0x100000001B3
        hashes[link] = state
    return hashes


@kernel
def _list_unmatched_targets(old_data: Array, old_rows: Array, new_data: Array, new_rows: Array) -> Array:
    """Match the old links greedily to a subsequence of the new ones, and join the others' raw targets."""
    old_hashes, new_hashes = _hash_links(old_data, old_rows), _hash_links(new_data, new_rows)
    targets, size, start = np.empty(len(old_data), np.uint8), 0, 0
    for old_index in range(len(old_hashes)):
        for new_index in range(start, min(start + _MAX_LOOKAHEAD, len(new_hashes))):
            if new_hashes[new_index] == old_hashes[old_index]:
                start = new_index + 1
                break
        else:
            for offset in range(old_rows[old_index, TARGET_START], old_rows[old_index, TARGET_END]):
                targets[size], size = old_data[offset], size + 1
            targets[size], size = _SEPARATOR_BYTE, size + 1
    return targets[: max(size - 1, 0)]

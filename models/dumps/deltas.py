"""Revisions as differences from their predecessors, so that a history's unchanged lines are parsed once.

`abbreviate_texts` cuts the first and last lines that a <text> shares with the previous one, before the XML
parser sees them. `expand_text` restores them.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

lazy from models.dumps.common_lines import measure_common_lines

KEPT_LENGTHS_ATTRIBUTE = "dabsmith-kept"
"""The number of characters that were cut from the start of a <text>, a space, and the same for its end."""

_ABBREVIATION = f'%b {KEPT_LENGTHS_ATTRIBUTE}="%d %d"%b>%b</text>%b'.encode()
_END_TAG = b"</text>"
# After any but the first alternative, bytes that look like a revision's <text> may be something else.
_TAG = re.compile(
    rb"""<(?: (text) (?:\s++[\w:]++="[^"<>]*+")*+ \s*+/?>
    | text\b[^<>]*+> | ! | \?(?!xml\s) | (?:content|upload|logitem)\b )""",
    re.X,
)
_MAX_BUFFER_BYTES = 1 << 23


class TextChange(NamedTuple):
    """How a text differs from `base_text`: `removed` and `added` are the lines between the kept ones."""

    base_text: str
    prefix_length: int
    suffix_length: int
    removed: str
    added: str


def expand_text(base_text: str, prefix_length: int, suffix_length: int, added: str) -> tuple[str, TextChange]:
    """Return `base_text` with `added` in place of all but its first and last characters."""
    end = len(base_text) - suffix_length
    change = TextChange(base_text, prefix_length, suffix_length, base_text[prefix_length:end], added)
    return f"{base_text[:prefix_length]}{added}{base_text[end:]}", change


def abbreviate_texts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the XML of `chunks` with its texts abbreviated, and with the same line numbers."""
    chunks, buffer, base = iter(chunks), b"", b""
    for chunk in chunks:
        buffer += chunk
        parts, position = [], 0
        while (tag := _TAG.search(buffer, position)) and tag[1]:
            start = tag.end()
            if buffer.startswith(b"/", start - 2):
                parts.append(buffer[position:start])
                position, base = start, b""
                continue
            end = buffer.find(b"<", start)
            if end < 0 or not buffer.startswith(_END_TAG, end):
                break
            text = buffer[start:end]
            added_start, added_end, prefix_length, suffix_length, prefix_lines, suffix_lines = (
                measure_common_lines(base, text)
            )
            head, added = buffer[position : start - 1], text[added_start:added_end]
            parts.append(
                _ABBREVIATION
                % (head, prefix_length, suffix_length, b"\n" * prefix_lines, added, b"\n" * suffix_lines)
            )
            position, base = end + len(_END_TAG), text
        buffer = buffer[position:]
        if parts:
            yield b"".join(parts)
        if (tag and not tag[1]) or len(buffer) > _MAX_BUFFER_BYTES:
            break
    yield from filter(None, chain([buffer], chunks))

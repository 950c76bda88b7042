"""Kernels that find the lines at the start and at the end that two XML-escaped texts have in common."""

from numpy import bool_, uint8, uint16, uint64

from models.core.arrays import to_int64
from models.core.hashing import NEWLINE
from models.core.kernels import kernel, private_kernel

_BLOCK_SIZE = 128
"""Bytes are compared in blocks without a branch, which is vectorized."""
_SUM_SIZE = 4096
_AMPERSAND, _HASH, _CARRIAGE_RETURN, _LETTER_M, _LETTER_T = b"&#\rmt"


@kernel
def measure_common_lines(base: bytes, text: bytes) -> tuple[int, int, int, int, int, int]:
    """Return the byte span of `text` between the common lines, and then their character and line counts.

    Each count is given for the first lines, and then for the last.
    """
    limit = min(len(base), len(text))
    start = _count_equal_bytes(base, text, limit, bool_(False))
    while start > 0 and text[start - 1] != NEWLINE:
        start -= 1
    end = len(text) - _count_equal_bytes(base, text, limit - start, bool_(True))
    while end < len(text) and text[end] != NEWLINE:
        end += 1
    prefix_length, prefix_lines = _count_characters(text, to_int64(0), start)
    suffix_length, suffix_lines = _count_characters(text, end, len(text))
    # A line break of two bytes is one character, and may be split here.
    base_end = len(base) - (len(text) - end)
    has_split_break = (end > 0 and text[end - 1] == _CARRIAGE_RETURN) or (
        base_end > 0 and base[base_end - 1] == _CARRIAGE_RETURN
    )
    if prefix_length < 0 or suffix_length < 0 or has_split_break:
        return 0, len(text), 0, 0, 0, 0
    return start, end, prefix_length, suffix_length, prefix_lines, suffix_lines


@private_kernel
def _count_equal_bytes(base: bytes, text: bytes, limit: int, from_end: bool_) -> int:
    count, block_size = 0, _BLOCK_SIZE
    while count < limit:
        size = min(block_size, limit - count)
        base_start = uint64(len(base) - count - size if from_end else count)
        text_start, difference = uint64(len(text) - count - size if from_end else count), uint8(0)
        for offset in range(uint64(size)):
            difference = uint8(difference | base[base_start + offset] ^ text[text_start + offset])
        if not difference:
            count += size
        elif block_size > 1:
            block_size = 1
        else:
            break
    return count


@private_kernel
def _count_characters(text: bytes, start: int, end: int) -> tuple[int, int]:
    """Return the decoded length of the whole lines `text[start:end]`, and the number of line breaks.

    The length is -1 if there is a carriage return or a numeric character reference, which are rare.
    """
    length = line_count = 0
    is_irregular = uint8(0)
    # Sums of 16 bits vectorize well. The last two bytes cannot start an entity, so they need no lookahead.
    for block_start in range(start, end - 2, _SUM_SIZE):
        excess = block_line_count = uint16(0)
        for offset in range(uint64(block_start), uint64(min(block_start + _SUM_SIZE, end - 2))):
            byte, second, third = text[offset], text[offset + uint64(1)], text[offset + uint64(2)]
            # &lt; and &gt; have three more bytes than characters, &amp; has four, and the others five.
            entity_excess = 3 if third == _LETTER_T else 4 if third == _LETTER_M else 5
            excess = uint16(excess + (byte >> 6 == 2) + entity_excess * (byte == _AMPERSAND))
            block_line_count = uint16(block_line_count + (byte == NEWLINE))
            is_irregular = uint8(
                is_irregular | (byte == _CARRIAGE_RETURN) | (byte == _AMPERSAND) & (second == _HASH)
            )
        length, line_count = length - to_int64(excess), line_count + to_int64(block_line_count)
    for index in range(max(end - 2, start), end):
        length, line_count = length - (text[index] >> 6 == 2), line_count + (text[index] == NEWLINE)
        is_irregular = uint8(is_irregular | (text[index] == _CARRIAGE_RETURN))
    return -1 if is_irregular else length + end - start, line_count

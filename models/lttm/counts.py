"""The sampler's sparse target × topic counts.

Each target has one short row of 32-bit words: the row's length, then a cell `count << topic_bits | topic`
for each topic with a nonzero count. Most rows fit in a cache line. Indexes are unsigned throughout, which
avoids numba's wraparound check for negative indexes.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from models.core.kernels import kernel


class Counts(NamedTuple):
    topics: np.ndarray
    """uint16: the topic of each link."""
    topic_totals: np.ndarray
    """int32: the link count of each topic."""
    row_starts: np.ndarray
    """int64: the offset into `rows` of each target's row."""
    rows: np.ndarray
    """uint32."""
    topic_bits: int


@kernel(error_model="numpy")
def find_cell(rows: np.ndarray, row: uint64, topic: uint64, topic_bits: uint64) -> uint64:
    """Return the index in `rows` of `topic` in the row at offset `row`, or the index after its last cell."""
    cell, last_cell = row + uint64(1), row + uint64(rows[row])
    while cell <= last_cell and rows[cell] & ((uint64(1) << topic_bits) - uint64(1)) != topic:
        cell += uint64(1)
    return cell


@kernel(error_model="numpy")
def increment_count(rows: np.ndarray, row: uint64, topic: uint64, topic_bits: uint64) -> None:
    """Add 1 to the count of `topic` in the row at offset `row`, appending a cell if it has none."""
    cell = find_cell(rows, row, topic, topic_bits)
    if cell > row + uint64(rows[row]):
        rows[row] += 1
        rows[cell] = topic
    rows[cell] += uint64(1) << topic_bits


@kernel(error_model="numpy")
def decrement_count(rows: np.ndarray, row: uint64, cell: uint64, topic_bits: uint64) -> None:
    """Subtract 1 from the count in `cell`. At zero, the row's last cell replaces it."""
    length = uint64(rows[row])
    word = uint64(rows[cell]) - (uint64(1) << topic_bits)
    last_word = uint64(rows[row + length])
    is_empty = word >> topic_bits == uint64(0)
    rows[cell] = last_word if is_empty else word
    rows[row] = length - uint64(is_empty)


@kernel(error_model="numpy")
def unpack_rows(counts: Counts, row_topics: np.ndarray, row_counts: np.ndarray) -> None:
    """Fill `row_topics` and `row_counts`, which have one element per cell."""
    index = 0
    for row in counts.row_starts:
        for cell in range(row + 1, row + 1 + counts.rows[row]):
            row_topics[index] = counts.rows[cell] & ((1 << counts.topic_bits) - 1)
            row_counts[index] = counts.rows[cell] >> counts.topic_bits
            index += 1


@kernel(error_model="numpy")
def count_cell_frequencies(counts: Counts, frequencies: np.ndarray) -> None:
    """Add to `frequencies[n]` the number of (target, topic) cells with count n."""
    for row in counts.row_starts:
        for cell in range(row + 1, row + 1 + counts.rows[row]):
            frequencies[counts.rows[cell] >> counts.topic_bits] += 1

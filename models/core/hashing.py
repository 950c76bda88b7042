"""Hashing and lookup kernels. Titles, words and phrases are stored as hashes, so tables are plain arrays."""

import numpy as np

from models.core.arrays import Array, as_readonly, to_int64
from models.core.kernels import kernel, prefetch

HASH_SEED = 0x2545F4914F6CDD1D
NEWLINE = 10
_INTERPOLATION_STEPS = 3
_LOOKUP_BATCH_SIZE = 256
_MAX_DIRECTORY_BITS = 24

SLOT_KEY, SLOT_VALUE = range(2)
"""The columns of a table from `make_hash_table`."""


@kernel("int64(int64, int64)")
def mix_hash(state: int, value: int) -> int:
    """Combine `value` with the hash `state`, and return a non-negative 63-bit hash."""
    state = (state ^ value) * 0x5851F42D4C957F2D
    state = (state ^ ((state >> 32) & 0xFFFFFFFF)) * 0x14057B7EF767814F
    return (state ^ ((state >> 29) & 0x7FFFFFFFF)) & 0x7FFFFFFFFFFFFFFF


@kernel
def hash_to_uniform(value: int, salt: int) -> float:
    """Return a pseudorandom number in [0, 1) that depends only on `value` and `salt`."""
    return (mix_hash(mix_hash(HASH_SEED, salt), value) >> 10) / (1 << 53)


@kernel
def hash_lines(lines: Array) -> Array:
    """Return the hash of each newline-terminated line in the byte array `lines`."""
    hashes = np.empty(len(lines), np.int64)
    line_count, state = 0, HASH_SEED
    for byte in lines:
        if byte == NEWLINE:
            hashes[line_count] = mix_hash(state, 0)
            line_count, state = line_count + 1, HASH_SEED
        else:
            state = (state ^ to_int64(byte)) * 0x100000001B3
    return hashes[:line_count].copy()


@kernel
def lower_bound(keys: Array, key: int) -> int:
    """Return the first index in the sorted hashes `keys` whose value is at least `key`.

    Hashes are uniformly distributed, so a few interpolation steps come close. An exponential search from
    there makes the result exact for any distribution.
    """
    estimate = 0
    for _ in range(_INTERPOLATION_STEPS if len(keys) else 0):
        estimate = _interpolate(keys, key, estimate)
    return _search_from(keys, key, estimate)


@kernel(inline="always")
def _interpolate(keys: Array, key: int, estimate: int) -> int:
    """Return a better `estimate` of the index of `key` in the nonempty `keys`."""
    step = int((key - keys[estimate]) * (len(keys) / 2.0**63))
    return max(0, min(estimate + step, len(keys) - 1))


@kernel(inline="always")
def _search_from(keys: Array, key: int, estimate: int) -> int:
    """Return `lower_bound(keys, key)`, by an exponential search from index `estimate`."""
    size = len(keys)
    if size == 0:
        return 0
    low, high, step = estimate, estimate, 1
    while low >= 0 and keys[low] >= key:
        high, low, step = low, low - step, step * 2
    while high < size and keys[high] < key:
        low, high, step = high, high + step, step * 2
    low, high = max(low, -1), min(high, size)
    while high - low > 1:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle
        else:
            high = middle
    return high


def find_indices(keys: Array, queries: Array) -> Array:
    """Return the index of each of `queries` in the sorted hashes `keys`, or -1 where it is absent."""
    return _refine_indices(keys, queries, np.zeros(len(queries), np.int32), _INTERPOLATION_STEPS + 1)


class HashIndex:
    """A directory of the sorted hashes `keys` by their top bits. It repays its cost over many lookups."""

    def __init__(self, keys: Array) -> None:
        bit_count = min((len(keys) // 2).bit_length(), _MAX_DIRECTORY_BITS)
        self._keys, self._shift = as_readonly(keys), 63 - bit_count
        first_indices = keys.searchsorted(np.arange(1 << bit_count) << self._shift)
        self._directory = first_indices.clip(max=len(keys) - 1).astype(np.int32)

    def find_indices(self, queries: Array) -> Array:
        return _refine_indices(
            self._keys, as_readonly(queries), self._directory.take(queries >> self._shift), 0
        )


@kernel
def _refine_indices(keys: Array, queries: Array, indices: Array, step_count: int) -> Array:
    """Turn the estimates in `indices` into the result of `find_indices`, and return it.

    This is `lower_bound`, with each step taken for a batch of queries so that their cache misses overlap.
    """
    for start in range(0, len(queries), _LOOKUP_BATCH_SIZE):
        batch = range(start, min(start + _LOOKUP_BATCH_SIZE, len(queries)))
        for _ in range(step_count if len(keys) else 0):
            for i in batch:
                indices[i] = _interpolate(keys, queries[i], indices[i])
        for i in batch:
            prefetch(keys, indices[i])
        for i in batch:
            index = _search_from(keys, queries[i], to_int64(indices[i]))
            indices[i] = index if index < len(keys) and keys[index] == queries[i] else -1
    return indices


@kernel
def make_hash_table(capacity: int) -> Array:
    """Return an empty open-addressing table for `capacity` keys. Both columns of a free slot are -1."""
    size = 16
    while size < 2 * capacity:
        size *= 2
    table = np.empty((size, 2), np.int32)
    for slot in range(size):
        table[slot, SLOT_KEY] = table[slot, SLOT_VALUE] = -1
    return table


@kernel("uint64(int32[:, ::1], int64)")
def find_slot(table: Array, key: int) -> np.uint64:
    """Return the row of `table` that holds the non-negative `key`, or else the free row to insert it in."""
    mask = np.uint64(len(table) - 1)
    slot = np.uint64((key * 0x9E3779B1) >> 13) & mask
    # One test for both a hit and a free row: only a collision, which is rare, is a mispredicted branch.
    while (to_int64(table[slot, SLOT_KEY]) - key) * (table[slot, SLOT_KEY] + 1):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def count_values(values: Array) -> Array:
    """Return a hash table from each non-negative value to its number of occurrences."""
    counter = make_hash_table(2 * len(values))
    for value in values:
        if value >= 0:
            slot = find_slot(counter, value)
            counter[slot, SLOT_KEY] = value
            counter[slot, SLOT_VALUE] = max(counter[slot, SLOT_VALUE], 0) + 1
    return counter


@kernel("int64(int32[:, ::1], int64)")
def get_count(counter: Array, value: int) -> int:
    """Return the count of `value` in a table from `count_values`. A negative value has count 0."""
    return max(counter[find_slot(counter, value), SLOT_VALUE], 0)

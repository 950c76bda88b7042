"""Arithmetic on groups of rows. Group `i` is `starts[i]:starts[i + 1]`, and may be empty."""

import numpy as np

from models.core.arrays import Array, get_group_indexes
from models.core.kernels import kernel


@kernel(fastmath=True)
def average_groups(values: Array, weights: Array, starts: Array) -> Array:
    """Return each group's mean row of `values`. The `weights` of each group must sum to 1."""
    means = np.zeros((len(starts) - 1, values.shape[1]), np.float32)
    for group in range(len(starts) - 1):
        for row in range(starts[group], starts[group + 1]):
            for column in range(values.shape[1]):
                means[group, column] += weights[row] * values[row, column]
    return means


def sum_groups(values: Array, starts: Array) -> Array:
    return np.bincount(get_group_indexes(starts), values, len(starts) - 1)


def normalize_groups(values: Array, starts: Array) -> Array:
    """Divide each value by the sum of its group."""
    return values / np.repeat(sum_groups(values, starts), np.diff(starts))


def softmax_groups(scores: Array, starts: Array) -> Array:
    return normalize_groups(np.exp(np.clip(scores, -300, 300), dtype=np.float64), starts)


def argsort_groups(scores: Array, starts: Array) -> Array:
    """Return the row indexes that sort each group by descending score. The sort is stable."""
    return np.lexsort((-scores, get_group_indexes(starts)))


def argmax_groups(scores: Array, starts: Array) -> Array:
    """Return the first row with the highest score in each nonempty group."""
    sizes = np.diff(starts)
    first_rows = starts[:-1][sizes > 0]
    rows = np.flatnonzero(scores == np.maximum.reduceat(scores, first_rows).repeat(sizes[sizes > 0]))
    return rows[rows.searchsorted(first_rows)]

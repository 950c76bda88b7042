"""The links and words that contribute most to each pair's features. Reasons are built from them."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array
from models.core.kernels import kernel

MIN_REASON_IDF = 1.8
"""A word that occurs in more than a sixth of the articles is never a reason."""
_MAX_SUPPORT_ITEMS = 4
"""The number of supporting links, and of supporting words, recorded for each pair."""


class Support(NamedTuple):
    """For each pair, the link or token indexes that support it most, strongest first and padded with -1.

    Arrays with no rows disable recording.
    """

    items: Array
    strengths: Array


def make_support(pair_count: int) -> Support:
    shape = pair_count, _MAX_SUPPORT_ITEMS
    return Support(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))


@kernel
def record_support(support: Support, pair: int, item: int, strength: float) -> None:
    """Insert `item` into the sorted row of `pair`, or raise its strength if it is already there."""
    index = _MAX_SUPPORT_ITEMS - 1
    if pair >= len(support.items) or strength <= support.strengths[pair, index]:
        return
    items, strengths = support.items[pair], support.strengths[pair]
    for existing_index in range(_MAX_SUPPORT_ITEMS):
        if items[existing_index] == item:
            index = existing_index
    if strength > strengths[index]:
        while index and strengths[index - 1] < strength:
            items[index], strengths[index] = items[index - 1], strengths[index - 1]
            index -= 1
        items[index], strengths[index] = item, strength

"""Grouping items into batches of a bounded total size."""

from collections.abc import Callable, Iterable, Iterator


def batch_by_size[Item](
    items: Iterable[Item], get_size: Callable[[Item], int], target_size: int, max_count: int
) -> Iterator[list[Item]]:
    """Yield consecutive `items`. A batch ends once its sizes reach `target_size`, or at `max_count` items."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += get_size(item)
        if size >= target_size or len(batch) == max_count:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

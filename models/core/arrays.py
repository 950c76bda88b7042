"""Array utilities, and tables: named tuples of arrays, stored as one memory-mapped .npy file per field."""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]

to_int64 = cast(Callable[[Any], int], np.int64)
"""Cast any integer to 64 bits in a kernel, where numba's `int` keeps the width of its argument."""

MAX_ROWS_IN_MEMORY = 1 << 24
"""The number of rows that a stage processes at a time, which bounds the memory use of training."""

_MAX_ROWS_IN_CACHE = 1 << 16

_stored_names: dict[type, tuple[str | None, dict[str, str]]] = {}


def stored_as[Table](
    table_name: str | None = None, /, **field_names: str
) -> Callable[[type[Table]], type[Table]]:
    """Return a class decorator that pins a table's file names, which are part of the model format.

    `table_name` replaces the lowercase class name, and `field_names` maps fields to their stored names.
    """

    def register_table(table: type[Table]) -> type[Table]:
        _stored_names[table] = table_name, field_names
        return table

    return register_table


def get_field_path(directory: Path, table: type, field: str) -> Path:
    """Return `directory/<lowercase class name>.<field>.npy`, with any names pinned by `stored_as`."""
    table_name, field_names = _stored_names.get(table, (None, {}))
    return directory / f"{table_name or table.__name__.lower()}.{field_names.get(field, field)}.npy"


def load_array(path: Path) -> Array:
    """Memory-map the .npy file at `path`, read-only."""
    # A plain view: numba infers the type of a memmap by a much slower path.
    return np.asarray(np.load(path, mmap_mode="r"))


def save_table(directory: Path, table: NamedTuple) -> None:
    for field, values in table._asdict().items():
        np.save(get_field_path(directory, type(table), field), values)


def load_table[Table: NamedTuple](directory: Path, table: type[Table]) -> Table:
    return table._make(load_array(get_field_path(directory, table, field)) for field in table._fields)


def as_readonly(values: Array) -> Array:
    """Return a read-only view, so that a kernel compiles once for in-memory and memory-mapped arrays."""
    view = values.view()
    view.flags.writeable = False
    return view


def lengths_to_offsets(lengths: Array) -> Array:
    """Return the start offset of each of the consecutive segments with `lengths`, then the total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def get_group_indexes(starts: Array) -> Array:
    """Return the group of each row, where group `i` is `starts[i]:starts[i + 1]`."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def concatenate_ranges(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Return the indexes in all of `range(starts[i], ends[i])`, and the offset of each range in them."""
    lengths = ends - starts
    offsets = lengths_to_offsets(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1]), offsets


def iter_chunks(length: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `MAX_ROWS_IN_MEMORY` rows that cover `range(length)`."""
    for start in range(0, length, MAX_ROWS_IN_MEMORY):
        yield slice(start, min(start + MAX_ROWS_IN_MEMORY, length))


def partition_by_key(keys: Array, *columns: Array) -> Iterator[tuple[Array, ...]]:
    """Partition uniformly distributed 63-bit `keys` by their high bits, into parts that fit in the CPU cache.

    Yield the indices, `keys` and `columns` of each part, lowest keys first. The arguments may be mapped
    files: they are read in passes of under `MAX_ROWS_IN_MEMORY` rows on average.
    """
    pass_bits = (len(keys) // MAX_ROWS_IN_MEMORY).bit_length()
    part_bits = min(((len(keys) >> pass_bits) // _MAX_ROWS_IN_CACHE).bit_length(), 8)
    passes = np.empty(len(keys), np.min_scalar_type((1 << pass_bits) - 1))
    for chunk in iter_chunks(len(keys)):
        passes[chunk] = keys[chunk] >> (63 - pass_bits)
    for pass_index in range(1 << pass_bits):
        indices = np.flatnonzero(passes == pass_index)
        arrays = indices, *(column.take(indices) for column in (keys, *columns))
        parts = (arrays[1] >> (63 - pass_bits - part_bits)).astype(np.uint8) & (1 << part_bits) - 1
        order = parts.argsort(kind="stable")  # A radix sort.
        bounds = np.bincount(parts, minlength=1 << part_bits).cumsum()[:-1]
        arrays = tuple(array.take(order) for array in arrays)
        yield from zip(*(np.split(array, bounds) for array in arrays), strict=True)


def sorted_unique(values: Array) -> Array:
    """Return `np.unique(values)` by sorting: its hash set takes many times the time and memory for hashes."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


class ArrayWriter:
    """A context manager that appends rows to an .npy file, and writes the final shape on exit."""

    def __init__(self, path: Path, dtype: DTypeLike, *row_shape: int) -> None:
        self._file = path.open("wb", buffering=1 << 20)
        self._dtype = np.dtype(dtype)
        self._row_shape = row_shape
        self.row_count = 0
        self._write_header()

    def append(self, rows: Any) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).data)
        self.row_count += len(rows)

    def _write_header(self) -> None:
        # numpy pads a header so that the first axis can grow without moving the data.
        shape = (self.row_count, *self._row_shape)
        npy.write_array_header_1_0(
            self._file, {"descr": npy.dtype_to_descr(self._dtype), "fortran_order": False, "shape": shape}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._file:
            self._file.seek(0)
            self._write_header()

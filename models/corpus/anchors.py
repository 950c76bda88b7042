"""Link counts for each (anchor, target) pair."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, ArrayWriter, as_readonly, get_field_path, load_array, partition_by_key
from models.core.hashing import find_indices, hash_lines
from models.core.threads import map_in_threads
from models.corpus.titles import MISSING, Titles, iter_line_chunks
from models.wikitext.tokenizer import CAPITALIZED, FIRST_CAPITAL, compute_line_keys, tokenize_lines


class Anchors(NamedTuple):
    """One row per (anchor key, target), sorted by both, so that the spellings of a phrase are adjacent.

    A title is an anchor of its own page, with count 0 if no link uses it. Target -1 represents the
    missing pages that have no node.
    """

    keys: Array
    targets: Array
    counts: Array


def build_anchors(
    link_chunks: Iterable[tuple[Array, Array]],
    titles: Titles,
    model_directory: Path,
    work_directory: Path,
    thread_count: int,
) -> Array:
    """Write `Anchors` from chunks of (anchor keys, targets), and return the table row of each link."""
    keys_path, targets_path = work_directory / "keys.npy", work_directory / "targets.npy"
    with ArrayWriter(keys_path, np.int64) as key_writer, ArrayWriter(targets_path, np.int32) as target_writer:
        for keys, targets in link_chunks:
            key_writer.append(keys)
            target_writer.append(targets)
        link_count = key_writer.row_count
        for title_lines in iter_line_chunks(titles.text):
            keys, targets = _make_title_anchors(titles, title_lines)
            key_writer.append(keys)
            target_writer.append(targets)
    link_rows = _write_pair_counts(
        load_array(keys_path), load_array(targets_path), link_count, model_directory, thread_count
    )
    keys_path.unlink()
    targets_path.unlink()
    return link_rows


def _write_pair_counts(
    keys: Array, targets: Array, link_count: int, model_directory: Path, thread_count: int
) -> Array:
    """Write the distinct (key, target) pairs, and return the row of each link.

    The first `link_count` pairs are links. The rest are titles, which add a row but no count.
    """

    def count_pairs(partition: tuple[Array, ...]) -> tuple[Array, ...]:
        """Return the indexes of the partition's links, their rows in it, and its fields of `Anchors`."""
        indexes, keys, targets = partition
        unique_keys, key_ranks = np.unique(keys, return_inverse=True)
        pairs, rows = np.unique(key_ranks << 32 | (targets + 1), return_inverse=True)
        is_link = indexes < link_count
        counts = np.bincount(rows[is_link], minlength=len(pairs))
        return indexes[is_link], rows[is_link], unique_keys[pairs >> 32], (pairs & 0xFFFFFFFF) - 1, counts

    link_rows = np.empty(link_count, np.int32)
    with (
        ArrayWriter(get_field_path(model_directory, Anchors, "keys"), np.int64) as key_writer,
        ArrayWriter(get_field_path(model_directory, Anchors, "targets"), np.int32) as target_writer,
        ArrayWriter(get_field_path(model_directory, Anchors, "counts"), np.int32) as count_writer,
    ):
        for indexes, rows, *columns in map_in_threads(
            count_pairs, partition_by_key(keys, targets), thread_count
        ):
            link_rows[indexes] = key_writer.row_count + rows
            for writer, column in zip((key_writer, target_writer, count_writer), columns, strict=True):
                writer.append(column)
    return link_rows


def _make_title_anchors(titles: Titles, title_lines: Array) -> tuple[Array, Array]:
    """Return (anchor keys, targets) for the existing pages in `title_lines`.

    A title is an anchor with and without its qualifier, and in lower case if it may be a common noun.
    """
    nodes = find_indices(titles.hashes, as_readonly(hash_lines(title_lines)))
    lines = tokenize_lines(title_lines)
    line_starts, qualifier_starts = lines.starts[:-1], lines.qualifier_starts
    base_keys, full_keys = compute_line_keys(lines, with_qualifier=False), compute_line_keys(lines)
    cumulative_capitals = np.concatenate([[0], np.cumsum(lines.tokens & CAPITALIZED > 0)])
    has_one_capital = cumulative_capitals[qualifier_starts] - cumulative_capitals[line_starts] == 1
    is_anchor = (titles.kinds[nodes] != MISSING) & (qualifier_starts > line_starts)
    forms = (
        (base_keys, is_anchor),
        (full_keys, is_anchor & (full_keys != base_keys)),
        (base_keys & ~FIRST_CAPITAL, is_anchor & has_one_capital),
    )
    return (
        np.concatenate([keys[mask] for keys, mask in forms]),
        np.concatenate([titles.resolved_nodes[nodes[mask]] for _, mask in forms]),
    )

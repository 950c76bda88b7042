"""A compact copy of a ranker's examples in the model, from which `evaluate` fits the ablations."""

from compression import zstd
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, load_table, save_table
from models.ranking.ranker import MAX_Z_SCORE, Ranker, Task, get_ranker_directory, standardize_features
from models.training.examples import Examples, concatenate_examples

_STEPS_PER_DEVIATION = 125 / MAX_Z_SCORE
_CHUNK_PAIRS = 1024


class StoredExamples(NamedTuple):
    compressed_values: Array
    """Each pair's features, standardized with `means` and `scales`, in steps that fit an int8."""
    means: Array
    scales: Array
    is_correct: Array
    starts: Array
    pages: Array
    is_labeled: Array
    """By query."""


def save_examples(
    model_directory: Path, task: Task, masked_examples: Examples, labeled_examples: Examples, ranker: Ranker
) -> None:
    values, is_correct, starts, pages = concatenate_examples(masked_examples, labeled_examples)
    steps = np.empty(values.shape, np.int8)
    for start in range(0, len(values), _CHUNK_PAIRS):  # In chunks, which stay in the CPU cache.
        features = standardize_features(values[start : start + _CHUNK_PAIRS], ranker.means, ranker.scales)
        steps[start : start + _CHUNK_PAIRS] = np.rint(features * _STEPS_PER_DEVIATION)
    compressed_values = np.frombuffer(zstd.compress(steps.ravel().data, 1), np.uint8)
    is_labeled = np.arange(len(pages)) >= masked_examples.query_count
    save_table(
        get_ranker_directory(model_directory, task, "full"),
        StoredExamples(compressed_values, ranker.means, ranker.scales, is_correct, starts, pages, is_labeled),
    )


def load_examples(model_directory: Path, task: Task) -> tuple[Examples, Examples]:
    """Return the masked and the labeled examples. Their features are rounded and clipped."""
    stored = load_table(get_ranker_directory(model_directory, task, "full"), StoredExamples)
    steps = np.frombuffer(zstd.decompress(stored.compressed_values.data), np.int8).reshape(
        -1, len(stored.means)
    )
    step_sizes = 1 / (np.where(stored.scales > 0, stored.scales, np.inf) * _STEPS_PER_DEVIATION)
    examples = Examples(steps * step_sizes + stored.means, stored.is_correct, stored.starts, stored.pages)
    return examples.select_queries(~stored.is_labeled), examples.select_queries(stored.is_labeled)

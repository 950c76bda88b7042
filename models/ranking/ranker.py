"""Inference for the two ranking stages and the linker, which gives the top candidate's confidence.

All parameters, the boosted trees included, are arrays: a model has no pickle, and scoring does not import
scikit-learn.
"""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, get_group_indexes
from models.core.kernels import kernel
from models.ranking.groups import argmax_groups, argsort_groups, average_groups, softmax_groups, sum_groups

type Task = Literal["links", "mentions"]

# The fields of a tree node.
_TREE_FIELD_COUNT = 5
_FEATURE, _THRESHOLD, _LEFT_CHILD, _RIGHT_CHILD, _VALUE = range(_TREE_FIELD_COUNT)
NO_TREES = np.empty((0, 1, _TREE_FIELD_COUNT))

# The second stage's inputs are the features, their deviations, and these last columns.
SECOND_STAGE_EXTRA_COLUMN_COUNT = 2
SECOND_STAGE_LOG_PROBABILITY, SECOND_STAGE_BIAS = range(-SECOND_STAGE_EXTRA_COLUMN_COUNT, 0)

# The linker's inputs are these first columns, and the top candidate's features.
LINKER_EXTRA_COLUMN_COUNT = 3
LINKER_LOG_ODDS, LINKER_BIAS, LINKER_MARGIN = range(LINKER_EXTRA_COLUMN_COUNT)

MARGIN_SCALE = 4
MAX_Z_SCORE = 5.0
_MAX_LOG_ODDS = 12.0


class Ranker(NamedTuple):
    means: Array
    scales: Array
    """With `means`, standardizes the features. A scale of 0 disables a feature."""
    first_stage: Array
    """The weights of the linear first stage."""
    hidden_weights: Array
    output_weights: Array
    direct_weights: Array
    """The second stage: one hidden layer, and a linear skip connection."""
    trees: Array
    """Boosted trees that replace the top candidate's log-odds; may be `NO_TREES`."""
    linker: Array
    """The weights of the logistic regression that calibrates those log-odds."""


class Scores(NamedTuple):
    order: Array
    """The pair indexes, sorted by descending score within each query."""
    probabilities: Array
    """For each pair, conditional on one of the query's candidates being correct."""
    confidences: Array
    """For each query; 0 if it has no candidate."""


def get_ranker_directory(model_directory: Path, task: Task, variant: str) -> Path:
    return model_directory / f"{task}-{variant}"


def apply_ranker(ranker: Ranker, values: Array, starts: Array) -> Scores:
    """Score the feature rows `values`, which the offsets `starts` group by query."""
    confidences = np.zeros(len(starts) - 1)
    if len(values) == 0:
        return Scores(np.empty(0, np.int64), np.empty(0), confidences)
    features = standardize_features(values, ranker.means, ranker.scales)
    inputs = apply_first_stage(features, ranker.first_stage, starts).build_inputs(np.arange(len(values)))
    scores, _ = apply_second_stage(
        inputs, ranker.hidden_weights, ranker.output_weights, ranker.direct_weights
    )
    _, linker_inputs = build_linker_inputs(features, scores, starts)
    linker_inputs = replace_log_odds(ranker.trees, linker_inputs)
    confidences[np.diff(starts) > 0] = 1 / (1 + np.exp(-linker_inputs @ ranker.linker))
    return Scores(argsort_groups(scores, starts), softmax_groups(scores, starts), confidences)


def standardize_features(values: Array, means: Array, scales: Array) -> Array:
    features = np.subtract(values, means, order="C")
    features *= scales
    return features.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=features)


class FirstStageOutput(NamedTuple):
    features: Array
    log_probabilities: Array
    query_indexes: Array
    """All three are by pair."""
    query_means: Array
    """The mean of each query's `features`, weighted by the probabilities."""

    def build_inputs(self, pairs: Array) -> Array:
        """Return the second stage's row for each of `pairs`."""
        return _build_second_stage_inputs(self, pairs)


def apply_first_stage(features: Array, first_stage: Array, starts: Array) -> FirstStageOutput:
    probabilities = softmax_groups(features @ first_stage, starts)
    query_means = average_groups(features, probabilities.astype(np.float32), as_readonly(starts))
    return FirstStageOutput(features, np.log(probabilities + 1e-6), get_group_indexes(starts), query_means)


@kernel
def _build_second_stage_inputs(output: FirstStageOutput, pairs: Array) -> Array:
    """A row has the pair's features, their deviations from the query's mean, its log-probability, and 1."""
    column_count = output.features.shape[1]
    inputs = np.empty((len(pairs), 2 * column_count + SECOND_STAGE_EXTRA_COLUMN_COUNT), np.float32)
    for row in range(len(pairs)):
        pair, query = pairs[row], output.query_indexes[pairs[row]]
        for column in range(np.uint64(column_count)):
            inputs[row, column] = value = output.features[pair, column]
            inputs[row, np.uint64(column_count) + column] = value - output.query_means[query, column]
        inputs[row, SECOND_STAGE_LOG_PROBABILITY] = output.log_probabilities[pair]
        inputs[row, SECOND_STAGE_BIAS] = 1
    return inputs


def apply_second_stage(
    inputs: Array, hidden_weights: Array, output_weights: Array, direct_weights: Array
) -> tuple[Array, Array]:
    """Return each pair's logit, relative to 0 for "no candidate is correct", and the hidden activations."""
    activations = inputs @ hidden_weights
    np.maximum(activations, 0, out=activations)
    return activations @ output_weights + inputs @ direct_weights, activations


def build_linker_inputs(features: Array, scores: Array, starts: Array) -> tuple[Array, Array]:
    """Return the top pair and a row of inputs for each query that has a candidate.

    A row has the top candidate's log-odds, 1, its margin over the other candidates, and its `features`.
    """
    top_pairs, nonempty_queries = argmax_groups(scores, starts), np.flatnonzero(np.diff(starts))
    weights = np.exp(np.clip(scores, -60, 60), dtype=np.float64)
    weights[top_pairs] = 0
    remaining_weights = sum_groups(weights, starts)[nonempty_queries]
    log_odds, margins = np.clip(
        scores[top_pairs] - np.log([remaining_weights + 1, remaining_weights + 1e-30]),
        -_MAX_LOG_ODDS,
        _MAX_LOG_ODDS,
    )
    return top_pairs, np.column_stack(
        [log_odds, np.ones(len(log_odds)), np.tanh(margins / MARGIN_SCALE), features[top_pairs]]
    )


def replace_log_odds(trees: Array, linker_inputs: Array) -> Array:
    """Return `linker_inputs` with the predictions of `trees`, if there are any, as the log-odds column."""
    if len(trees) == 0:
        return linker_inputs
    log_odds = apply_trees(as_readonly(trees), np.ascontiguousarray(linker_inputs))
    return np.column_stack([log_odds, linker_inputs[:, LINKER_LOG_ODDS + 1 :]])


def export_trees(classifier: Any) -> Array:
    """Convert a fitted `HistGradientBoostingClassifier` to an array of shape (trees, nodes, fields).

    A leaf is its own child.
    """
    source_trees = [predictor.nodes for (predictor,) in classifier._predictors]
    trees = np.zeros((len(source_trees), max(map(len, source_trees)), _TREE_FIELD_COUNT))
    for tree, nodes in zip(trees, source_trees, strict=True):
        children = (
            np.where(nodes["is_leaf"], np.arange(len(nodes)), nodes[side]) for side in ("left", "right")
        )
        tree[: len(nodes)] = np.column_stack(
            [nodes["feature_idx"], nodes["num_threshold"], *children, nodes["value"]]
        )
    trees[0, :, _VALUE] += classifier._baseline_prediction.item()
    return trees


@kernel
def apply_trees(trees: Array, rows: Array) -> Array:
    """Return the log-odds of each of `rows`: the sum of its leaf values in `trees`."""
    log_odds, nodes = np.zeros(len(rows)), np.empty(len(rows), np.uint32)
    for tree in range(len(trees)):
        nodes.fill(0)
        has_moved = True
        while has_moved:  # All rows descend one level at a time, which needs no unpredictable branch.
            has_moved = False
            for row in range(len(rows)):
                node = nodes[row]
                is_left = rows[row, np.uint32(trees[tree, node, _FEATURE])] <= trees[tree, node, _THRESHOLD]
                nodes[row] = trees[tree, node, np.uint32(_LEFT_CHILD if is_left else _RIGHT_CHILD)]
                has_moved |= nodes[row] != node
        for row in range(len(rows)):
            log_odds[row] += trees[tree, nodes[row], _VALUE]
    return log_odds

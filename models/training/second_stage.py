"""Listwise training of the second stage, with "no candidate is correct" as an extra class.

scikit-learn has no listwise loss. Its boosted trees, fitted pointwise, were no more accurate and took twenty
times as long.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, concatenate_ranges, lengths_to_offsets
from models.ranking.groups import argmax_groups
from models.ranking.ranker import (
    SECOND_STAGE_BIAS,
    SECOND_STAGE_LOG_PROBABILITY,
    FirstStageOutput,
    apply_second_stage,
)
from models.training.examples import Examples

HIDDEN_UNIT_COUNT = 48
_EPOCH_COUNT = 3
_MIN_STEPS = 75
_WARMUP_STEPS = 15
_BATCH_SIZE = 256
_MIN_SHUFFLE_SIZE = 25 * _BATCH_SIZE
_LEARNING_RATE = 0.012
_WEIGHT_DECAY = 0.1
_MIN_FULL_RATE_QUERIES = 10_000
"""With fewer queries the learning rate is reduced, so that the network stays close to the first stage."""
_MIN_UNSAMPLED_PROBABILITY = 0.03
"""An incorrect candidate with a lower first-stage probability is sampled, at a proportional rate."""
_SCORING_BATCH_SIZE = 2048
"""In pairs, so that the inputs stay in the CPU cache."""


class Network(NamedTuple):
    hidden_weights: Array
    output_weights: Array
    direct_weights: Array


def initialize_network(
    input_count: int, candidate_recall: float, hidden_unit_count: int, rng: np.random.Generator
) -> Network:
    """Return a network that reproduces the first stage, scaled to sum to `candidate_recall` per query."""
    direct_weights = np.zeros(input_count, np.float32)
    direct_weights[SECOND_STAGE_LOG_PROBABILITY] = 1
    direct_weights[SECOND_STAGE_BIAS] = np.log(candidate_recall / (1 - candidate_recall))
    hidden_weights = rng.normal(0, input_count**-0.5, (input_count, hidden_unit_count)).astype(np.float32)
    return Network(hidden_weights, np.zeros(hidden_unit_count, np.float32), direct_weights)


def train_network(
    initial_network: Network,
    first_stage: FirstStageOutput,
    examples: Examples,
    queries: Array,
    rng: np.random.Generator,
) -> Network:
    """Minimize the cross-entropy of `queries` with Adam, with weight decay toward `initial_network`."""
    network = Network._make(weights.copy() for weights in initial_network)
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in network]
    step_count = max(_EPOCH_COUNT * len(queries) // _BATCH_SIZE, _MIN_STEPS)
    learning_rate = _LEARNING_RATE * min(len(queries) / _MIN_FULL_RATE_QUERIES, 1) ** 0.5
    batches = islice(_iter_batches(first_stage, examples, queries, rng), step_count)
    for step, batch in enumerate(batches, 1):
        step_size = learning_rate * min(step / _WARMUP_STEPS, 1) * (1 - step / (step_count + 1))
        gradients = _compute_gradients(network, batch)
        for weights, initial_weights, gradient, (first_moment, second_moment) in zip(
            network, initial_network, gradients, moments, strict=True
        ):
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient**2 - second_moment)
            weights -= step_size * (
                first_moment / (np.sqrt(second_moment / (1 - 0.99**step)) + 1e-6)
                + _WEIGHT_DECAY * (weights - initial_weights)
            )
    return network


class _Batch(NamedTuple):
    inputs: Array
    is_correct: Array
    weights: Array
    """All three are by pair. A weight is the inverse of the pair's sampling rate."""
    starts: Array
    """The offset of each query's pairs."""


def _iter_batches(
    first_stage: FirstStageOutput, examples: Examples, queries: Array, rng: np.random.Generator
) -> Iterator[_Batch]:
    """Yield batches of `queries` endlessly.

    Most candidates are too improbable to affect the loss, so this is a sampled softmax.
    """
    rates = np.minimum(
        np.exp(first_stage.log_probabilities, dtype=np.float32) / _MIN_UNSAMPLED_PROBABILITY, 1
    )
    rates[examples.is_correct] = 1
    rates[argmax_groups(rates, examples.starts)] = 1  # So that no query is empty.
    while True:
        order = rng.permutation(np.tile(queries, math.ceil(_MIN_SHUFFLE_SIZE / len(queries))))
        pairs, starts = concatenate_ranges(examples.starts[order], examples.starts[order + 1])
        is_sampled = rng.random(len(pairs), np.float32) < rates[pairs]
        pairs, starts = pairs[is_sampled], lengths_to_offsets(is_sampled)[starts]
        is_correct, weights = examples.is_correct[pairs], 1 / rates[pairs]
        for first_query in range(0, len(order) - _BATCH_SIZE + 1, _BATCH_SIZE):
            batch_starts = starts[first_query : first_query + _BATCH_SIZE + 1]
            rows = slice(batch_starts[0], batch_starts[-1])
            yield _Batch(
                first_stage.build_inputs(pairs[rows]),
                is_correct[rows],
                weights[rows],
                batch_starts - rows.start,
            )


def _compute_gradients(network: Network, batch: _Batch) -> Network:
    """Return the gradient of the mean cross-entropy of the queries in `batch`."""
    starts, lengths = batch.starts[:-1], batch.starts[1:] - batch.starts[:-1]
    scores, activations = apply_second_stage(batch.inputs, *network)
    odds = np.exp(scores.clip(-30, 30)) * batch.weights
    correct_odds = odds * batch.is_correct
    errors = odds / (np.add.reduceat(odds, starts) + 1).repeat(lengths)
    errors -= correct_odds / (np.add.reduceat(correct_odds, starts) + np.float32(1e-30)).repeat(lengths)
    errors /= len(lengths)
    output_gradient = errors @ activations
    hidden_errors = np.multiply(errors[:, None], activations > 0, out=activations)
    return Network(
        batch.inputs.T @ hidden_errors * network.output_weights, output_gradient, errors @ batch.inputs
    )


def score_pairs(network: Network, first_stage: FirstStageOutput, pairs: Array) -> Array:
    batches = np.split(pairs, range(_SCORING_BATCH_SIZE, len(pairs), _SCORING_BATCH_SIZE))
    return np.concatenate(
        [apply_second_stage(first_stage.build_inputs(batch), *network)[0] for batch in batches]
    )


def average_networks(networks: Sequence[Network]) -> Network:
    """Return one wider network whose scores are the mean of those of `networks`."""
    hidden_weights, output_weights, direct_weights = zip(*networks, strict=True)
    return Network(
        np.hstack(hidden_weights), np.hstack(output_weights) / len(networks), np.mean(direct_weights, axis=0)
    )

"""Fitting of the ranker's two stages, and of the linker that calibrates its confidence."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from models.core.arrays import Array, get_group_indexes
from models.core.threads import map_in_threads
from models.ranking.features.matrix import FEATURE_NAMES
from models.ranking.groups import sum_groups
from models.ranking.ranker import (
    LINKER_BIAS,
    LINKER_EXTRA_COLUMN_COUNT,
    LINKER_LOG_ODDS,
    LINKER_MARGIN,
    MARGIN_SCALE,
    NO_TREES,
    SECOND_STAGE_EXTRA_COLUMN_COUNT,
    Ranker,
    apply_first_stage,
    build_linker_inputs,
    export_trees,
    replace_log_odds,
    standardize_features,
)
from models.training.examples import Examples, concatenate_examples
from models.training.second_stage import (
    HIDDEN_UNIT_COUNT,
    Network,
    average_networks,
    initialize_network,
    score_pairs,
    train_network,
)

_MIN_INFORMATIVE_QUERIES, _MIN_INFORMATIVE_PAGES = 25, 8
"""A query is informative if it has a correct candidate and at least one other."""
_FALLBACK_WEIGHTS = {
    "topic_lift": 0.3,
    "anchor_prior": 0.5,
    "same_anchor_on_page": 5,
    "best_citing_page": 2,
    "cites_neighbors": 1.5,
    "near_direct_links": 0.7,
    "links_back": 0.7,
    "article_cosine": 3,
    "entry_nearest": 0.5,
    "entry_max_idf_on_page": 0.2,
}
"""For a wiki with too few examples, where one LTTM sample is unreliable. Rounded from fits to two wikis."""
_FIXED_FEATURE_SCALE = 0.25
"""Small enough that `standardize_features` clips no feature of a fixed ranker."""
_FOLD_COUNT = 3
_MAX_STANDARDIZATION_PAIRS = 50_000
_MAX_FIRST_STAGE_PAIRS = 25_000
_FIRST_STAGE_PENALTY = 100

_MIN_TREE_EXAMPLES_PER_CLASS = 1000
_TREE_COUNT = 100
_TOTAL_LEARNING_RATE = 8
"""The sum over all trees."""
_LINKER_FEATURE_SCALE = 0.03
"""A small scale gives the top candidate's features a strong L2 penalty, relative to its log-odds."""
_PRIOR_LOG_ODDS = np.linspace(-4, 8, 13)
_PRIOR_WEIGHT = 3


def has_enough_examples(examples: Examples) -> bool:
    """Return whether `examples` has enough informative queries, on enough pages, to fit a ranker."""
    is_informative = (sum_groups(examples.is_correct, examples.starts) > 0) & (np.diff(examples.starts) > 1)
    return bool(
        is_informative.sum() >= _MIN_INFORMATIVE_QUERIES
        and len(set(examples.pages[is_informative])) >= _MIN_INFORMATIVE_PAGES
    )


def make_fixed_ranker(examples: Examples, weights: Mapping[str, float]) -> Ranker:
    """Return a linear ranker with `weights` by feature name. `examples` only gives the candidate recall."""
    column_count = examples.values.shape[1]
    scales, first_stage = np.zeros((2, column_count), np.float32)
    for name, weight in weights.items():
        column = FEATURE_NAMES.index(name)
        scales[column], first_stage[column] = _FIXED_FEATURE_SCALE, weight / _FIXED_FEATURE_SCALE
    return Ranker(
        np.zeros_like(scales),
        scales,
        first_stage,
        *_initialize_network(examples, 0, np.random.default_rng(0)),
        *_make_identity_linker(column_count + LINKER_EXTRA_COLUMN_COUNT),
    )


def fit_ranker(
    masked_examples: Examples,
    labeled_examples: Examples,
    seed: int,
    excluded_features: Collection[str] = (),
    with_second_stage: bool = True,
    thread_count: int = 1,
) -> Ranker:
    """Fit both stages, cross-validated by page, so that the linker is fitted to out-of-fold scores.

    The second stage is trained on `masked_examples`, and then fine-tuned on `labeled_examples`.
    """
    examples, rng = concatenate_examples(masked_examples, labeled_examples), np.random.default_rng(seed)
    if not has_enough_examples(examples):
        return make_fixed_ranker(examples, _FALLBACK_WEIGHTS)
    is_labeled = np.arange(examples.query_count) >= masked_examples.query_count
    means, scales = _fit_standardization(examples.values)
    scales[[FEATURE_NAMES.index(name) for name in excluded_features]] = 0
    features = standardize_features(examples.values, means, scales)
    query_folds = np.unique(examples.pages, return_inverse=True)[1] % _FOLD_COUNT
    scores, fold_rngs = np.zeros(len(features), np.float32), rng.spawn(_FOLD_COUNT)

    def fit_fold(fold: int) -> tuple[Array, Network]:
        """Return both stages, fitted to the other folds, and write the scores of this fold's pairs."""
        is_training_query, rng = query_folds != fold, fold_rngs[fold]
        first_stage = _fit_first_stage(features, examples, is_training_query, rng)
        output = apply_first_stage(features, first_stage, examples.starts)
        network = _initialize_network(examples, HIDDEN_UNIT_COUNT * with_second_stage, rng)
        for queries in map(np.flatnonzero, (is_training_query & ~is_labeled, is_training_query & is_labeled)):
            if with_second_stage and len(queries):
                network = train_network(network, output, examples, queries, rng)
        pairs = np.flatnonzero(~is_training_query[output.query_indexes])
        scores[pairs] = score_pairs(network, output, pairs)
        return first_stage, network

    first_stages, networks = zip(*map_in_threads(fit_fold, range(_FOLD_COUNT), thread_count), strict=True)
    top_pairs, linker_inputs = build_linker_inputs(features, scores, examples.starts)
    linker = _fit_linker(linker_inputs, examples.is_correct[top_pairs], is_labeled, seed)
    return Ranker(means, scales, np.mean(first_stages, axis=0), *average_networks(networks), *linker)


def _fit_standardization(values: Array) -> tuple[Array, Array]:
    """Return `Ranker.means` and `Ranker.scales`. A constant feature gets scale 0."""
    values = values[:: len(values) // _MAX_STANDARDIZATION_PAIRS + 1]
    means, deviations = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    scales = np.where(deviations > 1e-4, 1 / (deviations + 1e-4), 0)
    return means.astype(np.float32), scales.astype(np.float32)


def _fit_first_stage(
    features: Array, examples: Examples, query_mask: Array, rng: np.random.Generator
) -> Array:
    """Fit 3W's pairwise ranker: logistic regression on correct minus incorrect candidates' `features`."""
    pair_queries = get_group_indexes(examples.starts)
    positives = np.full(examples.query_count, -1)
    positives[pair_queries[examples.is_correct]] = np.flatnonzero(examples.is_correct)
    is_negative = ~examples.is_correct & (query_mask & (positives >= 0))[pair_queries]
    negatives = rng.permutation(np.flatnonzero(is_negative))[:_MAX_FIRST_STAGE_PAIRS]
    # Two rows of zeros change no weight, and ensure that both classes are present.
    differences = np.vstack(
        [
            features[positives[pair_queries[negatives]]] - features[negatives],
            np.zeros((2, features.shape[1]), np.float32),
        ]
    )
    signs = np.resize(np.array([1, -1], np.int8), len(differences))
    regression = LogisticRegression(
        alpha=_FIRST_STAGE_PENALTY, fit_intercept=False, solver="newton-cholesky", tol=1e-3
    )
    return regression.fit(differences * signs[:, None], signs).coef_[0].astype(np.float32)


def _initialize_network(examples: Examples, hidden_unit_count: int, rng: np.random.Generator) -> Network:
    """Return a second stage that reproduces the first."""
    input_count = 2 * examples.values.shape[1] + SECOND_STAGE_EXTRA_COLUMN_COUNT
    return initialize_network(input_count, _estimate_candidate_recall(examples), hidden_unit_count, rng)


def _estimate_candidate_recall(examples: Examples) -> float:
    """Return the share of queries that have a correct candidate, with a Beta(9, 1) prior."""
    recalled_count = np.count_nonzero(sum_groups(examples.is_correct, examples.starts))
    return (recalled_count + 9) / (examples.query_count + 10)


def _make_identity_linker(input_count: int) -> tuple[Array, Array]:
    """Return `Ranker.trees` and `Ranker.linker` that leave the log-odds unchanged."""
    return NO_TREES, np.eye(input_count)[LINKER_LOG_ODDS]


def _fit_linker(inputs: Array, is_top_correct: Array, is_labeled: Array, seed: int) -> tuple[Array, Array]:
    """Return `Ranker.trees` and `Ranker.linker`.

    Trees are fitted to the masked links if there are enough. The calibration is fitted to the labels if there
    are any, and otherwise to the masked links if there are no trees.
    """
    trees, weights = _make_identity_linker(inputs.shape[1])
    if min(np.bincount(is_top_correct[~is_labeled], minlength=2)) >= _MIN_TREE_EXAMPLES_PER_CLASS:
        trees = export_trees(fit_trees(inputs[~is_labeled], is_top_correct[~is_labeled], seed))
    if is_labeled.any():
        weights = _fit_calibration(replace_log_odds(trees, inputs[is_labeled]), is_top_correct[is_labeled])
    elif len(trees) == 0:
        weights = _fit_calibration(inputs, is_top_correct)
    return trees, weights


def fit_trees(inputs: Array, is_top_correct: Array, seed: int) -> HistGradientBoostingClassifier:
    """Fit boosted trees that are monotonically increasing in the log-odds column."""
    classifier = HistGradientBoostingClassifier(
        max_iter=_TREE_COUNT,
        learning_rate=_TOTAL_LEARNING_RATE / _TREE_COUNT,
        max_leaf_nodes=15,
        min_samples_leaf=60,
        max_features=0.5,
        max_bins=63,
        monotonic_cst=np.eye(inputs.shape[1], dtype=int)[LINKER_LOG_ODDS],
        early_stopping=False,
        random_state=seed % 2**32,
    )
    with threadpool_limits(1, "openmp"):  # OpenMP's limit applies only to the thread that sets it.
        return classifier.fit(inputs, is_top_correct)


def _fit_calibration(inputs: Array, is_top_correct: Array) -> Array:
    """Fit a logistic regression, with pseudo-examples as a prior that the log-odds are already calibrated.

    The prior dominates where data is sparse: even if every held-out link is correct, a small margin still
    gets a low confidence.
    """
    prior_count = len(_PRIOR_LOG_ODDS)
    prior_inputs = np.zeros((prior_count, inputs.shape[1]))
    prior_inputs[:, LINKER_LOG_ODDS] = _PRIOR_LOG_ODDS
    prior_inputs[:, LINKER_BIAS] = 1
    prior_inputs[:, LINKER_MARGIN] = np.tanh(_PRIOR_LOG_ODDS.clip(0) / MARGIN_SCALE)
    scales = np.full(inputs.shape[1], _LINKER_FEATURE_SCALE)
    scales[[LINKER_LOG_ODDS, LINKER_BIAS, LINKER_MARGIN]] = 3, 3, 0.5
    classes = np.concatenate([is_top_correct, np.ones(prior_count, bool), np.zeros(prior_count, bool)])
    sample_weights = np.concatenate(
        [
            np.ones(len(inputs)),
            _PRIOR_WEIGHT * expit(_PRIOR_LOG_ODDS),
            _PRIOR_WEIGHT * expit(-_PRIOR_LOG_ODDS),
        ]
    )
    regression = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    regression.fit(np.vstack([inputs, prior_inputs, prior_inputs]) * scales, classes, sample_weights)
    return regression.coef_[0] * scales

import numpy as np
import pytest

from models.core.arrays import as_readonly, lengths_to_offsets
from models.ranking.groups import argsort_groups
from models.ranking.ranker import apply_ranker, apply_trees, export_trees
from models.training.examples import Examples, make_empty_examples
from models.training.fit import fit_ranker, fit_trees
from models.training.stored_examples import load_examples, save_examples


def make_synthetic_examples(query_count, seed):
    """Draw answers from a softmax over nonlinear scores, with a class for "no correct candidate"."""
    rng = np.random.default_rng(seed)
    starts = lengths_to_offsets(rng.integers(1, 6, query_count))
    values = rng.normal(size=(starts[-1], 4)).astype(np.float32)
    noisy_scores = 2 * values[:, 0] + 2 * values[:, 1] * values[:, 2] + rng.gumbel(size=len(values))
    top_pairs = argsort_groups(noisy_scores, starts)[starts[:-1]]
    is_correct = np.zeros(len(values), bool)
    is_correct[top_pairs[noisy_scores[top_pairs] > rng.gumbel(size=query_count)]] = True
    return Examples(values, is_correct, starts, np.arange(query_count) // 3)


def evaluate_ranker(ranker, examples):
    scores = apply_ranker(ranker, examples.values, examples.starts)
    return examples.is_correct[scores.order[examples.starts[:-1]]], scores.confidences


@pytest.fixture(scope="module")
def rankers():
    examples = make_synthetic_examples(10_000, 0), make_empty_examples(4)
    return fit_ranker(*examples, seed=0), fit_ranker(*examples, seed=0, with_second_stage=False)


def test_second_stage_learns_feature_interactions(rankers):
    full_accuracy, first_stage_accuracy = (
        evaluate_ranker(ranker, make_synthetic_examples(10_000, 1))[0].mean() for ranker in rankers
    )
    assert full_accuracy > first_stage_accuracy + 0.05


@pytest.mark.parametrize("training_size", [600, 10_000])
def test_confidences_are_calibrated_with_unanswerable_queries(rankers, training_size):
    ranker = (
        rankers[0]
        if training_size == 10_000
        else fit_ranker(make_synthetic_examples(600, 2), make_empty_examples(4), seed=0)
    )
    assert (len(ranker.trees) > 0) == (training_size == 10_000)
    is_top_correct, confidences = evaluate_ranker(ranker, make_synthetic_examples(10_000, 3))
    calibration_errors = np.bincount((confidences * 10).astype(int), confidences - is_top_correct)
    assert np.abs(calibration_errors).sum() / len(is_top_correct) < 0.05


def test_query_without_candidates_has_zero_confidence(rankers):
    scores = apply_ranker(rankers[0], np.ones((2, 4), np.float32), np.array([0, 0, 2, 2]))
    assert (scores.confidences > 0).tolist() == [False, True, False]


def test_export_trees_matches_scikit_learn():
    rng = np.random.default_rng(0)
    training_inputs, test_inputs = rng.normal(size=(2, 2000, 5)).round(1)
    classifier = fit_trees(
        training_inputs, training_inputs[:, 0] + training_inputs[:, 1] ** 2 > rng.normal(1, size=2000), seed=0
    )
    assert apply_trees(as_readonly(export_trees(classifier)), test_inputs) == pytest.approx(
        classifier.decision_function(test_inputs)
    )


def test_load_examples_returns_the_saved_examples_rounded(rankers, tmp_path):
    saved_examples = make_synthetic_examples(2000, 4), make_synthetic_examples(50, 5)
    (tmp_path / "links-full").mkdir()
    save_examples(tmp_path, "links", *saved_examples, rankers[0])
    for examples, expected_examples in zip(load_examples(tmp_path, "links"), saved_examples, strict=True):
        np.testing.assert_allclose(examples.values, expected_examples.values, atol=0.021)
        np.testing.assert_equal(examples[1:], expected_examples[1:])

"""Ranker accuracy without each feature group, on held-out links: python -m benchmarks.ablation DATA"""

import sys
import tempfile
from collections.abc import Collection
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from models.corpus import vocabulary
from models.evaluation.metrics import compute_yield
from models.ranking.features.matrix import FEATURE_GROUPS
from models.ranking.ranker import apply_ranker
from models.training.examples import Examples, make_empty_examples
from models.training.fit import fit_ranker
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from models.training.stored_examples import load_examples

DUMP_NAME = "en-articles.xml.bz2"


def build_examples(dump: Path, max_article_words: int) -> tuple[Examples, float]:
    """Return the masked-link training examples, and the size of the article word table in MB."""
    with (
        tempfile.TemporaryDirectory() as directory,
        patch.object(vocabulary, "MAX_WORDS_PER_ARTICLE", max_article_words),
    ):
        model_directory = Path(directory) / "model"
        train_model([dump], model_directory, TrainOptions(threads=2, mentions=False))
        word_megabytes = (model_directory / "vocabulary.words.npy").stat().st_size / 1e6
        return load_examples(model_directory, "links")[0], word_megabytes


def evaluate_features(name: str, examples: Examples, excluded_features: Collection[str] = ()) -> str:
    """Fit a ranker without `excluded_features`, and return its held-out accuracy as a table row."""
    is_held_out = examples.pages % 3 == 0
    ranker = fit_ranker(examples.select_queries(~is_held_out), make_empty_examples(), 0, excluded_features)
    test_examples = examples.select_queries(is_held_out)
    scores = apply_ranker(ranker, test_examples.values, test_examples.starts)
    is_top_correct = test_examples.is_correct[scores.order[test_examples.starts[:-1]]]
    yield_fraction = compute_yield(0.95, scores.confidences, is_top_correct) / len(is_top_correct)
    return f"| {name} | {is_top_correct.mean():.3f} | {yield_fraction:.3f} |"


def main() -> None:
    if len(sys.argv) < 2:
        print("This needs the data directory.")
        return
    dump = Path(sys.argv[1]) / DUMP_NAME
    print("| features | top 1 | share at 0.95 |\n|---|--:|--:|")
    examples, megabytes = build_examples(dump, vocabulary.MAX_WORDS_PER_ARTICLE)
    print(
        evaluate_features(
            f"all, with {vocabulary.MAX_WORDS_PER_ARTICLE} words of each article ({megabytes:.0f} MB)",
            examples,
        )
    )
    for group, feature_names in FEATURE_GROUPS.items():
        print(evaluate_features(f"without {group}", examples, feature_names), flush=True)
    examples, megabytes = build_examples(dump, sys.maxsize)
    print(evaluate_features(f"all, with every word of each article ({megabytes:.0f} MB)", examples))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

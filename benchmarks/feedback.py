"""Accuracy and speed of learning from labels: python -m benchmarks.feedback DATA [MODELS]

Each exam is split in two by page, and each half is scored with the other as labels. The models are trained
into the directory MODELS, unless they are already there.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from random import Random

import numpy as np
from threadpoolctl import threadpool_limits

from bot.scoring.examples import rank_labels
from bot.scoring.feedback import refresh_scores
from bot.store import feedback, labels, proposals
from bot.store.database import Store
from bot.store.proposals import Details, Passage, Proposal
from bot.training.dab_titles import read_dab_titles
from models.evaluation.metrics import compute_calibration_error, compute_reliability_bins, compute_yield
from models.labels import Label, LabeledPage, read_labels
from models.model import Model
from models.ranking.feedback.rankings import MAX_EXAMPLES, Example, LinkScore, get_title
from models.ranking.feedback.rescoring import rescore_rankings
from models.ranking.feedback.weights import fit_weights
from models.training.options import TrainOptions
from models.training.pipeline import train_model

type LabeledLink = tuple[str, Example]
type Result = tuple[float, bool]  # confidence, is correct

EXAMS = {"nds-nl": "nds-nl-backlog", "vls": "vls-fixes", "en": "en-masked"}
SPLIT_COUNT = 10


def load_model(data_directory: Path, wiki: str, model_directory: Path) -> Model:
    if not model_directory.exists():
        titles_file = data_directory / f"{wiki}-dab-titles.txt"
        options = TrainOptions(
            mentions=False, dab_titles=read_dab_titles(titles_file) if titles_file.exists() else None
        )
        train_model([data_directory / f"{wiki}-articles.xml.bz2"], model_directory, options)
    return Model(model_directory)


def group_examples(links: Iterable[LabeledLink]) -> dict[str, list[Example]]:
    groups = defaultdict(list)
    for dab_page, example in links:
        groups[dab_page].append(example)
    return groups


def score_links(
    links: Iterable[LabeledLink], labeled_links: Iterable[LabeledLink]
) -> Iterator[tuple[LabeledLink, LinkScore]]:
    groups = {dab_page: group[-MAX_EXAMPLES:] for dab_page, group in group_examples(labeled_links).items()}
    weights = fit_weights(groups.values())
    for dab_page, examples in group_examples(links).items():
        scores = rescore_rankings(
            [example.ranking for example in examples], groups.get(dab_page, []), weights
        )
        yield from (((dab_page, example), score) for example, score in zip(examples, scores, strict=True))


def grade_links(links: Iterable[LabeledLink], labeled_links: Iterable[LabeledLink]) -> list[Result]:
    return [
        (score.confidence, get_title(score.targets[0].target) in example.answers)
        for (_, example), score in score_links(links, labeled_links)
    ]


def grade_halves(links: Sequence[LabeledLink], seed: int) -> list[Result]:
    halves: tuple[list[LabeledLink], ...] = ([], [])
    for link in links:
        halves[Random(f"{seed}{link[1].ranking.page}").getrandbits(1)].append(link)
    return grade_links(*halves) + grade_links(*reversed(halves))


def grade_after_review(links: Sequence[LabeledLink], round_count: int, round_size: int = 100) -> list[Result]:
    """Label the least confident links in each round, as reviewers do, and grade those that remain."""
    labeled_links: list[LabeledLink] = []
    for _ in range(round_count):
        links = [
            link for link, _ in sorted(score_links(links, labeled_links), key=lambda pair: pair[1].confidence)
        ]
        labeled_links += links[:round_size]
        links = links[round_size:]
    return grade_links(links, labeled_links)


def print_row(name: str, runs: Iterable[list[Result]]) -> None:
    """Print the mean of each figure over `runs`, and the range of the share at 0.98."""
    figures = []
    for results in runs:
        confidences, is_correct = map(np.array, zip(*results, strict=True))
        error = compute_calibration_error(compute_reliability_bins(confidences, is_correct))
        share, is_high = compute_yield(0.98, confidences, is_correct) / len(results), confidences >= 0.99
        figures.append((is_correct.mean(), share, error, is_high.sum(), (is_high & ~is_correct).sum()))
    accuracy, share, error, high_count, high_error_count = np.array(figures).mean(axis=0)
    shares = [figure[1] for figure in figures]
    print(
        f"| {name} | {accuracy:.3f} | {share:.3f} ({min(shares):.3f}–{max(shares):.3f}) | {error:.3f} "
        f"| {high_error_count:.1f} of {high_count:,.0f} |",
        flush=True,
    )


def time_refresh(links: Sequence[LabeledLink], link_count: int, label_count: int, path: Path) -> float:
    """Return the CPU seconds to rescore and store one dab page's `link_count` waiting links."""
    store, now = Store(path), datetime.now(UTC)
    dab_page, examples = max(group_examples(links).items(), key=lambda item: len(item[1]))
    with store.transaction():
        for number, (ranking, _) in enumerate(islice(cycle(examples), link_count)):
            proposal = Proposal(
                page=f"Page {number}", dab_page=dab_page, target=dab_page, anchor=dab_page, start=0,
                revision=1, best=ranking.targets[0], confidence=0, model_id="", editing_confidence=0,
                editing_model_id="", page_edited_at=now, created_at=now,
            )  # fmt: skip
            proposal_id = proposals.add_proposal(store, proposal, "", Details(Passage("", "", ""), ()))
            feedback.save_rankings(store, proposal_id, feedback.ModelRankings(ranking, ranking), 0)
    labels.add_labels(
        store, [LabeledPage(str(number), "", (Label(0, ()),)) for number in range(label_count)], now
    )
    feedback.save_examples(
        store, "", enumerate(((dab_page, example) for example in examples[:label_count]), 1)
    )
    start_time = time.process_time()
    assert refresh_scores(store, None, now) == {dab_page}
    return time.process_time() - start_time


def main() -> None:
    if len(sys.argv) < 2:
        print("This needs the data directory.")
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_directory, models_directory, *_ = map(Path, [*sys.argv[1:], temporary_directory])
        print("| exam | top 1 | share at 0.98 | calibration error | errors at 0.99 |\n|---|--:|--:|--:|--:|")
        links_by_wiki = {}
        for wiki, exam in EXAMS.items():
            model = load_model(data_directory, wiki, models_directory / wiki)
            pages = read_labels(data_directory / f"{exam}.jsonl.gz")
            links = links_by_wiki[wiki] = [
                (dab_page, example)
                for ranked_labels in rank_labels(model, pages)
                for dab_page, example, _ in ranked_labels.values()
            ]
            print_row(f"{exam}, no labels", [grade_links(links, [])])
            print_row(f"{exam}, half as labels", (grade_halves(links, seed) for seed in range(SPLIT_COUNT)))
        links, rng = links_by_wiki["nds-nl"], Random(0)
        for round_count in (2, 10):
            print_row(
                f"nds-nl-backlog, after the {round_count * 100:,} least confident",
                [grade_after_review(links, round_count)],
            )
        noisy_links = [
            (dab_page, example._replace(answers=()) if rng.random() < 0.05 else example)
            for dab_page, example in links
        ]
        print_row("nds-nl-backlog, half as labels, 5% unlinked", [grade_halves(noisy_links, 0)])
        for link_count, label_count in ((10, 10), (1000, MAX_EXAMPLES)):
            seconds = time_refresh(
                links, link_count, label_count, Path(temporary_directory, f"{link_count}.db")
            )
            print(f"\n{link_count:,} links, {label_count} labels: {seconds * 1000:.0f} ms of CPU time")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

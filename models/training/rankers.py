"""The training steps that sample links, turn them into examples, and fit the rankers."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from operator import call
from pathlib import Path
from typing import NamedTuple

from models.core.arrays import load_table, save_table
from models.core.progress import ProgressCallback
from models.core.threads import map_in_threads
from models.corpus.link_tables import load_link_tables
from models.corpus.spool import Spool
from models.labels import LabeledPage
from models.manifest import FULL_RANKER, UNFITTED_RANKER
from models.mentions.extraction import MENTION_FEATURE_NAMES
from models.mentions.phrases import Phrases
from models.ranking.index import CorpusIndex
from models.ranking.ranker import Task, get_ranker_directory
from models.training.build_directory import BuildDirectory
from models.training.examples import (
    Examples,
    concatenate_examples,
    generate_label_examples,
    make_empty_examples,
)
from models.training.fit import fit_ranker, has_enough_examples, make_fixed_ranker
from models.training.hiding import draw_hidden_sample, generate_mention_examples
from models.training.masking import STRONG_AUGMENTATION, WEAK_AUGMENTATION, LinkMasker, MaskedSample
from models.training.options import TrainOptions
from models.training.samples import LinkSample
from models.training.stored_examples import save_examples

_MIN_LABELS = 30
"""With fewer usable labels, training ignores them."""
_MIN_SINGLE_PASS_LINKS = 20_000
"""With fewer masked links, a second pass masks them again with `STRONG_AUGMENTATION`."""
_FITTING_STAGE = "Fitting the rankers"


class Samples(NamedTuple):
    """The links that become the rankers' examples."""

    masker: LinkMasker
    masked: list[MaskedSample]
    """One for each pass."""
    hidden: LinkSample


def draw_samples(build: BuildDirectory, options: TrainOptions) -> Samples:
    tables, spool = load_link_tables(build.model_directory), load_table(build.work_directory, Spool)
    masker = LinkMasker(tables, spool, options.conventions, options.seed)
    masked_samples = [masker.draw_sample(WEAK_AUGMENTATION, options.seed)]
    if len(masked_samples[0].dab_nodes) < _MIN_SINGLE_PASS_LINKS:
        masked_samples.append(masker.draw_sample(STRONG_AUGMENTATION, options.seed + 1))
    return Samples(masker, masked_samples, draw_hidden_sample(tables, spool, options.seed))


def fit_rankers(
    index: CorpusIndex,
    samples: Samples,
    build: BuildDirectory,
    labels: Iterable[LabeledPage],
    options: TrainOptions,
    progress: ProgressCallback,
) -> dict[str, str | int]:
    """Fit and save the rankers. Return the `Manifest` fields that describe the one for links."""
    masked_examples, masked_link_count = _make_masked_examples(index, samples, options.threads, progress)
    labeled_examples = _make_labeled_examples(index, labels)
    save = partial(_save_rankers, build.model_directory, options.seed)
    jobs = [partial(save, "links", masked_examples, labeled_examples, options.threads)]
    if options.mentions:
        spool, phrases = load_table(build.work_directory, Spool), load_table(build.model_directory, Phrases)
        batches = generate_mention_examples(
            index.tables, spool, phrases, samples.hidden, options.threads, progress
        )
        no_examples = make_empty_examples(len(MENTION_FEATURE_NAMES))
        jobs.append(partial(save, "mentions", concatenate_examples(no_examples, *batches), no_examples, 1))
    progress(_FITTING_STAGE, 0, len(jobs))
    for job_number, _ in enumerate(map_in_threads(call, jobs, options.threads), 1):
        progress(_FITTING_STAGE, job_number, len(jobs))
    is_fitted = has_enough_examples(concatenate_examples(masked_examples, labeled_examples))
    return {
        "ranker": FULL_RANKER if is_fitted else UNFITTED_RANKER,
        "masked_links": masked_link_count,
        "labels": labeled_examples.query_count,
    }


def _make_masked_examples(
    index: CorpusIndex, samples: Samples, thread_count: int, progress: ProgressCallback
) -> tuple[Examples, int]:
    """Return the examples of all passes, and the number of links in the first."""
    first_batches, *other_passes = (
        samples.masker.generate_examples(index.tables, sample, thread_count, progress)
        for sample in samples.masked
    )
    examples = concatenate_examples(make_empty_examples(), *first_batches)
    other_batches = chain(*other_passes) if has_enough_examples(examples) else ()
    return concatenate_examples(examples, *other_batches), examples.query_count


def _make_labeled_examples(index: CorpusIndex, pages: Iterable[LabeledPage]) -> Examples:
    examples = concatenate_examples(make_empty_examples(), *generate_label_examples(index, pages))
    return examples if examples.query_count >= _MIN_LABELS else make_empty_examples()


def _save_rankers(
    model_directory: Path,
    seed: int,
    task: Task,
    masked_examples: Examples,
    labeled_examples: Examples,
    thread_count: int,
) -> None:
    """Save the ranker for `task`, the baselines that need no fitting, and the examples for the ablations."""
    rankers = {
        "full": fit_ranker(masked_examples, labeled_examples, seed, thread_count=thread_count),
        "lttm": make_fixed_ranker(masked_examples, {"lttm": 1}),
        "prior": make_fixed_ranker(masked_examples, {"anchor_prior": 1}),
    }
    for variant, ranker in rankers.items():
        directory = get_ranker_directory(model_directory, task, variant)
        directory.mkdir(exist_ok=True)
        save_table(directory, ranker)
    save_examples(model_directory, task, masked_examples, labeled_examples, rankers["full"])

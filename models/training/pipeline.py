"""The sequence of resumable stages that turns dumps into a model directory."""

import gzip
import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from models.core.arrays import sorted_unique
from models.core.progress import ProgressCallback, ignore_progress
from models.corpus.build import build_link_tables, build_title_tables, spool_dump
from models.corpus.spool import Spool, find_reopened_links, truncate_spool_files
from models.corpus.tables import load_tables
from models.corpus.topics import TopicFitter
from models.dumps.reader import Dump
from models.labels import LabeledPage, read_labels
from models.manifest import FORMAT_VERSION, Manifest, write_manifest
from models.ranking.index import CorpusIndex
from models.training.build_directory import BuildDirectory, open_build_directory
from models.training.options import TrainOptions
from models.training.rankers import Samples, draw_samples, fit_rankers
from models.training.text_tables import build_text_tables

_DEFAULT_OPTIONS = TrainOptions()
_LABELS_FILE_NAME = "labels.jsonl.gz"
_FIRST_TOPICS_DIRECTORY = "topics"


def train_model(
    dumps: Sequence[Path | str],
    output_directory: Path | str,
    options: TrainOptions = _DEFAULT_OPTIONS,
    labels: Iterable[LabeledPage] = (),
    unreviewed_edits: Iterable[LabeledPage] = (),
    progress: ProgressCallback = ignore_progress,
) -> Manifest:
    """Build a model in `output_directory`, resuming an interrupted run with the same `dumps` and `options`.

    `unreviewed_edits` are the bot's own edits. Their links are treated as still ambiguous.
    """
    dump = Dump(dumps, options.threads, progress)
    dump.rules = options.rules or dump.rules
    fingerprint = _compute_fingerprint(dumps, options)
    with open_build_directory(Path(output_directory).resolve(), fingerprint) as build, threadpool_limits(1):
        model_directory, work_directory = build.model_directory, build.work_directory
        page_count, newest_timestamp = build.run_stage(
            "read", lambda: _read_inputs(dump, options, labels, unreviewed_edits, work_directory)
        )
        newest_revision = datetime.fromisoformat(newest_timestamp)
        build.run_stage(
            "links-titles",
            lambda: build_title_tables(model_directory, work_directory, dump.rules.language, progress),
        )
        truncate_spool_files(work_directory, "redirect_hashes", "title_lines", "link_hashes")
        build.run_stage(
            "links", lambda: build_link_tables(model_directory, work_directory, options.threads, progress)
        )
        truncate_spool_files(work_directory, "link_keys")
        build.run_stage(
            "words",
            lambda: build_text_tables(
                model_directory, work_directory, options.mentions, options.threads, progress
            ),
        )
        samples = draw_samples(build, options)
        build.run_stage("topics", lambda: _fit_first_topics(build, samples, options, progress))

        tables = load_tables(model_directory, work_directory / _FIRST_TOPICS_DIRECTORY)
        index = CorpusIndex(tables, dump.rules, options.conventions)
        # Labels after the dump are reserved for certification. A label with no time can never certify.
        training_labels = (
            page
            for page in read_labels(work_directory / _LABELS_FILE_NAME)
            if page.time is None or page.time <= newest_revision
        )
        ranker_fields = build.run_stage(
            "rankers", lambda: fit_rankers(index, samples, build, training_labels, options, progress)
        )
        build.run_stage("topics-final", lambda: _fit_final_topics(build, options, progress))

        manifest = Manifest(
            id=uuid.uuid4().hex[:12],
            database=dump.database,
            pages=page_count,
            articles=int((tables.titles.articles >= 0).sum()),
            links=len(tables.links.targets),
            disambiguation_pages=len(tables.dab_pages.nodes),
            newest_revision=newest_revision,
            trained_at=datetime.now(UTC).replace(microsecond=0),
            topics=len(tables.lttm.alpha),
            mentions=options.mentions,
            rules=dump.rules,
            conventions=options.conventions,
            **ranker_fields,
        )
        write_manifest(model_directory, manifest)
    return manifest


def _compute_fingerprint(dumps: Sequence[Path | str], options: TrainOptions) -> str:
    files = [
        (str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for path in (Path(dump).resolve() for dump in dumps)
    ]
    dab_titles = None if options.dab_titles is None else sorted(options.dab_titles)
    rules = options.rules and options.rules.to_json()
    # With `Spool._fields`, a build that another release left in another layout is not resumed.
    inputs = (
        FORMAT_VERSION,
        Spool._fields,
        files,
        dab_titles,
        rules,
        replace(options, dab_titles=None, rules=None),
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _read_inputs(
    dump: Dump,
    options: TrainOptions,
    labels: Iterable[LabeledPage],
    unreviewed_edits: Iterable[LabeledPage],
    work_directory: Path,
) -> tuple[int, str]:
    """Spool `dump` and `labels` to `work_directory`. Return the page count and the newest revision's time."""
    labels_path = work_directory / _LABELS_FILE_NAME
    with gzip.open(labels_path, "wt", compresslevel=1) as labels_file:
        labels_file.writelines(json.dumps(page.to_json()) + "\n" for page in labels)
    reopened_links = find_reopened_links(chain(read_labels(labels_path), unreviewed_edits), dump.rules)
    page_count, newest_revision = spool_dump(
        dump,
        options.dab_titles,
        options.before,
        options.conventions,
        reopened_links,
        work_directory,
        options.threads,
    )
    return page_count, newest_revision.isoformat()


def _fit_first_topics(
    build: BuildDirectory, samples: Samples, options: TrainOptions, progress: ProgressCallback
) -> None:
    """Fit the topic model with which the examples are scored, and save it in the work directory."""
    link_samples = [sample.links for sample in samples.masked] + [samples.hidden] * options.mentions
    held_out_links = sorted_unique(np.concatenate([sample.removed_links for sample in link_samples]))
    directory = build.work_directory / _FIRST_TOPICS_DIRECTORY
    directory.mkdir(exist_ok=True)
    fitter = TopicFitter(
        build.model_directory, build.work_directory, options.conventions, options.seed, options.threads
    )
    fitter.fit_without_links(held_out_links, directory, progress)


def _fit_final_topics(build: BuildDirectory, options: TrainOptions, progress: ProgressCallback) -> None:
    def report_progress(_: str, completed: float, total: float) -> None:
        progress("Refining topics", completed, total)

    fitter = TopicFitter(
        build.model_directory, build.work_directory, options.conventions, options.seed, options.threads
    )
    fitter.continue_fit(build.work_directory / _FIRST_TOPICS_DIRECTORY, report_progress)

"""Fit LTTM: the Gibbs chain, its checkpoints, and the schedule of sweeps and prior estimates."""

import math
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import numpy as np
from numpy.lib import format as npy

from models.core.arrays import as_readonly, iter_chunks, lengths_to_offsets
from models.core.errors import DabsmithError
from models.core.progress import ProgressCallback, ignore_progress
from models.lttm import gibbs
from models.lttm.anchors import compute_inlink_bounds, index_ambiguous_links
from models.lttm.arrays import NO_TOPIC, LinkCorpus, Lttm, Priors, WarmStart
from models.lttm.counts import Counts, count_cell_frequencies, unpack_rows
from models.lttm.initialization import initialize_counts
from models.lttm.priors import Histogram, estimate_symmetric_prior, make_histogram, update_alpha

MIN_SWEEPS, MAX_SWEEPS = 24, 60
MAX_TOPICS = 1000
CHECKPOINT_INTERVAL_DRAWS = 2_000_000_000
"""A few minutes of sampling."""

_DRAW_BUDGET = 45_000_000
"""Sets the default sweep count, within its bounds. On a large wiki, more draws do not improve the ranking."""
_ESTIMATE_INTERVAL_SWEEPS = 3
_MIN_LINKS_TO_ESTIMATE = 2000
_MIN_LINKS_PER_THREAD = 100_000
_PROGRESS_STAGE = "Fitting topics"


def choose_topic_count(link_count: int) -> int:
    return min(max(math.isqrt(link_count), 2), MAX_TOPICS)


def fit_lttm(
    corpus: LinkCorpus,
    topic_count: int | None = None,
    sweeps: int | None = None,
    seed: int = 0,
    threads: int = 1,
    progress: ProgressCallback = ignore_progress,
    checkpoint_path: Path | None = None,
    warm_start: WarmStart | None = None,
) -> Lttm:
    """Fit LTTM to `corpus`. The defaults of `topic_count` and `sweeps` depend on its link count.

    A long fit is saved to `checkpoint_path` periodically, and a call with the same inputs resumes from it.
    `warm_start` determines the topic count, and needs a quarter of the default `sweeps`.
    """
    link_count = len(corpus.targets)
    if sweeps is None:
        sweeps = min(max(_DRAW_BUDGET // max(link_count, 1), MIN_SWEEPS), MAX_SWEEPS) // (
            4 if warm_start else 1
        )
    threads = max(1, min(threads, link_count // _MIN_LINKS_PER_THREAD))
    progress(_PROGRESS_STAGE, 0, sweeps)
    priors, initial_topics = warm_start or (
        _make_initial_priors(corpus, topic_count or choose_topic_count(link_count)),
        NO_TOPIC,
    )
    sampler = Sampler(corpus, priors, seed, threads, initial_topics)
    checkpoint = Checkpoint(checkpoint_path, sampler, sweeps) if checkpoint_path else None
    if checkpoint:
        checkpoint.restore()
    while sampler.sweep_count < sweeps:
        sampler.run_sweep()
        # Pages start with one topic each, and an α estimated before burn-in would keep them there.
        can_estimate = 3 * sampler.sweep_count > sweeps and link_count >= _MIN_LINKS_TO_ESTIMATE
        if can_estimate and (sweeps - sampler.sweep_count) % _ESTIMATE_INTERVAL_SWEEPS == 0:
            sampler.estimate_priors()
        if checkpoint and sampler.sweep_count * link_count % CHECKPOINT_INTERVAL_DRAWS < link_count:
            checkpoint.save()
        progress(_PROGRESS_STAGE, sampler.sweep_count, sweeps)
    return sampler.build_model()


class Sampler:
    """A collapsed Gibbs sampler for LTTM. The same `seed` and `threads` give the same chain.

    With T threads, pages and targets each have T partitions, and a sweep has T rounds in which no two
    threads share a page or a target. Only the topic totals are stale, by at most one round.
    """

    def __init__(
        self,
        corpus: LinkCorpus,
        priors: Priors,
        seed: int = 0,
        threads: int = 1,
        initial_topics: np.ndarray | int = NO_TOPIC,
    ) -> None:
        self.corpus = corpus = _normalize_types(corpus)
        self.priors = priors
        self.seed = seed % 2**64
        self.thread_count = threads
        self.sweep_count = 0
        self.ambiguous_links, self._fixed_pairs = index_ambiguous_links(corpus)
        self._page_lengths = make_histogram(np.bincount(np.diff(corpus.page_starts)))
        self.counts = _allocate_counts(
            len(corpus.targets), compute_inlink_bounds(self.ambiguous_links), len(priors.alpha)
        )
        if len(corpus.targets):
            self.counts.topics[:] = initial_topics
            initialize_counts(corpus, self.counts, self.ambiguous_links, self._make_rng())

    @property
    def latent_targets(self) -> np.ndarray:
        return self.ambiguous_links.pair_targets[self.ambiguous_links.assigned_pairs]

    @property
    def state(self) -> dict[str, np.ndarray]:
        """The arrays that a sweep mutates, by their names in a checkpoint file."""
        return {
            "topics": self.counts.topics,
            "topic_totals": self.counts.topic_totals,
            "rows": self.counts.rows,
            "choices": self.ambiguous_links.assigned_pairs,
            "pair_counts": self.ambiguous_links.pair_counts,
            "inlinks": self.ambiguous_links.inlink_counts,
        }

    def run_sweep(self) -> None:
        """Resample every link's topic, and every ambiguous link's target, once."""
        self.sweep_count += 1
        rng = self._make_rng()
        alpha_table = gibbs.build_alpha_table(self.priors.alpha)
        counters_by_round = rng.integers(2**62, size=(self.thread_count, self.thread_count)).tolist()
        with ThreadPoolExecutor(self.thread_count) as pool:
            for round_index, counters in enumerate(counters_by_round):
                sample_shard = partial(self._sample_shard, alpha_table, round_index, counters)
                worker_deltas = pool.map(sample_shard, range(1, self.thread_count))
                self.counts.topic_totals[:] += sum([sample_shard(0), *worker_deltas])
        if len(self.ambiguous_links.links):
            workspace, counter = self._allocate_workspace(), int(rng.integers(2**62))
            gibbs.sample_ambiguous_links(
                self.corpus, self.counts, self.priors, self.ambiguous_links, workspace, counter
            )

    def estimate_priors(self) -> None:
        """Update α, β and γ to increase the likelihood of the current counts."""
        corpus, counts, (alpha, _, gamma) = self.corpus, self.counts, self.priors
        alpha = update_alpha(alpha, corpus.page_starts, counts.topics, self._page_lengths)
        target_totals = make_histogram(np.bincount(self.ambiguous_links.inlink_counts))
        cell_frequencies = np.zeros(target_totals.values[-1] + 1, np.int64)
        count_cell_frequencies(counts, cell_frequencies)
        topic_totals = Histogram(counts.topic_totals, np.ones(len(alpha)))
        beta = estimate_symmetric_prior(make_histogram(cell_frequencies), topic_totals, corpus.target_count)
        if len(corpus.anchors):
            latent_pairs = make_histogram(np.bincount(self.ambiguous_links.pair_counts))
            pairs = Histogram(*map(np.concatenate, zip(self._fixed_pairs, latent_pairs, strict=True)))
            gamma = estimate_symmetric_prior(pairs, target_totals, corpus.anchor_count)
        self.priors = Priors(alpha, beta, gamma)

    def build_model(self) -> Lttm:
        """Return the current counts as a model. Its `link_topics` is a view of the sampler's array."""
        counts = self.counts
        row_starts = lengths_to_offsets(counts.rows[counts.row_starts])
        row_topics, row_counts = np.empty(row_starts[-1], np.uint16), np.empty(row_starts[-1], np.int32)
        unpack_rows(counts, row_topics, row_counts)
        totals = counts.topic_totals.astype(np.int64)
        priors = (np.array(prior, np.float64, ndmin=1) for prior in self.priors)
        fields = (row_starts, row_topics, row_counts, totals, *priors, counts.topics, self.latent_targets)
        return Lttm(*map(as_readonly, fields))

    def _make_rng(self) -> np.random.Generator:
        """Return a generator seeded for the current sweep, so that a checkpoint needs no generator state."""
        return np.random.default_rng([self.seed, self.sweep_count])

    def _sample_shard(
        self, alpha_table: gibbs.AlphaProposalTable, round_index: int, counters: list[int], thread: int
    ) -> np.ndarray:
        """Sample the shard of `thread` in round `round_index`, and return its change to the topic totals."""
        local_counts = self.counts._replace(topic_totals=self.counts.topic_totals.copy())
        # A thread keeps its target partition, whose rows are in its CPU cache; the page partitions rotate.
        shard = gibbs.Shard(
            self.thread_count,
            page_partition=(thread + round_index) % self.thread_count,
            target_partition=thread,
        )
        gibbs.sample_plain_links(
            self.corpus,
            local_counts,
            self.priors,
            alpha_table,
            self._allocate_workspace(),
            shard,
            counters[thread],
        )
        return local_counts.topic_totals - self.counts.topic_totals

    def _allocate_workspace(self) -> gibbs.Workspace:
        topic_count = len(self.priors.alpha)
        max_page_length = self._page_lengths.values.max(initial=0)
        return gibbs.Workspace(
            page_counts=np.empty(topic_count, np.int32),
            scales=np.empty(topic_count),
            cumulative_masses=np.empty(self.ambiguous_links.option_counts.max(initial=topic_count)),
            links=np.empty(max_page_length, np.uint64),
            link_rows=np.empty(max_page_length, np.uint64),
        )


class Checkpoint:
    """A file with a sampler's state between sweeps. A restored chain is identical to an uninterrupted one."""

    def __init__(self, path: Path, sampler: Sampler, total_sweeps: int) -> None:
        self._path, self._sampler = path, sampler
        checksums = [zlib.crc32(np.ascontiguousarray(field).data) for field in sampler.corpus]
        options = [len(sampler.priors.alpha), sampler.seed, sampler.thread_count, total_sweeps]
        self._fingerprint = np.array(checksums + options, np.uint64)

    def save(self) -> None:
        sampler, temporary_path = self._sampler, self._path.with_name(f"{self._path.name}.pending")
        arrays = sampler.state | sampler.priors._asdict()
        with temporary_path.open("wb") as file:
            np.savez(file, allow_pickle=False, inputs=self._fingerprint, sweeps=sampler.sweep_count, **arrays)
        temporary_path.replace(self._path)

    def restore(self) -> None:
        """Load the saved state into the sampler, unless the file is missing, corrupt or for other inputs."""
        sampler = self._sampler
        try:
            with self._path.open("rb") as file, np.load(file) as archive:
                if not np.array_equal(archive["inputs"], self._fingerprint) or archive.zip.testzip():
                    return
                for name, array in sampler.state.items():
                    with archive.zip.open(f"{name}.npy") as member:
                        _read_into(array, member)
                sampler.priors = Priors(archive["alpha"], float(archive["beta"]), float(archive["gamma"]))
                sampler.sweep_count = int(archive["sweeps"])
        except FileNotFoundError, BadZipFile, EOFError:
            return


def _read_into(array: np.ndarray, file: IO[bytes]) -> None:
    """Read the .npy `file` into `array` in chunks, because a second copy may not fit in memory."""
    npy.read_magic(file)
    npy.read_array_header_1_0(file)
    for chunk in iter_chunks(len(array)):
        array[chunk] = np.frombuffer(file.read(array[chunk].nbytes), array.dtype)


def _make_initial_priors(corpus: LinkCorpus, topic_count: int) -> Priors:
    """Return priors whose α sums to a quarter of the mean page length, so that the early sweeps mix well."""
    mean_page_length = len(corpus.targets) / max(len(corpus.page_starts) - 1, 1)
    alpha = np.full(topic_count, max(mean_page_length / 4, 1) / topic_count)
    return Priors(alpha, beta=0.01, gamma=0.5 / max(corpus.anchor_count, 1))


def _allocate_counts(link_count: int, inlink_bounds: np.ndarray, topic_count: int) -> Counts:
    """Return zeroed counts. Raise `DabsmithError` if a count could overflow its cell."""
    topic_bits = (topic_count - 1).bit_length()
    max_inlink_count = int(inlink_bounds.max(initial=0))
    if max_inlink_count >> (32 - topic_bits):
        raise DabsmithError(
            f"One target has {max_inlink_count:,} links, more than a model of {topic_count:,} topics"
            " can count: train on fewer pages."
        )
    # A row has a length word and one spare cell, because a move increments before it decrements.
    row_sizes = 1 + np.minimum(inlink_bounds + 1, topic_count)
    return Counts(
        topics=np.zeros(link_count, np.uint16),
        topic_totals=np.zeros(topic_count, np.int32),
        row_starts=lengths_to_offsets(row_sizes)[:-1],
        rows=np.zeros(row_sizes.sum(), np.uint32),
        topic_bits=topic_bits,
    )


def _normalize_types(corpus: LinkCorpus) -> LinkCorpus:
    """Return `corpus` with fixed dtypes and read-only arrays, so that each kernel is compiled once."""
    return LinkCorpus(
        as_readonly(np.ascontiguousarray(corpus.page_starts, np.int64)),
        as_readonly(np.ascontiguousarray(corpus.targets, np.int32)),
        as_readonly(np.ascontiguousarray(corpus.anchors, np.int32)),
        int(corpus.target_count),
        int(corpus.anchor_count),
        as_readonly(np.ascontiguousarray(corpus.candidate_starts, np.int64)),
        as_readonly(np.ascontiguousarray(corpus.candidates, np.int32)),
    )

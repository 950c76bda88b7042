"""The topic sampler compared with tomotopy and MALLET: python -m benchmarks.sampler [DATA] [--links N]

All three run plain LDA on the same links. `--links 0` uses all of en-articles and takes twelve minutes.
"""

import argparse
import importlib.util
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.generated_links import generate_links
from benchmarks.peers import run_mallet, run_tomotopy
from models.core.arrays import lengths_to_offsets, load_table
from models.core.progress import ignore_progress
from models.corpus.build import build_link_tables, build_title_tables, spool_dump
from models.corpus.graph import Links
from models.corpus.spool import find_reopened_links
from models.dumps.reader import Dump
from models.lttm.arrays import LinkCorpus, Priors
from models.lttm.priors import compute_log_evidence, make_histogram
from models.lttm.sampler import Sampler
from models.wikitext.conventions import Conventions

TOPIC_COUNT, ALPHA, BETA, SWEEP_COUNT = 1000, 0.05, 0.01, 200
PRIORS = Priors(np.full(TOPIC_COUNT, ALPHA), BETA, 1.0)
DEFAULT_LINK_COUNT, SYNTHETIC_LINK_COUNT = 300_000, 1_000_000


class Trace(NamedTuple):
    """Values after each sweep. The time includes cluster initialization, which the peers' times do not."""

    likelihoods: np.ndarray
    cpu_seconds: np.ndarray

    def count_sweeps_to_reach(self, likelihood: float) -> int | None:
        """Return the first sweep from which the chain stays at or above `likelihood`, or None."""
        last_index_below = int(np.flatnonzero(self.likelihoods < likelihood).max(initial=-1))
        return last_index_below + 2 if last_index_below + 1 < len(self.likelihoods) else None


def compute_log_likelihood(corpus: LinkCorpus, topics: np.ndarray) -> float:
    """Return log p(targets, topics) per link, with θ and φ integrated out."""
    lengths = np.diff(corpus.page_starts)
    pages = np.repeat(np.arange(len(lengths)), lengths)
    total = 0.0
    for cells, totals, size, prior in (
        (pages * TOPIC_COUNT + topics, lengths, TOPIC_COUNT, ALPHA),
        (
            corpus.targets.astype(np.int64) * TOPIC_COUNT + topics,
            np.bincount(topics),
            corpus.target_count,
            BETA,
        ),
    ):
        counts = np.unique(cells, return_counts=True)[1]
        total += compute_log_evidence(
            make_histogram(np.bincount(counts)), make_histogram(np.bincount(totals)), size, prior
        )
    return total / len(topics)


def trace_sampler(corpus: LinkCorpus) -> Trace:
    rows, start_time = [], time.process_time()
    sampler = Sampler(corpus, PRIORS)
    for _ in range(SWEEP_COUNT):
        sampler.run_sweep()
        rows.append((time.process_time() - start_time, compute_log_likelihood(corpus, sampler.counts.topics)))
        start_time = time.process_time()
    cpu_seconds, likelihoods = np.transpose(rows)
    return Trace(likelihoods, cpu_seconds.cumsum())


def read_dump_links(path: Path, directory: Path) -> tuple[np.ndarray, np.ndarray]:
    dump = Dump([path])
    spool_dump(dump, None, None, Conventions(), find_reopened_links((), dump.rules), directory)
    build_title_tables(directory, directory, dump.rules.language, ignore_progress)
    build_link_tables(directory, directory, 1, ignore_progress)
    links = load_table(directory, Links)
    return links.starts, links.targets


def make_corpus_prefix(page_starts: np.ndarray, targets: np.ndarray, max_links: int) -> LinkCorpus:
    """Return the first `max_links` links (0: all).

    Empty pages and unlinked targets are dropped, as the peers drop them.
    """
    pages = np.repeat(np.arange(len(page_starts) - 1), np.diff(page_starts))
    link_indexes = np.flatnonzero(targets >= 0)[: max_links or None]
    unique_targets, target_ids = np.unique(targets[link_indexes], return_inverse=True)
    starts = lengths_to_offsets(np.unique(pages[link_indexes], return_counts=True)[1])
    return LinkCorpus(starts, target_ids.astype(np.int32), np.zeros(0, np.int32), len(unique_targets), 0)


def compare_peers(corpus: LinkCorpus) -> None:
    trace = trace_sampler(corpus)
    million_draws = SWEEP_COUNT * len(corpus.targets) / 1e6
    print(
        f"| {len(corpus.targets):,} links, one thread | CPU time of {SWEEP_COUNT} sweeps"
        " | million links a second | log-likelihood a link | dabsmith's rate over it | dabsmith reaches it in"
        " | time to equal likelihood |"
        "\n|---|---|---|---|---|---|---|"
        f"\n| dabsmith | {trace.cpu_seconds[-1]:.1f} s | {million_draws / trace.cpu_seconds[-1]:.1f}"
        f" | {trace.likelihoods[-1]:.3f} | | | |"
    )
    peers = (
        ("tomotopy", run_tomotopy, importlib.util.find_spec("tomotopy"), "pip install tomotopy"),
        ("MALLET", run_mallet, shutil.which("mallet"), "put conda-forge's `mallet` on PATH"),
    )
    for name, run_peer, is_installed, remedy in peers:
        if not is_installed:
            print(f"| {name} | missing: {remedy} | | | | | |")
            continue
        topics, seconds = run_peer(corpus, PRIORS, SWEEP_COUNT)
        likelihood = compute_log_likelihood(corpus, topics)
        parity_cells = "not reached | "
        if sweep_count := trace.count_sweeps_to_reach(likelihood):
            parity_seconds = trace.cpu_seconds[sweep_count - 1]
            speedup = seconds / parity_seconds
            parity_cells = f"{parity_seconds:.2f} s, {sweep_count} sweeps | {speedup:.1f}× faster"
        print(
            f"| {name} | {seconds:.1f} s | {million_draws / seconds:.1f} | {likelihood:.3f}"
            f" | {seconds / trace.cpu_seconds[-1]:.1f}× | {parity_cells} |",
            flush=True,
        )


def compare_threads(corpus: LinkCorpus) -> None:
    """Time the chains in interleaved sweeps, because a shared machine's speed drifts."""
    runs = {
        "one thread": [Sampler(corpus, PRIORS)],
        "two threads": [Sampler(corpus, PRIORS, threads=2)],
        "two separate chains at once: the machine's limit": [Sampler(corpus, PRIORS) for _ in range(2)],
    }
    wall_times = dict.fromkeys(runs, 0.0)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(SWEEP_COUNT):
            for name, samplers in runs.items():
                start_time = time.perf_counter()
                list(pool.map(Sampler.run_sweep, samplers))
                wall_times[name] += (time.perf_counter() - start_time) / len(samplers)
    print(
        f"| {len(corpus.targets):,} links | {SWEEP_COUNT} sweeps of a chain, wall time"
        " | log-likelihood a link | speed |\n|---|---|---|---|"
    )
    for name, wall_time in wall_times.items():
        likelihood = compute_log_likelihood(corpus, runs[name][0].counts.topics)
        speedup = wall_times["one thread"] / wall_time
        print(f"| {name} | {wall_time:.2f} s | {likelihood:.3f} | {speedup:.2f}× |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", nargs="?", type=Path, help="contains en-articles.xml.bz2; without it, links are generated"
    )
    parser.add_argument(
        "--links", type=int, default=DEFAULT_LINK_COUNT, help="links to compare on; 0 for all"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        if options.data:
            page_starts, targets = read_dump_links(options.data / "en-articles.xml.bz2", Path(directory))
        else:
            page_starts, targets, *_ = generate_links(
                max(options.links, SYNTHETIC_LINK_COUNT), Path(directory)
            )
        sample_corpus, full_corpus = (
            make_corpus_prefix(page_starts, targets, max_links) for max_links in (options.links, 0)
        )
    Sampler(sample_corpus, PRIORS).run_sweep()  # Compiles.
    compare_threads(full_corpus)
    print()
    compare_peers(sample_corpus)


if __name__ == "__main__":
    main()

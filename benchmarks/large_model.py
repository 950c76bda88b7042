"""Training and querying a model of a large synthetic wiki: python -m benchmarks.large_model

`--links 233000000` is English Wikipedia's size. It takes 45 minutes and 25 GB of temporary files.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.generated_spool import write_spool
from benchmarks.metering import GIB, combine_usage, get_anonymous_memory, measure_stages
from models.corpus.titles import DAB, get_title
from models.dumps.writer import write_dump
from models.lttm.sampler import fit_lttm
from models.model import Model
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from models.wikitext.titles import TitleRules

SWEEP_COUNT = 2
QUERY_PAGE_COUNT = 500
MEMORY_LIMIT_BYTES = 6 * GIB


def train_synthetic_model(link_count: int, directory: Path) -> None:
    """Run `train_model` with a synthetic spool and only `SWEEP_COUNT` sampler sweeps."""
    write_dump(directory / "empty.xml", TitleRules(), [])
    with (
        patch(
            "models.training.pipeline.spool_dump", lambda *arguments: write_spool(link_count, arguments[-2])
        ),
        patch("models.corpus.topics.fit_lttm", partial(fit_lttm, sweeps=SWEEP_COUNT)),
    ):
        train_model(
            [directory / "empty.xml"], directory / "model", TrainOptions(threads=min(os.cpu_count() or 1, 3))
        )


def measure_queries(model_directory: Path) -> tuple[dict[str, str], str]:
    """Query the model for `QUERY_PAGE_COUNT` pages. Return the metrics, and the last page as JSON."""
    model, rng = Model(model_directory), np.random.default_rng(0)
    titles, links = model.tables.titles, model.tables.links
    dab_pages, peak_bytes, query_seconds = model.list_dab_titles(), 0, []
    for start in rng.integers(len(links.targets) - 100, size=QUERY_PAGE_COUNT):
        targets = links.targets[start : start + 100]
        link_titles = [get_title(titles, node) for node in targets if node >= 0 and titles.kinds[node] != DAB]
        link_titles += [dab_pages[index] for index in rng.integers(len(dab_pages), size=3)]
        text = " and ".join(f"[[{name}]]" for name in link_titles)
        start_cpu = time.process_time()
        model.suggest_targets("New page", text)
        query_seconds.append(time.process_time() - start_cpu)
        model.propose_links("New page", text.replace("[[", "", 20).replace("]]", "", 20))
        peak_bytes = max(peak_bytes, get_anonymous_memory())
    metrics = {
        "links": f"{len(links.targets):,}",
        "titles": f"{len(titles.hashes):,}",
        "anchor rows": f"{len(model.tables.anchors.keys):,}",
        "contexts": f"{len(model.tables.contexts.rows):,}",
        "articles' words": f"{len(model.tables.vocabulary.words):,}",
        "masked links": f"{model.manifest.masked_links:,}",
        "the median query": f"{np.median(query_seconds) * 1000:.1f} ms of CPU",
        f"memory over {QUERY_PAGE_COUNT:,} queries": f"{peak_bytes / GIB:.2f} GiB",
    }
    return metrics, json.dumps({"title": "New page", "text": text})


def time_first_query(model_directory: Path, page_json: str) -> str:
    command = [Path(sys.executable).with_name("dabsmith"), "suggest", "--model", model_directory, "--jsonl"]
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), input=page_json.encode(), stdout=subprocess.DEVNULL, check=True)
    return f"{time.perf_counter() - start:.1f} s"


def evict_from_page_cache(model_directory: Path) -> None:
    for path in model_directory.glob("*.npy"):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def print_table_sizes(model_directory: Path) -> None:
    sizes: Counter[str] = Counter()
    for path in model_directory.glob("*.npy"):
        sizes[path.name.partition(".")[0]] += path.stat().st_size
    print("\n| table | GB |\n|---|---|")
    for table, size in [*sizes.most_common(), ("all", sizes.total())]:
        print(f"| {table} | {size / 1e9:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not read: the wiki is generated")
    parser.add_argument("--links", type=int, default=2_000_000)
    link_count = parser.parse_args().links

    with TemporaryDirectory() as temporary_directory:
        directory, model_directory = Path(temporary_directory), Path(temporary_directory, "model")
        usage_by_stage = measure_stages(
            partial(train_synthetic_model, link_count, directory), directory, MEMORY_LIMIT_BYTES
        )
        del usage_by_stage["read"]
        print("| stage | CPU, s | memory, GiB | disk, GB |\n|---|---|---|---|")
        for stage, usage in (usage_by_stage | {"all": combine_usage(usage_by_stage)}).items():
            memory_gib, disk_gb = usage.memory_bytes / GIB, usage.disk_bytes / 1e9
            print(f"| {stage} | {usage.cpu_seconds:.0f} | {memory_gib:.2f} | {disk_gb:.1f} |")
        print_table_sizes(model_directory)

        with multiprocessing.get_context("spawn").Pool(1) as pool:
            metrics, page_json = pool.apply(measure_queries, [model_directory])
        metrics["a first `suggest`, from cached files"] = time_first_query(model_directory, page_json)
        evict_from_page_cache(model_directory)
        metrics["a first `suggest`, from the disk"] = time_first_query(model_directory, page_json)
    print("\n| the model | |\n|---|---|")
    for row, value in metrics.items():
        print(f"| {row} | {value} |")


if __name__ == "__main__":
    main()

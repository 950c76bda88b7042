"""Training on a dump, and on ten renamed copies of it: python -m benchmarks.scale DATA

The default is vls-articles. `--dump en-articles` takes 15 minutes and 12 GB of temporary files.
"""

import argparse
import re
import string
from contextlib import ExitStack
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.metering import GIB, combine_usage, get_directory_size, measure_stages
from models.core.arrays import Array
from models.corpus.tables import load_tables
from models.dumps.compression import DumpFile
from models.training.options import TrainOptions
from models.training.pipeline import train_model

_MARKUP_PATTERN = re.compile(
    rb"""<siteinfo>.*</siteinfo> | <(?:timestamp|model|format)>[^<]* | &amp;\w+; | &lt;/?[a-z]+ | &\w+;
    | <title>(?:[\w\ ]+:)? | <redirect\ title="(?:[\w\ ]+:)? | <[^>]*> | \[\[:?[\w\ ]+:
    | \{\{[^|}<\n]* | \#(?i:redirect) | \(disambiguation\) | https?: | __[A-Z]+__""",
    re.VERBOSE | re.DOTALL,
)
_LETTERS = string.ascii_lowercase


def _make_rotation_table(shift: int) -> Array:
    rotated_letters = _LETTERS[shift:] + _LETTERS[:shift]
    table = bytes.maketrans(
        (_LETTERS + _LETTERS.upper()).encode(), (rotated_letters + rotated_letters.upper()).encode()
    )
    return np.frombuffer(table, np.uint8)


def make_renamed_copies(xml: bytes, copy_count: int) -> list[bytes]:
    """Return `copy_count` copies of `xml`; in copy n, each letter outside markup is rotated by n.

    Each copy has new titles, targets, anchors and words, with the same relationships as the original's.
    """
    markup_bounds = np.fromiter(
        chain.from_iterable(match.span() for match in _MARKUP_PATTERN.finditer(xml)), np.int64
    )
    is_markup = np.repeat(
        np.arange(len(markup_bounds) + 1) % 2 == 1, np.diff(markup_bounds, prepend=0, append=len(xml))
    )
    data = np.frombuffer(xml, np.uint8)
    return [
        np.where(is_markup, data, _make_rotation_table(shift)[data]).tobytes() for shift in range(copy_count)
    ]


def write_copies(dump: Path, copy_count: int, directory: Path) -> list[Path]:
    paths, remainder = [directory / f"copy-{index}.xml" for index in range(copy_count)], b""
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for chunk, _ in DumpFile(dump).read_chunks():
            pages, end, remainder = (remainder + chunk).rpartition(b"</page>")
            for file, copy in zip(files, make_renamed_copies(pages + end, copy_count), strict=True):
                file.write(copy)
        for file in files:
            file.write(remainder)
    return paths


def measure_training(
    dumps: list[Path], dab_titles: Path | None, directory: Path, memory_limit: int
) -> dict[str, float]:
    titles = None
    if dab_titles:
        titles = b"\n".join(make_renamed_copies(dab_titles.read_bytes(), len(dumps))).decode().splitlines()
    directory.mkdir()
    usage_by_stage = measure_stages(
        partial(train_model, dumps, directory / "model", TrainOptions(titles)), directory, memory_limit
    )
    tables = load_tables(directory / "model")
    # Stages with a common prefix, such as the two topic fits, count as one.
    stage_groups = groupby(sorted(usage_by_stage.items()), lambda stage: stage[0].partition("-")[0])
    stages = {group_name: combine_usage(dict(parts)) for group_name, parts in stage_groups} | {
        "all": combine_usage(usage_by_stage)
    }
    return {
        "XML, MB": sum(dump.stat().st_size for dump in dumps) / 1e6,
        "links": len(tables.links.targets),
        "titles": len(tables.titles.hashes),
        "anchor rows": len(tables.anchors.keys),
        "dab pages": len(tables.dab_pages.nodes),
        **{f"{name}: CPU, s": usage.cpu_seconds for name, usage in stages.items()},
        **{f"{name}: memory, MiB": usage.memory_bytes / 2**20 for name, usage in stages.items()},
        "disk at its peak, MB": stages["all"].disk_bytes / 1e6,
        "scratch disk at its peak, MB": stages["all"].scratch_bytes / 1e6,
        "model, MB": get_directory_size(directory) / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--dump", choices=["vls-articles", "en-articles"], default="vls-articles")
    parser.add_argument("--copies", type=int, choices=range(2, len(_LETTERS) + 1), default=10, metavar="N")
    parser.add_argument("--cap", type=float, default=6, help="GiB")
    options = parser.parse_args()
    memory_limit = int(options.cap * GIB)
    small_dump, small_titles = options.data / "vls-articles.xml.bz2", options.data / "vls-dab-titles.txt"
    dab_titles = small_titles if options.dump == "vls-articles" else None

    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        measure_training([small_dump], small_titles, directory / "compiling", memory_limit)
        dumps = write_copies(options.data / f"{options.dump}.xml.bz2", options.copies, directory)
        single_metrics = measure_training(dumps[:1], dab_titles, directory / "one", memory_limit)
        scaled_metrics = measure_training(dumps, dab_titles, directory / "many", memory_limit)

    print(f"| {options.dump}, within {options.cap:g} GiB | one copy | {options.copies} copies | ratio |")
    print("|---|---|---|---|")
    for metric, value in single_metrics.items():
        digits = int(metric.endswith(", s"))
        scaled_value = scaled_metrics[metric]
        print(f"| {metric} | {value:,.{digits}f} | {scaled_value:,.{digits}f} | {scaled_value / value:.1f} |")


if __name__ == "__main__":
    main()

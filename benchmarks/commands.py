"""Scoring and startup times: python -m benchmarks.commands DATA"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import time_command
from models.model import Model

DUMP_NAME, PAGES_NAME = "en-articles.xml.bz2", "en-masked.jsonl.gz"


def encode_page_line(text: str) -> bytes:
    return json.dumps({"title": "A benchmark", "text": text}).encode() + b"\n"


def make_large_page(texts: list[str], dab_pages: list[str]) -> str:
    """Return 2 MB of real article text with 5,000 links to dab pages inserted."""
    text, step = "\n".join(texts)[:2_000_000], 400
    links = (f" [[{dab_pages[index % len(dab_pages)]}]] " for index in range(5_000))
    return "".join(text[index * step : (index + 1) * step] + link for index, link in enumerate(links))


def time_demo_start(cache_directory: Path) -> float:
    command, start_time = [sys.executable, "-m", "bot", "demo"], time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_directory)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
    ) as process:
        if not any(b"http://" in line for line in process.stdout or ()):
            sys.exit("The demo printed no address.")
        seconds = time.perf_counter() - start_time
        process.terminate()
        process.communicate()
    return seconds


def main(data_directory: Path, home_directory: Path) -> None:
    model_directory = home_directory / "model"
    lines = gzip.decompress((data_directory / PAGES_NAME).read_bytes())
    time_command(home_directory, "train", data_directory / DUMP_NAME, "--out", model_directory)

    texts = [json.loads(line)["text"] for line in lines.splitlines()]
    large_text = make_large_page(texts, Model(model_directory).list_dab_titles())
    first_line = lines.splitlines(keepends=True)[0]
    print("| work, without startup | CPU seconds |\n|---|--:|")
    for name, stdin in (f"{len(texts)} articles", lines), ("a 2 MB page", encode_page_line(large_text)):
        for command in ("suggest",), ("new-links",), ("new-links", "--all"):
            arguments = *command, "--model", model_directory, "--jsonl"
            time_command(home_directory, *arguments, stdin=first_line)
            seconds = (
                time_command(home_directory, *arguments, stdin=first_line + stdin).cpu_seconds
                - time_command(home_directory, *arguments, stdin=first_line).cpu_seconds
            )
            print(f"| `{' '.join(command)} --jsonl`, {name} | {seconds:.2f} |")

    print("\n| command, wall time | seconds |\n|---|--:|")
    time_command(home_directory, "config", "set", "grace_minutes", 0)  # Initializes the home.
    for name in "--help", "status", "queue list":
        seconds = min(time_command(home_directory, *name.split()).wall_seconds for _ in range(3))
        print(f"| `{name}` | {seconds:.2f} |")
    suggest_timing = time_command(
        home_directory, "suggest", "--model", model_directory, "--jsonl", stdin=first_line
    )
    print(f"| a first `suggest` | {suggest_timing.wall_seconds:.2f} |")
    for name in "with no compiled kernels", "again":
        seconds = time_demo_start(home_directory / "kernels")
        print(f"| `demo` until it prints its address, {name} | {seconds:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("This needs the data directory.")
    else:
        with tempfile.TemporaryDirectory() as directory:
            main(Path(sys.argv[1]), Path(directory))

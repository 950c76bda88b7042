"""The agent's throughput, memory and request count, and the time of `calibrate`.

python -m benchmarks.agent [--changes 100000 --characters 2000] [--labels 5000]
"""

import argparse
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import time_command
from bot.agent.runner import Agent
from bot.demo.synthetic_wiki import SyntheticWiki
from bot.home import Home
from bot.store import labels
from bot.store.database import Store
from bot.wiki.sandbox import Sandbox
from models.training.pipeline import train_model
from tests.support.mediawiki import MediaWiki
from tests.support.proxy import Proxy

LIVE_CHANGE_COUNT = 200

type Row = tuple[str, str]


def generate_edits(synthetic_wiki: SyntheticWiki, padding_length: int) -> list[tuple[str, str]]:
    """Return (old text, new text) pairs.

    Of every 20 edits, one adds a link to a dab page, one fixes such a link, and six add other links.
    """
    pairs = []
    for index, fix in enumerate(synthetic_wiki.fixes[:200]):
        start, [answer] = fix.links[0].start, fix.links[0].answers
        end = fix.text.index("]]", start) + 2
        padding = "\n".join(
            synthetic_wiki.get_text(synthetic_wiki.choose_random_subject().title) for _ in range(60)
        )[:padding_length].rpartition("\n")[0]
        prefix, link_text, suffix = fix.text[:start], fix.text[start + 2 : end - 2], fix.text[end:] + padding
        plain_text = link_text
        ambiguous_link = f"[[{link_text}]]"
        fixed_link = f"[[{answer}|{link_text.split('|')[-1]}]]"
        replacements = [
            (plain_text, ambiguous_link),
            (ambiguous_link, fixed_link),
            *[(plain_text, fixed_link)] * 6,
            *[(plain_text, "other words")] * 12,
        ]
        old_text, new_text = ((prefix + middle + suffix).rstrip() for middle in replacements[index % 20])
        pairs.append((old_text, new_text))
    return pairs


def make_sandbox(synthetic_wiki: SyntheticWiki) -> Sandbox:
    sandbox = Sandbox()
    for title in synthetic_wiki.histories:
        sandbox.import_page(title, synthetic_wiki.get_text(title), synthetic_wiki.dump_time)
    return sandbox


def get_resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure_throughput(
    synthetic_wiki: SyntheticWiki, home: Home, change_count: int, padding_length: int
) -> Iterator[Row]:
    """Process a backlog of changes, all made beforehand so that the sandbox's memory stays constant."""
    sandbox, text_pairs = make_sandbox(synthetic_wiki), generate_edits(synthetic_wiki, padding_length)
    first_edit_time = sandbox.now()
    sandbox.edit_page("Warm-up", text_pairs[0][1])
    agent = Agent(home, sandbox)
    agent.run_once()
    for index, (old_text, new_text) in enumerate(islice(cycle(text_pairs), change_count)):
        sandbox.import_page(f"Article {index}", old_text, synthetic_wiki.dump_time)
        sandbox.edit_page(f"Article {index}", new_text, time=first_edit_time + timedelta(seconds=index // 20))
    sandbox.advance_clock(timedelta(seconds=change_count / 20))
    start_time, start_cpu, processed_count, memory_by_count = time.perf_counter(), time.process_time(), 0, {}
    while processed_count < change_count:
        processed_count += agent.run_pass(1).change_count
        memory_by_count[processed_count] = get_resident_megabytes()
    rates = (
        change_count / (time.perf_counter() - start_time),
        change_count / (time.process_time() - start_cpu),
    )
    yield (
        f"changes a second, on pages of over {padding_length:,} characters",
        "{:.0f} ({:.0f} by CPU time)".format(*rates),
    )
    early_megabytes = next(
        megabytes for count, megabytes in memory_by_count.items() if count >= change_count / 5
    )
    yield (
        f"memory after a fifth of {change_count:,} changes, and after all",
        f"{early_megabytes:.0f}, {memory_by_count[processed_count]:.0f} MiB",
    )


def measure_requests(synthetic_wiki: SyntheticWiki, home: Home, directory: Path) -> Iterator[Row]:
    text_pairs = generate_edits(synthetic_wiki, 0)[:LIVE_CHANGE_COUNT]
    home.database_file.unlink()
    with MediaWiki(directory) as wiki, Proxy(wiki).serve() as proxy:
        for dab_page in synthetic_wiki.senses:
            if any(
                f"[[{dab_page}]]".lower() in (old_text + new_text).lower()
                for old_text, new_text in text_pairs
            ):
                wiki.call_api("Alice", action="edit", title=dab_page, text=synthetic_wiki.get_text(dab_page))
        agent = Agent(home, wiki.connect(api_url=proxy.api_url))
        for text_index, kind in enumerate(("new pages", "edits")):
            for index, pair in enumerate(text_pairs):
                wiki.call_api("Alice", action="edit", title=f"Article {index}", text=pair[text_index])
            initial_read_count = len(proxy.reads)
            report = agent.run_once()
            yield (
                f"reads of a real MediaWiki for {report.change_count} {kind}",
                str(len(proxy.reads) - initial_read_count),
            )


def measure_calibration(synthetic_wiki: SyntheticWiki, home: Home, label_count: int) -> Iterator[Row]:
    fixes = enumerate(islice(cycle(synthetic_wiki.fixes), label_count))
    pages = (replace(fix, title=f"{fix.title} {index}") for index, fix in fixes)
    labels.add_labels(Store(home.database_file), pages, datetime.now(UTC))
    for name in "first `calibrate`", "`calibrate` again":
        seconds = time_command(home.path, "calibrate").cpu_seconds
        yield f"{name}, {label_count:,} labels", f"{seconds:.2f} s of CPU"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--changes", type=int, default=2500)
    parser.add_argument("--characters", type=int, default=30_000, help="added to each page")
    parser.add_argument("--labels", type=int, default=50_000)
    options = parser.parse_known_args()[0]
    synthetic_wiki = SyntheticWiki(datetime.now(UTC))
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        synthetic_wiki.write_dump(directory / "dump.xml")
        train_model([directory / "dump.xml"], directory / "model")
        home = Home(directory / "home")
        home.update_settings()
        home.models.register_model(directory / "model")
        print("| figure | measured |\n|---|---|")
        for rows in (
            measure_throughput(synthetic_wiki, home, options.changes, options.characters),
            measure_calibration(synthetic_wiki, home, options.labels),
            measure_requests(synthetic_wiki, home, directory / "wiki"),
        ):
            for row in rows:
                print("| {} | {} |".format(*row), flush=True)


if __name__ == "__main__":
    main()

"""Commands, idle passes and the migration, with 100,000 waiting proposals and 50,000 labels."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from benchmarks.generated_queue import populate_store
from benchmarks.timing import time_command
from bot.agent.batching import start_batch
from bot.agent.context import PassContext
from bot.agent.runner import Agent
from bot.demo.synthetic_wiki import SyntheticWiki
from bot.home import Home
from bot.scoring.feedback import refresh_scores
from bot.store import proposals
from bot.store.database import Store
from bot.store.schema import MIGRATIONS
from bot.wiki.sandbox import Sandbox
from models.training.options import TrainOptions
from models.training.pipeline import train_model

COMMANDS = ("status", "queue list", "queue list --audits", "queue list --json", "batch status", "calibrate")
STEP_TIMEOUT_SECONDS = 60

type Row = tuple[str, float]


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def measure_agent(home: Home, wiki: Sandbox) -> Iterator[Row]:
    agent = Agent(home, wiki)
    # Each pass checks whether the next few of these pages still exist.
    for title in proposals.list_waiting_pages(agent.store, "", 1000):
        wiki.import_page(title, "", wiki.now() - timedelta(days=30))

    def measure_idle_pass() -> float:
        """The first pass is not idle, because it applies what has changed."""
        return min(measure_cpu_seconds(partial(agent.run_pass, STEP_TIMEOUT_SECONDS)) for _ in range(3))

    def measure_rescoring(dab_page: str) -> float:
        agent.store.execute("REPLACE INTO label_changes (dab_page) VALUES (?)", [dab_page])
        return measure_cpu_seconds(partial(refresh_scores, agent.store, None, wiki.now()))

    agent.run_pass(0)
    agent.store.execute("UPDATE label_changes SET due_at = NULL")  # The first fit made every dab page due.
    yield "an idle pass", measure_idle_pass()
    context = PassContext(home, agent.store, wiki, agent.model_cache)
    yield "starting a batch, without start-up", measure_cpu_seconds(partial(start_batch, context))
    yield "an idle pass while the batch waits for audits", measure_idle_pass()
    yield "rescoring 1,000 links", min(measure_rescoring("Perch") for _ in range(3))
    yield "rescoring 5,000 links", min(measure_rescoring("Bass") for _ in range(3))


def measure_migration(home: Home, path: Path) -> float:
    """Copy the rows of `home` to a version 1 database at `path`, and time opening that."""
    connection = sqlite3.connect(path)
    with closing(connection), connection:
        connection.executescript(f"{MIGRATIONS[0]}; PRAGMA user_version = 1")
        connection.execute("ATTACH ? AS source", [str(home.database_file)])
        for table in ("proposals", "details", "texts", "labels", "scores", "edits", "fixes", "decisions"):
            columns = ", ".join(row[1] for row in connection.execute(f"PRAGMA main.table_info({table})"))
            connection.execute(f"INSERT INTO main.{table} SELECT {columns} FROM source.{table}")
    return measure_cpu_seconds(partial(Store, path))


def iter_rows(directory: Path) -> Iterator[Row]:
    home, wiki = Home(directory / "home"), Sandbox()
    SyntheticWiki(datetime.now(UTC)).write_dump(directory / "dump.xml")
    train_model([directory / "dump.xml"], directory / "model", TrainOptions(mentions=False))
    home.update_settings()
    home.models.register_model(directory / "model")
    populate_store(Store(home.database_file), wiki, home.models.get_current_id() or "")
    yield "migrating from version 1", measure_migration(home, directory / "version-1.db")
    yield from measure_agent(home, wiki)
    for command in COMMANDS:
        yield f"`{command}`", time_command(home.path, *command.split()).cpu_seconds


def main() -> None:
    print("| with 100,000 proposals and 50,000 labels | CPU seconds |\n|---|--:|")
    with TemporaryDirectory() as directory, threadpool_limits(1):
        for name, seconds in iter_rows(Path(directory)):
            print(f"| {name} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()

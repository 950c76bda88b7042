"""Measuring each training stage's CPU time, memory and disk use in a memory-limited process. Linux only."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

from models.training.build_directory import BuildDirectory

GIB = 2**30
_POLL_INTERVAL_SECONDS, _DISK_INTERVAL_SECONDS = 0.02, 0.2


@dataclass
class ResourceUsage:
    cpu_seconds: float = 0
    memory_bytes: int = 0
    """Peak anonymous (not file-backed) memory."""
    disk_bytes: int = 0
    scratch_bytes: int = 0
    """The peak size of the work directory, which `disk_bytes` includes."""


def get_anonymous_memory(pid: int | str = "self") -> int:
    _, separator, remainder = Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")
    return int(remainder.split()[0]) * 1024 if separator else 0


def get_directory_size(directory: Path) -> int:
    total_bytes = 0
    with suppress(FileNotFoundError):  # The other process moves and deletes files.
        for path in directory.rglob("*"):
            total_bytes += path.stat().st_size
    return total_bytes


def measure_stages(
    run_training: Callable[[], object], directory: Path, memory_limit: int
) -> dict[str, ResourceUsage]:
    """Return each stage's resource usage.

    `run_training` runs in a subprocess that writes under `directory` and may allocate `memory_limit` bytes.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_report_stages, args=(run_training, memory_limit, sender), daemon=True)
    process.start()
    sender.close()
    usage_by_stage: dict[str, ResourceUsage] = {}
    usage, next_disk_check = ResourceUsage(), 0.0
    with suppress(EOFError):
        while True:
            usage.memory_bytes = max(usage.memory_bytes, get_anonymous_memory(process.pid or 0))
            has_stage_ended = receiver.poll(_POLL_INTERVAL_SECONDS)
            if has_stage_ended or time.monotonic() > next_disk_check:
                usage.disk_bytes = max(usage.disk_bytes, get_directory_size(directory))
                scratch_bytes = sum(map(get_directory_size, directory.glob("*.partial/work")))
                usage.scratch_bytes = max(usage.scratch_bytes, scratch_bytes)
                next_disk_check = time.monotonic() + _DISK_INTERVAL_SECONDS
            if has_stage_ended:
                name, usage.cpu_seconds = receiver.recv()
                print(name, usage, file=sys.stderr)
                usage_by_stage[name] = usage
                usage = ResourceUsage()
    process.join()
    if process.exitcode:
        sys.exit(f"Training failed with at most {memory_limit / GIB:g} GiB of memory.")
    return usage_by_stage


def combine_usage(usage_by_stage: dict[str, ResourceUsage]) -> ResourceUsage:
    seconds, *peaks = zip(*(vars(usage).values() for usage in usage_by_stage.values()), strict=True)
    return ResourceUsage(sum(seconds), *map(max, peaks))


def _report_stages(run_training: Callable[[], object], memory_limit: int, sender: Connection) -> None:
    # RLIMIT_DATA excludes read-only file mappings.
    resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    run_stage = BuildDirectory.run_stage

    def run_timed_stage(build: BuildDirectory, name: str, run: Callable[[], Any]) -> Any:
        start = time.process_time()
        result = run_stage(build, name, run)
        sender.send((name, time.process_time() - start))
        return result

    with patch.object(BuildDirectory, "run_stage", run_timed_stage):
        run_training()

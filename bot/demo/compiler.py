"""Compiles the feature kernels in a second process, while a first demo compiles those that build the tables.

numba compiles one kernel at a time in a process, but shares the results through its cache on disk.
"""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

lazy from models.ranking.features.precompilation import compile_feature_kernels


@contextmanager
def compile_in_background() -> Iterator[None]:
    """Compile during the block, if there is a second core."""
    if (os.process_cpu_count() or 1) == 1:
        yield
        return
    process = multiprocessing.get_context("spawn").Process(target=_run_worker, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def _run_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    compile_feature_kernels()

"""Checks that the next training has a dump, and enough disk and memory for it."""

import os
import re
import shutil
from pathlib import Path

from bot.doctor.installation import Installation
from bot.doctor.results import CheckResult, make_failure, make_success, make_warning
from bot.training.mirrors import HttpMirror
from models.core.directories import list_files

GIB = 2**30
CGROUP_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))

# Estimates from docs/speed.md, per byte of bzip2-compressed articles.
DISK_BYTES_PER_BYTE = 2.6
BASE_MEMORY_BYTES, MEMORY_BYTES_PER_BYTE = 0.5 * GIB, 0.125
MAX_BUFFER_BYTES, BUFFER_BYTES_PER_BYTE = GIB, 8
EXPORT_ARTICLE_FRACTION = 0.5  # assumed: the rest of a content export is other namespaces
COMPRESSED_BYTES_PER_PAGE = 2000


def check_dump(installation: Installation) -> CheckResult:
    if installation.dump is None:
        page_count = installation.wiki.get_site().page_count
        return make_success(
            f"There is no dump, so training reads up to {page_count:,} pages through the API."
        )
    mirror, release = installation.dump
    setting = "dumps_url" if isinstance(mirror, HttpMirror) else "dumps_folder"
    description = (
        f"The latest complete dump is {release.directory} in {setting} ({_format_size(release.size_bytes)})"
    )
    if installation.tool_directory and isinstance(mirror, HttpMirror):
        return make_warning(f"{description}; to avoid the download, check that `mount: all` is set.")
    return make_success(f"{description}.")


def check_disk(installation: Installation) -> CheckResult:
    home, dump = installation.home, installation.dump
    required_bytes = DISK_BYTES_PER_BYTE * _estimate_article_bytes(installation)
    if dump and isinstance(dump.mirror, HttpMirror):  # The download replaces the previous one.
        downloaded_bytes = sum(path.stat().st_size for path in list_files(home.download_directory))
        required_bytes += max(0, dump.release.size_bytes - downloaded_bytes)
    return _compare_sizes(
        required_bytes,
        shutil.disk_usage(home.path).free,
        "the home's free space",
        "free some, or move the home",
    )


def check_memory(installation: Installation) -> CheckResult:
    article_bytes = _estimate_article_bytes(installation)
    buffer_bytes = min(MAX_BUFFER_BYTES, BUFFER_BYTES_PER_BYTE * article_bytes)
    required_bytes = BASE_MEMORY_BYTES + buffer_bytes + MEMORY_BYTES_PER_BYTE * article_bytes
    if installation.tool_directory is None:
        return _compare_sizes(required_bytes, _get_memory_limit(), "the memory limit", "use a larger machine")
    # On Toolforge, training runs in a job with its own limit, and not in this shell.
    jobs_path = installation.tool_directory / "jobs.yaml"
    if (limit_bytes := _read_job_memory(jobs_path, "retrain")) is None:
        return make_warning(f"{jobs_path} sets no mem for the retrain job; copy it from the repository.")
    return _compare_sizes(required_bytes, limit_bytes, "the retrain job's mem", f"raise it in {jobs_path}")


def _estimate_article_bytes(installation: Installation) -> float:
    if installation.dump is None:
        return COMPRESSED_BYTES_PER_PAGE * installation.wiki.get_site().page_count
    release = installation.dump.release
    return release.size_bytes * (EXPORT_ARTICLE_FRACTION if release.is_content_export else 1)


def _get_memory_limit() -> int:
    limits = [path.read_text().strip() for path in CGROUP_LIMIT_FILES if path.exists()]
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical_bytes, *(int(limit) for limit in limits if limit.isdigit())])


def _read_job_memory(jobs_path: Path, command: str) -> float | None:
    for job in re.split(r"(?m)^-", jobs_path.read_text(encoding="utf-8")) if jobs_path.exists() else ():
        fields = dict(re.findall(r"(?m)^\s+(\w+):\s*['\"]?([\w.]+)", job))
        if fields.get("command") == command and (
            size := re.fullmatch(r"([\d.]+)([MG])(i?)", fields.get("mem", ""))
        ):
            return float(size[1]) * (1024 if size[3] else 1000) ** (2 if size[2] == "M" else 3)
    return None


def _compare_sizes(required_bytes: float, available_bytes: float, resource: str, remedy: str) -> CheckResult:
    required_size, available_size = _format_size(required_bytes), _format_size(available_bytes)
    comparison = f"Training needs about {required_size}, and {resource} is {available_size}"
    if required_bytes > available_bytes:
        return make_failure(f"{comparison}; {remedy}.")
    return make_success(f"{comparison}.")


def _format_size(byte_count: float) -> str:
    return f"{byte_count / GIB:,.1f} GiB" if byte_count >= GIB else f"{byte_count / 2**20:,.1f} MiB"

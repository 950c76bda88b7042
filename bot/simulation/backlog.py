"""Builds a temporary home and a sandbox wiki from a dump and the pages of a backlog."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from os import cpu_count
from pathlib import Path

from bot.agent.context import PassContext
from bot.agent.runner import Agent
from bot.agent.sweep import list_all_dab_pages, run_sweeps
from bot.home import Home
from bot.settings import LANGUAGE_SPECIFIC_SETTINGS, Settings
from bot.store import proposals, sweeps
from bot.store.proposals import Kind, Origin, Proposal, State
from bot.wiki.sandbox import Sandbox
from models.core.errors import DabsmithError
from models.core.progress import ProgressCallback
from models.dumps.reader import Dump, Page
from models.dumps.writer import write_dump
from models.manifest import read_manifest
from models.model import Model
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from models.wikitext.titles import ARTICLE_NAMESPACE

MAX_DUMP_BYTES = 4 << 30
"""Limited because the sandbox keeps every title in memory."""
THREAD_COUNT = min(cpu_count() or 1, 8)
IMPORTED_REVISION_AGE = timedelta(days=30)


def open_dump(paths: Sequence[Path], stage: str, progress: ProgressCallback) -> Dump:
    """Open `paths`, reporting progress as `stage`. Raises `DabsmithError` if they exceed `MAX_DUMP_BYTES`."""
    dump = Dump(paths, THREAD_COUNT, lambda _, completed, total: progress(stage, completed, total))
    if sum(path.stat().st_size for path in paths) > MAX_DUMP_BYTES:
        raise DabsmithError(
            f"The dump is over {MAX_DUMP_BYTES >> 30} GiB, too large to simulate in memory; use fewer shards."
        )
    return dump


def create_home(work_directory: Path, sandbox: Sandbox) -> Home:
    """Create a home with `auto_edit` on and default settings, and enable its run page in `sandbox`."""
    home = Home(work_directory / "home")
    # An operator must confirm these on a wiki in another language, even if only to the defaults.
    local_names = {name: getattr(Settings(), name) for name in LANGUAGE_SPECIFIC_SETTINGS}
    settings = home.update_settings(auto_edit=True, **local_names)
    sandbox.import_page(settings.run_page_title, "true")
    return home


def train_home(home: Home, dump_path: Path, options: TrainOptions, progress: ProgressCallback) -> None:
    train_model([dump_path], home.models.staging_directory, options, progress=progress)
    home.models.register_model(home.models.staging_directory)


def create_simulated_home(
    work_directory: Path,
    dump_paths: Sequence[Path],
    backlog_texts: Mapping[str, str],
    dab_titles: Collection[str] | None,
    model_directory: Path | None,
    progress: ProgressCallback,
) -> tuple[Home, Sandbox]:
    """Return a home and a sandbox with the dump's pages, of which `backlog_texts` replaces some, by title.

    Without `model_directory`, a model is trained on those pages.
    """
    dump = open_dump(dump_paths, "Filling the sandbox", progress)
    sandbox = Sandbox(dump.rules, marks_dab_pages=False)
    home = create_home(work_directory, sandbox)
    if model_directory is None:
        merged_path = work_directory / "pages.xml"
        write_dump(merged_path, dump.rules, _merge_pages(dump, backlog_texts, sandbox), dump.database)
        options = TrainOptions(dab_titles=dab_titles, threads=THREAD_COUNT, mentions=False)
        train_home(home, merged_path, options, progress)
        dump = open_dump([merged_path], "Reading dab pages", progress)
    else:
        _link_model(home, model_directory, dump.database)

    model = Model(home.models.get_current_directory())
    import_time = sandbox.now() - IMPORTED_REVISION_AGE
    for page in _merge_pages(dump, backlog_texts, sandbox):
        if page.namespace == ARTICLE_NAMESPACE:
            # The agent reads only the backlog, redirects and dab pages. Other pages merely exist.
            if page.redirect:
                text = f"#REDIRECT [[{page.redirect}]]"
            else:
                text = page.text if page.title in backlog_texts or model.get_dab_page(page.title) else ""
            sandbox.import_page(page.title, text, import_time)
    return home, sandbox


def sweep_known_links(
    agent: Agent, is_known: Callable[[Proposal], object], progress: ProgressCallback
) -> list[Proposal]:
    """Sweep every dab page. Return the swept proposals whose answer `is_known`, and close the others."""
    context = PassContext(agent.home, agent.store, agent.wiki, agent.model_cache)
    sweeps.request_sweeps(agent.store, list_all_dab_pages(context), agent.wiki.now())
    run_sweeps(context, progress=progress)
    known_proposals = []
    for proposal in proposals.list_proposals(agent.store, State.WAITING):
        if proposal.origin != Origin.SWEEP:
            continue
        if proposal.kind == Kind.DAB and is_known(proposal):
            known_proposals.append(proposal)
        else:
            proposals.close_proposal(agent.store, proposal.id, State.GONE, agent.wiki.now())
    return known_proposals


def _merge_pages(dump: Dump, texts: Mapping[str, str], sandbox: Sandbox) -> Iterator[Page]:
    """Yield the pages of `dump` with `texts` substituted, then those of `texts` that it lacks."""
    remaining_texts = dict(texts)
    for page in dump.iter_pages():
        if page.title in remaining_texts:
            page = replace(page, redirect=None, text=remaining_texts.pop(page.title))
        yield page
    for title, text in remaining_texts.items():
        yield Page(title, ARTICLE_NAMESPACE, None, text, sandbox.now() - IMPORTED_REVISION_AGE)


def _link_model(home: Home, model_directory: Path, database: str) -> None:
    """Make `model_directory` the current model without copying it."""
    manifest = read_manifest(model_directory)
    if manifest.database != database:
        raise DabsmithError(
            f"The model in {model_directory} is of {manifest.database}, but the dump is of {database}; "
            "name a model of that wiki, or omit --model."
        )
    home.models.root.mkdir()
    home.models.get_directory(manifest.id).symlink_to(model_directory.resolve())
    home.models.set_current(manifest.id)

"""Training with a home's conventions and labels, and registering the result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from bot.home import Home
from bot.scoring.tested_models import list_tested_predecessors
from bot.store import edits, labels
from bot.store.database import Store
from bot.training.dumps import WikiSource
from models.core.errors import DabsmithError
from models.core.locks import file_lock
from models.core.progress import ProgressCallback
from models.dumps.reader import Dump
from models.labels import LabeledPage
from models.manifest import Manifest
from models.training.options import TrainOptions
from models.training.pipeline import train_model


def train_home_model(
    home: Home,
    dumps: Sequence[Path],
    options: TrainOptions,
    progress: ProgressCallback,
    if_newer: bool = False,
) -> Manifest | None:
    """Train and register a model on `dumps`, or on the home's wiki if `dumps` is empty.

    Return None without training if `if_newer` is set and the wiki's latest dump has already been used.
    """
    registry, settings = home.models, home.read_settings()
    source = None if dumps else _open_wiki_source(home)
    if if_newer and source and not source.is_newer_than(registry.get_last_release()):
        return None
    store = Store(home.database_file) if home.database_file.exists() else None
    labeled_pages, unreviewed_edits = (
        (labels.iter_pages(store), edits.iter_unreviewed_pages(store)) if store else ((), ())
    )
    home.path.mkdir(parents=True, exist_ok=True)
    with file_lock(
        home.path / "training.lock", f"A training is already running in {home.path}; let it finish."
    ):
        # A previous process finished training, but was killed before it registered the model.
        if registry.staging_directory.exists():
            registry.register_model(registry.staging_directory)
        options = _apply_home_options(options, home, dumps)
        manifest = _train_from_source(
            source or dumps, registry.staging_directory, options, progress, labeled_pages, unreviewed_edits
        )
        previous_id = registry.get_current_id()
        registry.register_model(registry.staging_directory)
        registry.record_release(source.release if source else None)
        # A running agent has the previous model open until its next pass.
        store = Store(home.database_file) if home.database_file.exists() else None
        required_ids = {previous_id, *list_tested_predecessors(registry, store)}
        registry.prune_models(settings.keep_models, required_ids)
    return manifest


def train_standalone_model(
    home: Home,
    dumps: Sequence[Path],
    output_directory: Path,
    options: TrainOptions,
    progress: ProgressCallback,
) -> Manifest:
    """Train into `output_directory`, with the home's conventions but without its labels."""
    return _train_from_source(
        dumps or _open_wiki_source(home),
        output_directory,
        _apply_home_options(options, home, dumps),
        progress,
    )


def _apply_home_options(options: TrainOptions, home: Home, dumps: Sequence[Path]) -> TrainOptions:
    """Return `options` with the home's conventions and title rules.

    The agent parses links with the wiki's rules, so training must use the same ones.
    """
    rules = home.load_title_rules(Dump(dumps).database) if dumps else None
    return replace(options, conventions=home.read_settings().conventions, rules=rules)


def _open_wiki_source(home: Home) -> WikiSource:
    if home.read_settings().api_url is None:
        raise DabsmithError(
            "There is nothing to train on; name a dump, or run `dabsmith init` to set up a wiki."
        )
    return WikiSource(home.open_wiki(), home.read_settings(), home.download_directory)


def _train_from_source(
    source: WikiSource | Sequence[Path],
    output_directory: Path,
    options: TrainOptions,
    progress: ProgressCallback,
    labeled_pages: Iterable[LabeledPage] = (),
    unreviewed_edits: Iterable[LabeledPage] = (),
) -> Manifest:
    if not isinstance(source, WikiSource):
        return train_model(source, output_directory, options, labeled_pages, unreviewed_edits, progress)
    dumps = source.fetch_dumps(progress)
    options = replace(
        options, rules=source.rules, dab_titles=options.dab_titles or source.fetch_dab_titles(progress)
    )
    try:
        manifest = train_model(dumps, output_directory, options, labeled_pages, unreviewed_edits, progress)
    except DabsmithError:
        source.delete_snapshot()  # the wiki's pages may be corrected before the next attempt
        raise
    source.delete_snapshot()
    return manifest

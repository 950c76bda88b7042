"""The `train`, `model list`, `model use`, `topics` and `evaluate` commands."""

import json
import os
import shutil
import sys
import textwrap
import time
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli.options import DabTitlesOption, ModelOption, load_model
from models.core.errors import DabsmithError
lazy from bot.cli.progress import show_progress
lazy from bot.home import Home
lazy from bot.store import certificates
lazy from bot.store.database import Store
lazy from bot.training.dab_titles import read_dab_titles
lazy from bot.training.train import train_home_model, train_standalone_model
lazy from models.core.times import parse_time
lazy from models.dumps.reader import Dump
lazy from models.evaluation.metrics import summarize_evaluation
lazy from models.evaluation.report import HTML_FILE, JSON_FILE, list_notes, write_report
lazy from models.evaluation.runner import run_evaluation
lazy from models.labels import read_labels
lazy from models.manifest import FULL_RANKER, UNFITTED_NOTICE, Manifest, read_manifest
lazy from models.training.options import TrainOptions

DEFAULT_THREAD_COUNT = min(os.cpu_count() or 1, 8)
MAX_TARGETS_PER_TOPIC = 100

commands = typer.Typer()
model_group = typer.Typer(help="The home's trained models.", no_args_is_help=True)
commands.add_typer(model_group, name="model")


@commands.command("train")
def run_training(
    dump_paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DUMP", help="XML dumps: plain, bz2, gz or xz. With none, the wiki's latest."),
    ] = None,
    output_directory: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Write the model here, and leave the home alone."),
    ] = None,
    dab_titles_path: DabTitlesOption = None,
    before: Annotated[
        str | None, typer.Option("--before", metavar="DATE", help="Use only revisions older than this.")
    ] = None,
    thread_count: Annotated[
        int, typer.Option("--threads", metavar="N", min=1, max=256, help="Cores to use.")
    ] = DEFAULT_THREAD_COUNT,
    seed: Annotated[
        int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The random seed.")
    ] = 0,
    with_mentions: Annotated[
        bool, typer.Option("--mentions/--no-mentions", help="Also learn to propose new links.")
    ] = True,
    only_if_newer: Annotated[
        bool, typer.Option("--if-newer", help="With no DUMP: stop if the latest dump has been trained on.")
    ] = False,
) -> None:
    """Build a model, and make it the home's current one. If interrupted, run it again to resume."""
    start_time = time.monotonic()
    options = TrainOptions(
        dab_titles=read_dab_titles(dab_titles_path) if dab_titles_path else None,
        before=parse_time(before) if before is not None else None,
        threads=thread_count,
        seed=seed,
        mentions=with_mentions,
    )
    home = Home.find()
    manifest: Manifest | None
    with show_progress() as progress:
        if output_directory:
            manifest = train_standalone_model(home, dump_paths or [], output_directory, options, progress)
        else:
            manifest = train_home_model(home, dump_paths or [], options, progress, only_if_newer)
    if manifest is None:
        print("There is no newer dump than the one last trained on.")
        return
    duration = timedelta(seconds=round(time.monotonic() - start_time))
    location = f"It is in {output_directory}." if output_directory else "It is now the home's current model."
    print(f"Trained model {manifest.id} in {duration}. {location}\n{_format_manifest(manifest)}")
    if options.dab_titles and (unused_count := len(options.dab_titles) - manifest.disambiguation_pages) > 0:
        print(
            f"Titles in {dab_titles_path} that name no dab page of the dump: {unused_count:,}.",
            file=sys.stderr,
        )


def _format_manifest(manifest: Manifest) -> str:
    ranker_summary = f"learned from {manifest.masked_links:,} masked links and {manifest.labels:,} labels"
    rows = {
        "pages": f"{manifest.pages:,}",
        "articles": f"{manifest.articles:,}",
        "links": f"{manifest.links:,}",
        "dab pages": f"{manifest.disambiguation_pages:,}",
        "topics": f"{manifest.topics:,}",
        "newest revision": f"{manifest.newest_revision:%Y-%m-%d %H:%M} UTC",
        "ranker": ranker_summary if manifest.ranker == FULL_RANKER else UNFITTED_NOTICE,
    }
    return "\n".join(f"  {heading:<16} {value}" for heading, value in rows.items())


@model_group.command("list")
def list_models() -> None:
    """Show the home's models, oldest first."""
    home = Home.find_existing()
    model_ids = home.models.list_ids()
    if not model_ids:
        print("There are no models yet; run `dabsmith train`.")
        return
    current_id = home.models.get_current_id()
    certified_ids = (
        certificates.list_certified_model_ids(Store(home.database_file))
        if home.database_file.exists()
        else []
    )
    print(f"{'id':<12}  {'trained (UTC)':<16}  {'dump':<10}  {'pages':>11}  {'dab pages':>9}  state")
    for model_id in model_ids:
        states = []
        if model_id == current_id:
            states.append("current")
        if model_id in certified_ids:
            states.append("certified")
        try:
            manifest = read_manifest(home.models.get_directory(model_id))
            details = (
                f"{manifest.trained_at:%Y-%m-%d %H:%M}  {manifest.newest_revision:%Y-%m-%d}  "
                f"{manifest.pages:>11,}  {manifest.disambiguation_pages:>9,}"
            )
        except DabsmithError as error:
            details = str(error)
        print(f"{model_id:<12}  {details}  {', '.join(states)}".rstrip())


@model_group.command("use")
def use_model(
    model_id: Annotated[
        str, typer.Argument(metavar="ID", help="From `model list`; or a model directory, to import.")
    ],
) -> None:
    """Make a model the current one. A running agent picks it up on its next pass."""
    registry = Home.find_existing().models
    if model_id not in registry.list_ids() and Path(model_id).is_dir():
        model_id = registry.import_model(Path(model_id))
    else:
        registry.set_current(model_id)
    print(f"Model {model_id} is now the current one.")


@commands.command("topics")
def list_topics(
    model_directory: ModelOption = None,
    target_count: Annotated[
        int,
        typer.Option(
            "--targets", metavar="N", min=1, max=MAX_TARGETS_PER_TOPIC, help="Targets to show for each topic."
        ),
    ] = 8,
    limit: Annotated[
        int | None, typer.Option("--limit", metavar="N", min=1, help="Only the N largest topics.")
    ] = None,
    search_text: Annotated[
        str,
        typer.Option(
            "--search",
            metavar="TEXT",
            help="Only topics with this text in a title that they show.",
            show_default=False,
        ),
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
) -> None:
    """List the model's topics, the largest first, each with its share of the links and its targets."""
    query = search_text.replace("_", " ").casefold()
    topics = [
        (number, share, titles)
        for number, (share, titles) in enumerate(load_model(model_directory).list_topics(target_count), 1)
        if any(query in title.casefold() for title in titles)
    ][:limit]
    if as_json:
        records = [{"number": number, "share": share, "targets": titles} for number, share, titles in topics]
        print(json.dumps(records, ensure_ascii=False))
        return
    if not topics:
        raise DabsmithError(
            f"No topic shows {search_text!r} among its first {target_count} targets; try a larger --targets."
            if search_text
            else "This model has no topics, as its dump had no links to articles; train on a larger dump."
        )
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for number, share, titles in topics:
        prefix = f"{number:>4} {share:>7.2%}  "
        indent = " " * len(prefix)
        print(textwrap.fill(" · ".join(titles), width, initial_indent=prefix, subsequent_indent=indent))


@commands.command("evaluate")
def evaluate_model(
    labels_path: Annotated[
        Path,
        typer.Option(
            "--labels",
            metavar="FILE",
            help="Labelled pages, as `labels mine` prints them; - for standard input.",
        ),
    ],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The directory for report.html and report.json.")
    ],
    model_directory: ModelOption = None,
    dump_paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--dump",
            metavar="FILE",
            help="The model's dump, for the baselines that compare texts. Repeat for shards.",
        ),
    ] = None,
    with_svg: Annotated[bool, typer.Option("--svg", help="Also write each plot as an SVG file.")] = False,
) -> None:
    """Measure the model on labelled pages, beside LTTM alone, seven baselines and two ablations."""
    pages = [page for page in read_labels(labels_path) if page.links]
    if not pages:
        raise DabsmithError(
            f"There is no label in {labels_path}; make some with `labels mine` or `labels export`."
        )

    model = load_model(model_directory)
    with show_progress() as progress:
        dump = Dump(dump_paths, os.cpu_count() or 1, progress) if dump_paths else None
        output_directory.mkdir(parents=True, exist_ok=True)
        summary = summarize_evaluation(run_evaluation(model, pages, dump, progress), model.manifest)
    write_report(summary, output_directory, with_svg)
    _print_accuracies(summary)
    for note in list_notes(summary):
        print(note, file=sys.stderr)
    print(f"Wrote {output_directory / HTML_FILE} and {output_directory / JSON_FILE}.", file=sys.stderr)


def _print_accuracies(summary: dict[str, Any]) -> None:
    heading = f"Labelled links: {summary['labels']['links']:,}"
    print(f"{heading:<30}{'first':>7}{'95% interval':>17}{'within 3':>10}{'titles F1':>11}")
    for method in summary["methods"].values():
        interval = "{:.1%} – {:.1%}".format(*method["top1_interval"])
        print(
            f"{method['name']:<30}{method['top1']:>7.1%}{interval:>17}{method['top3']:>10.1%}"
            f"{method['bag_of_titles']['f1']:>11.3f}"
        )

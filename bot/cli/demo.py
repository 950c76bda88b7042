"""The `demo` command."""

import signal
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from models.core.errors import DabsmithError
lazy from bot.agent.runner import Agent
lazy from bot.certification.report import describe_batch
lazy from bot.cli.progress import show_progress
lazy from bot.demo.backlog import freeze_backlog, iter_audit_steps
lazy from bot.demo.compiler import compile_in_background
lazy from bot.demo.generated import build_generated_scenario
lazy from bot.demo.masked import build_masked_scenario
lazy from bot.demo.scenario import iter_report_lines, serve_until_stopped
lazy from bot.store import batches
lazy from bot.training.dab_titles import read_dab_titles

FIRST_PASS_STAGE = "Calibrating and watching recent changes"

commands = typer.Typer()


@commands.command("demo")
def run_demo(
    dump_path: Annotated[
        Path | None, typer.Option("--dump", metavar="FILE", help="Use this dump instead of a generated wiki.")
    ] = None,
    dab_titles_path: Annotated[
        Path | None,
        typer.Option("--dab-titles", metavar="FILE", help="The dump's dab pages, one title a line."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Run it without the web app, and exit.")] = False,
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, help="The web app's port; 0 takes a free one.")
    ] = 0,
) -> None:
    """Try the whole product offline, on a wiki in memory. It needs no home and leaves yours alone."""
    if dab_titles_path and not dump_path:
        raise DabsmithError("--dab-titles describes a dump: add --dump FILE, or leave it out.")
    # Raise KeyboardInterrupt on SIGTERM, so that the temporary directory is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="dabsmith-demo-", ignore_cleanup_errors=True) as work_directory:
        with compile_in_background(), show_progress() as progress:
            if dump_path:
                dab_titles = read_dab_titles(dab_titles_path) if dab_titles_path else None
                scenario = build_masked_scenario(Path(work_directory), dump_path, dab_titles, progress)
            else:
                scenario = build_generated_scenario(Path(work_directory), progress)
            agent = Agent(scenario.home, scenario.wiki)
            agent.store.disable_durability()
            progress(FIRST_PASS_STAGE, 0, 1)
            agent.run_once()
            progress(FIRST_PASS_STAGE, 1, 1)
            batch_lines = [freeze_backlog(agent, scenario.get_answers, progress)]
            if once:
                for fraction in iter_audit_steps(agent, scenario.create_reviewer(agent.store)):
                    progress("Auditing the batch", fraction, 1)
                scenario.wiki.advance_clock(timedelta(minutes=scenario.home.read_settings().grace_minutes))
                agent.run_once()
                batch_lines += map(describe_batch, batches.list_batches(agent.store))
            elif batches.get_active_batch(agent.store):
                batch_lines.append("A simulated reviewer is answering its audits; watch the dashboard.")
        print(*iter_report_lines(scenario, agent), "", *batch_lines, sep="\n")
        if not once:
            print()
            serve_until_stopped(scenario, agent, port)

"""The default demo scenario, on the synthetic wiki."""

from datetime import UTC, datetime
from pathlib import Path

from bot.demo.backlog import mask_links
from bot.demo.scenario import DEMO_SETTINGS, Scenario
from bot.demo.synthetic_wiki import DUMP_AGE, RULES, EditorSimulator, SyntheticWiki
from bot.simulation.backlog import create_home, train_home
from bot.store import labels
from bot.store.database import Store
from bot.wiki.sandbox import Sandbox
from models.core.progress import ProgressCallback
from models.dumps.history import mine_labels
from models.training.options import TrainOptions

BACKLOG_LINK_COUNT = 800


def build_generated_scenario(work_directory: Path, progress: ProgressCallback) -> Scenario:
    """Import the labels of the synthetic wiki's history, train on its dump, and simulate recent edits."""
    synthetic_wiki = SyntheticWiki(datetime.now(UTC))
    sandbox = Sandbox(RULES)
    simulator = EditorSimulator(synthetic_wiki, sandbox)
    backlog_count = 0
    for title, revisions in synthetic_wiki.histories.items():
        text = revisions[-1].text
        if backlog_count < BACKLOG_LINK_COUNT and title in synthetic_wiki.subjects:
            text, links = mask_links(text, RULES, synthetic_wiki.senses)
            backlog_count += len(links)
            for link in links:
                simulator.record_answer(title, link.anchor, link.target)
        sandbox.import_page(title, text, revisions[-1].time)

    dump_path = work_directory / "pages.xml"
    synthetic_wiki.write_dump(dump_path)
    home = create_home(work_directory, sandbox)
    home.update_settings(**DEMO_SETTINGS)

    history_path = work_directory / "history.xml"
    synthetic_wiki.write_history(history_path)
    labeled_pages = mine_labels([history_path], progress=progress)
    label_count = labels.add_labels(Store(home.database_file), labeled_pages, sandbox.now())
    train_home(home, dump_path, TrainOptions(mentions=False), progress)

    simulator.simulate_recent_edits()
    description_lines = (
        "This wiki is generated: its people, towns and editors are made up. A real wiki is much harder.",
        f"Editors' own fixes, mined from the {DUMP_AGE.days} days since the model's dump: {label_count:,}.",
        f"Older links to dab pages, in the backlog: {backlog_count:,}.",
    )
    return Scenario(
        home,
        sandbox,
        "Demo: a generated wiki",
        description_lines,
        simulator.expected_targets,
        simulator.simulate_live_edit,
    )

"""The `train` and `model` commands, with real training on a very small wiki."""

import bz2
import gzip
import hashlib
import os
import time
from dataclasses import replace

import pytest

from bot.store import certificates
from bot.store.database import Store
from bot.training.dumps import MAX_API_PAGES, WikiSource
from bot.training.retraining import SECONDS_PER_DAY, Retrainer
from bot.training.train import train_home_model
from bot.wiki.sandbox import Sandbox
from models.core.errors import DabsmithError
from models.core.locks import file_lock
from models.core.progress import ignore_progress
from models.dumps.reader import Page
from models.dumps.writer import write_dump
from models.manifest import read_manifest
from models.model import Model
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from models.wikitext.titles import TitleRules
from tests.support.agents import AMBIGUOUS_TEXT, CERTIFYING_LABEL_COUNT, AgentHarness
from tests.support.mediawiki_install import BOT_PASSWORD
from tests.support.tiny_dump import DUMP_TIME, PAGES, write_tiny_dump
from tests.support.wikis import SandboxDriver


@pytest.fixture
def dump(tmp_path):
    return write_tiny_dump(tmp_path / "dump.xml")


@pytest.fixture
def wiki_home(mediawiki, home):
    for title, text in PAGES.items():
        mediawiki.import_page(title, text)
    return mediawiki.make_home(home.path)


def publish_dump(directory, dump, month):
    """Write `dump` under `directory` in the layout of Toolforge's dumps mount."""
    directory = directory / f"other/mediawiki_content_current/wiki/{month:%Y-%m}-01/xml/bzip2"
    directory.mkdir(parents=True)
    data = bz2.compress(dump.read_bytes())
    (directory / "wiki-p1.xml.bz2").write_bytes(data)
    (directory / "SHA256SUMS").write_text(f"{hashlib.sha256(data).hexdigest()}  wiki-p1.xml.bz2\n")


def test_train_with_out_needs_no_home(dabsmith, home, dump, tmp_path):
    (tmp_path / "titles").write_text("band\nNo such page\n")
    result = dabsmith(
        "train", dump, "--out", tmp_path / "m", "--dab-titles", tmp_path / "titles", "--no-mentions"
    )

    model = Model(tmp_path / "m")
    assert (model.list_dab_titles(), model.manifest.mentions) == (["Band"], False)
    assert model.manifest.id in result.stdout and "too small to fit a ranker" in result.stdout
    assert "name no dab page of the dump: 1." in result.stderr
    assert not home.path.exists()

    home.update_settings()
    dabsmith("model", "use", tmp_path / "m")
    assert Model(home.models.get_current_directory()).list_dab_titles() == ["Band"]


def test_train_keeps_current_model_on_invalid_input(dabsmith, home, dump, tmp_path):
    dabsmith("train", dump)
    original_paths = sorted(home.models.root.iterdir())
    text = dump.read_bytes()
    invalid_files = {
        "cut.xml.gz": gzip.compress(text)[:-40],
        "notes.txt": b"Hello.",
        "plain.xml": text.replace(b"{{Dis", b"{{X"),
    }
    for name, content in invalid_files.items():
        (tmp_path / name).write_bytes(content)
        assert dabsmith("train", tmp_path / name).error
    assert "missing.xml" in dabsmith("train", tmp_path / "missing.xml").error
    assert "last May" in dabsmith("train", dump, "--before", "last May").error
    assert dabsmith("train", dump, "--before", "2019-01-01").error
    assert "dabsmith init" in dabsmith("train").error
    assert "model list" in dabsmith("model", "use", "abc").error
    with file_lock(home.path / "training.lock"):
        assert "already running" in dabsmith("train", dump).error

    assert sorted(home.models.root.iterdir()) == original_paths
    assert home.models.list_ids() == [home.models.get_current_id()]


def test_train_prunes_models_older_than_certified_one(dabsmith, home, dump):
    home.update_settings(keep_models=0)
    model_ids = []
    for _ in range(4):
        dabsmith("train", dump)
        model_ids.append(home.models.get_current_id())
    assert home.models.list_ids() == model_ids
    certificate = certificates.Certificate(model_ids[2], DUMP_TIME, 0.98, 0.9, 400, 400, 0, 0, DUMP_TIME)
    certificates.save_certificate(Store(home.database_file), certificate, [])
    dabsmith("train", dump)
    certified_id, previous_id, newest_id = *model_ids[2:], home.models.get_current_id()
    assert home.models.list_ids() == [certified_id, previous_id, newest_id]

    dabsmith("model", "use", previous_id)
    rows = [line.split() for line in dabsmith("model", "list").stdout.splitlines()[1:]]
    assert [(row[0], row[6:]) for row in rows] == [
        (certified_id, ["certified"]),
        (previous_id, ["current"]),
        (newest_id, []),
    ]


def test_train_uses_home_conventions_labels_and_unreviewed_edits(dabsmith, home, dump, monkeypatch):
    agent_harness = AgentHarness(SandboxDriver(), home)
    agent_harness.certify()
    agent_harness.wiki_driver.edit_page("Sea", AMBIGUOUS_TEXT)
    agent_harness.run_pass()
    home.update_settings(see_also_sections=["Zie ook"])
    training_inputs = {}

    def record_inputs(dumps, output_directory, options, labels, unreviewed, progress):
        training_inputs.update(labels=list(labels), unreviewed=list(unreviewed))
        return train_model(
            dumps,
            output_directory,
            options,
            training_inputs["labels"],
            training_inputs["unreviewed"],
            progress,
        )

    monkeypatch.setattr("bot.training.train.train_model", record_inputs)
    assert dabsmith("train", dump).exit_code == 0

    assert len(training_inputs["labels"]) == CERTIFYING_LABEL_COUNT
    assert [(page.title, page.text) for page in training_inputs["unreviewed"]] == [("Sea", AMBIGUOUS_TEXT)]
    assert read_manifest(home.models.get_current_directory()).conventions.see_also_sections == ("Zie ook",)


def test_train_uses_german_title_rules(dabsmith, german_mediawiki, home):
    for title, text in {
        "Vorlage:Begriffsklärung": "__DISAMBIG__",
        "Bank": "* [[Bank (Möbel)]]\n* [[Kreditinstitut]]\n{{Begriffsklärung}}",
        "Bänke": "#WEITERLEITUNG [[Bank]]",
        "Park": "[[Bank (Möbel)|Bänke]] und [[Bild:Park.jpg]] in [[Kategorie:Grün]].",
    }.items():
        german_mediawiki.import_page(title, text)
    german_mediawiki.make_home(home.path)

    dabsmith("train")

    model = Model(home.models.get_current_directory())
    assert model.get_dab_page("Bänke") == "Bank"
    assert model.rules.parse_article_title("Bild:Park.jpg") is None
    assert model.rules.link_trail == "[äöüßa-z]+"


def test_train_applies_saved_title_rules_to_matching_dump(
    dabsmith, german_mediawiki, home, dump, monkeypatch
):
    monkeypatch.setenv("DABSMITH_PASSWORD", BOT_PASSWORD)
    dabsmith("init", "--api-url", german_mediawiki.api_url, "--user", "DabBot@local")
    pages = [Page(title, 0, None, text, DUMP_TIME) for title, text in PAGES.items()]

    for database, trail in [(home.open_wiki().get_site().database, "[äöüßa-z]+"), ("otherwiki", "[a-z]+")]:
        write_dump(dump, TitleRules(), pages, database)
        dabsmith("train", dump)
        assert read_manifest(home.models.get_current_directory()).rules.link_trail == trail


def test_failed_training_creates_no_home(dabsmith, home, dump):
    write_dump(dump, TitleRules(), [Page("Sea", 0, None, "Wet.", DUMP_TIME)])
    assert "no disambiguation pages" in dabsmith("train", dump).error
    assert "not a dabsmith home" in dabsmith("status").error


def test_training_from_api_resumes_after_interrupt(wiki_home, mediawiki):
    mediawiki.import_page("Band", PAGES["Band"] + "\n{{#if:1|__DIS{{#if:1|AMBIG}}__}}")  # needs a parser
    stages = []

    def interrupt(stage, done_count, total_count):
        stages.append(stage)
        if "ranker" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_home_model(wiki_home, [], TrainOptions(), interrupt)
    assert wiki_home.models.list_ids() == []
    mediawiki.import_page("Later", "Too late for this model.")
    resumed_stages = []
    manifest = train_home_model(wiki_home, [], TrainOptions(), lambda stage, *_: resumed_stages.append(stage))

    assert not set(resumed_stages) & {stage for stage in stages if "Reading" in stage or "topics" in stage}
    model = Model(wiki_home.models.get_current_directory())
    assert (sorted(model.list_dab_titles()), model.get_dab_page("Basses")) == (["Band", "Bass"], "Bass")
    assert train_home_model(wiki_home, [], TrainOptions(), ignore_progress).pages == manifest.pages + 1


def test_train_if_newer_skips_used_dump_unless_model_is_unreadable(
    dabsmith, wiki_home, mediawiki, dump, tmp_path
):
    publish_dump(tmp_path / "mount", dump, mediawiki.now())
    wiki_home.update_settings(dumps_folder=str(tmp_path / "mount"))

    dabsmith("train", "--if-newer")
    assert read_manifest(wiki_home.models.get_current_directory()).newest_revision == DUMP_TIME
    assert "no newer dump" in dabsmith("train", "--if-newer").stdout
    (model_id,) = wiki_home.models.list_ids()
    wiki_home.models.record_release(f"wiki/{mediawiki.now():%Y%m}20")  # a later classic dump
    assert "no newer dump" in dabsmith("train", "--if-newer").stdout

    wiki_home.models.get_manifest_path(model_id).write_text('{"format": 0}')
    assert "train it again" in dabsmith("model", "list").stdout
    assert "Trained model" in dabsmith("train", "--if-newer").stdout


@pytest.mark.parametrize("server", ["https://en.wikipedia.org", "https://notwikipedia.org"])
def test_wiki_source_uses_default_mirrors_only_for_wikimedia(home, monkeypatch, server):
    wiki, queried_mirrors = Sandbox(), []
    site = replace(wiki.get_site(), server=server, page_count=MAX_API_PAGES + 1)
    monkeypatch.setattr(wiki, "get_site", lambda: site)
    monkeypatch.setattr(
        "bot.training.dumps.find_latest_release",
        lambda mirror, *_: queried_mirrors.append(type(mirror).__name__),
    )

    with pytest.raises(DabsmithError, match="too many to read"):
        WikiSource(wiki, home.read_settings(), home.download_directory)
    assert queried_mirrors == (["LocalMirror", "HttpMirror"] if "en." in server else [])


def wait_for_training(retrainer):
    while retrainer.is_running:
        time.sleep(0.05)


def test_retrainer_starts_subprocess_when_model_is_old(dabsmith, wiki_home, dump):
    dabsmith("train", dump)
    first_id, retrainer = wiki_home.models.get_current_id(), Retrainer(wiki_home)
    wiki_home.update_settings(retrain_days=30)
    retrainer.start_if_due()
    assert not retrainer.is_running

    os.utime(wiki_home.models.get_manifest_path(first_id), (0, time.time() - 31 * SECONDS_PER_DAY))
    retrainer.start_if_due()
    retrainer.stop()
    assert wiki_home.models.list_ids() == [first_id]
    retrainer.start_if_due()
    wait_for_training(retrainer)
    assert wiki_home.models.get_current_id() != first_id

    wiki_home.models.set_current(first_id)
    retrainer.start_if_due()
    assert not retrainer.is_running


def test_retrainer_reports_failure_once_and_delays_retry(dabsmith, home, dump):
    dabsmith("train", dump)
    home.update_settings(retrain_days=1)
    os.utime(home.models.get_manifest_path(home.models.get_current_id()), (0, 0))
    retrainer = Retrainer(home)
    retrainer.start_if_due()
    wait_for_training(retrainer)

    with pytest.raises(DabsmithError, match="scheduled training failed"):
        retrainer.start_if_due()
    new_retrainer = Retrainer(home)
    new_retrainer.start_if_due()
    assert not new_retrainer.is_running

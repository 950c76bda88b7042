import json
import random
from datetime import timedelta

import numpy as np
import pytest

from models.core import arrays
from models.core.errors import DabsmithError
from models.corpus import graph, spool, titles
from models.labels import Label, LabeledPage
from models.model import Model
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from tests.support.toy_wiki import (
    DAB_PAGE_TEXT,
    DUMP_TIME,
    make_article,
    make_toy_pages,
    train_toy_model,
    write_toy_dump,
)


def read_array_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*.npy")}


def make_labeled_page(index, sense, answers, days):
    text = make_article(sense, random.Random(index), "[[bass]]")
    links = (Label(text.index("[[bass]]"), answers),)
    return LabeledPage(f"Labeled {index}", text, links, DUMP_TIME + timedelta(days), "history")


class InterruptingProgress:
    """A progress callback that records each stage, and raises `KeyboardInterrupt` at `interrupt_stage`."""

    def __init__(self, interrupt_stage=None):
        self.interrupt_stage, self.stages = interrupt_stage, set()

    def __call__(self, stage, done, total):
        self.stages.add(stage)
        if stage == self.interrupt_stage:
            raise KeyboardInterrupt


def test_manifest_counts_match_dump(tmp_path):
    pages = make_toy_pages(10) | {"Template:Box": "[[Cod]]"}
    model = train_toy_model(tmp_path, pages)
    manifest = json.loads((model.directory / "manifest.json").read_text())
    assert (manifest["pages"], manifest["disambiguation_pages"]) == (len(pages), 1)
    assert manifest["links"] == 9 * (21 + 30)
    assert {path.suffix for path in model.directory.rglob("*.*")} == {".npy", ".json"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dump.xml", "model"]


def test_train_model_is_deterministic_for_seed(tmp_path):
    first_files, same_seed_files, other_seed_files = (
        read_array_files(train_toy_model(tmp_path / name, make_toy_pages(), seed=seed).directory)
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert first_files == same_seed_files != other_seed_files


def test_train_model_is_independent_of_chunk_size(tmp_path, monkeypatch):
    unchunked_model = train_toy_model(tmp_path / "unchunked", make_toy_pages())
    for module in arrays, graph, titles:
        monkeypatch.setattr(module, "MAX_ROWS_IN_MEMORY", 300)
    chunked_model = train_toy_model(tmp_path / "chunked", make_toy_pages())
    assert read_array_files(chunked_model.directory) == read_array_files(unchunked_model.directory)


def test_train_model_is_independent_of_threads_on_small_wiki(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_MAX_BLOCK_ARTICLES", 7)
    serial_files, parallel_files = (
        read_array_files(
            train_toy_model(tmp_path / str(threads), make_toy_pages(), threads=threads).directory
        )
        for threads in (1, 3)
    )
    assert serial_files == parallel_files


def test_text_tables_are_independent_of_block_size(tmp_path, monkeypatch):
    one_block_files = read_array_files(train_toy_model(tmp_path / "one", make_toy_pages()).directory)
    monkeypatch.setattr(spool, "_MAX_BLOCK_ARTICLES", 7)
    many_block_files = read_array_files(train_toy_model(tmp_path / "many", make_toy_pages()).directory)
    names = [
        name
        for name in one_block_files
        if name.startswith(("usages.", "vocabulary.", "inlinks.", "phrases.o"))
    ]
    assert len(names) > 10
    assert [name for name in names if one_block_files[name] != many_block_files[name]] == []


def test_train_model_resumes_after_interrupt(tmp_path):
    dump = write_toy_dump(tmp_path / "dump.xml", make_toy_pages())
    with pytest.raises(KeyboardInterrupt):
        train_model([dump], tmp_path / "model", progress=InterruptingProgress("Masking links"))
    assert not (tmp_path / "model").exists()
    resumed_progress = InterruptingProgress()
    train_model([dump], tmp_path / "model", progress=resumed_progress)
    train_model([dump], tmp_path / "uninterrupted")
    assert not resumed_progress.stages & {"Reading the dump", "Counting links", "Fitting topics"}
    assert read_array_files(tmp_path / "model") == read_array_files(tmp_path / "uninterrupted")


def test_train_model_restarts_when_inputs_change(tmp_path):
    dump = write_toy_dump(tmp_path / "dump.xml", make_toy_pages())
    with pytest.raises(KeyboardInterrupt):
        train_model([dump], tmp_path / "model", progress=InterruptingProgress("Masking links"))
    write_toy_dump(dump, make_toy_pages(2))
    assert train_model([dump], tmp_path / "model").pages == len(make_toy_pages(2))


def test_train_model_rejects_nonempty_directories(tmp_path):
    dump = write_toy_dump(tmp_path / "dump.xml", make_toy_pages(1))
    (tmp_path / "output.partial").mkdir()
    (tmp_path / "output.partial" / "mine.txt").write_text("keep")
    for output_directory, message in (
        (tmp_path, "already exists"),
        (tmp_path / "output", "not a training directory"),
    ):
        with pytest.raises(DabsmithError, match=message):
            train_model([dump], output_directory)
    assert (tmp_path / "output.partial" / "mine.txt").read_text() == "keep"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--dab-titles"),
        ({"dab_titles": ["Nowhere"]}, "None of the given"),
        ({"before": DUMP_TIME}, "later --before"),
    ],
)
def test_train_model_rejects_dump_without_dab_pages(tmp_path, options, message):
    dump = write_toy_dump(tmp_path / "dump.xml", {"Cod": "A [[fish]]."})
    with pytest.raises(DabsmithError, match=message):
        train_model([dump], tmp_path / "model", TrainOptions(**options))
    assert list(tmp_path.iterdir()) == [dump]


def test_dab_template_detected_after_its_pages(tmp_path):
    pages = make_toy_pages(2) | {
        "Bass": DAB_PAGE_TEXT.replace("Disambiguation", "Homonym"),
        "Template:Homonym": "__DISAMBIG__",
    }
    model = train_toy_model(tmp_path, pages)
    assert model.manifest.pages == len(pages)
    assert (model.list_dab_titles(), len(model.get_entries("Bass"))) == (["Bass"], 3)
    assert model.get_inlink_count("Bass (fish)") == 2


@pytest.mark.parametrize(
    "pages", [{"Bass": "{{Disambiguation}}"}, {"Bass": DAB_PAGE_TEXT}, make_toy_pages(1)]
)
def test_tiny_wiki_uses_unfitted_ranker(tmp_path, pages):
    model = train_toy_model(tmp_path, pages)
    (suggestion,) = model.suggest_targets("New", "[[Cod]] and [[Pike]] eat [[bass]].")
    assert model.manifest.ranker == "unfitted"
    expected_titles = ["Bass (fish)"] if "fish" in pages["Bass"] else []
    assert [candidate.title for candidate in suggestion.candidates[:1]] == expected_titles
    assert model.propose_links("New", "A word.") == []


def test_train_model_ignores_labels_after_dump(tmp_path):
    text = make_article("Bass (fish)", random.Random(99), "[[bass]]")
    results = {}
    for days in -1, 1:
        # Editors remove every second link to the fish.
        labels = [
            make_labeled_page(index, "Bass (fish)", ("Bass (fish)",) * (index % 2), days)
            for index in range(80)
        ]
        model = train_toy_model(tmp_path / str(days), make_toy_pages(), labels, mentions=False)
        results[days] = model.manifest.labels, model.suggest_targets("New", text)[0].confidence
    assert results[-1] == (80, pytest.approx(0.5, abs=0.2))
    assert results[1] == (0, pytest.approx(1, abs=0.1))


def test_unreviewed_edits_count_as_ambiguous_links(tmp_path):
    pages = make_toy_pages(3)
    original_text = pages["Note 0"].replace("Bass (fish)|", "")
    edit = LabeledPage("Note 0", original_text, (Label(original_text.index("[[bass]]"), ("Bass (fish)",)),))
    model = train_toy_model(tmp_path, pages, unreviewed_edits=[edit])
    assert (model.get_inlink_count("Bass (fish)"), model.get_inlink_count("Bass")) == (2, 1)


def test_model_rejects_missing_damaged_or_incompatible_files(tmp_path):
    directory = train_toy_model(tmp_path, make_toy_pages(1)).directory
    with pytest.raises(DabsmithError, match="holds no model"):
        Model(tmp_path)
    np.save(tmp_path / "short.npy", np.arange(100))
    (directory / "anchors.keys.npy").unlink()
    (directory / "anchors.keys.npy").write_bytes((tmp_path / "short.npy").read_bytes()[:200])
    with pytest.raises(DabsmithError, match="damaged"):
        Model(directory)
    (directory / "manifest.json").write_text('{"format": 0}')
    with pytest.raises(DabsmithError, match=r"format 0.*train it again"):
        Model(directory)

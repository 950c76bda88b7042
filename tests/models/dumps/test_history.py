from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from models.core.errors import DabsmithError
from models.dumps import history, record_spool
from models.dumps.fixes import extract_labels
from models.dumps.history import mine_labels
from models.dumps.parser import Revision
from models.dumps.reader import History
from models.dumps.writer import write_dump
from models.labels import Label, LabeledPage
from models.wikitext.conventions import Conventions
from models.wikitext.titles import TitleRules

RULES = TitleRules()
DAB = "* [[Bass (fish)]]\n{{Dp}}"
ORIGINAL = "The lake holds many a [[bass]] and a few old pike."
FIXED = ORIGINAL.replace("[[", "[[Bass (fish)|")


def make_time(day):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day)


def make_revision(day, text, user="Alice", comment=""):
    return Revision(day + 1, make_time(day), user, comment, text)


def extract_answers(*edits):
    revisions = [
        make_revision(day, *([edit] if isinstance(edit, str) else edit)) for day, edit in enumerate(edits)
    ]
    pages = extract_labels(
        "Lake", revisions, RULES, Conventions(), lambda title, _: title in ("Bass", "Basses"), "DabBot"
    )
    return [label.answers for page in pages for label in page.links]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (FIXED, [("Bass (fish)",)]),
        (ORIGINAL.replace("bass", "sea bass"), [("Sea bass",)]),
        (ORIGINAL.replace("[[bass]]", "bass"), [()]),
        (ORIGINAL.replace("]]", "]]{{dn}}"), [()]),
        (ORIGINAL.replace("[[", "[[Bass (disambiguation)|"), [()]),
        (ORIGINAL.replace("bass", "trout"), []),
        (ORIGINAL.replace("[[", "[[Basses|"), []),
        ("The lake is dry.", []),
        ("#REDIRECT [[Bass (fish)]]", []),
    ],
)
def test_extract_labels_classifies_edit(new, expected):
    assert extract_answers(ORIGINAL, new) == expected


@pytest.mark.parametrize(
    "edits",
    [
        [ORIGINAL, FIXED, ORIGINAL],
        [ORIGINAL, FIXED, FIXED + " More.", ORIGINAL + " More."],
        [FIXED, ORIGINAL, FIXED],
        [ORIGINAL, (FIXED, "DabBot")],
        [ORIGINAL, (FIXED, "Bob", "Undid revision 5")],
        [ORIGINAL, (FIXED, "Bob", "Änderung von [[Spezial:Beiträge/X|X]] rückgängig gemacht")],
        [ORIGINAL + " [[Cod]]" * 9, ORIGINAL.replace("[[bass]]", "bass") + " Cod" * 9],
    ],
    ids=["reverted", "undone later", "a revert", "the bot", "an undo", "a German undo", "text pasted over"],
)
def test_extract_labels_skips_edit(edits):
    assert extract_answers(*edits) == []


def test_extract_labels_keeps_fix_after_vandalism_and_long_history():
    assert extract_answers(ORIGINAL, FIXED, "Junk", FIXED, *(f"{FIXED} {day}" for day in range(20))) == [
        ("Bass (fish)",)
    ]


def test_extract_labels_marks_assisted_fix_as_review():
    edits = [make_revision(0, ORIGINAL), make_revision(1, FIXED, comment="Fix (Dabsmith gadget)")]
    (page,) = extract_labels("Lake", edits, RULES, Conventions(), lambda title, _: title == "Bass")
    assert page.source == "review"


def write_history_dump(path, pages):
    template = {"Template:Dp": {0: "__DISAMBIG__"}}
    histories = (
        History(
            title,
            10 if ":" in title else 0,
            iter([make_revision(*day_and_text) for day_and_text in texts.items()]),
        )
        for title, texts in (pages | template).items()
    )
    write_dump(path, RULES, histories)
    return path


def test_mine_labels_requires_dab_page_at_edit_time(tmp_path):
    pages = {
        "Early": {0: ORIGINAL, 1: FIXED},
        "Lake": {0: ORIGINAL.replace("bass", "Basses|bass"), 4: FIXED},
        "Late": {0: ORIGINAL, 9: FIXED},
        "Bass": {0: "A fish.", 2: DAB, 8: "A fish again."},
        "Basses": {0: "#REDIRECT [[Bass]]"},
        "Bass (fish)": {0: "#REDIRECT [[Perch]]"},
        "Perches": {0: "#REDIRECT [[Perch]]"},
    }
    path = write_history_dump(tmp_path / "history.xml", pages)
    label = Label(22, ("Bass (fish)", "Perch", "Perches"))
    assert list(mine_labels([path])) == [
        LabeledPage("Lake", pages["Lake"][0], (label,), make_time(4), "history")
    ]
    assert [page.title for page in mine_labels([path], dab_titles=["bass"])] == ["Early", "Lake", "Late"]


@pytest.mark.parametrize(("max_cache_bytes", "can_delete_dump"), [(10**6, True), (0, False)])
def test_mine_labels_rereads_dump_only_over_cache_limit(
    tmp_path, monkeypatch, max_cache_bytes, can_delete_dump
):
    monkeypatch.setattr(record_spool, "_BATCH_BYTES", 100)
    monkeypatch.setattr(history, "MAX_CACHE_BYTES", max_cache_bytes)
    path = write_history_dump(tmp_path / "history.xml", {"Lake": {1: ORIGINAL, 2: FIXED}, "Bass": {0: DAB}})
    assert [page.title for page in mine_labels([path])] == ["Lake"]

    def delete_after_first_pass(stage, completed, total):
        if completed == total:
            path.unlink(missing_ok=True)

    with nullcontext() if can_delete_dump else pytest.raises(DabsmithError):
        assert [page.title for page in mine_labels([path], progress=delete_after_first_pass)] == ["Lake"]


def test_mine_labels_compares_snapshots_in_either_order(tmp_path):
    cod = "It swims with the [[cod]] in cold water."
    old = write_history_dump(
        tmp_path / "old.xml",
        {"Lake": {0: ORIGINAL}, "Sea": {0: cod}, "Bass": {1: DAB}, "Cod": {1: "A fish."}},
    )
    new_pages = {
        "Bass": {30: DAB + "."},
        "Cod": {9: DAB},
        "Sea": {20: cod.replace("[[", "[[Gadus|")},
        "Lake": {20: FIXED},
    }
    new = write_history_dump(tmp_path / "new.xml", new_pages)
    expected = [LabeledPage("Lake", ORIGINAL, (Label(22, ("Bass (fish)",)),), make_time(20), "history")]
    assert list(mine_labels([old, new])) == list(mine_labels([new, old])) == expected


def test_mine_labels_snapshots_without_fixes(tmp_path):
    paths = [
        write_history_dump(tmp_path / f"{day}.xml", {"Lake": {day: FIXED}, "Bass": {0: DAB}})
        for day in (1, 2)
    ]
    assert list(mine_labels(paths)) == []


def test_mine_labels_rejects_unusable_dumps(tmp_path):
    snapshot = write_history_dump(tmp_path / "one.xml", {"Lake": {0: ORIGINAL}, "Bass": {0: DAB}})
    with pytest.raises(DabsmithError, match="two snapshots"):
        list(mine_labels([snapshot]))
    with pytest.raises(DabsmithError, match="given twice"):
        list(mine_labels([snapshot, snapshot]))
    with pytest.raises(DabsmithError, match="--dab-titles"):
        list(mine_labels([write_history_dump(tmp_path / "none.xml", {"Lake": {0: ORIGINAL, 1: FIXED}})]))


@pytest.mark.parametrize("marker", ["{{Dp}}", "<!-- -->{{Dp\n}}", "__DISAMBIG__"])
def test_mine_labels_notices_dab_marker_in_edited_lines(tmp_path, marker):
    dab_texts = (
        "A\n<!--\n{{Dp}}\n-->\nB",
        "A.\n<!--\n{{Dp}}\n-->\nB",
        f"A.\n{marker}\nB",
        f"A!\n{marker}\nB",
        "A!\nB",
    )
    pages = {f"Lake {day}": {0: f"Top\n{ORIGINAL}\nEnd", day: f"Top\n{FIXED}\nEnd"} for day in (3, 5, 7, 9)}
    path = write_history_dump(
        tmp_path / "history.xml", pages | {"Bass": dict(zip(range(0, 10, 2), dab_texts, strict=True))}
    )
    assert [page.title for page in mine_labels([path])] == ["Lake 5", "Lake 7"]

"""Training on a dump and ranking, for dab pages with entry templates, uncertain entries and two scripts."""

import pytest

from models.model import Model
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from models.wikitext.titles import TitleRules
from tests.support.toy_wiki import write_toy_dump

ARTICLES = (
    "White heron",
    "MV Egret",
    "HMS Egret (1938)",
    "Lake Tarn",
    "Rowing Club",
    "Wales",
    "Bangor",
    "Cod",
)
PAGES = dict.fromkeys(ARTICLES, "Text.") | {
    "Egret": "* [[White heron]]\n* {{MV|Egret}}, on [[Lake Tarn]]\n* {{ship|HMS|Egret|1938}}\n{{Dab}}",
    "NRC": "* [[Rowing Club]]\n* {{Lua|nrc}}\n{{Dab}}",
    "Llan": "* pentref yn [[Wales]], ger y [[Bangor]] hen\n* un [[Cod]] neu ddau [[White heron]]\n{{Dab}}",
    "Trip": "[[Wales]] and [[Bangor|Llan]].",
    "Walk": "[[Bangor|Llan]].",
    "Template:MV": "#REDIRECT [[Template:Motor vessel]]",
    "Template:Motor vessel": "{{Prefixed|MV|{{{1}}}}}",
    "Template:Prefixed": "<span>[[{{{1}}} {{{2}}}|''{{{2}}}'']]</span><noinclude>[[Cod]]</noinclude>",
    "Template:Ship": "{{#invoke:Ships|link|{{{1}}}}}",
}


def train_on_pages(directory, pages, language="en"):
    dump = write_toy_dump(directory / "dump.xml", pages, TitleRules(language=language))
    train_model([dump], directory / "model", TrainOptions(mentions=False))
    return Model(directory / "model")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_on_pages(tmp_path_factory.mktemp("layouts"), PAGES)


def test_entry_templates_are_expanded_or_matched_to_titles(model):
    [suggestion] = model.suggest_targets("Page", "The ferry [[Egret]].")
    assert {(candidate.title, candidate.listed) for candidate in suggestion.candidates} == {
        ("White heron", True),
        ("MV Egret", True),
        ("HMS Egret (1938)", True),
    }


def test_unread_entry_limits_confidence(model):
    [suggestion] = model.suggest_targets("Page", "The [[NRC]].")
    assert [candidate.title for candidate in suggestion.candidates] == ["Rowing Club"]
    assert suggestion.confidence <= 0.9


def test_secondary_entry_is_last_unless_editors_link_it(model):
    [suggestion] = model.suggest_targets("Page", "The [[White heron]] of [[Llan]].")
    assert [candidate.title for candidate in suggestion.candidates if not candidate.listed] == ["White heron"]
    assert suggestion.candidates[-1].title == "White heron"
    assert [candidate.title for candidate in suggestion.candidates if candidate.is_attested] == ["Bangor"]


@pytest.mark.parametrize(
    ("language", "dab_page", "other_title", "qualifiers"),
    [
        ("zh", "龍門", "龙门", {"山": "山", "电影": "電影"}),
        ("sr", "Љубав", "Ljubav", {"film": "филм", "reč": "реч"}),
    ],
)
def test_script_variants_resolve_to_one_page(tmp_path, language, dab_page, other_title, qualifiers):
    entries = [f"{other_title} ({qualifier})" for qualifier in qualifiers]
    senses = [f"{dab_page} ({qualifier})" for qualifier in qualifiers.values()]
    pages = dict.fromkeys(senses, "Text.") | {"A": f"[[{entries[0]}|{dab_page}]]", "B": f"[[{senses[0]}]]"}
    pages[dab_page] = "".join(f"* [[{entry}]]\n" for entry in entries) + "{{Dab}}"
    model = train_on_pages(tmp_path, pages, language)

    [suggestion] = model.suggest_targets("Page", f"[[{other_title}]]")

    assert suggestion.dab_page == dab_page
    assert sorted(candidate.title for candidate in suggestion.candidates) == sorted(entries)
    assert all(candidate.listed and model.has_page(candidate.title) for candidate in suggestion.candidates)
    assert model.get_inlink_count(senses[0]) == 2

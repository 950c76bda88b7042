import json
import re
from base64 import b64decode
from dataclasses import replace

import pytest
from lxml import etree, html

from models.dumps.reader import Page
from models.dumps.writer import write_dump
from models.evaluation.methods import METHODS
from models.labels import Label, LabeledPage
from models.training.options import TrainOptions
from models.training.pipeline import train_model
from models.wikitext.titles import TitleRules
from tests.support.generated import NOW


@pytest.fixture
def run_evaluate(dabsmith, generated_model_directory, tmp_path):
    def run_command(pages, *options, model_directory=generated_model_directory):
        lines = "".join(json.dumps(page.to_json()) + "\n" for page in pages)
        arguments = ["--model", model_directory, "--labels", "-", "--out", tmp_path / "out", *options]
        return dabsmith("evaluate", *arguments, stdin=lines)

    return run_command


def read_json_report(directory):
    return json.loads((directory / "out/report.json").read_bytes())


def read_html_report(directory):
    return html.fromstring((directory / "out/report.html").read_bytes())


def test_evaluate_reports_all_methods_and_matches_suggest(
    run_evaluate, synthetic_wiki, generated_model, generated_dump, tmp_path
):
    pages = synthetic_wiki.fixes[:120]
    result = run_evaluate(pages, "--dump", generated_dump, "--svg")

    is_correct = [
        suggestion.candidates[0].title in label.answers
        for page in pages
        for suggestion in generated_model.suggest_targets(page.title, page.text)
        for label in page.links
        if label.start == suggestion.link.start
    ]
    summary = read_json_report(tmp_path)
    top1 = {key: method["top1"] for key, method in summary["methods"].items()}
    assert list(top1) == list(METHODS)
    assert top1["full"] == pytest.approx(sum(is_correct) / len(is_correct))
    assert len(summary["confident_errors"]) == is_correct.count(False)
    for context_method in set(METHODS) - {"prior", "most_frequent"}:
        assert top1[context_method] > top1["most_frequent"] + 0.1, context_method
    assert re.search(rf"^dabsmith +{top1['full']:.1%}", result.stdout, re.M)

    new_links = summary["new_links"]
    assert new_links["hidden"] >= new_links["found"] >= new_links["solvable"] > 50
    assert len(new_links["methods"]) == 4
    assert new_links["methods"]["full"]["accuracy"] > 0.9

    document = read_html_report(tmp_path)
    assert all(method.name in document.text_content() for method in METHODS.values())
    sources = document.xpath("//@src | //@href")
    plots = {
        b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True) for source in sources
    }
    assert plots == {path.read_bytes() for path in tmp_path.glob("out/*.svg")}
    assert [etree.QName(etree.fromstring(plot)).localname for plot in plots] == ["svg"] * 4


def test_evaluate_counts_edge_case_labels_and_escapes_html(run_evaluate, generated_model, tmp_path):
    text = "The [[Sun]], [[Venus]], the orbit of the planet [[Mercury]] &lt;script&gt;alert(1)&lt;/script&gt;"
    start = text.index("[[Mercury")
    (suggestion,) = generated_model.suggest_targets("A", text)
    unnormalized_title = suggestion.candidates[0].title.replace(" ", "_").replace("Mercury", "mercury")
    removal_page = LabeledPage("<b>Removed</b>", text, (Label(start, ()),), NOW)
    result = run_evaluate(
        [
            removal_page,
            replace(removal_page, title="Spelling", links=(Label(start, (unnormalized_title,)),)),
            replace(removal_page, title="Redirect", links=(Label(start, ("Quicksilver",)),)),
            LabeledPage(
                "No dab link", "[[Nowhere]] <!-- [[Bass]] -->", (Label(0, ("A",)), Label(17, ("B",)))
            ),
        ]
    )

    summary = read_json_report(tmp_path)
    assert summary["labels"] == {
        "pages": 4,
        "links": 5,
        "solvable": 2,
        "removed": 1,
        "not_dab_links": 2,
        "not_after_dump": 2,
    }
    assert summary["methods"]["full"]["top1"] == 1 / 5
    assert summary["left_out"] == ["tf_idf", "jaccard", "word_lda"]
    document = read_html_report(tmp_path)
    for output in result.stderr, document.text_content():
        assert "tf-idf, Jaccard, Word LDA. Add --dump" in output
    assert not document.xpath("//script | //b")
    assert "<b>Removed</b>" in document.text_content()
    assert "<script>alert(1)</script>" in document.text_content()
    assert not list(tmp_path.glob("out/*.svg"))


def test_evaluate_handles_tiny_wiki_without_mentions(run_evaluate, tmp_path):
    texts = {
        "Bass": "* [[Bass (fish)]]\n* [[Bass guitar]]\n{{Disambiguation}}",
        "Bass (fish)": "A fish.",
        "Bass guitar": "",
    }
    write_dump(
        tmp_path / "dump.xml",
        TitleRules(),
        [Page(title, 0, None, text, NOW) for title, text in texts.items()],
    )
    train_model([tmp_path / "dump.xml"], tmp_path / "model", TrainOptions(mentions=False))
    page = LabeledPage("Cod", "[[Bass]] is a fish.", (Label(0, ("Bass (fish)",)),))
    result = run_evaluate([page], "--dump", tmp_path / "dump.xml", model_directory=tmp_path / "model")

    assert "too small to fit a ranker" in result.stderr
    assert read_json_report(tmp_path)["methods"]["tf_idf"]["top1"] == 1
    assert "--no-mentions" in read_html_report(tmp_path).text_content()


def test_evaluate_rejects_invalid_input(run_evaluate, synthetic_wiki, tmp_path):
    assert "There is no label" in run_evaluate([LabeledPage("A", "text", ())]).error
    page_without_dab_link = LabeledPage("A", "[[Nowhere]]", (Label(0, ("B",)),))
    assert "the model's own wiki" in run_evaluate([page_without_dab_link]).error
    write_dump(tmp_path / "other.xml", TitleRules(), [Page("A", 0, None, "text", NOW)], "dewiki")
    result = run_evaluate(synthetic_wiki.fixes[:1], "--dump", tmp_path / "other.xml")
    assert "The dump is of dewiki" in result.error
    assert not list(tmp_path.glob("out/*"))

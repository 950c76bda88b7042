import re

import numpy as np
import pytest

from models.ranking.features.matrix import FEATURE_GROUPS, FEATURE_NAMES, list_candidate_titles
from tests.support.toy_wiki import make_toy_pages, train_toy_model


def compute_named_features(model, title, text):
    """Return the features by candidate title and feature name."""
    page = model.parse_page(title, text)
    batch, features = model.compute_link_features(
        [(page, model.extract_ambiguous_links(page))], with_support=False
    )
    titles = list_candidate_titles(model.tables.titles, batch, features.pairs)
    assert np.isfinite(features.values).all()
    return {
        title: dict(zip(FEATURE_NAMES, row, strict=True))
        for title, row in zip(titles, features.values, strict=True)
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_toy_model(tmp_path_factory.mktemp("toy"), make_toy_pages(4), mentions=False)


def test_features_exclude_own_page(model, tmp_path):
    pages = make_toy_pages(4)
    masked_text = pages.pop("Note 0").replace("Bass (fish)|", "")
    held_out_row = compute_named_features(model, "Note 0", masked_text)["Bass (fish)"]
    model_without_page = train_toy_model(tmp_path, pages, mentions=False)
    unseen_row = compute_named_features(model_without_page, "Note 0", masked_text)["Bass (fish)"]
    leaked_row = compute_named_features(model, "Another title", masked_text)["Bass (fish)"]
    for name in (*FEATURE_GROUPS["prior"], "context_count", "qualifier_count", "best_cocitation"):
        assert held_out_row[name] == pytest.approx(unseen_row[name], abs=1e-5), name
    for name in ("relatedness", "best_citing_page", "best_citing_text", "context_best_match"):
        assert held_out_row[name] == pytest.approx(unseen_row[name], rel=0.1), name
    assert leaked_row["best_citing_text"] == pytest.approx(1, abs=0.05)
    assert leaked_row["anchor_count"] == pytest.approx(np.log1p(4))
    assert held_out_row["anchor_count"] == pytest.approx(np.log1p(3))


def test_linked_on_page_marks_existing_links(model):
    features = compute_named_features(
        model, "New", "A [[Bass (voice)|bass]] and a [[Bass (guitar)|low one]] and a [[bass]]."
    )
    flags = {
        title: (row["linked_on_page"], row["same_anchor_on_page"] > 0) for title, row in features.items()
    }
    assert flags == {"Bass (fish)": (0, False), "Bass (voice)": (1, True), "Bass (guitar)": (1, False)}


def test_longer_anchor_with_phrase_as_prefix_or_suffix_adds_candidate(model):
    features = compute_named_features(
        model, "New", "[[Cod|sea bass]], [[Drums|bass drums]], [[Pike|a bass pike]] and [[bass]]."
    )
    assert {title for title, row in features.items() if row["longer_anchor_on_page"]} == {"Cod", "Drums"}
    assert "Pike" not in features


def test_near_features_decay_with_distance(model):
    padding = " word" * 70
    features = compute_named_features(model, "New", f"[[Choir]] voice {padding} [[bass]] fish [[Cod]]")
    fish, voice, guitar = features["Bass (fish)"], features["Bass (voice)"], features["Bass (guitar)"]
    assert fish["near_relatedness"] > voice["near_relatedness"] > guitar["near_relatedness"] == 0
    assert fish["title_nearest"] > voice["title_nearest"] == 0
    assert voice["title_share_on_page"] > 0


def test_lead_relatedness_uses_only_lead_links(model):
    features = compute_named_features(model, "New", "[[Choir]] [[bass]]\n== More ==\n[[Cod]]")
    assert features["Bass (voice)"]["lead_relatedness"] > features["Bass (fish)"]["lead_relatedness"] == 0


def test_features_of_a_batch_equal_those_of_single_pages(model):
    texts = {title: re.sub(r"Bass \(\w+\)\|", "", text) for title, text in make_toy_pages(4).items()}
    pages = [
        model.parse_page(title, text) for title, text in [*texts.items(), ("New", "[[bass]] [[Bass|x]]")]
    ]
    requests = [(page, links) for page in pages if (links := model.extract_ambiguous_links(page))]
    assert len(requests) > 10
    _, batch_features = model.compute_link_features(requests, with_support=True)
    page_features = [model.compute_link_features([request], with_support=True)[1] for request in requests]
    assert batch_features.values == pytest.approx(
        np.vstack([each.values for each in page_features]), abs=1e-5
    )
    for field in "link_support", "word_support":
        expected_items = np.vstack([getattr(each, field).items for each in page_features])
        assert np.array_equal(getattr(batch_features, field).items, expected_items)

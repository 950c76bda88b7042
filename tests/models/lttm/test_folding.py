import numpy as np
import pytest

from models.lttm.arrays import NO_TOPIC
from models.lttm.folding import fold_in_links
from models.lttm.sampler import fit_lttm
from tests.support.link_corpora import generate_corpus, get_dense_counts

TOPIC_COUNT, NEW_LINK_COUNT = 12, 20_000


@pytest.fixture(scope="module")
def corpus():
    return generate_corpus(np.full(8, 0.1), 0.02, 0.01, page_count=100).corpus


@pytest.fixture(scope="module")
def lttm(corpus):
    return fit_lttm(corpus, TOPIC_COUNT)


def fold_into_first_page(corpus, lttm, targets):
    """Return the new model, the first page's fitted topics, and the topics of the added links."""
    page_topics = lttm.link_topics[: corpus.page_starts[1]]
    topics = np.append(page_topics, np.full(len(targets), NO_TOPIC, np.uint16))
    links = np.arange(len(page_topics), len(topics))
    new_lttm = fold_in_links(
        lttm, np.array([0, len(topics)]), topics, links, targets.astype(np.int32), seed=0
    )
    return new_lttm, page_topics, topics[links]


def test_fold_in_links_adds_exactly_the_drawn_counts(corpus, lttm):
    targets = np.random.default_rng(0).integers(corpus.target_count, size=500)
    new_lttm, _, new_topics = fold_into_first_page(corpus, lttm, targets)
    expected_counts = get_dense_counts(lttm)
    np.add.at(expected_counts, (targets, new_topics), 1)
    assert np.array_equal(get_dense_counts(new_lttm), expected_counts)
    assert np.array_equal(new_lttm.topic_totals, expected_counts.sum(axis=0))


@pytest.mark.parametrize("choose_target", [np.argmin, np.argmax])
def test_fold_in_links_draws_each_topic_from_the_fitted_counts_only(corpus, lttm, choose_target):
    counts = get_dense_counts(lttm) + lttm.beta[0]
    target = choose_target(counts.sum(axis=1))
    _, page_topics, new_topics = fold_into_first_page(corpus, lttm, np.full(NEW_LINK_COUNT, target))
    masses = (
        (np.bincount(page_topics, minlength=TOPIC_COUNT) + lttm.alpha) * counts[target] / counts.sum(axis=0)
    )
    frequencies = np.bincount(new_topics, minlength=TOPIC_COUNT) / NEW_LINK_COUNT
    assert frequencies == pytest.approx(masses / masses.sum(), abs=0.015)

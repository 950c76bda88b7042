import numpy as np
import pytest

from models.core.arrays import lengths_to_offsets
from models.corpus import topics
from models.training import pipeline
from models.training.samples import MAX_LINKS_PER_PAGE, make_sample
from tests.support.toy_wiki import make_toy_pages, train_toy_model


@pytest.mark.parametrize("seed", range(5))
def test_make_sample_takes_whole_pages_up_to_the_query_limit(seed):
    rng = np.random.default_rng(seed)
    articles, link_counts = rng.permutation(50), rng.integers(2 * MAX_LINKS_PER_PAGE, size=50)
    pages = np.arange(50).repeat(link_counts)
    links = 100 * articles[pages] + np.arange(len(pages)) - lengths_to_offsets(link_counts)[pages]
    sample = make_sample(articles, np.column_stack([articles, articles]), links, pages, 200, rng)
    assert 200 <= len(sample.query_links) < 200 + MAX_LINKS_PER_PAGE
    assert sample.windows[:, 0].tolist() == sample.articles.tolist() == sorted(set(sample.query_links // 100))
    assert sample.removed_links.tolist() == sorted(links[np.isin(links // 100, sample.articles)])
    assert set(sample.query_links) <= set(sample.removed_links)
    assert np.bincount(sample.query_links // 100).max() == MAX_LINKS_PER_PAGE


def test_examples_are_scored_with_topics_fitted_without_their_links(tmp_path, monkeypatch):
    fitted_masks, drawn_samples = [], []

    def record_result(function, results):
        return lambda *arguments: results.append(function(*arguments)) or results[-1]

    monkeypatch.setattr(topics, "_build_link_corpus", record_result(topics._build_link_corpus, fitted_masks))
    monkeypatch.setattr(pipeline, "draw_samples", record_result(pipeline.draw_samples, drawn_samples))
    model = train_toy_model(tmp_path, make_toy_pages())
    (_, is_in_first_fit), (_, is_in_final_fit) = fitted_masks
    (samples,) = drawn_samples
    for sample in samples.hidden, *(masked_sample.links for masked_sample in samples.masked):
        links = sample.query_links[model.tables.links.targets[sample.query_links] >= 0]
        assert len(links) > 10
        assert not is_in_first_fit[links].any()
        assert is_in_final_fit[links].all()

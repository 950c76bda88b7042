"""The memory and disk limits for large wikis, tested on the toy wiki with lower values."""

import random

import numpy as np
import pytest

from models.core import arrays
from models.corpus import contexts, vocabulary
from models.training import masking
from models.training.pipeline import train_model
from tests.support.toy_wiki import make_article, make_toy_pages, train_toy_model, write_toy_dump


def test_model_respects_size_limits(tmp_path, monkeypatch):
    full_model = train_toy_model(tmp_path / "full", make_toy_pages(), mentions=False)
    max_contexts = len(full_model.tables.contexts.rows) // 2
    max_words = len(full_model.tables.vocabulary.words) // 2
    monkeypatch.setattr(contexts, "MAX_CONTEXTS", max_contexts)
    monkeypatch.setattr(vocabulary, "MAX_TOTAL_WORDS", max_words)
    monkeypatch.setattr(masking, "MAX_MASKED_PAIRS", 2 * full_model.manifest.masked_links)
    limited_model = train_toy_model(tmp_path / "limited", make_toy_pages(), mentions=False)
    # The contexts are a random sample, so the limit is approximate.
    assert len(limited_model.tables.contexts.rows) == pytest.approx(max_contexts, rel=0.15)
    assert max_words / 2 < len(limited_model.tables.vocabulary.words) <= max_words
    assert 0 < limited_model.manifest.masked_links < full_model.manifest.masked_links
    (suggestion,) = limited_model.suggest_targets(
        "New", make_article("Bass (fish)", random.Random(99), "[[bass]]")
    )
    assert suggestion.candidates[0].title == "Bass (fish)"


def test_unused_work_files_are_truncated_before_masking(tmp_path):
    work_directory, remaining_files = tmp_path / "model.partial" / "work", set()

    def record_work_files(stage, done, total):
        if stage == "Masking links":
            remaining_files.update(
                path.stem for path in work_directory.glob("*.np?") if len(arrays.load_array(path))
            )

    train_model(
        [write_toy_dump(tmp_path / "dump.xml", make_toy_pages())],
        tmp_path / "model",
        progress=record_work_files,
    )
    fields = ["article_hashes", "token_starts", "link_starts", "link_flags", "link_spans"]
    fields += "block_articles", "block_starts", "block_data"
    assert remaining_files == {f"spool.{field}" for field in fields}


@pytest.mark.parametrize("size", [0, 1, 50, 3000])
def test_partition_by_key_yields_each_key_once_in_order(monkeypatch, size):
    monkeypatch.setattr(arrays, "MAX_ROWS_IN_MEMORY", 8)
    monkeypatch.setattr(arrays, "_MAX_ROWS_IN_CACHE", 2)
    rng = np.random.default_rng(size)
    keys = rng.choice(rng.integers(2**63, size=size // 2 + 1), size)
    indexes, partitions, columns = zip(*arrays.partition_by_key(keys, -keys), strict=True)
    np.testing.assert_equal(
        [partitions, columns], [[sign * keys[part] for part in indexes] for sign in (1, -1)]
    )
    assert np.concatenate(list(map(np.sort, partitions))).tolist() == sorted(keys)
    assert np.concatenate(list(map(arrays.sorted_unique, partitions))).tolist() == sorted(set(keys))

"""The baselines that compare a page's words with each candidate's: Jaccard, tf-idf and word LDA."""

import random
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import jensenshannon

from models.core.arrays import Array, lengths_to_offsets
from models.core.errors import DabsmithError
from models.core.progress import ProgressCallback
from models.corpus.build import MAX_PAGE_CHARACTERS
from models.corpus.vocabulary import WORD_ID_BITS, compute_word_vectors
from models.dumps.reader import Dump
from models.lttm.arrays import LinkCorpus
from models.lttm.inference import compute_page_mixture, infer_link_topics
from models.lttm.sampler import fit_lttm
from models.model import Model
from models.wikitext.page_scan import scan_page
from models.wikitext.titles import ARTICLE_NAMESPACE

TEXT_METHODS = ("tf_idf", "jaccard", "word_lda")

_MAX_TOPICS = 100
_ARTICLE_SAMPLE_SIZE = 10_000
_MIN_SAMPLE_CHARACTERS = 100
_MAX_SAMPLE_CHARACTERS = 4000
_MAX_STOP_WORD_IDF = np.log(4)
"""Word LDA ignores the words that occur in at least a quarter of all articles."""


class BagOfWords(NamedTuple):
    """The distinct words of one text, sorted by id."""

    ids: Array
    weights: Array
    """A unit tf-idf vector."""
    counts: Array
    """Zero for a stop word."""


def make_bag_of_words(model: Model, text: str) -> BagOfWords:
    tokens = scan_page(text[:MAX_PAGE_CHARACTERS], model.rules).words.tokens
    vector = compute_word_vectors(tokens, np.array([0, len(tokens)]), model.tables.vocabulary.idf)
    counts = np.bincount(vector.token_word_indexes, minlength=len(vector.ids)) * (
        vector.idf > _MAX_STOP_WORD_IDF
    )
    order = vector.ids.argsort()
    return BagOfWords(vector.ids[order], vector.weights[order], counts[order].astype(np.int32))


class WordLda:
    """LDA over words, fitted by LTTM's sampler with words as targets and no anchors."""

    def __init__(self, bags: Sequence[BagOfWords], progress: ProgressCallback) -> None:
        documents = [np.repeat(bag.ids, bag.counts) for bag in bags]
        word_ids, targets = np.unique(
            np.concatenate([np.empty(0, np.int32), *documents]), return_inverse=True
        )
        self._target_by_word_id = np.full(1 << WORD_ID_BITS, -1, np.int32)
        self._target_by_word_id[word_ids] = np.arange(len(word_ids))
        starts = lengths_to_offsets(np.array([len(document) for document in documents], np.int64))
        self._lda = fit_lttm(
            LinkCorpus(starts, targets, np.empty(0, np.int32), len(word_ids), 0),
            min(_MAX_TOPICS, max(len(documents) // 10, 2)),
            progress=lambda _, completed, total: progress("Fitting word LDA", completed, total),
        )

    def infer_mixture(self, bag: BagOfWords) -> Array:
        mask = bag.counts > 0
        targets, counts = self._target_by_word_id[bag.ids[mask]], bag.counts[mask].astype(np.float64)
        word_topics = infer_link_topics(self._lda, targets, counts, targets[:0], np.empty(0, np.uint16))
        return compute_page_mixture(self._lda, word_topics, counts)


class TextBaselines:
    def __init__(
        self, model: Model, dump: Dump, candidates: Collection[str], progress: ProgressCallback
    ) -> None:
        """Read the articles of `candidates`, and fit word LDA on a reservoir sample of all articles.

        Raise `DabsmithError` if `dump` has no article for any candidate.
        """
        self._bags: dict[str, BagOfWords] = {}
        sample: list[str] = []
        rng, article_count = random.Random(0), 0
        for page in dump.iter_pages(before=model.manifest.newest_revision + timedelta(seconds=1)):
            if page.namespace != ARTICLE_NAMESPACE or page.redirect:
                continue
            if page.title in candidates:
                self._bags[page.title] = make_bag_of_words(model, page.text)
            if len(page.text) >= _MIN_SAMPLE_CHARACTERS:
                article_count += 1
                index = len(sample) if article_count <= _ARTICLE_SAMPLE_SIZE else rng.randrange(article_count)
                if index < _ARTICLE_SAMPLE_SIZE:
                    sample[index : index + 1] = [page.text[:_MAX_SAMPLE_CHARACTERS]]
        if not self._bags:
            raise DabsmithError(
                "The dump has no candidate's article as old as the model: give the model's own dump."
            )
        self._lda = WordLda([make_bag_of_words(model, text) for text in sample], progress)
        self._mixtures = {title: self._lda.infer_mixture(bag) for title, bag in self._bags.items()}

    def score_candidates(
        self, page_bag: BagOfWords, candidates: Iterable[str]
    ) -> dict[str, dict[str, float]]:
        """Return method -> title -> score, for the `candidates` that have an article."""
        scores: dict[str, dict[str, float]] = {method: {} for method in TEXT_METHODS}
        page_mixture = self._lda.infer_mixture(page_bag)
        for title in self._bags.keys() & candidates:
            bag = self._bags[title]
            common_ids, page_indexes, candidate_indexes = np.intersect1d(
                page_bag.ids, bag.ids, assume_unique=True, return_indices=True
            )
            union_size = len(page_bag.ids) + len(bag.ids) - len(common_ids)
            scores["tf_idf"][title] = float(page_bag.weights[page_indexes] @ bag.weights[candidate_indexes])
            scores["jaccard"][title] = len(common_ids) / max(union_size, 1)
            scores["word_lda"][title] = -compute_js_divergence(page_mixture, self._mixtures[title])
        return scores


def compute_js_divergence(p: Array, q: Array) -> float:
    """Return the Jensen–Shannon divergence of the distributions `p` and `q`, in nats."""
    # SciPy returns the square root, which is NaN if rounding makes a divergence of 0 negative.
    with np.errstate(invalid="ignore"):
        return float(np.fmax(jensenshannon(p, q), 0)) ** 2

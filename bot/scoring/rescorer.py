"""Selects the labels and weights with which a link is rescored: now, or as of an earlier time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import count
from typing import NamedTuple

from bot.scoring.examples import make_ranking, rank_labels
from bot.store import feedback
from bot.store.database import Store
from bot.store.feedback import ModelRankings
from models.labels import LabeledPage
from models.ranking.feedback.rankings import MAX_EXAMPLES, Example, LinkScore, Ranking, apply_score
from models.suggestions import Suggestion
lazy from models.model import Model
lazy from models.ranking.feedback.rescoring import rescore_rankings
lazy from models.ranking.feedback.weights import fit_weights

# The weights are fitted at this many trusted examples, and again each time that they grow by the factor.
_FIRST_FIT_COUNT = 20
_REFIT_FACTOR = 1.4


class Rescorer:
    """Rescores links with the labels in `store` and those given to `add_labels`.

    A label is trusted, and may support an automatic edit, once a reviewer has made it, or once it has
    stood on the wiki for a day.
    """

    def __init__(self, store: Store | None, now: datetime) -> None:
        self._store, self._now = store, now
        self._added_examples: dict[str, list[Example]] = defaultdict(list)
        fit = feedback.get_fit(store) if store else None
        self._weights: Sequence[float] | None = fit.weights if fit else None

    def add_labels(self, model: Model, pages: Iterable[LabeledPage]) -> int:
        """Use `pages` as reviewers' decisions, without storing them. Return the number of usable labels."""
        for ranked_labels in rank_labels(model, pages):
            for dab_page, example, _ in ranked_labels.values():
                self._added_examples[dab_page].append(example)
        example_count = sum(map(len, self._added_examples.values()))
        stored_count = feedback.count_examples(self._store) if self._store else 0
        if example_count >= max(_FIRST_FIT_COUNT, stored_count):
            self._weights = fit_weights(map(self._list_examples, self._added_examples))
        return example_count

    def score_links(self, links: Sequence[tuple[str, ModelRankings]]) -> list[tuple[LinkScore, LinkScore]]:
        """Return `score_dab_page`'s result for each `(dab_page, rankings)` of `links`."""
        score_by_index: dict[int, tuple[LinkScore, LinkScore]] = {}
        for dab_page, indexes in _group_indexes(dab_page for dab_page, _ in links).items():
            scores = self.score_dab_page(dab_page, [links[index][1] for index in indexes])
            score_by_index.update(zip(indexes, scores, strict=True))
        return [score_by_index[index] for index in range(len(links))]

    def score_dab_page(
        self, dab_page: str, links: Sequence[ModelRankings]
    ) -> list[tuple[LinkScore, LinkScore]]:
        """Return each link's score for reviewers, and the certified model's with trusted labels only."""
        examples = self._list_examples(dab_page)
        scores = editing_scores = _rescore([link.newest for link in links], examples, self._weights)
        has_untrusted = self._store and feedback.has_untrusted_examples(self._store, dab_page, self._now)
        if has_untrusted or any(link.certified != link.newest for link in links):
            examples = self._list_examples(dab_page, self._now) if has_untrusted else examples
            editing_scores = _rescore([link.certified for link in links], examples, self._weights)
        return list(zip(scores, editing_scores, strict=True))

    def rescore_suggestions(
        self, model: Model, title: str, text: str, suggestions: Sequence[Suggestion]
    ) -> list[Suggestion]:
        """Rescore the `suggestions` that `model` made for one page."""
        results = list(suggestions)
        for dab_page, indexes in _group_indexes(suggestion.dab_page for suggestion in suggestions).items():
            if examples := self._list_examples(dab_page):
                rankings = [make_ranking(model, title, text, suggestions[index]) for index in indexes]
                for index, score in zip(indexes, _rescore(rankings, examples, self._weights), strict=True):
                    results[index] = apply_score(suggestions[index], score)
        return results

    def _list_examples(self, dab_page: str, trusted_by: datetime | None = None) -> list[Example]:
        examples = self._added_examples.get(dab_page, [])[::-1]
        if self._store:
            examples += feedback.list_unsaved_examples(self._store, dab_page)
            examples += feedback.list_examples(self._store, dab_page, trusted_by)
        example_by_link: dict[tuple[str, int, bytes], Example] = {}
        for example in examples:
            example_by_link.setdefault(example.ranking[:3], example)
        return list(example_by_link.values())[:MAX_EXAMPLES]


class HistoricalLink(NamedTuple):
    page: str
    time: datetime  # of its label
    dab_page: str
    ranking: Ranking


class HistoricalRescorer:
    """Rescores labeled links as the agent would have just before each label's time, for a certificate."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._fit_weights = cache(lambda time: fit_stored_weights(store, time))

    def score_links(self, links: Sequence[HistoricalLink]) -> list[LinkScore]:
        """Return a score for each of `links`. Those with the same examples and weights share one call."""
        if not links:
            return []
        fit_times, list_examples = list_fit_times(self._store), cache(feedback.list_examples)
        get_latest_time = cache(feedback.get_latest_trusted_time)
        groups: dict[tuple[object, ...], tuple[list[Example], datetime | None, list[int]]] = {}
        for index, link in enumerate(links):
            trusted_by = link.time - timedelta.resolution
            if latest_time := get_latest_time(self._store, link.dab_page, trusted_by):
                all_examples = list_examples(self._store, link.dab_page, latest_time)
                # One fix can be stored twice, with different times and texts.
                examples = [example for example in all_examples if example.ranking.page != link.page]
                excluded_page = link.page if len(examples) < len(all_examples) else None
                fit_time = max((time for time in fit_times if time <= trusted_by), default=None)
                key = link.dab_page, latest_time, excluded_page, fit_time
                groups.setdefault(key, (examples, fit_time, []))[-1].append(index)
        scores = [LinkScore.from_ranking(link.ranking) for link in links]
        for examples, fit_time, indexes in groups.values():
            weights = self._fit_weights(fit_time) if fit_time and examples else None
            rankings = [links[index].ranking for index in indexes]
            for index, score in zip(indexes, _rescore(rankings, examples, weights), strict=True):
                scores[index] = score
        return scores


def list_fit_times(store: Store) -> list[datetime]:
    """Return the times at which the weights are fitted, each to the examples that are trusted by then."""
    return feedback.list_trusted_times(
        store, (round(_FIRST_FIT_COUNT * _REFIT_FACTOR**step) for step in count())
    )


def fit_stored_weights(store: Store, trusted_by: datetime) -> Sequence[float]:
    dab_pages = feedback.list_fit_dab_pages(store, trusted_by)
    return fit_weights(feedback.list_examples(store, dab_page, trusted_by) for dab_page in dab_pages)


def _group_indexes(dab_pages: Iterable[str]) -> dict[str, list[int]]:
    indexes_by_dab_page = defaultdict(list)
    for index, dab_page in enumerate(dab_pages):
        indexes_by_dab_page[dab_page].append(index)
    return indexes_by_dab_page


def _rescore(
    rankings: Sequence[Ranking], examples: Sequence[Example], weights: Sequence[float] | None
) -> list[LinkScore]:
    """Without `examples`, numpy and SciPy are not imported."""
    return (
        rescore_rankings(rankings, examples, weights)
        if examples
        else list(map(LinkScore.from_ranking, rankings))
    )

"""Ranks labeled links, to make examples of them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import tee
from typing import NamedTuple

from models.labels import LabeledPage, matches_label
from models.ranking.feedback.qualifiers import count_qualifiers
from models.ranking.feedback.rankings import Example, Ranking
from models.suggestions import Suggestion
lazy from models.model import Model
lazy from models.wikitext.links import Link

log = logging.getLogger(__name__)

PAGES_PER_BATCH = 400
"""The number of labeled pages that are ranked for each transaction."""


class RankedLabel(NamedTuple):
    dab_page: str
    example: Example
    link: Link


class RankedPage(NamedTuple):
    label_ids: list[int]  # parallel to `page.links`
    page: LabeledPage
    labels: dict[int, RankedLabel]  # from `rank_labels`


def rank_labels(model: Model, pages: Iterable[LabeledPage]) -> Iterator[dict[int, RankedLabel]]:
    """Rank each page's labeled links to dab pages that `model` knows. The keys are link offsets."""
    pages, pages_to_rank = tee(pages)
    return map(
        partial(_make_ranked_labels, model), pages, model.suggest_for_labels(pages_to_rank), strict=True
    )


def _make_ranked_labels(
    model: Model, page: LabeledPage, suggestions: Sequence[Suggestion]
) -> dict[int, RankedLabel]:
    answers_by_start = {label.start: label.answers for label in page.links}
    labels = {}
    for suggestion in suggestions:
        if suggestion.candidates:
            answers = answers_by_start[suggestion.link.start]
            titles = [candidate.title for candidate in suggestion.candidates]
            matches = [title for title in titles if matches_label(title, answers, model.resolve_answer)]
            other_titles = filter(None, map(model.rules.parse_article_title, answers))
            ranking = make_ranking(model, page.title, page.text, suggestion)
            example = Example(ranking, matches or list(other_titles))
            labels[ranking.start] = RankedLabel(suggestion.dab_page, example, suggestion.link)
    return labels


def rank_stored_pages(model: Model, pages: Sequence[tuple[list[int], LabeledPage]]) -> list[RankedPage]:
    """Rank each `(label_ids, page)`. A page that raises has no ranked label, and blocks no other."""
    try:
        results = rank_labels(model, (page for _, page in pages))
        return [RankedPage(*page, labels) for page, labels in zip(pages, results, strict=True)]
    except Exception as error:
        if len(pages) > 1:
            return [ranked_page for page in pages for ranked_page in rank_stored_pages(model, [page])]
        [(label_ids, page)] = pages
        log.warning("The labels on %s cannot be ranked, and do not count: %s", page.title, error)
        return [RankedPage(label_ids, page, {})]


def make_ranking(model: Model, title: str, text: str, suggestion: Suggestion) -> Ranking:
    title = model.rules.parse_article_title(title) or title
    targets = [candidate.target for candidate in suggestion.candidates]
    return Ranking(
        page=title,
        start=suggestion.link.start,
        context=model.compute_context(title, text, suggestion.link),
        confidence=suggestion.confidence,
        targets=targets,
        probabilities=[candidate.probability for candidate in suggestion.candidates],
        qualifier_counts=count_qualifiers(title, text, suggestion.link, targets),
    )

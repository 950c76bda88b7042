"""Scores a model on the blind labels, as the agent would have scored each link just before its label."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched

from bot.scoring.examples import PAGES_PER_BATCH, RankedLabel, RankedPage, rank_stored_pages
from bot.scoring.rescorer import HistoricalLink, HistoricalRescorer
from bot.scoring.title_resolver import TitleResolver
from bot.settings import Settings
from bot.store import scores
from bot.store.database import Store
from bot.store.scores import Score
from models.core.progress import ProgressCallback
from models.labels import Label, matches_label
lazy from models.model import Model
lazy from models.wikitext.exclusions import find_exclusions

log = logging.getLogger(__name__)

EXCLUDED_SCORE: Score = (None, 0.0, False)
"""The score of a label that does not count toward a certificate."""


class LabelScorer:
    """Stores `model`'s score for the labels that have none when the scorer is created."""

    def __init__(
        self, store: Store, model: Model, settings: Settings, resolver: TitleResolver | None
    ) -> None:
        self._store, self._model, self._settings, self._resolver = store, model, settings, resolver
        self._rescorer, self._conventions = HistoricalRescorer(store), settings.conventions
        manifest = model.manifest
        self._unscored_ids = scores.get_unscored_ids(store, manifest.id, manifest.newest_revision)

    def score_remaining_labels(self, progress: ProgressCallback) -> None:
        total_count = len(self._unscored_ids)
        pages = scores.iter_label_pages(self._store, self._unscored_ids)
        for batch in batched(pages, PAGES_PER_BATCH, strict=False):
            self.score_pages(rank_stored_pages(self._model, batch))
            progress("Scoring labels", total_count - len(self._unscored_ids), total_count)

    def score_pages(self, pages: Sequence[RankedPage]) -> None:
        """Score the unscored labels of `pages`. The examples of all earlier labels must be stored."""
        label_ids = self._unscored_ids.intersection(label_id for page in pages for label_id in page.label_ids)
        if not label_ids:
            return
        labels, links = [], []
        for page in pages:
            for label_id, label, ranked_label in self._iter_editable_labels(page, label_ids):
                labels.append((label_id, label))
                assert page.page.time, "only dated labels count toward a certificate"
                ranking = ranked_label.example.ranking
                links.append(HistoricalLink(page.page.title, page.page.time, ranked_label.dab_page, ranking))
        score_by_id = dict.fromkeys(label_ids, EXCLUDED_SCORE)
        link_scores = self._rescorer.score_links(links)
        for (label_id, label), link, score in zip(labels, links, link_scores, strict=True):
            score_by_id[label_id] = link.dab_page, score.confidence, self._is_correct(score.best, label)
        scores.save_scores(self._store, self._model.manifest.id, score_by_id.items())
        self._unscored_ids -= label_ids

    def _iter_editable_labels(
        self, ranked_page: RankedPage, label_ids: set[int]
    ) -> Iterator[tuple[int, Label, RankedLabel]]:
        """Yield the labels among `label_ids` whose link has a ranking and no exclusion."""
        page, model, settings = ranked_page.page, self._model, self._settings
        labels = [
            (label_id, label, ranked_page.labels[label.start])
            for label_id, label in zip(ranked_page.label_ids, page.links, strict=True)
            if label_id in label_ids and label.start in ranked_page.labels
        ]
        links = [ranked_label.link for _, _, ranked_label in labels]
        is_dab_page = model.get_dab_page(page.title) is not None
        try:
            exclusions = find_exclusions(
                page.title,
                page.text,
                links,
                model.rules,
                self._conventions,
                settings.bot_name,
                is_dab_page,
            )
        except Exception as error:  # The bot would not edit such a page either.
            log.warning("The labels on %s do not count: %s", page.title, error)
            return
        yield from (label for label, exclusion in zip(labels, exclusions, strict=True) if not exclusion)

    def _is_correct(self, prediction: str | None, label: Label) -> bool:
        """A `WikiError` propagates, because excluding the label would drop only errors from the sample."""
        return matches_label(prediction, label.answers, self._model.resolve_answer) or bool(
            self._resolver and self._resolver.matches_answers(prediction, label.answers)
        )

"""Applies people's decisions to the scores of the other links to the same dab page."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import batched

from bot.scoring.examples import PAGES_PER_BATCH, RankedPage, rank_stored_pages
from bot.scoring.rescorer import Rescorer, fit_stored_weights, list_fit_times
from bot.store import feedback
from bot.store.database import Store
from bot.store.feedback import Fit, ScoreUpdate, WaitingLink
from bot.store.reasons import Reason
from models.core.progress import ProgressCallback, ignore_progress
from models.ranking.feedback.rankings import Example, LinkScore
lazy from models.model import Model

MAX_INTERACTIVE_DAB_PAGES = 50
"""How many dab pages a call without a model rescores. The agent rescores the rest."""
_DISAGREEMENTS = (Reason.MODELS_DISAGREE, Reason.RECENT_FIX)


def refresh_scores(
    store: Store, model: Model | None, now: datetime, has_time: Callable[[], bool] = lambda: True
) -> set[str]:
    """Rescore the waiting links to the dab pages whose labels have changed, and return those dab pages.

    With the current `model`, call `update_examples` first. Work stops early once `has_time` returns False.
    """
    if model:
        update_examples(store, model, now, has_time)
    dab_pages = set()
    for dab_page in feedback.list_due_dab_pages(store, now, None if model else MAX_INTERACTIVE_DAB_PAGES):
        with store.transaction():
            _rescore_dab_page(store, dab_page, now)
        dab_pages.add(dab_page)
        if not has_time():
            break
    return dab_pages


def update_examples(
    store: Store,
    model: Model,
    now: datetime,
    has_time: Callable[[], bool] = lambda: True,
    progress: ProgressCallback = ignore_progress,
    on_ranked: Callable[[Sequence[RankedPage]], None] = lambda pages: None,
) -> None:
    """Rank the labels that the current `model` has not ranked, and then refit the weights if that is due.

    `on_ranked` gets each batch of pages, oldest first, once its examples are stored.
    """
    model_id = model.manifest.id
    ranked_count, total_count = 0, feedback.count_unranked_labels(store, model_id)
    for batch in batched(feedback.iter_unranked_pages(store, model_id), PAGES_PER_BATCH, strict=False):
        pages = rank_stored_pages(model, batch)
        feedback.save_examples(store, model_id, _iter_examples(pages))
        on_ranked(pages)
        ranked_count += sum(len(page.label_ids) for page in pages)
        progress("Ranking labels", ranked_count, total_count)
        if not has_time():
            return
    fit_times = [time for time in list_fit_times(store) if time <= now]
    fit = feedback.get_fit(store)
    if fit and not fit_times:
        feedback.save_fit(store, None)
    elif fit_times and not (fit and fit.model_id == model_id and fit.fit_number == len(fit_times)):
        feedback.save_fit(store, Fit(model_id, len(fit_times), fit_stored_weights(store, fit_times[-1])))


def _iter_examples(pages: Sequence[RankedPage]) -> Iterator[tuple[int, tuple[str, Example] | None]]:
    for label_ids, page, ranked_labels in pages:
        for label_id, label in zip(label_ids, page.links, strict=True):
            ranked_label = ranked_labels.get(label.start)
            yield label_id, (ranked_label.dab_page, ranked_label.example) if ranked_label else None


def _rescore_dab_page(store: Store, dab_page: str, now: datetime) -> None:
    if links := feedback.list_waiting_links(store, dab_page):
        scores = Rescorer(store, now).score_dab_page(dab_page, [link.rankings for link in links])
        updates, recheck_ids = [], []
        for link, (score, editing_score) in zip(links, scores, strict=True):
            updates.append(ScoreUpdate(link.proposal_id, score, editing_score.confidence))
            if _needs_recheck(link, score, editing_score):
                recheck_ids.append(link.proposal_id)
        feedback.save_scores(store, updates)
        feedback.request_recheck(store, recheck_ids, Reason.RANKING_CHANGED)
    feedback.mark_rescored(store, dab_page, now)


def _needs_recheck(link: WaitingLink, score: LinkScore, editing_score: LinkScore) -> bool:
    """Return whether the new scores may change `link.objection`, which only the wiki can tell."""
    if not link.eligible:
        return False
    if score.best != link.best:
        return True
    return link.objection in _DISAGREEMENTS if score.best == editing_score.best else link.objection is None

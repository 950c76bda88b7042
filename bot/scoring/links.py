"""Scores a page's links to dab pages against the live wiki, for the agent, `suggest` and the gadget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple

from bot.scoring.examples import make_ranking
from bot.scoring.former_targets import LinkHistory, LinkHistoryReader, apply_history, make_ambiguous_link
from bot.scoring.indirect_links import find_template_objections, rank_all_links
from bot.scoring.rescorer import Rescorer
from bot.scoring.targets import TargetProblem, find_target_problem
from bot.scoring.title_cache import DabPage, TitleCache
from bot.settings import Settings
from bot.store.feedback import ModelRankings
from bot.store.reasons import Reason
from bot.wiki.protocol import Revision, Wiki
from models.core.errors import DabsmithError
from models.ranking.anchor_check import AnchorProblem, find_anchor_problem
from models.ranking.feedback.rankings import apply_score
from models.suggestions import RankingRequest, Suggestion
from models.wikitext.exclusions import find_exclusions
from models.wikitext.links import Link, find_links
lazy from models.model import Model

_REASON_BY_TARGET_PROBLEM = {
    TargetProblem.SELF_LINK: Reason.SELF_LINK,
    TargetProblem.MISSING: Reason.CANDIDATE_MISSING,
    TargetProblem.DAB_PAGE: Reason.CANDIDATE_IS_DAB,
}
_REASON_BY_ANCHOR_PROBLEM = {
    AnchorProblem.NAMES_OTHER_SENSE: Reason.ANCHOR_NAMES_OTHER_SENSE,
    AnchorProblem.UNRELATED: Reason.ANCHOR_UNRELATED,
}


class PageLinks(NamedTuple):
    """A page and a subset of its links, which need not point to dab pages."""

    title: str
    text: str
    links: Sequence[Link]
    revision_id: int | None = None  # None if `text` is not saved
    added_in: Mapping[Link, int | None] = {}  # for a queued link, the revision that added it; None if swept


@dataclass(frozen=True, slots=True)
class ScoredLink:
    suggestion: Suggestion
    listing: tuple[str, ...]  # the dab page's entry titles, in page order
    dab_edited_at: datetime | None
    editing_confidence: float  # from the certified model, which may differ from the ranking model
    exclusion: str | None  # why the link's page or position rules out an automatic edit
    objection: str | None  # `exclusion`, or else the first objection to the top candidate
    rankings: ModelRankings
    former_target: str | None = None  # where the link led before its title became ambiguous


@dataclass(frozen=True, slots=True)
class ScoredPage:
    title: str
    text: str
    revision: Revision | None  # None if the caller supplied the text
    links: list[ScoredLink]


class _PreparedPage(NamedTuple):
    request: RankingRequest
    exclusions: list[str | None]
    histories: list[LinkHistory]  # both are parallel to `request.links`


class _RankedLink(NamedTuple):
    suggestion: Suggestion
    certified_suggestion: Suggestion
    exclusion: str | None
    history: LinkHistory
    rankings: ModelRankings


def fetch_page(wiki: Wiki, title: str) -> Revision:
    """Return the latest revision of `title`, following redirects. Raises DabsmithError if it is missing."""
    if revision := wiki.get_latest_revisions([title], follow_redirects=True).get(title):
        return revision
    raise DabsmithError(f"The wiki has no page {title!r}; check its spelling.")


def score_page(
    wiki: Wiki,
    model: Model,
    settings: Settings,
    title: str,
    text: str | None = None,
    rescorer: Rescorer | None = None,
) -> ScoredPage:
    """Score every link to a dab page in `text`, which defaults to the latest revision of `title`."""
    title_cache = TitleCache(wiki, model, settings)
    revision = None
    if text is None:
        revision = fetch_page(wiki, title)
        title, text = revision.title, revision.text
    links = find_links(text, title_cache.rules)
    title_cache.prefetch_titles([title, *(link.target for link in links)])
    [scored_links] = score_pages(
        title_cache, [PageLinks(title, text, links, revision.id if revision else None)], rescorer=rescorer
    )
    return ScoredPage(title, text, revision, scored_links)


def score_pages(
    title_cache: TitleCache,
    pages: Sequence[PageLinks],
    certified_model: Model | None = None,
    rescorer: Rescorer | None = None,
) -> list[list[ScoredLink]]:
    """Return the scored links to dab pages for each of `pages`. Requests are batched across pages."""
    targets = {link.target for page in pages for link in page.links}
    title_cache.prefetch_titles(targets)
    dab_pages = title_cache.fetch_dab_pages(filter(None, map(title_cache.resolve_dab_page, targets)))
    history_reader = LinkHistoryReader(title_cache, filter(title_cache.resolve_dab_page, targets))
    links_by_page = _rank_pages(
        title_cache,
        [_prepare_page(title_cache, history_reader, page, dab_pages) for page in pages],
        certified_model,
    )
    if rescorer:
        links_by_page = _apply_labels(rescorer, links_by_page)
    title_cache.prefetch_titles(
        candidate.title
        for links in links_by_page
        for link in links
        for candidate in link.suggestion.candidates[:1]
    )
    return [
        [
            _make_scored_link(
                title_cache, page.title, link, dab_pages[link.suggestion.dab_page], certified_model
            )
            for link in links
        ]
        for page, links in zip(pages, links_by_page, strict=True)
    ]


def _prepare_page(
    title_cache: TitleCache, history_reader: LinkHistoryReader, page: PageLinks, dab_pages: dict[str, DabPage]
) -> _PreparedPage:
    ambiguous_links, histories = [], []
    for link in page.links:
        if dab_page := title_cache.resolve_dab_page(link.target):
            history = history_reader.read_history(
                page.title, page.text, page.revision_id, link, page.added_in
            )
            ambiguous_links.append(make_ambiguous_link(link, dab_page, dab_pages[dab_page], history))
            histories.append(history)
    request = RankingRequest(page.title, page.text, ambiguous_links)
    if not ambiguous_links:
        return _PreparedPage(request, [], [])
    exclusions = find_exclusions(
        page.title,
        page.text,
        [ambiguous_link.link for ambiguous_link in ambiguous_links],
        title_cache.rules,
        title_cache.conventions,
        title_cache.settings.bot_name,
        title_cache.is_dab_page(page.title),
    )
    messages: list[str | None] = [Reason[exclusion.name] if exclusion else None for exclusion in exclusions]
    template_objections = find_template_objections(
        title_cache.wiki, page.title, page.text, [ambiguous_link.link for ambiguous_link in ambiguous_links]
    )
    messages = [
        objection or message for objection, message in zip(template_objections, messages, strict=True)
    ]
    return _PreparedPage(request, messages, histories)


def _rank_pages(
    title_cache: TitleCache, pages: Sequence[_PreparedPage], certified_model: Model | None
) -> list[list[_RankedLink]]:
    model, requests = title_cache.model, [page.request for page in pages if page.request.links]
    suggestions = certified_suggestions = rank_all_links(model, requests)
    if certified_model is not None and certified_model is not model:
        certified_suggestions = rank_all_links(certified_model, requests, with_reasons=False)
    pairs = zip(chain(*suggestions), chain(*certified_suggestions), strict=True)

    def make_ranked_link(request: RankingRequest, exclusion: str | None, history: LinkHistory) -> _RankedLink:
        suggestion, certified = (apply_history(suggestion, history) for suggestion in next(pairs))
        ranking = certified_ranking = make_ranking(model, request.title, request.text, suggestion)
        if certified != suggestion:
            certified_ranking = make_ranking(model, request.title, request.text, certified)
        return _RankedLink(
            suggestion, certified, exclusion, history, ModelRankings(ranking, certified_ranking)
        )

    return [
        list(map(partial(make_ranked_link, page.request), page.exclusions, page.histories, strict=True))
        for page in pages
    ]


def _apply_labels(rescorer: Rescorer, links_by_page: list[list[_RankedLink]]) -> list[list[_RankedLink]]:
    all_links = [(link.suggestion.dab_page, link.rankings) for links in links_by_page for link in links]
    scores = iter(rescorer.score_links(all_links))
    return [
        [
            link._replace(
                suggestion=apply_score(link.suggestion, score),
                certified_suggestion=apply_score(link.certified_suggestion, editing_score),
            )
            for link, (score, editing_score) in zip(links, scores, strict=False)
        ]
        for links in links_by_page
    ]


def _make_scored_link(
    title_cache: TitleCache,
    page_title: str,
    link: _RankedLink,
    dab_page: DabPage,
    certified_model: Model | None,
) -> ScoredLink:
    former = next((candidate for candidate in link.suggestion.candidates if candidate.is_former_target), None)
    listed_titles = [entry.title for entry in dab_page.entries] + ([former.title] if former else [])
    return ScoredLink(
        suggestion=link.suggestion,
        listing=tuple(dict.fromkeys(listed_titles)),
        dab_edited_at=dab_page.edited_at,
        editing_confidence=link.certified_suggestion.confidence,
        exclusion=link.exclusion,
        objection=link.exclusion
        or _find_candidate_objection(title_cache, page_title, link, dab_page, certified_model),
        rankings=link.rankings,
        former_target=former.target if former else None,
    )


def _find_candidate_objection(
    title_cache: TitleCache,
    page_title: str,
    link: _RankedLink,
    dab_page: DabPage,
    certified_model: Model | None,
) -> Reason | None:
    """Return why the top candidate of `link` must not be saved automatically, or None."""
    if link.history.may_predate_ambiguity:
        return Reason.PREDATES_AMBIGUITY
    if not link.suggestion.candidates:
        return Reason.NO_CANDIDATE
    top = link.suggestion.candidates[0]
    # On a wiki that does not mark dab pages, `is_dab` has to come from the model.
    title_info = replace(title_cache.get_title_info(top.title), is_dab=title_cache.is_dab_page(top.title))
    if problem := find_target_problem(page_title, top.title, title_info):
        return _REASON_BY_TARGET_PROBLEM[problem]
    if not top.is_former_target:
        if link.history.had_former_sense:
            return Reason.NOT_FORMER_TARGET
        if not top.listed:
            return Reason.NOT_LISTED
        entries = (entry for entry in dab_page.entries if entry[:2] == (top.title, top.section))
        if not top.is_attested and any(entry.inferred for entry in entries):
            return Reason.NOT_FIRST_LINK
        for model in filter(None, (title_cache.model, certified_model)):
            if _has_sense_changed(title_cache, model, top.title, link.suggestion.dab_page):
                return Reason.SENSE_CHANGED
    if anchor_problem := find_anchor_problem(link.suggestion):
        return _REASON_BY_ANCHOR_PROBLEM[anchor_problem]
    # The training data has no self-links, so the ranker would never select the page's own sense.
    if any(dab_page.redirects.get(entry.title, entry.title) == page_title for entry in dab_page.entries):
        return Reason.PAGE_IS_A_SENSE
    if [candidate.target for candidate in link.certified_suggestion.candidates[:1]] != [top.target]:
        return (
            Reason.RECENT_FIX if link.rankings.certified == link.rankings.newest else Reason.MODELS_DISAGREE
        )
    return None


def _has_sense_changed(title_cache: TitleCache, model: Model, title: str, dab_page: str) -> bool:
    """Return whether the entry `title` leads to another page than in the dump. A move changes nothing."""
    title_info = title_cache.get_title_info(title)
    if model.has_page(title):
        learned_title = model.resolve_title(title)
        if learned_title == title_info.target and not title_cache.checks_sense_moves:
            return False
        return title_cache.follow_moves(learned_title, model.manifest.newest_revision) != title_info.target
    if not title_info.is_redirect:
        return False
    # The model has only the entry's description, which is outdated if the redirect was edited later.
    redirect, listing = title_cache.get_latest_revision(title), title_cache.get_latest_revision(dab_page)
    return bool(redirect and listing and redirect.parent_id and redirect.id > listing.id)

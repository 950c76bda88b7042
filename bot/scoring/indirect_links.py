"""Ranking the links that templates and images make, and why only reviewers may fix them."""

from collections.abc import Sequence
from dataclasses import replace

from bot.store.reasons import make_reason
from bot.wiki.protocol import Wiki
from models.suggestions import AmbiguousLink, RankingRequest, Suggestion
from models.wikitext.indirect_links import IndirectLink, find_container, get_template_name
from models.wikitext.links import Link
from models.wikitext.titles import TEMPLATE_NAMESPACE, TitleRules
lazy from models.model import Model


def rank_all_links(
    model: Model, pages: Sequence[RankingRequest], with_reasons: bool = True
) -> list[list[Suggestion]]:
    """Like `Model.rank_pages`, but an indirect link is ranked as if it were a plain link."""
    direct_pages = (
        page._replace(links=[link for link in page.links if not isinstance(link.link, IndirectLink)])
        for page in pages
    )

    def rank_indirect_link(page: RankingRequest, ambiguous_link: AmbiguousLink) -> Suggestion:
        start, end, target, _, _ = ambiguous_link.link
        plain_link = Link(start, start + len(target) + 4, target, "", target)
        plain_text = f"{page.text[:start]}[[{target}]]{page.text[end:]}"
        [suggestion] = model.rank_candidates(
            page.title, plain_text, [replace(ambiguous_link, link=plain_link)], with_reasons
        )
        return replace(suggestion, link=ambiguous_link.link)

    return [
        [
            rank_indirect_link(page, link) if isinstance(link.link, IndirectLink) else next(suggestions)
            for link in page.links
        ]
        for page, suggestions in zip(
            pages, map(iter, model.rank_pages(direct_pages, with_reasons)), strict=True
        )
    ]


def find_template_objections(wiki: Wiki, title: str, text: str, links: Sequence[Link]) -> list[str | None]:
    """Return, for each of `links`, an objection if it is indirect or the page is a template, or else None."""
    rules = wiki.get_site().rules
    page_title = rules.parse(title)
    if page_title and page_title.namespace == TEMPLATE_NAMESPACE:
        objection = make_reason("reason-in-template", wiki.count_transclusions(title))
        return [objection] * len(links)
    return [
        _make_source_reason(text, link, rules) if isinstance(link, IndirectLink) else None for link in links
    ]


def _make_source_reason(text: str, link: IndirectLink, rules: TitleRules) -> str:
    start, end = find_container(text, link.start, link.end) or (link.start, link.end)
    template = get_template_name(text[start:end], rules)
    return make_reason("reason-made-by-template", template) if template else "reason-image-target"

"""Extraction of editors' dab link fixes from consecutive revisions of a page."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, Protocol

from models.labels import Label, LabeledPage, Source
from models.wikitext.conventions import Conventions, find_dab_tags, fold_bot_name, fold_name
from models.wikitext.links import Link, find_links, parse_redirect
from models.wikitext.normalization import normalize_text
from models.wikitext.titles import TitleRules
from models.wikitext.tracking import LinkStatus, make_link_key, track_link
lazy from models.dumps.link_changes import find_affected_targets

REVERT_RADIUS = 15
"""The maximum number of revisions that a revert can undo, as in MediaWiki's own detection."""
REVERT_TAGS = frozenset({"mw-undo", "mw-rollback", "mw-manual-revert"})
# Most wikis' automatic summaries of a revert link to the reverted editor's contributions.
_REVERT_SUMMARY = re.compile(
    r"^(?:/\*[^*]*+\*/)?\W*+(?:wp:\w+\|)?(?:revert|rvv?\b|undid|undo\b|roll(?:ed )?back)|vandal"
    r"|\[\[:?[^\[\]:|]{3,20}:(?:contrib|beiträge|bijdragen|вклад|wkład|投稿記録)[^\[\]/|]*+/",
    re.I,
)


class RevisionLike(Protocol):
    """A revision from a dump, which also has `change`, or from a live wiki, which also has `tags`."""

    @property
    def time(self) -> datetime: ...
    @property
    def user(self) -> str: ...
    @property
    def comment(self) -> str: ...
    @property
    def text(self) -> str: ...


class Fix(NamedTuple):
    link: Link
    """The link in the older text."""
    answer: str | None
    """The new target; None if the editor removed the link, tagged it or marked it as deliberate."""
    new_link: Link | None


def get_label_source(user: str, comment: str, tags: Iterable[str] = (), bot_name: str = "") -> Source | None:
    """Return the label source for an edit's fixes, or None for a revert, a reverted edit or a bot edit."""
    is_bot = bool(bot_name) and fold_name(user) == fold_bot_name(bot_name)
    if is_bot or _REVERT_SUMMARY.search(comment) or not {*REVERT_TAGS, "mw-reverted"}.isdisjoint(tags):
        return None
    # A summary that names dabsmith means that the editor saw its ranking.
    return Source.REVIEW if "dabsmith" in comment.lower() else Source.HISTORY


def find_changed_targets(
    old_text: str, new_text: str, rules: TitleRules, conventions: Conventions
) -> set[str]:
    """Return the targets of added, removed or tagged links: the titles that `find_fixes` needs resolved."""
    old_counts, new_counts = (
        _count_links(text, find_links(text, rules), rules, conventions) for text in (old_text, new_text)
    )
    return {target for target, _, _ in (old_counts - new_counts) + (new_counts - old_counts)}


def find_fixes(
    old_text: str,
    new_text: str,
    rules: TitleRules,
    conventions: Conventions,
    is_dab: Callable[[str], object],
    changed_parts: tuple[str, str] | None = None,
) -> list[Fix]:
    """Return the edit's fixes. `is_dab(title)` must be true if `title` led to a dab page at that time.

    `changed_parts` has the lines of both texts without their common first and last ones, if that is known.
    """

    def is_ambiguous(target: str) -> bool:
        return not conventions.is_deliberate(target) and bool(is_dab(target))

    old_part, new_part = changed_parts or (old_text, new_text)
    if "[[" not in old_part or not any(map(is_ambiguous, find_affected_targets(old_part, new_part, rules))):
        return []
    old_links, new_links = (normalize_text(text, rules, conventions).links for text in (old_text, new_text))
    targets = set(filter(is_ambiguous, {link.target for link in old_links}))
    ambiguous_links, remaining_links = (
        [link for link in links if link.target in targets] for links in (old_links, new_links)
    )
    old_counts = _count_links(old_text, ambiguous_links, rules, conventions)
    removed_targets = {
        target for target, _, _ in old_counts - _count_links(new_text, remaining_links, rules, conventions)
    }
    if (
        not removed_targets
        or parse_redirect(new_text, rules)
        or _is_mass_removal(old_text, new_text, len(old_links), len(new_links))
    ):
        return []
    fixes = []
    for link in ambiguous_links:
        if link.target in removed_targets:
            key = make_link_key(old_text, link, rules, conventions)
            status, new_link = track_link(key, new_text, rules, conventions)
            if status in (LinkStatus.UNLINKED, LinkStatus.TAGGED) or (
                new_link and conventions.is_deliberate(new_link.target)
            ):
                fixes.append(Fix(link, None, new_link))
            elif (
                status is LinkStatus.RETARGETED
                and new_link
                and not is_ambiguous(new_link.target)
                and _has_same_subject(link, new_link)
            ):
                fixes.append(Fix(link, new_link.target, new_link))
    return fixes


def _count_links(
    text: str, links: list[Link], rules: TitleRules, conventions: Conventions
) -> Counter[tuple[str, str, bool]]:
    """Count `links` by (target, anchor, whether it has a dab tag)."""
    return Counter(
        (link.target, link.anchor, bool(find_dab_tags(text, link.end, rules, conventions))) for link in links
    )


def _is_mass_removal(old_text: str, new_text: str, old_link_count: int, new_link_count: int) -> bool:
    """Return whether the edit removed over 3/4 of the text or links, as blanking or overwriting does."""
    has_lost_text = len(old_text) > 500 and len(new_text) < len(old_text) / 4
    has_lost_links = old_link_count >= 8 and new_link_count < old_link_count / 4
    return has_lost_text or has_lost_links


def _has_same_subject(old_link: Link, new_link: Link) -> bool:
    """Return whether an anchor or target of one link contains one of the other. If not, it is a rewrite."""
    old_names = [fold_name(name) for name in (old_link.anchor.strip("' "), old_link.target)]
    new_names = [fold_name(name) for name in (new_link.anchor.strip("' "), new_link.target)]
    return any(
        old_name in new_name or new_name in old_name
        for old_name in old_names
        for new_name in new_names
        if old_name and new_name
    )


@dataclass
class _PendingFixes:
    """An edit's fixes, buffered for `REVERT_RADIUS` revisions in case they are reverted."""

    revision_index: int
    page: LabeledPage
    new_text: str
    fixes: list[Fix]


def extract_labels(
    title: str,
    revisions: Iterable[RevisionLike],
    rules: TitleRules,
    conventions: Conventions,
    was_dab: Callable[[str, datetime], object],
    bot_name: str = "",
) -> Iterator[LabeledPage]:
    """Yield the fixes in a page's consecutive `revisions`, oldest first. Skip reverts and reverted fixes."""
    recent_texts: deque[str] = deque(maxlen=REVERT_RADIUS + 1)
    pending: list[_PendingFixes] = []
    for revision_index, revision in enumerate(revisions):
        text, time = revision.text, revision.time

        def is_dab(target: str, time: datetime = time) -> object:
            return was_dab(target, time)

        if text in recent_texts:
            restored_index = revision_index - 1 - [*reversed(recent_texts)].index(text)
            pending = [edit for edit in pending if edit.revision_index <= restored_index]
        elif recent_texts:
            old_text, change = recent_texts[-1], getattr(revision, "change", None)
            parts = (
                (change.removed, change.added)
                if change and change.base_text is old_text
                else (old_text, text)
            )
            if pending and "[[" in parts[1]:
                added_targets = find_affected_targets(parts[1], parts[0], rules)
                for edit in pending:
                    edit.fixes = [
                        fix
                        for fix in edit.fixes
                        if fix.link.target not in added_targets
                        or not _is_reverted(fix, edit.new_text, text, rules, conventions)
                    ]
            tags = getattr(revision, "tags", ())
            if (fixes := find_fixes(old_text, text, rules, conventions, is_dab, parts)) and (
                source := get_label_source(revision.user, revision.comment, tags, bot_name)
            ):
                page = LabeledPage(title, old_text, (), time, source)
                pending.append(_PendingFixes(revision_index, page, text, fixes))
        recent_texts.append(text)
        while pending and pending[0].revision_index <= revision_index - REVERT_RADIUS:
            yield from _iter_labeled_pages(pending.pop(0))
    for pending_edit in pending:
        yield from _iter_labeled_pages(pending_edit)


def _is_reverted(fix: Fix, fixed_text: str, text: str, rules: TitleRules, conventions: Conventions) -> bool:
    """Return whether the later `text` restores the target before `fix`, which resulted in `fixed_text`."""
    if fix.new_link is None:
        return False
    status, link = track_link(
        make_link_key(fixed_text, fix.new_link, rules, conventions), text, rules, conventions
    )
    return status is LinkStatus.RETARGETED and link is not None and link.target == fix.link.target


def _iter_labeled_pages(pending: _PendingFixes) -> Iterator[LabeledPage]:
    if pending.fixes:
        labels = (Label(fix.link.start, (fix.answer,) if fix.answer else ()) for fix in pending.fixes)
        yield replace(pending.page, links=tuple(labels))


def add_answer_aliases(page: LabeledPage, aliases: Mapping[str, Sequence[str]]) -> LabeledPage:
    """Return `page` with each answer followed by its `aliases`: the titles that resolve to the same page."""
    labels = []
    for label in page.links:
        names = [name for answer in label.answers for name in (answer, *aliases.get(answer, ()))]
        labels.append(Label(label.start, tuple(dict.fromkeys(names))))
    return replace(page, links=tuple(labels))

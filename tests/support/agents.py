"""An agent on a small wiki, with a stub model that tests control through markers in the page text."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from bot.agent.runner import Agent
from bot.agent.status import get_status
from bot.certification.calibration import calibrate
from bot.editing.save import Fix, save_fixes
from bot.editing.undo import undo_fixes
from bot.scoring.model_cache import ModelCache
from bot.store import labels, proposals
from bot.store.edits import Action
from bot.store.proposals import State
from bot.store.reasons import describe_reason
from models.labels import Label, LabeledPage
from models.manifest import FULL_RANKER, Manifest, read_manifest, write_manifest
from models.ranking.feedback.contexts import compute_context
from models.suggestions import AmbiguousLink, Candidate, Suggestion
from models.wikitext.conventions import Conventions
from models.wikitext.dab_entries import DabEntry
from models.wikitext.links import find_links
from models.wikitext.titles import TitleRules
from tests.support.wikis import SandboxDriver

DUMP_TIME = datetime(2020, 1, 1, tzinfo=UTC)
FISH, GUITAR = "Bass (fish)", "Bass guitar"
AMBIGUOUS_TEXT = "Anglers caught a [[bass]] in the lake."
FIXED_TEXT = "Anglers caught a [[Bass (fish)|bass]] in the lake."
RUN_PAGE = "User:DabBot/Run"
PAGES = {
    "Bass": f"* [[{FISH}]]\n* [[{GUITAR}]]\n{{{{Disambiguation}}}}",
    FISH: "A fish.",
    GUITAR: "A guitar.",
}
CERTIFYING_LABEL_COUNT = 320


class StubModel:
    """Predicts a dab page's first sense with confidence 0.99. Its dab pages are "Bass" and "Name <number>".

    On the link's line, `confidence=0.5` or `<model id>=0.5` sets the confidence, and `best=Title;` sets the
    top candidate. `unscorable` anywhere on the page makes ranking raise ValueError. Labels change
    the scores only on pages that contain `learnable`.
    """

    def __init__(self, directory):
        self.manifest = read_manifest(directory)
        self.rules, self.conventions = self.manifest.rules, self.manifest.conventions

    def get_dab_page(self, title):
        return title if re.fullmatch(r"Bass|Name \d+", title) else None

    def list_dab_titles(self):
        return ["Bass", "Name 0", "Name 1"]

    def has_page(self, title):
        return title in PAGES

    def resolve_title(self, title):
        return {"Sea bass": FISH}.get(title, title)

    def resolve_answer(self, title):
        return self.resolve_title(self.rules.parse_article_title(title) or title)

    def find_ambiguous_links(self, title, text):
        links = find_links(text, self.rules)
        return [AmbiguousLink(link, link.target) for link in links if self.get_dab_page(link.target)]

    def rank_candidates(self, title, text, ambiguous_links, with_reasons=True):
        if "unscorable" in text:
            raise ValueError("the model cannot score this page")
        return [self._make_suggestion(text, ambiguous_link) for ambiguous_link in ambiguous_links]

    def rank_pages(self, pages, with_reasons=True):
        return (self.rank_candidates(*page) for page in pages)

    def suggest_for_labels(self, pages):
        for page in pages:
            starts, links = (
                {label.start for label in page.links},
                self.find_ambiguous_links(page.title, page.text),
            )
            yield self.rank_candidates(
                page.title, page.text, [link for link in links if link.link.start in starts]
            )

    def compute_context(self, title, text, link):
        return compute_context(title, text, link) if "learnable" in text else b""

    def _make_suggestion(self, text, ambiguous_link):
        line = text.split("\n")[text.count("\n", 0, ambiguous_link.link.start)]
        marker = re.search(rf"(?:confidence|{self.manifest.id})=([\d.]*\d)", line)
        entries = ambiguous_link.entries
        if entries is None:
            entries = [DabEntry(FISH), DabEntry(GUITAR)]
        sections = {entry.title: entry.section for entry in entries}
        titles = dict.fromkeys([*re.findall("best=(.*?);", line), *sections])
        candidates = tuple(
            Candidate(title, 0.5**rank, sections.get(title, ""), title in sections)
            for rank, title in enumerate(titles, 1)
        )
        confidence = float(marker[1]) if marker else 0.99
        return Suggestion(ambiguous_link.link, ambiguous_link.dab_page, confidence, candidates)


def add_model(home, model_id="first", dump_time=DUMP_TIME):
    """Write a manifest for a `StubModel` to the home's registry, and make it the current model."""
    model_directory = home.models.get_directory(model_id)
    model_directory.mkdir(parents=True)
    counts = dict.fromkeys(
        ("pages", "articles", "links", "disambiguation_pages", "topics", "masked_links", "labels"), 1
    )
    manifest = Manifest(
        id=model_id,
        database="test",
        newest_revision=dump_time,
        trained_at=datetime.now(UTC),
        ranker=FULL_RANKER,
        mentions=False,
        rules=TitleRules(),
        conventions=Conventions(),
        **counts,
    )
    write_manifest(model_directory, manifest)
    home.models.set_current(model_id)


def make_labeled_pages(
    numbers, time=DUMP_TIME + timedelta(days=1), source="history", answer=FISH, text="A [[Name {}]]."
):
    """Return a page with one label for each of `numbers`, which is substituted into `text`."""
    pages = []
    for number in numbers:
        page_text = text.format(number)
        label = Label(page_text.index("[["), (answer,) if answer else ())
        pages.append(LabeledPage(f"Page {number}", page_text, (label,), time, source))
    return pages


class AgentHarness:
    """An agent with no grace period, edit delay or audits, so it edits as soon as it is certified."""

    def __init__(self, wiki_driver, home, wiki=None):
        self.wiki_driver, self.home, self.wiki = wiki_driver, home, wiki or wiki_driver.wiki
        home.update_settings(auto_edit=True, grace_minutes=0, edit_seconds=0, audit_share=0)
        add_model(home)
        self.add_old_pages(PAGES | {RUN_PAGE: "true"})
        self.restart()

    def add_old_pages(self, pages):
        for title, text in pages.items():
            self.wiki_driver.import_page(title, text, time=self.wiki_driver.now() - timedelta(days=30))

    def restart(self):
        self.agent = Agent(self.home, self.wiki, model_cache=ModelCache(self.home, StubModel))
        self.store = self.agent.store

    def run_pass(self):
        return self.agent.run_once()

    def add_labels(self, pages):
        return labels.add_labels(self.store, pages, self.wiki.now())

    def calibrate(self):
        return calibrate(self.home, self.store, self.agent.model_cache, self.wiki.now())

    def certify(self, **label_options):
        self.add_labels(make_labeled_pages(range(CERTIFYING_LABEL_COUNT), **label_options))
        assert self.calibrate().threshold == 0.99
        return self

    def get_status(self):
        return get_status(self.home, self.store, self.wiki.now())

    def list_waiting(self):
        return proposals.list_proposals(self.store, State.WAITING)

    def get_reasons(self):
        return {proposal.page: proposal.reason for proposal in self.list_waiting()}

    def describe_reasons(self):
        return {page: describe_reason(reason) for page, reason in self.get_reasons().items()}

    def list_labels(self):
        """Return (title, source, answers) for each label that is not from `make_labeled_pages`."""
        pages = (page for page in labels.iter_pages(self.store) if not page.title.startswith("Page "))
        return [(page.title, page.source, label.answers) for page in pages for label in page.links]

    def save_reviews(self, *decisions, source="review", reviewer="Bob"):
        """Save `decisions`, which are (proposal, target) or (proposal, Action), and return their outcomes."""
        fixes = [
            Fix(proposal.id, choice, None, source)
            if isinstance(choice, Action)
            else Fix(proposal.id, Action.RETARGET, choice, source)
            for proposal, choice in decisions
        ]
        wiki = self.wiki.with_credentials(self.wiki_driver.get_login(reviewer))
        outcomes = save_fixes(self.store, wiki, self.home.read_settings(), fixes, reviewer)
        return [outcomes[fix.proposal_id] for fix in fixes]

    def undo_fixes(self, fixes, user="DabBot"):
        """Undo `fixes`, which are on one page, with the bot's account, and return their outcomes."""
        outcomes = undo_fixes(self.store, self.wiki, self.home.read_settings(), fixes, user)
        return [outcomes[fix.id] for fix in fixes]

    def list_editors(self, title):
        return [revision.user for revision in self.wiki_driver.wiki.get_history(title, DUMP_TIME)]


@pytest.fixture
def agent_harness(wiki_driver, home):
    """Runs the test on both the sandbox and a real MediaWiki."""
    return AgentHarness(wiki_driver, home)


@pytest.fixture
def sandbox_harness(home):
    """Runs the test on the sandbox only, for rules that do not depend on the wiki implementation."""
    return AgentHarness(SandboxDriver(), home)


@pytest.fixture
def proxied_harness(mediawiki, proxy, home, monkeypatch):
    monkeypatch.setattr("bot.wiki.connection.RETRY_DELAYS_SECONDS", (0, 0))
    return AgentHarness(mediawiki, home, mediawiki.connect(api_url=proxy.api_url))

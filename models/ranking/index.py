"""Lookups in a model's tables: titles, dab pages, and the features of a page's ambiguous links."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, lengths_to_offsets
from models.core.batches import batch_by_size
from models.corpus.tables import Tables
from models.corpus.titles import (
    DAB,
    MISSING,
    find_variant_nodes,
    get_dab_entries,
    get_title,
    resolve_nodes,
)
from models.labels import LabeledPage
from models.ranking.features.matrix import Features, compute_features
from models.ranking.pages import Pages, exclude_links, get_articles
from models.ranking.queries import (
    QueryBatch,
    Senses,
    check_candidate_count,
    compute_name_key,
    make_link_queries,
    resolve_senses,
)
from models.suggestions import AmbiguousLink, RankingRequest
from models.wikitext.conventions import Conventions
from models.wikitext.dab_entries import DabEntry
from models.wikitext.links import build_links, to_char_offsets
from models.wikitext.page_scan import ScannedPage, scan_texts
from models.wikitext.scanner import START
from models.wikitext.titles import TitleRules
from models.wikitext.tokenizer import SPELLING_MASK, encode_lines

_SENSES_CACHE_SIZE = 4096
_NODE_CACHE_SIZE = 4096
_BATCH_CHARACTERS, _MAX_BATCH_PAGES = 1 << 20, 200
_CHARACTERS_PER_LINK = 2000
"""A link to rank takes about as much memory as this much text."""


class ParsedPage(NamedTuple):
    title: str
    text: str
    scan: ScannedPage
    node: int
    targets: Array
    """The resolved node of each link, or -1."""


type PageLinks = tuple[ParsedPage, Sequence[AmbiguousLink]]
"""A page, and the links to rank."""


def batch_pages[Page: LabeledPage | RankingRequest](pages: Iterable[Page]) -> Iterator[list[Page]]:
    """Yield batches of `pages` that are small enough to be scored together."""
    return batch_by_size(
        pages,
        lambda page: len(page.text) + _CHARACTERS_PER_LINK * len(page.links),
        _BATCH_CHARACTERS,
        _MAX_BATCH_PAGES,
    )


class CorpusIndex:
    def __init__(self, tables: Tables, rules: TitleRules, conventions: Conventions) -> None:
        self.tables, self.rules, self.conventions = tables, rules, conventions
        self._get_dump_entries = lru_cache(maxsize=_SENSES_CACHE_SIZE)(self.get_entries)
        self._get_dump_senses = lru_cache(maxsize=_SENSES_CACHE_SIZE)(self._resolve_dump_senses)
        self.get_node = lru_cache(maxsize=_NODE_CACHE_SIZE)(self._find_node)
        # Callers find a page's ambiguous links, and then rank some of them.
        self.parse_page = lru_cache(maxsize=1)(self._parse_page)

    def _find_node(self, title: str) -> int:
        """Return the node of `title` after following redirects, or -1."""
        return int(self._resolve_titles([title])[0])

    def _resolve_titles(self, names: Sequence[str]) -> Array:
        titles = self.tables.titles
        return resolve_nodes(titles, find_variant_nodes(titles, names, self.rules.language))

    def resolve_title(self, title: str) -> str:
        """Follow redirects from the normalized `title`. A title that is not in the model is unchanged."""
        node = self.get_node(title)
        return get_title(self.tables.titles, node) if node >= 0 else title

    def resolve_answer(self, title: str) -> str:
        """Normalize `title`, which may be spelled as in a label file, and follow redirects."""
        return self.resolve_title(self.rules.parse_article_title(title) or title)

    def has_page(self, title: str) -> bool:
        node = self.get_node(title)
        return node >= 0 and bool(self.tables.titles.kinds[node] != MISSING)

    def get_inlink_count(self, title: str) -> int:
        node = self.get_node(title)
        return int(self.tables.inlinks.link_counts[node]) if node >= 0 else 0

    def count_anchor_links(self, anchor: str, title: str) -> int:
        """Return how many of the dump's links point `anchor`, in any spelling and unqualified, at `title`."""
        anchors, key = self.tables.anchors, int(compute_name_key(anchor))
        rows = slice(
            anchors.keys.searchsorted(key & ~SPELLING_MASK),
            anchors.keys.searchsorted(key | SPELLING_MASK, "right"),
        )
        node = self.get_node(title)
        return int(anchors.counts[rows][anchors.targets[rows] == node].sum()) if node >= 0 else 0

    def get_dab_page(self, title: str) -> str | None:
        """Return the dab page that `title` resolves to; None if there is none or the link is deliberate."""
        node = self.get_node(title)
        if node < 0 or self.tables.titles.kinds[node] != DAB or self.conventions.is_deliberate(title):
            return None
        return get_title(self.tables.titles, node)

    def list_dab_titles(self) -> list[str]:
        """Return the titles of all dab pages, by descending inlink count."""
        nodes = self.tables.dab_pages.nodes
        order = np.argsort(-self.tables.inlinks.link_counts[nodes], kind="stable")
        return [get_title(self.tables.titles, node) for node in nodes[order].tolist()]

    def get_entries(self, dab_page: str) -> list[DabEntry]:
        return get_dab_entries(self.tables.dab_pages, self.get_node(dab_page))

    def _parse_page(self, title: str, text: str) -> ParsedPage:
        return self.parse_pages([title], [text])[0]

    def parse_pages(self, titles: Sequence[str], texts: Sequence[str]) -> list[ParsedPage]:
        titles = [self.rules.parse_article_title(title) or title.replace("\n", " ") for title in titles]
        batch = scan_texts(texts, self.rules)
        nodes = self._resolve_titles([*titles, *batch.targets])
        page_nodes, target_nodes, link_starts = (
            nodes[: len(titles)].tolist(),
            nodes[len(titles) :],
            batch.link_starts.tolist(),
        )
        return [
            ParsedPage(
                titles[index],
                texts[index],
                scan,
                page_nodes[index],
                target_nodes[link_starts[index] : link_starts[index + 1]],
            )
            for index, scan in enumerate(batch.iter_pages())
        ]

    def extract_ambiguous_links(self, page: ParsedPage) -> list[AmbiguousLink]:
        """Return the links from `page` to dab pages, except deliberate ones."""
        titles = self.tables.titles
        link_indexes = ((titles.kinds[page.targets] == DAB) & (page.targets >= 0)).nonzero()[0]
        links = build_links(page.text, page.scan.data, page.scan.link_rows[link_indexes], self.rules)
        return [
            AmbiguousLink(link, get_title(titles, node))
            for link, node in zip(links, page.targets[link_indexes].tolist(), strict=False)
            if not self.conventions.is_deliberate(link.target)
        ]

    def find_labeled_links(self, labeled_pages: Sequence[LabeledPage]) -> list[PageLinks]:
        """Return each page with those of its ambiguous links that have a label."""
        pages = self.parse_pages(
            [page.title for page in labeled_pages], [page.text for page in labeled_pages]
        )
        starts = ({label.start for label in page.links} for page in labeled_pages)
        return [
            (page, [link for link in self.extract_ambiguous_links(page) if link.link.start in label_starts])
            for page, label_starts in zip(pages, starts, strict=True)
        ]

    def make_pages(self, pages: Sequence[ParsedPage], excluded_links: Array) -> Pages:
        """Return the batch of `pages`, in which the links at indexes `excluded_links` are not evidence."""
        nodes, tokens = (
            np.array([page.node for page in pages], np.int32),
            [page.scan.words.tokens for page in pages],
        )
        batch = Pages(
            nodes,
            get_articles(self.tables, nodes),
            lengths_to_offsets(np.array(list(map(len, tokens)))),
            np.concatenate(tokens),
            lengths_to_offsets(np.array([len(page.targets) for page in pages])),
            np.concatenate([page.targets for page in pages]),
            np.concatenate([page.scan.anchor_spans for page in pages]),
            np.concatenate([page.scan.anchor_keys for page in pages]),
        )
        return exclude_links(self.tables, batch, excluded_links)

    def compute_link_features(
        self, requests: Sequence[PageLinks], with_support: bool
    ) -> tuple[QueryBatch, Features]:
        """Return one query for each link of `requests`, none of which may be empty, and their features.

        Raises `ValueError` if a link is not in its page.
        """
        query_links, link_senses, is_excluded = [], [], list[bool]()
        for page, ambiguous_links in requests:
            query_links.append(len(is_excluded) + _find_link_indexes(page, ambiguous_links))
            ambiguous_targets = {ambiguous_link.link.target for ambiguous_link in ambiguous_links}
            is_excluded += map(ambiguous_targets.__contains__, page.scan.targets)
            page_senses = self._get_link_senses(ambiguous_links)
            check_candidate_count(page_senses)
            link_senses += page_senses
        pages = self.make_pages([page for page, _ in requests], np.flatnonzero(is_excluded))
        batch = make_link_queries(pages, np.concatenate(query_links), link_senses)
        title_lines = encode_lines(page.title for page, _ in requests)
        return batch, compute_features(self.tables, pages, title_lines, batch, with_support=with_support)

    def _get_link_senses(self, ambiguous_links: Sequence[AmbiguousLink]) -> list[Senses]:
        """Return the senses of each link: from its live entries if it has any, or else from the dump."""
        # Links to one dab page share one `entries` object, which is resolved once.
        live_links = {(link.dab_page, id(link.entries)): link for link in ambiguous_links}
        live_senses = {
            key: resolve_senses(
                self.tables.titles, link.dab_page, link.entries, link.redirects or {}, link.old_titles
            )
            for key, link in live_links.items()
            if link.entries is not None
        }
        return [
            live_senses.get((link.dab_page, id(link.entries))) or self._get_dump_senses(link.dab_page)
            for link in ambiguous_links
        ]

    def _resolve_dump_senses(self, dab_page: str) -> Senses:
        return resolve_senses(self.tables.titles, dab_page, self._get_dump_entries(dab_page), {})


def _find_link_indexes(page: ParsedPage, ambiguous_links: Sequence[AmbiguousLink]) -> Array:
    link_starts = to_char_offsets(page.text, page.scan.data, page.scan.link_rows[:, START])
    query_starts = [ambiguous_link.link.start for ambiguous_link in ambiguous_links]
    link_indexes = link_starts.searchsorted(query_starts)
    if not len(link_starts) or link_starts.take(link_indexes, mode="clip").tolist() != query_starts:
        raise ValueError("`ambiguous_links` has a link that is not in the page's text.")
    return link_indexes

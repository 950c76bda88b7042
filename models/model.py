"""A trained model, which ranks the targets of ambiguous links and proposes new links."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from models.core.arrays import load_table
from models.core.errors import DabsmithError
from models.core.locks import hold_shared_lock
from models.corpus.tables import load_tables
from models.corpus.titles import get_title
from models.labels import LabeledPage
from models.lttm.inference import find_top_targets
from models.manifest import MANIFEST_FILE_NAME, make_damaged_model_error, read_manifest
from models.mentions.phrases import Phrases
from models.mentions.proposals import propose_page_links
from models.ranking.explanations import CandidateBuilder
from models.ranking.feedback.contexts import compute_context
from models.ranking.index import CorpusIndex, PageLinks, ParsedPage, batch_pages
from models.ranking.ranker import Ranker, Task, apply_ranker, get_ranker_directory
from models.ranking.uncertain_entries import add_unranked_entries, mark_attested_entries
from models.suggestions import AmbiguousLink, NewLink, RankingRequest, Suggestion
from models.wikitext.links import Link, parse_redirect


class Model(CorpusIndex):
    """Immutable after loading, and so thread-safe."""

    def __init__(self, directory: Path | str) -> None:
        """Load the model in `directory`. Raises `DabsmithError` if it is missing or damaged."""
        self.directory = Path(directory)
        self.manifest = read_manifest(self.directory)
        # Prevents pruning: on NFS, a read from a mapped file that another host deleted kills the process.
        hold_shared_lock(self.directory / MANIFEST_FILE_NAME, self)
        self.get_ranker = cache(self._load_ranker)
        try:
            super().__init__(load_tables(self.directory), self.manifest.rules, self.manifest.conventions)
            self._phrases = load_table(self.directory, Phrases) if self.manifest.mentions else None
            self.get_ranker("links", "full")
        except FileNotFoundError, ValueError, EOFError:
            raise make_damaged_model_error(self.directory) from None

    def find_ambiguous_links(self, title: str, text: str) -> list[AmbiguousLink]:
        """Return the links in `text` to pages that were dab pages in the dump, except deliberate ones."""
        return self.extract_ambiguous_links(self.parse_page(title, text))

    def suggest_targets(self, title: str, text: str, with_reasons: bool = True) -> list[Suggestion]:
        """Return a suggestion for each link that `find_ambiguous_links` would return."""
        page = self.parse_page(title, text)
        return self._rank_parsed_pages([(page, self.extract_ambiguous_links(page))], with_reasons)[0]

    def suggest_for_labels(self, pages: Iterable[LabeledPage]) -> Iterator[list[Suggestion]]:
        """Yield each page's suggestions, without reasons, for the labeled ones of its ambiguous links."""
        for batch in batch_pages(pages):
            yield from self._rank_parsed_pages(self.find_labeled_links(batch), with_reasons=False)

    def rank_candidates(
        self,
        title: str,
        text: str,
        ambiguous_links: Sequence[AmbiguousLink],
        with_reasons: bool = True,
        ranker: Ranker | None = None,
    ) -> list[Suggestion]:
        """Return a suggestion for each of `ambiguous_links`, which must be links in `text`.

        `ranker` replaces the model's own, here and in `propose_links`.
        """
        if not ambiguous_links:
            return []
        return self._rank_parsed_pages(
            [(self.parse_page(title, text), ambiguous_links)], with_reasons, ranker
        )[0]

    def rank_pages(
        self, pages: Iterable[RankingRequest], with_reasons: bool = True
    ) -> Iterator[list[Suggestion]]:
        """Yield `rank_candidates` for each of `pages`, which is much faster than one call for each."""
        for batch in batch_pages(pages):
            titles, texts, links = zip(*batch, strict=True)
            yield from self._rank_parsed_pages(
                list(zip(self.parse_pages(titles, texts), links, strict=True)), with_reasons
            )

    def compute_context(self, title: str, text: str, link: Link) -> bytes:
        """Return the tokens by which `models.ranking.feedback` compares `link` with labeled links."""
        return compute_context(title, text, link)

    def propose_links(
        self, title: str, text: str, all_mentions: bool = False, limit: int = 10, ranker: Ranker | None = None
    ) -> list[NewLink]:
        """Return the `limit` most confident links that the style rules allow, in page order.

        With `all_mentions`, return every mention instead. Raises `DabsmithError` if the model was trained
        without mentions.
        """
        if self._phrases is None:
            raise DabsmithError(
                "This model was trained with --no-mentions: train it again without that option."
            )
        page = self.parse_page(title, text)
        if parse_redirect(text, self.rules) or (not all_mentions and self.get_dab_page(page.title)):
            return []
        ranker = ranker or self.get_ranker("mentions", "full")
        return propose_page_links(self, self._phrases, ranker, page, None if all_mentions else limit)

    def list_topics(self, target_count: int) -> list[tuple[float, list[str]]]:
        """Return each nonempty topic's share of links and its top `target_count` titles, largest first."""
        lttm, titles = self.tables.lttm, self.tables.titles
        shares = (lttm.topic_totals / max(lttm.topic_totals.sum(), 1)).tolist()
        top_titles = [
            [get_title(titles, node) for node in nodes.tolist()]
            for nodes in find_top_targets(lttm, target_count)
        ]
        topics = zip(shares, top_titles, strict=True)
        return sorted(((share, targets) for share, targets in topics if share), reverse=True)

    def _rank_parsed_pages(
        self, requests: Sequence[PageLinks], with_reasons: bool, ranker: Ranker | None = None
    ) -> list[list[Suggestion]]:
        if not any(links for _, links in requests):
            return [[] for _ in requests]
        batch, features = self.compute_link_features(
            [request for request in requests if request[1]], with_reasons
        )
        scores = apply_ranker(
            ranker or self.get_ranker("links", "full"), features.values, features.pairs.starts
        )
        builder = CandidateBuilder(self.tables.titles, batch, features, scores)
        count_anchor_links, confidences = (
            cache(self.count_anchor_links),
            enumerate(scores.confidences.tolist()),
        )

        def build_suggestion(page: ParsedPage, link: AmbiguousLink) -> Suggestion:
            query, confidence = next(confidences)
            suggestion = Suggestion(
                link.link, link.dab_page, confidence, builder.build_candidates(page.scan, query)
            )
            entries = self._get_dump_entries(link.dab_page) if link.entries is None else link.entries
            return mark_attested_entries(
                add_unranked_entries(suggestion, entries), entries, count_anchor_links
            )

        return [[build_suggestion(page, link) for link in links] for page, links in requests]

    def _load_ranker(self, task: Task, variant: str) -> Ranker:
        return load_table(get_ranker_directory(self.directory, task, variant), Ranker)

"""Ranked `Candidate` objects, with the links and words that contributed most to their features."""

from collections.abc import Iterator

from models.corpus.titles import Titles
from models.ranking.features.matrix import Features, list_candidate_titles
from models.ranking.queries import QueryBatch
from models.ranking.ranker import Scores
from models.ranking.support import Support
from models.suggestions import Candidate
from models.wikitext.page_scan import ScannedPage

_MAX_REASONS = 3
_MAX_LINKS_BEFORE_WORDS = 2
_MIN_WORD_BYTES = 3


class CandidateBuilder:
    """Converts a batch's arrays to lists once, since reading an array's elements singly is slow."""

    def __init__(self, titles: Titles, batch: QueryBatch, features: Features, scores: Scores) -> None:
        self._entries, self._features = batch.entries, features
        self._titles = list_candidate_titles(titles, batch, features.pairs)
        self._starts, self._entry_indexes = (
            features.pairs.starts.tolist(),
            features.pairs.entry_indexes.tolist(),
        )
        self._order, self._probabilities = scores.order.tolist(), scores.probabilities.tolist()

    def build_candidates(self, page: ScannedPage, query: int) -> tuple[Candidate, ...]:
        """Return the candidates of `query`, best first. They have reasons if the features have support."""
        pairs = range(self._starts[query], self._starts[query + 1])
        has_support = len(self._features.link_support.items) > 0
        reasons = _find_reasons(self._features, page, pairs) if has_support else [()] * len(pairs)
        candidates = []
        for pair in self._order[pairs.start : pairs.stop]:
            section, description, is_listed = "", "", self._entry_indexes[pair] >= 0
            if is_listed:
                entry = self._entries[self._entry_indexes[pair]]
                section, description = entry.section, entry.description
            title, probability = self._titles[pair], self._probabilities[pair]
            candidates.append(
                Candidate(title, probability, section, is_listed, description, reasons[pair - pairs.start])
            )
        return tuple(candidates)


def _find_reasons(features: Features, page: ScannedPage, pairs: range) -> list[tuple[str, ...]]:
    """Return the reasons for each of `pairs`: its top links, then words not in their titles, then links."""
    reasons = []
    for link_indexes, token_indexes in zip(
        _find_distinctive_items(features.link_support, pairs),
        _find_distinctive_items(features.word_support, pairs),
        strict=True,
    ):
        titles = [page.targets[link_index] for link_index in link_indexes]
        folded_titles = " ".join(titles[:_MAX_LINKS_BEFORE_WORDS]).casefold()
        words = [_get_token_text(page, token_index) for token_index in token_indexes]
        distinct_words = {word.casefold(): word for word in reversed(words)}
        word_reasons = [
            word
            for folded_word, word in reversed(distinct_words.items())
            if folded_word not in folded_titles and len(word.encode()) >= _MIN_WORD_BYTES
        ]
        pair_reasons = [f"[[{title}]]" for title in titles]
        pair_reasons[_MAX_LINKS_BEFORE_WORDS:_MAX_LINKS_BEFORE_WORDS] = word_reasons
        reasons.append(tuple(pair_reasons[:_MAX_REASONS]))
    return reasons


def _find_distinctive_items(support: Support, pairs: range) -> Iterator[list[int]]:
    """For each of `pairs`, yield the items that support it more than any other, by descending margin."""
    rows = slice(pairs.start, pairs.stop)
    supports = [
        list(zip(items, strengths, strict=True))
        for items, strengths in zip(
            support.items[rows].tolist(), support.strengths[rows].tolist(), strict=True
        )
    ]
    top_two_strengths: dict[int, tuple[float, float]] = {}
    for pair_support in supports:
        for item, strength in pair_support:
            highest, second_highest = top_two_strengths.get(item, (0.0, 0.0))
            top_two_strengths[item] = max(highest, strength), max(second_highest, min(highest, strength))
    for pair_support in supports:
        margins = {
            item: strength - top_two_strengths[item][1] for item, strength in pair_support if item >= 0
        }
        yield sorted((item for item in margins if margins[item] > 0), key=margins.__getitem__, reverse=True)


def _get_token_text(page: ScannedPage, token_index: int) -> str:
    data = page.data[page.words.starts[token_index] : page.words.ends[token_index]]
    return data.tobytes().decode(errors="replace").replace("]", "")

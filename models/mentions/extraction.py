"""Mention extraction (the best non-overlapping set of frequently linked phrases), and mention features."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, get_group_indexes
from models.core.hashing import NEWLINE, get_count
from models.core.kernels import kernel
from models.corpus.anchors import Anchors
from models.corpus.graph import Links
from models.corpus.tables import Tables
from models.mentions.phrases import ANCHOR_ROW, Phrases, find_phrases
from models.ranking.features.matrix import FEATURE_NAMES, Features, compute_features
from models.ranking.pages import SPAN_END, SPAN_START, Pages, count_article_values
from models.ranking.queries import HiddenNodes, Queries, QueryBatch
from models.wikitext.tokenizer import CAPITALIZED, GAP_JOINER, GAP_MASK, IN_LINK, IN_PROSE

MENTION_FEATURE_NAMES = (
    *FEATURE_NAMES,
    "link_probability",
    "occurrence_count",
    "token_count",
    "target_count",
    "name_split_count",
    "is_capitalized",
)
_MAX_CANDIDATES = 6
_MIN_LINK_PROBABILITY = 0.01
_MIN_NAME_PROBABILITY = 0.15
"""A phrase with this link probability is a name, and no part of it can be a mention."""
_TITLE_PSEUDOCOUNT = 0.3
"""The link count of a phrase that is a page's title but no link's anchor."""


class Mentions(NamedTuple):
    spans: Array
    """Indexes into `Pages.tokens`."""
    anchor_rows: Array
    link_probabilities: Array
    target_counts: Array
    name_split_counts: Array
    """How many of the span's two boundaries are between two capitalized words."""

    def select_rows(self, mask: Array) -> Mentions:
        return Mentions._make(column[mask] for column in self)


def find_mentions(tables: Tables, phrases: Phrases, pages: Pages, positions: Array | None = None) -> Mentions:
    """Return the mentions in the unlinked prose of `pages`, in order.

    If `positions` is given, search only those indexes of `pages.tokens`.
    """
    tokens = pages.tokens
    positions = np.arange(len(tokens)) if positions is None else positions
    positions = positions[tokens[positions] & (IN_PROSE | IN_LINK) == IN_PROSE]
    matches = find_phrases(tokens, positions, tables.anchors.keys, phrases.prefix_filter)
    starts, ends = matches[:, SPAN_START], matches[:, SPAN_END]
    match_starts = starts.searchsorted(pages.token_starts)
    probabilities, target_counts = _compute_link_probabilities(
        tables.anchors, tables.links, phrases.occurrence_counts, pages.articles, match_starts, matches
    )
    mentions = Mentions(matches[:, :ANCHOR_ROW], matches[:, ANCHOR_ROW], probabilities, target_counts, starts)
    mentions = mentions.select_rows(probabilities >= _MIN_LINK_PROBABILITY)
    starts, ends = mentions.spans.T
    name_split_counts = 1 * _is_name_gap(tokens, starts) + _is_name_gap(tokens, ends)
    is_unlinked_prose = positions.searchsorted(ends) - positions.searchsorted(starts) == ends - starts
    is_name_fragment = (ends - starts == 1) & (name_split_counts > 0)
    mentions = mentions._replace(name_split_counts=name_split_counts).select_rows(
        is_unlinked_prose & ~is_name_fragment
    )
    mentions = mentions.select_rows(~_is_inside_name(mentions))
    lengths = mentions.spans[:, SPAN_END] - mentions.spans[:, SPAN_START]
    scores = lengths * mentions.link_probabilities / mentions.target_counts
    return mentions.select_rows(
        select_disjoint_spans(np.ascontiguousarray(mentions.spans), scores, len(tokens))
    )


def _is_name_gap(tokens: Array, boundaries: Array) -> Array:
    """Return whether each token boundary is between two capitalized words that do not start a sentence."""
    before, after = tokens.take([boundaries - 1, boundaries], mode="clip")
    return (
        _is_capitalized_mid_sentence(before)
        & _is_capitalized_mid_sentence(after)
        & (boundaries < len(tokens))
    )


def _is_capitalized_mid_sentence(tokens: Array) -> Array:
    return (tokens & CAPITALIZED > 0) & (tokens & GAP_MASK <= GAP_JOINER)


def _is_inside_name(mentions: Mentions) -> Array:
    """Return whether each mention is contained in a longer one that reaches `_MIN_NAME_PROBABILITY`."""
    starts, ends = mentions.spans.T
    order = np.lexsort((-ends, starts))
    name_ends = np.where(mentions.link_probabilities >= _MIN_NAME_PROBABILITY, ends, 0)[order]
    is_inside = np.zeros(len(order), bool)
    is_inside[order[1:]] = np.maximum.accumulate(name_ends)[:-1] >= ends[order[1:]]
    return is_inside


@kernel
def _compute_link_probabilities(
    anchors: Anchors, links: Links, occurrence_counts: Array, articles: Array, starts: Array, matches: Array
) -> tuple[Array, Array]:
    """Return each match's links / occurrences and its number of targets, excluding its own page's links.

    `matches[starts[i]:starts[i + 1]]` are on `articles[i]`.
    """
    probabilities, target_counts = np.empty(len(matches)), np.empty(len(matches), np.int32)
    for page in range(len(articles)):
        own_anchor_row_counts = count_article_values(links.starts, links.rows, articles[page])
        for index in range(starts[page], starts[page + 1]):
            first_row = row = matches[index, ANCHOR_ROW]
            link_count, own_link_count, target_count = 0.0, 0, 0
            while row < len(anchors.keys) and anchors.keys[row] == anchors.keys[first_row]:
                own_row_count = get_count(own_anchor_row_counts, row)
                own_link_count += own_row_count
                link_count += (
                    anchors.counts[row] - own_row_count if anchors.counts[row] else _TITLE_PSEUDOCOUNT
                )
                target_count += anchors.counts[row] > own_row_count or anchors.counts[row] == 0
                row += 1
            occurrence_count = max(occurrence_counts[first_row] - own_link_count, link_count)
            probabilities[index] = link_count / (occurrence_count + 1)
            target_counts[index] = max(target_count, 1)
    return probabilities, target_counts


@kernel
def select_disjoint_spans(spans: Array, scores: Array, token_count: int) -> Array:
    """Return a mask of the non-overlapping `spans` with the maximum total score. `spans` is sorted by start.

    This is weighted interval scheduling, solved exactly from the right: the best total from a position is the
    larger of that from the next position, and a span's score plus the best total from its end.
    """
    best_totals, best_spans = np.zeros(token_count + 1), np.empty(token_count + 1, np.int64)
    span = len(spans) - 1
    for position in range(token_count - 1, -1, -1):
        best_totals[position], best_spans[position] = best_totals[position + 1], -1
        while span >= 0 and spans[span, SPAN_START] == position:
            total = scores[span] + best_totals[spans[span, SPAN_END]]
            if total > best_totals[position]:
                best_totals[position], best_spans[position] = total, span
            span -= 1
    mask, position = np.zeros(len(spans), np.bool_), 0
    while position < token_count:
        if best_spans[position] >= 0:
            mask[best_spans[position]] = True
        position = spans[best_spans[position], SPAN_END] if best_spans[position] >= 0 else position + 1
    return mask


def compute_mention_features(
    tables: Tables,
    phrases: Phrases,
    pages: Pages,
    title_lines: Array,
    mentions: Mentions,
    hidden_nodes: HiddenNodes | None = None,
    with_support: bool = False,
) -> tuple[QueryBatch, Features]:
    """Return one query for each of `mentions`, and a row of `MENTION_FEATURE_NAMES` for each pair."""
    spans, keys = mentions.spans, tables.anchors.keys[mentions.anchor_rows]
    page_starts = spans[:, SPAN_START].searchsorted(pages.token_starts)
    page_spans = (spans - pages.token_starts[get_group_indexes(page_starts), None]).astype(
        np.int32, order="C"
    )
    queries = Queries(
        page_starts, page_spans, keys, keys, np.zeros(len(keys) + 1, np.int64), np.empty(0, np.int32)
    )
    batch = QueryBatch(queries, (), np.full(len(keys), NEWLINE, np.uint8), _MAX_CANDIDATES)
    features = compute_features(tables, pages, title_lines, batch, hidden_nodes, with_support)
    phrase_columns = (
        np.log(mentions.link_probabilities),
        np.log1p(phrases.occurrence_counts[mentions.anchor_rows]),
        np.log(spans[:, SPAN_END] - spans[:, SPAN_START]),
        np.log(mentions.target_counts),
        mentions.name_split_counts,
        _is_capitalized_mid_sentence(pages.tokens[spans[:, SPAN_START]]),
    )
    phrase_values = np.array(phrase_columns, np.float32).T[features.pairs.query_indexes]
    return batch, features._replace(values=np.hstack([features.values, phrase_values]))

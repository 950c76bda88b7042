"""New-link proposals for a page, filtered by language-independent rules from the Manual of Style."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from models.core.arrays import Array
from models.corpus.tables import Tables
from models.corpus.titles import ARTICLE, get_page_kinds
from models.mentions.extraction import Mentions, compute_mention_features, find_mentions
from models.mentions.phrases import Phrases, is_adjacent_to_number
from models.ranking.explanations import CandidateBuilder
from models.ranking.index import CorpusIndex, ParsedPage
from models.ranking.pages import SPAN_END, SPAN_START
from models.ranking.queries import compute_name_key
from models.ranking.ranker import Ranker, apply_ranker
from models.suggestions import Candidate, NewLink
from models.wikitext.links import to_char_offsets
from models.wikitext.tokenizer import NUMERIC, SPELLING_BITS, encode_lines

_MIN_CONFIDENCE = 0.8
_MIN_LINK_PROBABILITY = 0.08
_MAX_DATE_TOKENS = 6
_MAX_NUMBER_ADJACENT_SHARE = 0.35
"""A phrase that is next to a number more often than this is a month or a unit."""
_COMMON_TARGET_SHARE, _MIN_COMMON_TARGET_INLINKS = 0.01, 200
"""A target with at least this share and this number of articles as inlinks, such as a country, is skipped."""

_MARKUP_PATTERN = re.compile(r"[\[\]{}<>|]|''")
_NON_PROSE_PATTERN = re.compile(
    r"""^[*#:;!|\ ].*            # lists, indented and preformatted lines
    | '''.*?(?:'''|$)            # bold text, which is the page's own name
    | "[^"\n]*+"? | [“„][^“”„\n]*+[“”]? | «[^«»\n]*+»? | »[^«»\n]*+« | [「『][^」』\n]*+""",
    re.M | re.X,
)
_ITALICS_PATTERN = re.compile(r"(?<!')''(?!') *+(.*?)(?:''|$)", re.M)


def propose_page_links(
    index: CorpusIndex, phrases: Phrases, ranker: Ranker, page: ParsedPage, limit: int | None
) -> list[NewLink]:
    """Return the `limit` most confident links that the style rules allow, in page order.

    If `limit` is None, return every mention, without reasons.
    """
    tables, text, words = index.tables, page.text, page.scan.words
    pages = index.make_pages([page], np.empty(0, np.int64))
    mentions = find_mentions(tables, phrases, pages)
    byte_spans = np.stack(
        [words.starts[mentions.spans[:, SPAN_START]], words.ends[mentions.spans[:, SPAN_END] - 1]], axis=1
    )
    char_spans = to_char_offsets(text, page.scan.data, byte_spans)
    mask = np.array([not _MARKUP_PATTERN.search(text, *span) for span in char_spans.tolist()], bool)
    # The page's own name refers to the page, whatever it links to on other pages.
    name_key = compute_name_key(page.title)
    mask &= tables.anchors.keys[mentions.anchor_rows] >> SPELLING_BITS != name_key >> SPELLING_BITS
    if limit is not None:
        mask &= _is_linkable_phrase(phrases, words.tokens, mentions) & _is_in_prose(text, char_spans)
    if not mask.any():
        return []

    mentions, spans = mentions.select_rows(mask), char_spans[mask].tolist()
    batch, features = compute_mention_features(
        tables, phrases, pages, encode_lines([page.title]), mentions, with_support=limit is not None
    )
    starts = features.pairs.starts
    scores = apply_ranker(ranker, features.values, starts)
    queries = np.flatnonzero(np.diff(starts))
    if limit is not None:
        top_nodes = features.pairs.nodes[scores.order[starts[queries]]]
        confidences = scores.confidences[queries]
        eligible_indexes = _select_first_mentions(tables, page, top_nodes, confidences)
        queries = queries[sorted(sorted(eligible_indexes, key=confidences.item, reverse=True)[:limit])]
    builder, confidences = (
        CandidateBuilder(tables.titles, batch, features, scores),
        scores.confidences.tolist(),
    )
    return [
        _make_new_link(text, spans[query], confidences[query], builder.build_candidates(page.scan, query))
        for query in queries.tolist()
    ]


def _is_linkable_phrase(phrases: Phrases, tokens: Array, mentions: Mentions) -> Array:
    """Return whether each mention reaches `_MIN_LINK_PROBABILITY`, and is not a date or a unit."""
    starts, ends = mentions.spans.T
    number_counts = np.concatenate([[0], np.cumsum(tokens & NUMERIC > 0)])
    is_date = (number_counts[ends] > number_counts[starts]) & (ends - starts <= _MAX_DATE_TOKENS)
    adjacent_counts = phrases.number_adjacent_counts[mentions.anchor_rows]
    occurrence_counts = phrases.occurrence_counts[mentions.anchor_rows]
    is_unit = adjacent_counts > _MAX_NUMBER_ADJACENT_SHARE * occurrence_counts + 2
    is_quantity = is_adjacent_to_number(tokens, starts, starts) & (ends - starts == 1) & (adjacent_counts > 2)
    return (mentions.link_probabilities >= _MIN_LINK_PROBABILITY) & ~(is_date | is_unit | is_quantity)


def _is_in_prose(text: str, char_spans: Array) -> Array:
    """Return whether each span is outside lists, bold text and quotations.

    Italic text is the title of a work, so a span inside it must cover all of it.
    """
    is_excluded = np.zeros(len(text) + 1, bool)
    for match in _NON_PROSE_PATTERN.finditer(text):
        is_excluded[match.start() : match.end()] = True
    span_set = set(map(tuple, char_spans.tolist()))
    for match in _ITALICS_PATTERN.finditer(text):
        is_excluded[slice(*match.span(1))] |= match.span(1) not in span_set
    return ~(is_excluded[char_spans[:, SPAN_START]] | is_excluded[char_spans[:, SPAN_END] - 1])


def _select_first_mentions(
    tables: Tables, page: ParsedPage, top_nodes: Array, confidences: Array
) -> Iterator[int]:
    """Yield the index of the first mention of each unlinked article, if it reaches `_MIN_CONFIDENCE`.

    `top_nodes` has the top candidate of each mention.
    """
    inlink_limit = max(_COMMON_TARGET_SHARE * len(tables.links.starts), _MIN_COMMON_TARGET_INLINKS)
    is_article = get_page_kinds(tables.titles, top_nodes) == ARTICLE
    mask = is_article & (tables.inlinks.article_counts[top_nodes] < inlink_limit)
    excluded_nodes = {page.node, *page.targets.tolist()}
    for mention in np.flatnonzero(mask).tolist():
        if top_nodes.item(mention) not in excluded_nodes:
            excluded_nodes.add(top_nodes.item(mention))
            if confidences[mention] >= _MIN_CONFIDENCE:
                yield mention


def _make_new_link(
    text: str, span: Sequence[int], confidence: float, candidates: tuple[Candidate, ...]
) -> NewLink:
    """Extend `span` over the top title's trailing punctuation, as in "Washington, D.C." or "Oklahoma!"."""
    (start, end), title = span, candidates[0].title
    if text.startswith(title, start) and not any(map(str.isalnum, title[end - start :])):
        end = max(end, start + len(title))
    return NewLink(start, end, text[start:end], confidence, candidates)

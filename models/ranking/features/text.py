"""Text features: the similarity of the page, and of the words near a query, to a candidate's texts."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, to_int64
from models.core.hashing import SLOT_KEY, SLOT_VALUE, find_slot, make_hash_table
from models.core.kernels import inline_kernel, kernel, prefetch, private_kernel
from models.corpus.graph import Inlinks
from models.corpus.vocabulary import WEIGHT_BITS, WEIGHT_SCALE, WORD_ID_BITS, Vocabulary, WordVectors, get_idf
from models.ranking.pages import SPAN_END, SPAN_START, Page, Pages, compute_distance_weight, get_page
from models.ranking.queries import Pairs, Queries
from models.ranking.support import MIN_REASON_IDF, Support, record_support
from models.wikitext.tokenizer import IN_LEAD, WORD_SHIFT, get_word_bucket

PAGE_TEXT_FEATURES = ("article_cosine", "best_citing_text", "mean_citing_text")
_PAGE_COLUMN_COUNT = len(PAGE_TEXT_FEATURES)
_ARTICLE_COSINE = PAGE_TEXT_FEATURES.index("article_cosine")
_BEST_CITING_TEXT = PAGE_TEXT_FEATURES.index("best_citing_text")
_MEAN_CITING_TEXT = PAGE_TEXT_FEATURES.index("mean_citing_text")

_MATCH_FEATURES = (
    "word_count",
    "share_on_page",
    "max_idf_on_page",
    "weight_on_page",
    "nearest",
    "near_share",
    "lead_share",
)
"""Computed for the words of a candidate's title, and again for those of its whole entry."""
_MATCH_COLUMN_COUNT = len(_MATCH_FEATURES)
_WORD_COUNT = _MATCH_FEATURES.index("word_count")
_SHARE_ON_PAGE = _MATCH_FEATURES.index("share_on_page")
_MAX_IDF_ON_PAGE = _MATCH_FEATURES.index("max_idf_on_page")
_WEIGHT_ON_PAGE = _MATCH_FEATURES.index("weight_on_page")
_NEAREST = _MATCH_FEATURES.index("nearest")
_NEAR_SHARE = _MATCH_FEATURES.index("near_share")
_LEAD_SHARE = _MATCH_FEATURES.index("lead_share")

WINDOW_TEXT_FEATURES = (
    "window_cosine",
    "page_title_in_article",
    "page_title_in_title",
    "anchor_in_title",
    *(f"title_{name}" for name in _MATCH_FEATURES),
    *(f"entry_{name}" for name in _MATCH_FEATURES),
)
_TEXT_FEATURES = (*PAGE_TEXT_FEATURES, *WINDOW_TEXT_FEATURES)
_COLUMN_COUNT = len(_TEXT_FEATURES)
_WINDOW_COSINE = _TEXT_FEATURES.index("window_cosine")
_PAGE_TITLE_IN_ARTICLE = _TEXT_FEATURES.index("page_title_in_article")
_PAGE_TITLE_IN_TITLE = _TEXT_FEATURES.index("page_title_in_title")
_ANCHOR_IN_TITLE = _TEXT_FEATURES.index("anchor_in_title")
_FIRST_MATCH_COLUMN = _TEXT_FEATURES.index(f"title_{_MATCH_FEATURES[0]}")

_MAX_CITING_ARTICLES = 16
_MAX_TOP_WORDS = 96
_WINDOW_SIZE = 60
"""The number of tokens on each side of a query."""


class TextTables(NamedTuple):
    vocabulary: Vocabulary
    inlinks: Inlinks
    node_articles: Array


class Lines(NamedTuple):
    """The tokenized titles and descriptions of a batch. Line `i` is `tokens[starts[i] : starts[i + 1]]`."""

    tokens: Array
    starts: Array
    pair_lines: Array
    """The line of each pair's title. The next line is its description, if the candidate is listed."""
    first_dab_line: int
    first_title_line: int
    """Where the dab page of each query begins, and the title of each page."""


class _PageWords(NamedTuple):
    """The distinct words of one page. The arrays by word end with a 0, which index -1 (absent) selects."""

    slots: Array
    """A hash table from a word ID to its index."""
    weights: Array
    title_weights: Array
    """The IDF of the words that are in the page's title."""
    is_in_lead: Array
    first_positions: Array
    idf: Array
    token_word_indexes: Array


@kernel(fastmath=True, error_model="numpy")
def compute_text_features(
    tables: TextTables,
    pages: Pages,
    vectors: WordVectors,
    queries: Queries,
    pairs: Pairs,
    node_order: Array,
    lines: Lines,
    support: Support,
) -> Array:
    """Return a row of `PAGE_TEXT_FEATURES` and `WINDOW_TEXT_FEATURES` for each pair.

    `node_order` sorts each page's pairs by node.
    """
    features = np.zeros((len(pairs.nodes), _COLUMN_COUNT), np.float32)
    for page_index in range(len(pages.nodes)):
        page, title_line = get_page(pages, page_index), lines.first_title_line + page_index
        title = lines.tokens[lines.starts[title_line] : lines.starts[title_line + 1]]
        words = _index_words(vectors, page_index, pages.token_starts[page_index], page.tokens, title)
        page_order = node_order[pairs.page_starts[page_index] : pairs.page_starts[page_index + 1]]
        _fill_page_columns(tables, page.article, words, pairs.nodes, page_order, features)
        query_range = range(queries.page_starts[page_index], queries.page_starts[page_index + 1])
        _fill_window_columns(
            tables, page, title, words, query_range, queries, pairs, lines, support, features
        )
    return features


@private_kernel
def _find_word(slots: Array, word_id: int) -> int:
    return slots[find_slot(slots, word_id), SLOT_VALUE]


@inline_kernel
def _index_words(
    vectors: WordVectors, page: int, first_token: int, tokens: Array, title: Array
) -> _PageWords:
    first_word, word_count = vectors.starts[page], vectors.starts[page + 1] - vectors.starts[page]
    slots = make_hash_table(4 * word_count)
    weights, title_weights = np.zeros(word_count + 1, np.float32), np.zeros(word_count + 1, np.float32)
    is_in_lead, first_positions = np.zeros(word_count, np.float32), np.empty(word_count, np.int64)
    idf, token_word_indexes = vectors.idf[first_word:], np.empty(len(tokens), np.uint32)
    for word in range(word_count):
        word_id = to_int64(vectors.ids[first_word + word])
        slot = find_slot(slots, word_id)
        slots[slot, SLOT_KEY], slots[slot, SLOT_VALUE] = word_id, word
        weights[word] = vectors.weights[first_word + word]
    for position in range(len(tokens) - 1, -1, -1):
        word_index = np.uint32(vectors.token_word_indexes[first_token + position] - first_word)
        token_word_indexes[position], first_positions[word_index] = word_index, position
        is_in_lead[word_index] = tokens[position] & IN_LEAD != 0
    for token in title:
        title_word = _find_word(slots, get_word_bucket(token, WORD_ID_BITS))
        if title_word >= 0:
            title_weights[title_word] = idf[title_word]
    return _PageWords(slots, weights, title_weights, is_in_lead, first_positions, idf, token_word_indexes)


@private_kernel(fastmath=True, error_model="numpy")
def _compute_dot_product(
    vocabulary: Vocabulary, article: int, max_words: int, word_slots: Array, weights: Array
) -> float:
    """Return the dot product of the top `max_words` words of `article` with a `_PageWords` array."""
    start = vocabulary.starts[article]
    total = np.float32(0)
    for index in range(np.uint64(start), np.uint64(min(vocabulary.starts[article + 1], start + max_words))):
        packed_word = to_int64(vocabulary.words[index])
        weight = np.float32(packed_word & WEIGHT_SCALE)
        total += weights[_find_word(word_slots, packed_word >> WEIGHT_BITS)] * weight
    return float(total) / WEIGHT_SCALE


@inline_kernel
def _fill_page_columns(
    tables: TextTables, own_article: int, words: _PageWords, nodes: Array, node_order: Array, features: Array
) -> None:
    """Write the page's cosines with the candidate's article, and with a sample of those that link to it."""
    vocabulary, inlinks, node_articles = tables
    previous_pair = -1
    for pair in node_order:
        node = nodes[pair]
        if previous_pair >= 0 and nodes[previous_pair] == node:
            for column in range(_PAGE_COLUMN_COUNT):
                features[pair, column] = features[previous_pair, column]
        elif node >= 0:
            start, end, source_count = inlinks.starts[node], inlinks.starts[node + 1], 0
            sample = range(start, end, (end - start) // _MAX_CITING_ARTICLES + 1)
            for inlink in sample:
                prefetch(vocabulary.words, vocabulary.starts[inlinks.sources[inlink] >> 1])
            article = to_int64(node_articles[node])
            if article >= 0 and article != own_article:
                features[pair, _ARTICLE_COSINE] = _compute_dot_product(
                    vocabulary, article, len(vocabulary.words), words.slots, words.weights
                )
            for inlink in sample:
                source = inlinks.sources[inlink] >> 1
                if source != own_article:
                    cosine = _compute_dot_product(
                        vocabulary, source, to_int64(_MAX_TOP_WORDS), words.slots, words.weights
                    )
                    features[pair, _BEST_CITING_TEXT] = max(features[pair, _BEST_CITING_TEXT], cosine)
                    features[pair, _MEAN_CITING_TEXT] += cosine
                    source_count += 1
            features[pair, _MEAN_CITING_TEXT] /= source_count + 0.25
        previous_pair = pair


@private_kernel
def _contains_word(tokens: Array, start: int, end: int, token: int) -> bool:
    """Return whether any of `tokens[start:end]` has the same word as `token`."""
    has_match = False
    for position in range(start, end):
        has_match |= tokens[position] >> WORD_SHIFT == token >> WORD_SHIFT
    return has_match


@inline_kernel
def _fill_window_columns(
    tables: TextTables,
    page: Page,
    title: Array,
    words: _PageWords,
    query_range: range,
    queries: Queries,
    pairs: Pairs,
    lines: Lines,
    support: Support,
    features: Array,
) -> None:
    vocabulary, node_articles, token_word_indexes = (
        tables.vocabulary,
        tables.node_articles,
        words.token_word_indexes,
    )
    distance_weights = np.zeros(len(words.weights), np.float32)
    window_weights = np.zeros(len(words.weights), np.float32)
    for query in query_range:
        start, end = to_int64(queries.spans[query, SPAN_START]), to_int64(queries.spans[query, SPAN_END])
        window = range(max(start - _WINDOW_SIZE, 0), min(end + _WINDOW_SIZE, len(page.tokens)))
        for position in window:
            if position < start or position >= end:
                word_index = token_word_indexes[position]
                distance = start - position - 1 if position < start else position - end
                distance_weights[word_index] = max(
                    distance_weights[word_index], compute_distance_weight(distance)
                )
                window_weights[word_index] = distance_weights[word_index] * words.idf[word_index]
        dab_line = lines.first_dab_line + query
        dab_title_start, dab_title_end = lines.starts[dab_line], lines.starts[dab_line + 1]
        for pair in range(pairs.starts[query], pairs.starts[query + 1]):
            article = to_int64(node_articles[pairs.nodes[pair]] if pairs.nodes[pair] >= 0 else -1)
            if article >= 0 and article != page.article:
                features[pair, _WINDOW_COSINE] = _compute_dot_product(
                    vocabulary, article, len(vocabulary.words), words.slots, window_weights
                )
                features[pair, _PAGE_TITLE_IN_ARTICLE] = _compute_dot_product(
                    vocabulary, article, to_int64(_MAX_TOP_WORDS), words.slots, words.title_weights
                )
            # The entry features include the title, so they get weights even if training had no descriptions.
            for with_description in range(2):
                first_column = _FIRST_MATCH_COLUMN + _MATCH_COLUMN_COUNT * with_description
                line, total_idf = lines.pair_lines[pair], 0.5
                end_line = line + 1 + with_description * (pairs.entry_indexes[pair] >= 0)
                for position in range(lines.starts[line], lines.starts[end_line]):
                    token = lines.tokens[position]
                    if _contains_word(page.tokens, start, end, token):
                        features[pair, _ANCHOR_IN_TITLE] += (1 - with_description) / (end - start)
                    elif not _contains_word(lines.tokens, dab_title_start, dab_title_end, token):
                        word_id = get_word_bucket(token, WORD_ID_BITS)
                        idf, word = get_idf(vocabulary.idf, word_id), _find_word(words.slots, word_id)
                        features[pair, first_column + _WORD_COUNT] += 1
                        total_idf += idf
                        if not with_description and _contains_word(title, to_int64(0), len(title), token):
                            features[pair, _PAGE_TITLE_IN_TITLE] += idf
                        if word >= 0:
                            distance_weight, row = distance_weights[word], features[pair, first_column:]
                            row[_SHARE_ON_PAGE] += idf
                            row[_MAX_IDF_ON_PAGE] = max(row[_MAX_IDF_ON_PAGE], idf)
                            row[_WEIGHT_ON_PAGE] += words.weights[word]
                            row[_NEAREST] = max(row[_NEAREST], distance_weight * (1 + idf))
                            row[_NEAR_SHARE] += window_weights[word]
                            row[_LEAD_SHARE] += words.is_in_lead[word] * idf
                            if idf > MIN_REASON_IDF:
                                strength = idf * (1 + distance_weight)
                                record_support(support, pair, words.first_positions[word], strength)
                for column in _SHARE_ON_PAGE, _NEAR_SHARE, _LEAD_SHARE:
                    features[pair, first_column + column] /= total_idf
        for position in window:
            distance_weights[token_word_indexes[position]] = window_weights[token_word_indexes[position]] = 0

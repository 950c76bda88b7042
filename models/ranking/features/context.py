"""Context features: the similarity of a query's context to the contexts of the links to a candidate."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, to_int64
from models.core.kernels import inline_kernel, kernel
from models.corpus.contexts import (
    BUCKET_BITS,
    BUCKET_COUNT,
    CONTEXT_SIZE,
    POSITIONAL_COLUMN_COUNT,
    POSITIONAL_COLUMNS,
    Contexts,
    encode_context,
)
from models.corpus.vocabulary import WORD_ID_BITS, WordVectors
from models.ranking.pages import SPAN_END, SPAN_START, Pages, compute_distance_weight
from models.ranking.queries import Pairs, Queries
from models.ranking.support import MIN_REASON_IDF, Support, record_support

CONTEXT_FEATURES = (
    *POSITIONAL_COLUMNS,
    "count",
    "bag",
    "bag_cosine",
    "best_match",
    "page_cosine",
    "best_page_match",
)
_COLUMN_COUNT = len(CONTEXT_FEATURES)
_COUNT = CONTEXT_FEATURES.index("count")
_BAG = CONTEXT_FEATURES.index("bag")
_BAG_COSINE = CONTEXT_FEATURES.index("bag_cosine")
_BEST_MATCH = CONTEXT_FEATURES.index("best_match")
_PAGE_COSINE = CONTEXT_FEATURES.index("page_cosine")
_BEST_PAGE_MATCH = CONTEXT_FEATURES.index("best_page_match")

_QUERY_CONTEXT_SIZE = POSITIONAL_COLUMN_COUNT + 32
_MIN_REASON_LIFT = 4
"""A word is a reason only if it is this many times more frequent for the candidate than in the background."""
_SMOOTHING = 10.0
"""μ, the weight of the background distribution, as a number of contexts."""

# A *match* packs the comparison of one context with a query: a bit for each of the query's columns that the
# context has, and above those the sum of the page's weights for the context's bag, in fixed point.
_WEIGHT_SHIFT, _WEIGHT_UNIT = _QUERY_CONTEXT_SIZE, 2.0**-22
_CHUNK_SIZE = 512
_WORD_BUCKET_SHIFT = WORD_ID_BITS - BUCKET_BITS


class _Workspace(NamedTuple):
    query_context: Array
    positions: Array
    distance_weights: Array
    background: Array
    surprisals: Array
    hits: Array
    column_scores: Array
    """These seven are by column of the query's context. The last two are for the current group."""
    word_matches: Array
    """By word bucket: the match of a context that has only that word."""
    matches: Array
    match_scores: Array
    """For a chunk of the group's contexts."""


@kernel(fastmath=True, error_model="numpy")
def compute_context_features(
    contexts: Contexts,
    pages: Pages,
    vectors: WordVectors,
    queries: Queries,
    pairs: Pairs,
    context_groups: Array,
    support: Support,
) -> Array:
    """Return `CONTEXT_FEATURES` for each cell of `context_groups`, which has a row for each pair.

    A cell is an index into `Contexts.starts` (a node or a qualifier type), or -1.
    A positional column or a bag word scores as in naive Bayes: log((n_w + μ p_w) / ((n + μ) p_w)), where n_w
    of the group's n contexts have the word, and p_w is its background probability.
    """
    features = np.zeros((len(context_groups), context_groups.shape[1], _COLUMN_COUNT), np.float32)
    workspace = _allocate_workspace()
    query_context, word_matches = workspace.query_context, workspace.word_matches
    for page in range(len(pages.nodes)):
        tokens = pages.tokens[pages.token_starts[page] : pages.token_starts[page + 1]]
        word_indexes = vectors.token_word_indexes[pages.token_starts[page] :]
        for word in range(vectors.starts[page], vectors.starts[page + 1]):
            weight = to_int64(vectors.weights[word] / _WEIGHT_UNIT + 0.5)
            word_matches[vectors.ids[word] >> _WORD_BUCKET_SHIFT] = weight << _WEIGHT_SHIFT
        word_matches[0] = 0
        for query in range(queries.page_starts[page], queries.page_starts[page + 1]):
            start, end = to_int64(queries.spans[query, SPAN_START]), to_int64(queries.spans[query, SPAN_END])
            encode_context(tokens, word_indexes, vectors.idf, start, end, query_context, workspace.positions)
            bag_end = _prepare_query(contexts, start, end, workspace)
            for pair in range(pairs.starts[query], pairs.starts[query + 1]):
                for group_index in range(context_groups.shape[1]):
                    group, row = context_groups[pair, group_index], features[pair, group_index]
                    context_count = _count_hits(contexts, group, pages.articles[page], workspace, row)
                    if context_count:
                        _score_hits(context_count, bag_end, workspace, row)
                    if context_count and len(support.items):
                        _record_reasons(
                            context_count, bag_end, workspace, vectors.idf, word_indexes, support, pair
                        )
            for column in range(POSITIONAL_COLUMN_COUNT, bag_end):
                word_matches[query_context[column]] -= 1 << column
        for word in range(vectors.starts[page], vectors.starts[page + 1]):
            word_matches[vectors.ids[word] >> _WORD_BUCKET_SHIFT] = 0
    return features


@inline_kernel
def _allocate_workspace() -> _Workspace:
    return _Workspace(
        np.empty(_QUERY_CONTEXT_SIZE, np.uint16),
        np.empty(_QUERY_CONTEXT_SIZE, np.int32),
        np.empty(_QUERY_CONTEXT_SIZE, np.float64),
        np.empty(_QUERY_CONTEXT_SIZE, np.float32),
        np.empty(_QUERY_CONTEXT_SIZE, np.float32),
        np.empty(_QUERY_CONTEXT_SIZE, np.int32),
        np.empty(_QUERY_CONTEXT_SIZE, np.float64),
        np.zeros(BUCKET_COUNT, np.int64),
        np.empty(_CHUNK_SIZE, np.int64),
        np.empty(_CHUNK_SIZE, np.float32),
    )


@inline_kernel
def _prepare_query(contexts: Contexts, start: int, end: int, workspace: _Workspace) -> int:
    """Fill the query's other columns, and mark its bag in `word_matches`. Return the end of the bag."""
    query_context, bag_end = workspace.query_context, POSITIONAL_COLUMN_COUNT
    while bag_end < _QUERY_CONTEXT_SIZE and query_context[bag_end]:
        workspace.word_matches[query_context[bag_end]] += 1 << bag_end
        position = workspace.positions[bag_end]
        distance = start - position if position < start else position - end
        workspace.distance_weights[bag_end] = compute_distance_weight(distance)
        bag_end += 1
    for column in range(bag_end):
        probability = contexts.background[min(column, POSITIONAL_COLUMN_COUNT), query_context[column]]
        workspace.background[column], workspace.surprisals[column] = probability, -np.log(probability)
    return bag_end


@inline_kernel
def _count_hits(contexts: Contexts, group: int, own_article: int, workspace: _Workspace, row: Array) -> int:
    """Match the contexts of `group` that are not from `own_article` with the query, and return their number.

    A bag has no word twice, so the sum of its `word_matches` carries into no other bit.
    """
    query_context, word_matches, matches = workspace.query_context, workspace.word_matches, workspace.matches
    context_count, end = 0, contexts.starts[group + 1]
    for column in range(_QUERY_CONTEXT_SIZE):
        workspace.hits[column] = 0
    for start in range(contexts.starts[max(group, 0)], end, _CHUNK_SIZE):
        match_count = np.uint64(0)
        for context in range(np.uint64(start), np.uint64(min(start + _CHUNK_SIZE, end))):
            match = 0
            for column in range(POSITIONAL_COLUMN_COUNT):
                match |= to_int64(contexts.rows[context, column] == query_context[column]) << column
            for column in range(POSITIONAL_COLUMN_COUNT, CONTEXT_SIZE):
                match += word_matches[contexts.rows[context, column]]
            matches[match_count] = match
            match_count += np.uint64(contexts.articles[context] != own_article)
        _sum_matches(to_int64(match_count), workspace, row)
        context_count += to_int64(match_count)
    return context_count


@inline_kernel
def _sum_matches(match_count: int, workspace: _Workspace, row: Array) -> None:
    """Add the first `match_count` matches to each column's hits, and to the totals and maxima in `row`."""
    matches, scores = workspace.matches, workspace.match_scores
    column_bits = total_weight = max_weight = 0
    for index in range(match_count):
        weight, scores[index] = matches[index] >> _WEIGHT_SHIFT, 0
        column_bits |= matches[index]
        total_weight, max_weight = total_weight + weight, max(max_weight, weight)
    row[_PAGE_COSINE] += total_weight * _WEIGHT_UNIT
    row[_BEST_PAGE_MATCH] = max(row[_BEST_PAGE_MATCH], max_weight * _WEIGHT_UNIT)
    for column in range(_QUERY_CONTEXT_SIZE):
        if column_bits >> column & 1:
            hit_count, surprisal = 0, workspace.surprisals[column]
            for index in range(match_count):
                hit = matches[index] >> column & 1
                hit_count += hit
                scores[index] += surprisal if hit else np.float32(0)
            workspace.hits[column] += hit_count
    best_score = row[_BEST_MATCH]
    for index in range(match_count):
        best_score = max(best_score, scores[index])
    row[_BEST_MATCH] = best_score


@inline_kernel
def _score_hits(context_count: int, bag_end: int, workspace: _Workspace, row: Array) -> None:
    hits, scores = workspace.hits, workspace.column_scores
    unseen_score = np.log(_SMOOTHING / (context_count + _SMOOTHING))
    for column in range(bag_end):
        scores[column] = unseen_score
        if hits[column]:
            scores[column] += np.log(
                np.float32(1 + hits[column] / (workspace.background[column] * _SMOOTHING))
            )
    for column in range(POSITIONAL_COLUMN_COUNT):
        row[column] = scores[column]
    bag_score = bag_product = 0.0
    for column in range(POSITIONAL_COLUMN_COUNT, bag_end):
        scores[column] *= workspace.distance_weights[column]
        bag_score += scores[column]
        bag_product += workspace.distance_weights[column] * workspace.surprisals[column] * hits[column]
    row[_COUNT], row[_BAG], row[_BAG_COSINE] = (
        np.log(1 + context_count),
        bag_score,
        bag_product / (context_count + 1),
    )
    row[_PAGE_COSINE] /= context_count + 0.5


@inline_kernel
def _record_reasons(
    context_count: int,
    bag_end: int,
    workspace: _Workspace,
    word_idf: Array,
    word_indexes: Array,
    support: Support,
    pair: int,
) -> None:
    for column in range(POSITIONAL_COLUMN_COUNT, bag_end):
        position = to_int64(workspace.positions[column])
        min_hits = 1 + _MIN_REASON_LIFT * workspace.background[column] * context_count
        if workspace.hits[column] > min_hits and word_idf[word_indexes[position]] > MIN_REASON_IDF:
            record_support(support, pair, position, workspace.column_scores[column])

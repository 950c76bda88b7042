"""The feature matrix of a batch's pairs, for both training and scoring."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, get_group_indexes
from models.corpus.contexts import find_qualifier_types
from models.corpus.tables import Tables
from models.corpus.titles import Titles, get_title_lines, get_titles
from models.corpus.vocabulary import compute_word_vectors
from models.ranking.candidates import CandidateTables, generate_candidates
from models.ranking.features.context import CONTEXT_FEATURES, compute_context_features
from models.ranking.features.counts import (
    EXISTING_LINK_FEATURES,
    PRIOR_FEATURES,
    TOPIC_FEATURES,
    compute_count_features,
)
from models.ranking.features.graph import GRAPH_FEATURES, GraphTables, compute_graph_features
from models.ranking.features.text import (
    PAGE_TEXT_FEATURES,
    WINDOW_TEXT_FEATURES,
    Lines,
    TextTables,
    compute_text_features,
)
from models.ranking.pages import Pages
from models.ranking.queries import HiddenNodes, Pairs, QueryBatch, make_no_hidden_nodes
from models.ranking.support import Support, make_support
from models.wikitext.tokenizer import tokenize_lines

FEATURE_GROUPS = {
    "prior": PRIOR_FEATURES,
    "already linked": EXISTING_LINK_FEATURES,
    "lttm": TOPIC_FEATURES,
    "relatedness": GRAPH_FEATURES,
    "page words": PAGE_TEXT_FEATURES,
    "context words": WINDOW_TEXT_FEATURES,
    "usages": tuple(f"context_{name}" for name in CONTEXT_FEATURES),
    "kinds": tuple(f"qualifier_{name}" for name in CONTEXT_FEATURES),
}
FEATURE_NAMES = tuple(name for names in FEATURE_GROUPS.values() for name in names)
"""The column order, on which every saved ranker depends."""


class Features(NamedTuple):
    pairs: Pairs
    values: Array
    """A row of `FEATURE_NAMES` for each pair."""
    link_support: Support
    word_support: Support


def compute_features(
    tables: Tables,
    pages: Pages,
    title_lines: Array,
    batch: QueryBatch,
    hidden_nodes: HiddenNodes | None = None,
    with_support: bool = False,
) -> Features:
    """Generate the candidates of `batch` and compute their features.

    `title_lines` has the titles of `pages`. `with_support` records the links and words from which reasons
    are built.
    """
    titles, queries = tables.titles, batch.queries
    candidates = generate_candidates(
        CandidateTables(tables.anchors, titles.kinds, tables.inlinks.article_counts, tables.links),
        pages,
        queries,
        hidden_nodes or make_no_hidden_nodes(pages),
        batch.max_unlisted_candidates,
    )
    pairs = candidates.pairs
    lines, qualifier_types = _tokenize_texts(tables, title_lines, batch, pairs)
    # In `Contexts.starts`, the qualifier types follow the nodes.
    qualifier_groups = np.where(qualifier_types < 0, qualifier_types, qualifier_types + len(titles.hashes))
    context_groups = np.column_stack([pairs.nodes, qualifier_groups])

    link_support, word_support = (make_support(len(pairs.nodes) if with_support else 0) for _ in range(2))
    node_order = np.argsort((get_group_indexes(pairs.page_starts) << 32) + pairs.nodes)
    vectors = compute_word_vectors(pages.tokens, pages.token_starts, tables.vocabulary.idf)
    graph_tables = GraphTables(tables.links, tables.inlinks, titles.articles)
    text_tables = TextTables(tables.vocabulary, tables.inlinks, titles.articles)
    blocks = (
        compute_count_features(tables, pages, queries, candidates),
        compute_graph_features(graph_tables, pages, queries, pairs, node_order, link_support),
        compute_text_features(text_tables, pages, vectors, queries, pairs, node_order, lines, word_support),
        compute_context_features(
            tables.contexts, pages, vectors, queries, pairs, context_groups, word_support
        ).reshape(-1, 2 * len(CONTEXT_FEATURES)),
    )
    values = np.empty((len(pairs.nodes), len(FEATURE_NAMES)), np.float32)
    return Features(pairs, np.concatenate(blocks, axis=1, out=values), link_support, word_support)


def list_candidate_titles(titles: Titles, batch: QueryBatch, pairs: Pairs) -> list[str]:
    """Return the title of each pair's candidate: the dab page's spelling if it is listed."""
    unlisted_titles = iter(get_titles(titles, pairs.nodes[pairs.entry_indexes < 0]))
    return [
        batch.entries[index].title if index >= 0 else next(unlisted_titles)
        for index in pairs.entry_indexes.tolist()
    ]


def _tokenize_texts(
    tables: Tables, title_lines: Array, batch: QueryBatch, pairs: Pairs
) -> tuple[Lines, Array]:
    """Return the texts that `compute_text_features` needs, and the qualifier type of each pair."""
    is_unlisted = pairs.entry_indexes < 0
    unlisted_lines = get_title_lines(tables.titles, pairs.nodes[is_unlisted])
    lines = tokenize_lines(as_readonly(np.concatenate([batch.lines, title_lines, unlisted_lines])))
    first_dab_line = 2 * len(batch.entries)
    first_title_line = first_dab_line + len(batch.queries.keys)
    last_title_line = first_title_line + len(pairs.page_starts) - 2
    pair_lines = np.where(is_unlisted, last_title_line + is_unlisted.cumsum(), 2 * pairs.entry_indexes)
    qualifier_types = find_qualifier_types(lines, tables.contexts.qualifier_counts)[pair_lines]
    return Lines(lines.tokens, lines.starts, pair_lines, first_dab_line, first_title_line), qualifier_types

"""Compiling the feature kernels before a model exists."""

from typing import NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64, uint8, uint16, uint32
from numpy.typing import DTypeLike

from models.core.arrays import as_readonly
from models.corpus.anchors import Anchors
from models.corpus.contexts import CONTEXT_SIZE, Contexts
from models.corpus.graph import Inlinks, Links
from models.corpus.topics import ArticleAssignments
from models.corpus.vocabulary import Vocabulary, WordVectors
from models.lttm.arrays import Lttm
from models.ranking.candidates import CandidateTables, generate_candidates
from models.ranking.features.context import compute_context_features
from models.ranking.features.counts import compute_topic_likelihoods
from models.ranking.features.graph import GraphTables, compute_graph_features
from models.ranking.features.text import Lines, TextTables, compute_text_features
from models.ranking.pages import Pages
from models.ranking.queries import Pairs, Queries, make_no_hidden_nodes
from models.ranking.support import make_support


def compile_feature_kernels() -> None:
    """Call each kernel for no pages, with empty tables that have the types of a model's.

    The order is the reverse of `compute_features`, so a process that needs them meanwhile shares the work.
    """
    starts, indexes, nodes = np.zeros(1, int64), np.empty(0, int64), np.empty(0, int32)
    spans, floats, tokens = np.empty((0, 2), int32), np.empty(0, float32), as_readonly(indexes)
    pages = Pages(nodes, nodes, starts, tokens, starts, nodes, spans, indexes)
    queries, pairs = (
        Queries(starts, spans, indexes, indexes, starts, nodes),
        Pairs(starts, starts, nodes, nodes, nodes),
    )
    vectors, support = WordVectors(starts, nodes, floats, floats, np.empty(0, uint32)), make_support(0)
    links, inlinks = _make_table(Links, int64, int32, int32), _make_table(Inlinks, int32, int32, int64, int32)

    contexts = _make_table(Contexts, int64, int32, (uint16, CONTEXT_SIZE), (float32, 2), int32)
    compute_context_features(contexts, pages, vectors, queries, pairs, spans, support)
    text_tables = TextTables(_make_table(Vocabulary, float32, int64, uint32), inlinks, as_readonly(nodes))
    compute_text_features(
        text_tables, pages, vectors, queries, pairs, indexes, Lines(tokens, starts, indexes, 0, 0), support
    )
    compute_graph_features(
        GraphTables(links, inlinks, as_readonly(nodes)), pages, queries, pairs, indexes, support
    )
    lttm = _make_table(Lttm, int64, uint16, int32, int64, float64, float64, float64, uint16, int32)
    compute_topic_likelihoods(
        lttm, pages, queries, pairs, ArticleAssignments(starts, nodes, np.empty(0, uint16))
    )
    anchors, kinds = _make_table(Anchors, int64, int32, int32), as_readonly(np.empty(0, uint8))
    tables = CandidateTables(anchors, kinds, inlinks.article_counts, links)
    generate_candidates(tables, pages, queries, make_no_hidden_nodes(pages), 0)


def _make_table[Table: NamedTuple](table: type[Table], *row_types: DTypeLike) -> Table:
    return table._make(as_readonly(np.empty(0, row_type)) for row_type in row_types)

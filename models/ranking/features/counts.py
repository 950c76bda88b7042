"""Features from link counts: anchor priors, the page's existing links, and LTTM likelihoods."""

import numpy as np

from models.core.arrays import Array, get_group_indexes
from models.core.kernels import kernel
from models.corpus.tables import Tables
from models.corpus.titles import DAB, MISSING, get_page_kinds
from models.corpus.topics import ArticleAssignments, get_article_assignments
from models.lttm.arrays import Lttm
from models.lttm.inference import compute_page_mixture, compute_target_likelihoods, infer_link_topics
from models.ranking.candidates import (
    ANCHOR_LINKS,
    DAB_PAGE_LINKS,
    LINKED_ON_PAGE,
    LONGER_ANCHOR_ON_PAGE,
    NAME_LINKS,
    PAGE_ANCHOR_COUNT,
    SAME_ANCHOR_ON_PAGE,
    SINGLETON_ROWS,
    SPELLING_LINKS,
    TITLE_MATCH,
    CandidateCounts,
)
from models.ranking.groups import normalize_groups
from models.ranking.pages import SPAN_START, Pages, compute_distance_weight, count_own_links, get_page
from models.ranking.queries import Pairs, Queries
from models.wikitext.tokenizer import SPELLING_BITS

PRIOR_FEATURES = (
    "anchor_count", "anchor_prior", "spelling_count", "spelling_prior", "name_count", "name_prior",
    "anchor_total", "anchor_novelty", "anchor_ambiguous", "anchor_is_name", "anchor_share_of_target",
    "inlink_count", "title_match", "is_listed", "entry_position", "entry_count", "is_unknown", "is_missing",
    "is_dab_page", "is_self_link", "article_word_count", "page_link_count",
)  # fmt: skip
EXISTING_LINK_FEATURES = (
    "linked_on_page",
    "same_anchor_on_page",
    "longer_anchor_on_page",
    "page_anchor_count",
)
TOPIC_FEATURES = ("lttm", "near_lttm", "topic_lift", "near_topic_lift")
_COUNT_FEATURES = (*PRIOR_FEATURES, *EXISTING_LINK_FEATURES, *TOPIC_FEATURES)

_PAGE_LIKELIHOOD, _NEAR_LIKELIHOOD = range(2)
_NEAR_LINK_WEIGHT = 4.0
_MIN_DISTANCE_WEIGHT = 0.02


@kernel
def compute_topic_likelihoods(
    lttm: Lttm, pages: Pages, queries: Queries, pairs: Pairs, own_links: ArticleAssignments
) -> Array:
    """Return Σ θ_k φ_k(candidate) for each pair: with θ from all of the page's links, and from near ones.

    φ excludes `own_links`, the pages' topic assignments in training.
    """
    likelihoods = np.empty((2, len(pairs.nodes)))
    for page_index in range(len(pages.nodes)):
        page, own_start, own_end = (
            get_page(pages, page_index),
            own_links.starts[page_index],
            own_links.starts[page_index + 1],
        )
        own_targets, own_topics = own_links.targets[own_start:own_end], own_links.topics[own_start:own_end]
        weights = np.empty(len(page.targets))
        for link in range(len(weights)):
            weights[link] = page.targets[link] >= 0
        link_topics = infer_link_topics(lttm, page.targets, weights, own_targets, own_topics)
        # The first iteration is for the whole page, and each of the others for one query.
        first_query = queries.page_starts[page_index]
        kind, start, end = _PAGE_LIKELIHOOD, pairs.page_starts[page_index], pairs.page_starts[page_index + 1]
        for query in range(first_query - 1, queries.page_starts[page_index + 1]):
            if query >= first_query:
                kind, start, end = _NEAR_LIKELIHOOD, pairs.starts[query], pairs.starts[query + 1]
                for link in range(len(weights)):
                    distance = page.spans[link, SPAN_START] - queries.spans[query, SPAN_START]
                    distance_weight = compute_distance_weight(distance)
                    is_near = page.targets[link] >= 0 and distance_weight > _MIN_DISTANCE_WEIGHT
                    weights[link] = _NEAR_LINK_WEIGHT * distance_weight if is_near else 0
            theta = compute_page_mixture(lttm, link_topics, weights)
            values = compute_target_likelihoods(lttm, theta, pairs.nodes[start:end], own_targets, own_topics)
            for pair in range(start, end):
                likelihoods[kind, pair] = values[pair - start]
    return likelihoods


def compute_count_features(
    tables: Tables, pages: Pages, queries: Queries, candidates: CandidateCounts
) -> Array:
    """Return a row of `PRIOR_FEATURES`, `EXISTING_LINK_FEATURES` and `TOPIC_FEATURES` for each pair."""
    pairs, counts = candidates.pairs, candidates.pair_counts
    totals, pair_pages = candidates.query_counts[pairs.query_indexes], get_group_indexes(pairs.page_starts)
    nodes, is_known, is_listed = pairs.nodes, pairs.nodes >= 0, pairs.entry_indexes >= 0
    own_link_counts = count_own_links(tables.links, pages.articles, pairs.page_starts, nodes)
    inlink_counts = np.where(is_known, tables.inlinks.article_counts[nodes], 0) - (own_link_counts > 0)
    link_counts = np.where(is_known, tables.inlinks.link_counts[nodes], 0) - own_link_counts
    page_link_counts = np.diff(np.flatnonzero(pages.targets >= 0).searchsorted(pages.link_starts))
    kinds = get_page_kinds(tables.titles, nodes)
    articles, word_starts = np.where(is_known, tables.titles.articles[nodes], -1), tables.vocabulary.starts
    entry_positions = np.maximum(pairs.entry_indexes - queries.entry_starts[pairs.query_indexes], 0)
    anchor_counts, anchor_totals = counts[:, ANCHOR_LINKS], totals[:, ANCHOR_LINKS]
    is_anchor_name = queries.keys >> SPELLING_BITS == queries.name_keys >> SPELLING_BITS

    own_links = get_article_assignments(tables.links, tables.assignments, pages.articles)
    likelihoods = compute_topic_likelihoods(tables.lttm, pages, queries, pairs, own_links)
    gamma = tables.lttm.gamma[0]
    anchor_likelihoods = (anchor_counts + gamma) / (
        link_counts + gamma * max(tables.assignments.anchor_count[0], 1)
    )
    popularity = (link_counts + 1) / (len(tables.links.targets) + 1)

    columns = {
        "anchor_total": np.log1p(anchor_totals),
        "anchor_novelty": (totals[:, SINGLETON_ROWS] + 1) / (anchor_totals + 1),
        "anchor_ambiguous": totals[:, DAB_PAGE_LINKS] / (anchor_totals + 1),
        "anchor_is_name": is_anchor_name[pairs.query_indexes],
        "anchor_share_of_target": (anchor_counts + 0.2) / (link_counts + 1),
        "inlink_count": np.log1p(inlink_counts),
        "title_match": counts[:, TITLE_MATCH],
        "is_listed": is_listed,
        "entry_position": np.where(is_listed, 1 / (1 + entry_positions), 0),
        "entry_count": np.log1p(np.diff(queries.entry_starts)[pairs.query_indexes]),
        "is_unknown": ~is_known,
        "is_missing": is_known & (kinds == MISSING),
        "is_dab_page": kinds == DAB,
        "is_self_link": is_known & (nodes == pages.nodes[pair_pages]),
        "article_word_count": np.log1p(word_starts[articles + 1] - word_starts[np.maximum(articles, 0)]),
        "page_link_count": np.log1p(page_link_counts)[pair_pages],
        "linked_on_page": counts[:, LINKED_ON_PAGE],
        "same_anchor_on_page": counts[:, SAME_ANCHOR_ON_PAGE],
        "longer_anchor_on_page": counts[:, LONGER_ANCHOR_ON_PAGE],
        "page_anchor_count": np.log1p(totals[:, PAGE_ANCHOR_COUNT]),
    }
    for prefix, column in ("anchor", ANCHOR_LINKS), ("spelling", SPELLING_LINKS), ("name", NAME_LINKS):
        columns[f"{prefix}_count"] = np.log1p(counts[:, column])
        columns[f"{prefix}_prior"] = np.log((counts[:, column] + 0.2) / (totals[:, column] + 1))
    for prefix, column in ("", _PAGE_LIKELIHOOD), ("near_", _NEAR_LIKELIHOOD):
        posteriors = normalize_groups(likelihoods[column] * anchor_likelihoods, pairs.starts)
        columns[f"{prefix}lttm"] = np.log(posteriors)
        columns[f"{prefix}topic_lift"] = np.log(likelihoods[column] / popularity)
    return np.array([columns[name] for name in _COUNT_FEATURES], np.float32).T

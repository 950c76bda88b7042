"""Link graph features: the relatedness of a candidate to the page's *neighbors*, the targets of its links."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, to_int64
from models.core.hashing import SLOT_KEY, SLOT_VALUE, find_slot, get_count, make_hash_table
from models.core.kernels import inline_kernel, kernel
from models.corpus.graph import INLINK_SAMPLE_SIZE, Inlinks, Links
from models.ranking.pages import (
    SPAN_END,
    SPAN_START,
    Page,
    Pages,
    compute_distance_weight,
    count_article_values,
    get_page,
)
from models.ranking.queries import Pairs, Queries
from models.ranking.support import Support, record_support
from models.wikitext.tokenizer import IN_LEAD

_PAGE_LEVEL_FEATURES = (
    "relatedness",
    "lead_relatedness",
    "best_relatedness",
    "cocited_share",
    "best_cocitation",
    "cocitation_lift",
    "cocited_with_page",
    "best_citing_page",
    "mean_citing_page",
    "citing_page_mass",
    "cites_neighbors",
    "cited_by_neighbors",
    "links_back",
)
"""These do not depend on the query's position, so they are computed once for each node."""
GRAPH_FEATURES = (
    *_PAGE_LEVEL_FEATURES,
    "near_relatedness",
    "near_cocitation",
    "adjacent_relatedness",
    "near_direct_links",
)
_COLUMN_COUNT, _PAGE_LEVEL_COLUMN_COUNT = len(GRAPH_FEATURES), len(_PAGE_LEVEL_FEATURES)
_RELATEDNESS = GRAPH_FEATURES.index("relatedness")
_LEAD_RELATEDNESS = GRAPH_FEATURES.index("lead_relatedness")
_BEST_RELATEDNESS = GRAPH_FEATURES.index("best_relatedness")
_COCITED_SHARE = GRAPH_FEATURES.index("cocited_share")
_BEST_COCITATION = GRAPH_FEATURES.index("best_cocitation")
_COCITATION_LIFT = GRAPH_FEATURES.index("cocitation_lift")
_COCITED_WITH_PAGE = GRAPH_FEATURES.index("cocited_with_page")
_BEST_CITING_PAGE = GRAPH_FEATURES.index("best_citing_page")
_MEAN_CITING_PAGE = GRAPH_FEATURES.index("mean_citing_page")
_CITING_PAGE_MASS = GRAPH_FEATURES.index("citing_page_mass")
_CITES_NEIGHBORS = GRAPH_FEATURES.index("cites_neighbors")
_CITED_BY_NEIGHBORS = GRAPH_FEATURES.index("cited_by_neighbors")
_LINKS_BACK = GRAPH_FEATURES.index("links_back")
_NEAR_RELATEDNESS = GRAPH_FEATURES.index("near_relatedness")
_NEAR_COCITATION = GRAPH_FEATURES.index("near_cocitation")
_ADJACENT_RELATEDNESS = GRAPH_FEATURES.index("adjacent_relatedness")
_NEAR_DIRECT_LINKS = GRAPH_FEATURES.index("near_direct_links")

_LINK_WINDOW_SIZE = 10
"""The number of links on each side of a query that count as near."""
_PAGE_ITSELF = 0
"""The neighbor index of the page being scored."""
_NEIGHBOR_AND_LEAD, _NEXT_ROW = range(2)
"""The columns of `_CitationIndex.citations`."""
_FILTER_SIZE = 1 << 16
_FROM_NEIGHBOR, _TO_NEIGHBOR = 1, 2
"""The directions of a direct link between a candidate and a neighbor. Their sum means both."""


class GraphTables(NamedTuple):
    links: Links
    inlinks: Inlinks
    node_articles: Array


class _Neighbors(NamedTuple):
    """The page itself, with weight 0, and then the distinct targets of its links."""

    indexes: Array
    """A hash table from a node to its neighbor index."""
    link_neighbors: Array
    """The neighbor index of each link, or -1."""
    first_links: Array
    nodes: Array
    inlink_counts: Array
    weights: Array
    """The IDF of each neighbor as a link target."""
    lead_weights: Array
    """`weights` where the first link is in the lead, and otherwise 0."""


class _CitationIndex(NamedTuple):
    """For each other article that links to a candidate, a linked list of the neighbors that it links to."""

    heads: Array
    """A hash table from an article to the first row of its list."""
    citations: Array
    """Each row has 2 * neighbor + (1 for a link in the lead), and the next row or -1."""


@inline_kernel
def _find_neighbors(inlinks: Inlinks, page: Page, own_target_counts: Array, article_count: int) -> _Neighbors:
    capacity = len(page.targets) + 1
    indexes, link_neighbors = make_hash_table(4 * capacity), np.empty(capacity, np.int32)
    first_links, nodes = np.empty(capacity, np.int64), np.empty(capacity, np.int32)
    inlink_counts, weights, lead_weights = np.zeros(capacity), np.zeros(capacity), np.zeros(capacity)
    nodes[_PAGE_ITSELF], neighbor_count = page.node, 1
    if page.node >= 0:
        inlink_counts[_PAGE_ITSELF] = inlinks.article_counts[page.node]
    for link in range(len(page.targets)):
        node, link_neighbors[link] = page.targets[link], -1
        if node >= 0:
            slot = find_slot(indexes, node)
            if indexes[slot, SLOT_VALUE] < 0:
                neighbor = neighbor_count
                neighbor_count += 1
                indexes[slot, SLOT_KEY], indexes[slot, SLOT_VALUE] = node, neighbor
                nodes[neighbor], first_links[neighbor] = node, link
                own_inlink_count = min(get_count(own_target_counts, node), 1)
                inlink_counts[neighbor] = inlinks.article_counts[node] - own_inlink_count
                weights[neighbor] = np.log((article_count + 2) / (inlink_counts[neighbor] + 1))
                start = page.spans[link, SPAN_START]
                if start < len(page.tokens) and page.tokens[start] & IN_LEAD:
                    lead_weights[neighbor] = weights[neighbor]
            link_neighbors[link] = indexes[slot, SLOT_VALUE]
    return _Neighbors(
        indexes, link_neighbors, first_links, nodes[:neighbor_count], inlink_counts, weights, lead_weights
    )


@inline_kernel
def _build_citation_index(
    inlinks: Inlinks, neighbor_nodes: Array, candidate_nodes: Array, own_article: int
) -> _CitationIndex:
    """Most of the neighbors' inlinks are from articles that cite no candidate, so they are filtered first."""
    starts, sources = inlinks.starts, inlinks.sources
    may_cite_candidate = np.zeros(_FILTER_SIZE, np.uint8)
    for node in candidate_nodes:
        for inlink in range(np.uint64(starts[max(node, 0)]), np.uint64(starts[node + 1])):
            may_cite_candidate[np.uint16(sources[inlink] >> 1)] = 1
    capacity = 1
    for node in neighbor_nodes:
        capacity += starts[node + 1] - starts[max(node, 0)]
    citations, row_count = np.empty((capacity, 2), np.int32), np.uint64(0)
    for neighbor in range(len(neighbor_nodes)):
        node = neighbor_nodes[neighbor]
        for inlink in range(np.uint64(starts[max(node, 0)]), np.uint64(starts[node + 1])):
            citations[row_count, _NEIGHBOR_AND_LEAD] = neighbor * 2 + (sources[inlink] & 1)
            citations[row_count, _NEXT_ROW] = source = sources[inlink] >> 1
            row_count += np.uint64(may_cite_candidate[np.uint16(source)] & (source != own_article))
    heads = make_hash_table(to_int64(row_count))
    for row in range(row_count):
        source = to_int64(citations[row, _NEXT_ROW])
        slot = find_slot(heads, source)
        citations[row, _NEXT_ROW] = heads[slot, SLOT_VALUE]
        heads[slot, SLOT_KEY], heads[slot, SLOT_VALUE] = source, row
    return _CitationIndex(heads, citations)


@kernel(fastmath=True, error_model="numpy")
def compute_graph_features(
    tables: GraphTables, pages: Pages, queries: Queries, pairs: Pairs, node_order: Array, support: Support
) -> Array:
    """Return a row of `GRAPH_FEATURES` for each pair. `node_order` sorts each page's pairs by node.

    Relatedness is Milne and Witten's, 1 - (log max(|A|, |B|) - log |A ∩ B|) / (log |W| - log min(|A|, |B|)),
    where A and B are the articles that link to each node, and W is all articles. As in 3W, a link in a lead
    has more weight: an article in A ∩ B counts as up to 1.5.
    """
    features = np.zeros((len(node_order), _COLUMN_COUNT), np.float32)
    for page_index in range(len(pages.nodes)):
        start, end = pairs.page_starts[page_index], pairs.page_starts[page_index + 1]
        page, candidate_nodes = get_page(pages, page_index), pairs.nodes[start:end]
        _fill_page_rows(
            tables, page, queries, pairs, candidate_nodes, node_order[start:end], support, features
        )
    return features


@inline_kernel
def _fill_page_rows(
    tables: GraphTables,
    page: Page,
    queries: Queries,
    pairs: Pairs,
    candidate_nodes: Array,
    node_order: Array,
    support: Support,
    features: Array,
) -> None:
    links, inlinks, node_articles = tables
    article_count = len(links.starts) - 1
    own_target_counts = count_article_values(links.starts, links.targets, page.article)
    neighbors = _find_neighbors(inlinks, page, own_target_counts, article_count)
    citation_heads, citations = _build_citation_index(inlinks, neighbors.nodes, candidate_nodes, page.article)
    neighbor_count = len(neighbors.nodes)
    total_weight = total_lead_weight = 1.0
    article_neighbors = make_hash_table(4 * neighbor_count)
    for neighbor in range(1, neighbor_count):
        total_weight += neighbors.weights[neighbor]
        total_lead_weight += neighbors.lead_weights[neighbor]
        article = node_articles[neighbors.nodes[neighbor]]
        if article >= 0:
            slot = find_slot(article_neighbors, article)
            article_neighbors[slot, SLOT_KEY], article_neighbors[slot, SLOT_VALUE] = article, neighbor

    # By neighbor, for the current candidate.
    shared_inlinks, relatedness = np.zeros(neighbor_count), np.zeros(neighbor_count)
    cocitation, direct_links = np.zeros(neighbor_count), np.zeros(neighbor_count)
    previous_pair = -1
    for pair in node_order:
        node, row = pairs.nodes[pair], features[pair]
        if node < 0:
            continue
        if previous_pair >= 0 and pairs.nodes[previous_pair] == node:
            for column in range(_PAGE_LEVEL_COLUMN_COUNT):
                row[column] = features[previous_pair, column]
        else:
            for neighbor in range(neighbor_count):
                shared_inlinks[neighbor] = relatedness[neighbor] = 0
                cocitation[neighbor] = direct_links[neighbor] = 0
            candidate_neighbor = neighbors.indexes[find_slot(neighbors.indexes, node), SLOT_VALUE]

            # The articles that link to the candidate.
            source_count = 0
            for inlink in range(inlinks.starts[node], inlinks.starts[node + 1]):
                source = inlinks.sources[inlink] >> 1
                if source != page.article:
                    source_count += 1
                    overlap = 0.0
                    citation = citation_heads[find_slot(citation_heads, source), SLOT_VALUE]
                    while citation >= 0:
                        neighbor = citations[citation, _NEIGHBOR_AND_LEAD] >> 1
                        if neighbor != candidate_neighbor:
                            shared_inlinks[neighbor] += 1 + 0.25 * (
                                (citations[citation, _NEIGHBOR_AND_LEAD] & 1) + (inlinks.sources[inlink] & 1)
                            )
                            overlap += neighbors.weights[neighbor]
                        citation = citations[citation, _NEXT_ROW]
                    if overlap > 0:
                        similarity = overlap / np.sqrt(
                            total_weight * 5 * (links.starts[source + 1] - links.starts[source] + 3)
                        )
                        row[_BEST_CITING_PAGE] = max(row[_BEST_CITING_PAGE], similarity)
                        row[_MEAN_CITING_PAGE] += similarity
                        row[_CITING_PAGE_MASS] += similarity**2
                    neighbor = article_neighbors[find_slot(article_neighbors, source), SLOT_VALUE]
                    if neighbor >= 0:
                        direct_links[neighbor] = _FROM_NEIGHBOR
                        row[_CITED_BY_NEIGHBORS] += neighbors.weights[neighbor] / 5
            row[_MEAN_CITING_PAGE] /= source_count + 0.5

            # The links in the candidate's article.
            article = node_articles[node]
            if article >= 0 and article != page.article:
                for outlink in range(links.starts[article], links.starts[article + 1]):
                    target = links.targets[outlink]
                    if target >= 0:
                        row[_LINKS_BACK] += target == page.node
                        neighbor = neighbors.indexes[find_slot(neighbors.indexes, target), SLOT_VALUE]
                        if (
                            neighbor >= 0
                            and neighbor != candidate_neighbor
                            and direct_links[neighbor] < _TO_NEIGHBOR
                        ):
                            direct_links[neighbor] += _TO_NEIGHBOR
                            row[_CITES_NEIGHBORS] += neighbors.weights[neighbor]
                row[_CITES_NEIGHBORS] /= np.sqrt(
                    total_weight * 5 * (links.starts[article + 1] - links.starts[article] + 3)
                )

            # Relatedness and co-citation with each neighbor.
            inlink_count = inlinks.article_counts[node] - min(get_count(own_target_counts, node), 1)
            for neighbor in range(neighbor_count):
                if shared_inlinks[neighbor] > 0:
                    max_count = max(inlink_count, neighbors.inlink_counts[neighbor])
                    min_count = min(inlink_count, neighbors.inlink_counts[neighbor])
                    # Inlinks are sampled, so the observed intersection is scaled up.
                    shared_count = min(
                        shared_inlinks[neighbor] * max(max_count / INLINK_SAMPLE_SIZE, 1), 1.5 * min_count
                    )
                    distance = np.log(1.5 * max_count / shared_count) / np.log(
                        (article_count + 2) / min_count
                    )
                    relatedness[neighbor] = max(1 - distance, 0)
                    cocitation[neighbor] = shared_count / (neighbors.inlink_counts[neighbor] + 3)
                    weight_share = neighbors.weights[neighbor] / total_weight
                    row[_RELATEDNESS] += relatedness[neighbor] * weight_share
                    row[_LEAD_RELATEDNESS] += (
                        relatedness[neighbor] * neighbors.lead_weights[neighbor] / total_lead_weight
                    )
                    row[_BEST_RELATEDNESS] = max(row[_BEST_RELATEDNESS], relatedness[neighbor])
                    row[_COCITED_SHARE] += weight_share
                    row[_BEST_COCITATION] = max(row[_BEST_COCITATION], cocitation[neighbor])
                    row[_COCITATION_LIFT] += weight_share * np.log(
                        1 + 0.1 * cocitation[neighbor] * article_count / (inlink_count + 1)
                    )
            row[_COCITED_WITH_PAGE] = cocitation[_PAGE_ITSELF]
        previous_pair = pair

        # The links near the query. The binary search finds the first that does not start before it.
        start = queries.spans[pairs.query_indexes[pair], SPAN_START]
        low, high = 0, len(page.targets)
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if page.spans[middle, SPAN_START] < start else (low, middle)
        total_near_weight = 0.5
        for link in range(max(low - _LINK_WINDOW_SIZE, 0), min(low + _LINK_WINDOW_SIZE, len(page.targets))):
            neighbor = neighbors.link_neighbors[link]
            if neighbor >= 0:
                distance_weight = compute_distance_weight(
                    min(abs(page.spans[link, SPAN_START] - start), abs(page.spans[link, SPAN_END] - start))
                )
                weight = distance_weight * neighbors.weights[neighbor]
                total_near_weight += weight
                row[_NEAR_RELATEDNESS] += weight * relatedness[neighbor]
                row[_NEAR_COCITATION] += distance_weight * cocitation[neighbor]
                row[_ADJACENT_RELATEDNESS] = max(
                    row[_ADJACENT_RELATEDNESS], distance_weight * relatedness[neighbor]
                )
                row[_NEAR_DIRECT_LINKS] += distance_weight * (direct_links[neighbor] > 0)
                strength = relatedness[neighbor] + 0.3 * (direct_links[neighbor] > 0)
                record_support(
                    support, pair, neighbors.first_links[neighbor], strength * (1 + distance_weight)
                )
        row[_NEAR_RELATEDNESS] /= total_near_weight
        if len(support.items) > 0:
            for neighbor in range(1, neighbor_count):
                strength = relatedness[neighbor] + 0.3 * (direct_links[neighbor] > 0)
                if strength > 0:
                    record_support(support, pair, neighbors.first_links[neighbor], strength)

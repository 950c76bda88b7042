"""Initialize the chain by greedy clustering: all links of a page start in one topic.

From random topics, the sampler needs two or three times as many sweeps to reach the same likelihood.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint32, uint64

from models.core.arrays import as_readonly, iter_chunks
from models.core.kernels import kernel, prefetch
from models.lttm.anchors import AmbiguousLinks
from models.lttm.arrays import NO_TOPIC, LinkCorpus
from models.lttm.counts import Counts, increment_count

# The weight of a cluster's prior, in average pages. With a larger one, a few clusters take most pages.
_PRIOR_WEIGHT_PAGES = 2


class _ClusterScores(NamedTuple):
    """The terms of a page's log-likelihood in each topic, under a symmetric prior b on N targets."""

    prior_sum: float
    """Nb."""
    gains: np.ndarray
    """log(1 + n / b), for every possible count n."""
    costs: np.ndarray
    """log(1 + n_k / Nb), by topic."""
    scores: np.ndarray
    """Scratch space, by topic."""


def initialize_counts(
    corpus: LinkCorpus, counts: Counts, ambiguous_links: AmbiguousLinks, rng: np.random.Generator
) -> None:
    """Fill the empty `counts` from `counts.topics`, and cluster the pages with `NO_TOPIC` in random order."""
    topics, totals = counts.topics, counts.topic_totals
    _add_links(counts, corpus.targets, topics)
    for chunk in iter_chunks(len(topics)):
        totals += np.bincount(topics[chunk][topics[chunk] != NO_TOPIC], minlength=len(totals))
    prior_sum = _PRIOR_WEIGHT_PAGES * len(corpus.targets) / (len(corpus.page_starts) - 1)
    gains = np.log1p(np.arange(ambiguous_links.inlink_counts.max() + 1) * (corpus.target_count / prior_sum))
    costs = np.log1p(totals / prior_sum).astype(np.float32)
    cluster_scores = _ClusterScores(prior_sum, gains.astype(np.float32), costs, np.zeros_like(costs))
    pages = np.flatnonzero(np.diff(corpus.page_starts))
    page_order = rng.permutation(pages[topics[corpus.page_starts[pages]] == NO_TOPIC])
    _cluster_pages(corpus, counts, page_order, int(totals.sum()), cluster_scores)
    latent_targets = ambiguous_links.pair_targets[ambiguous_links.assigned_pairs]
    _add_links(counts, as_readonly(latent_targets), topics[ambiguous_links.links])


@kernel(error_model="numpy")
def _cluster_pages(
    corpus: LinkCorpus,
    counts: Counts,
    page_order: np.ndarray,
    link_count: int,
    cluster_scores: _ClusterScores,
) -> None:
    """Assign each page to the topic that maximizes the likelihood of its links, given the earlier pages.

    Up to a constant, a link's log-likelihood is log(1 + n_kr / b) - log(1 + n_k / Nb): a gain for the topics
    in its target's row, and a cost for every topic. A topic with over 1 / √K of the links accepts no more
    pages; otherwise, on a wiki whose pages mix many subjects, the largest topic would absorb them all.
    `link_count` is the number of links that already have a topic.
    """
    topics, totals, row_starts, rows, _ = counts
    prior_sum, gains, costs, scores = cluster_scores
    topic_bits = uint64(counts.topic_bits)
    topic_mask = (uint64(1) << topic_bits) - uint64(1)
    for page in page_order:
        start, end = corpus.page_starts[page], corpus.page_starts[page + 1]
        targets = corpus.targets[start:end]
        for target in targets:
            prefetch(rows, row_starts[max(target, 0)])
        for k in range(len(scores)):
            scores[k] = -float32(len(targets)) * costs[k]
        for target in targets:
            if target >= 0:
                first_cell = uint64(row_starts[uint32(target)]) + uint64(1)
                for cell in range(first_cell, first_cell + uint64(rows[first_cell - uint64(1)])):
                    scores[rows[cell] & topic_mask] += gains[rows[cell] >> topic_bits]
        link_count += len(targets)
        topic_capacity = int(link_count / np.sqrt(len(scores)))
        best_topic, best_score = 0, float32(-np.inf)
        for k in range(len(scores)):
            if scores[k] > best_score and totals[k] <= topic_capacity:
                best_topic, best_score = k, scores[k]
        for target in targets:
            if target >= 0:
                increment_count(rows, uint64(row_starts[uint32(target)]), uint64(best_topic), topic_bits)
        for link in range(start, end):
            topics[link] = best_topic
        totals[best_topic] += len(targets)
        costs[best_topic] = np.log1p(totals[best_topic] / prior_sum)


@kernel(error_model="numpy")
def _add_links(counts: Counts, targets: np.ndarray, topics: np.ndarray) -> None:
    """Add each link to its target's row, except those with a negative target or `NO_TOPIC`."""
    for link in range(len(targets)):
        if targets[link] >= 0 and topics[link] != NO_TOPIC:
            row = uint64(counts.row_starts[targets[link]])
            increment_count(counts.rows, row, uint64(topics[link]), uint64(counts.topic_bits))

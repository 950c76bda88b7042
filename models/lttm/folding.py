"""Adding links to a fitted model, so that each can later be subtracted exactly.

Each link's topic is drawn given the fitted counts only, so no added link affects another's topic.
"""

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import as_readonly
from models.core.kernels import kernel
from models.lttm.arrays import NO_TOPIC, Lttm


def fold_in_links(
    lttm: Lttm, page_starts: np.ndarray, topics: np.ndarray, links: np.ndarray, targets: np.ndarray, seed: int
) -> Lttm:
    """Return `lttm` with `links` added, and write their topics to `topics`, where they have `NO_TOPIC`.

    `page_starts` has offsets into `topics`. `links` is sorted, and `targets` is parallel to it.
    """
    pages, draws = (
        page_starts.searchsorted(links, "right") - 1,
        np.random.default_rng(seed).random(len(links)),
    )
    topics[links] = new_topics = _draw_topics(lttm, page_starts, topics, pages, targets, draws)
    shape = len(lttm.row_starts) - 1, len(lttm.alpha)
    counts = csr_array((lttm.row_counts, lttm.row_topics, lttm.row_starts), shape)
    counts += csr_array((np.ones(len(links), np.int32), (targets, new_topics)), shape)
    return lttm._replace(
        row_starts=as_readonly(counts.indptr.astype(np.int64)),
        row_topics=as_readonly(counts.indices.astype(np.uint16)),
        row_counts=as_readonly(counts.data),
        topic_totals=as_readonly(lttm.topic_totals + np.bincount(new_topics, minlength=shape[1])),
    )


@kernel(error_model="numpy", fastmath=True)
def _draw_topics(
    lttm: Lttm,
    page_starts: np.ndarray,
    topics: np.ndarray,
    pages: np.ndarray,
    targets: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    """Return a topic for each link, from (n_dk + α_k) (n_kr + β) / (n_k + Nβ).

    `draws` is uniform in [0, 1).
    """
    new_topics, topic_count = np.empty(len(targets), np.uint16), len(lttm.alpha)
    weights, masses = np.empty(topic_count), np.empty(topic_count)
    beta = lttm.beta[0]
    for link in range(len(targets)):
        if link == 0 or pages[link] != pages[link - 1]:
            for topic in range(topic_count):
                weights[topic] = lttm.alpha[topic]
            for index in range(page_starts[pages[link]], page_starts[pages[link] + 1]):
                if topics[index] != NO_TOPIC:
                    weights[topics[index]] += 1
            for topic in range(topic_count):
                weights[topic] /= lttm.topic_totals[topic] + beta * (len(lttm.row_starts) - 1)
        total_mass = 0.0
        for topic in range(topic_count):
            masses[topic] = beta * weights[topic]
            total_mass += masses[topic]
        for cell in range(lttm.row_starts[targets[link]], lttm.row_starts[targets[link] + 1]):
            mass = lttm.row_counts[cell] * weights[lttm.row_topics[cell]]
            masses[lttm.row_topics[cell]] += mass
            total_mass += mass
        topic, remaining_mass = 0, draws[link] * total_mass - masses[0]
        while remaining_mass >= 0 and topic + 1 < topic_count:
            topic += 1
            remaining_mass -= masses[topic]
        new_topics[link] = topic
    return new_topics

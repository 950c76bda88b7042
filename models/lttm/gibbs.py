"""The two steps of the collapsed Gibbs sampler: one for plain links, one for ambiguous links.

In the formulas, n_dk counts the page's links in topic k, n_kr the topic's links to target r, n_k all of
the topic's links, n_rt the target's links with anchor t and n_r all of the target's links, each without
the link being sampled. There are K topics, N targets and V anchors.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint32, uint64

from models.core.kernels import kernel, prefetch, private_kernel
from models.lttm.anchors import AmbiguousLinks
from models.lttm.arrays import LinkCorpus, Priors
from models.lttm.counts import Counts, decrement_count, find_cell, increment_count

# Consecutive pages, and consecutive targets, go to one thread, which limits false sharing of cache lines.
_PAGE_BLOCK_SIZE = 32
_TARGET_BLOCK_SIZE = 16


class Shard(NamedTuple):
    """The links that one thread samples: those in one partition of the pages and one of the targets."""

    partition_count: int
    page_partition: int
    target_partition: int


class AlphaProposalTable(NamedTuple):
    """α rounded up to whole entries, so that one lookup and one rejection test sample a topic from it."""

    topics: np.ndarray
    """Topic k repeated ceil(α_k / `entry_mass`) times."""
    entry_mass: float
    acceptance_rates: np.ndarray
    """α_k divided by the total mass of topic k's entries."""


class Workspace(NamedTuple):
    """One thread's scratch arrays."""

    page_counts: np.ndarray
    """n_dk, of length K."""
    scales: np.ndarray
    """Of length K."""
    cumulative_masses: np.ndarray
    """Of length max(K, the largest option count)."""
    links: np.ndarray
    """Like `link_rows`, of the length of the longest page."""
    link_rows: np.ndarray


def build_alpha_table(alpha: np.ndarray) -> AlphaProposalTable:
    entry_mass = float(alpha.mean()) / 8
    entry_counts = np.ceil(alpha / entry_mass).astype(np.int64)
    topics = np.repeat(np.arange(len(alpha), dtype=np.uint16), entry_counts)
    return AlphaProposalTable(topics, entry_mass, alpha / (entry_counts * entry_mass))


@private_kernel(error_model="numpy")
def _draw_uniform_pair(counter: int) -> tuple[float, float]:
    """Return two numbers in [0, 1) from position `counter` of a SplitMix64 stream."""
    bits = uint64(counter) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    bits ^= bits >> uint64(31)
    return int64(uint32(bits)) * 2.0**-32, int64(bits >> uint64(32)) * 2.0**-32


@private_kernel(error_model="numpy")
def _get_target_partition(target: int, partition_count: int) -> uint64:
    block_hash = uint32(uint64(uint32(target)) // uint64(_TARGET_BLOCK_SIZE) * uint64(0x9E3779B1))
    return uint64(block_hash) * uint64(partition_count) >> uint64(32)


@kernel(error_model="numpy")
def sample_plain_links(
    corpus: LinkCorpus,
    counts: Counts,
    priors: Priors,
    alpha_table: AlphaProposalTable,
    workspace: Workspace,
    shard: Shard,
    counter: int,
) -> None:
    """Sample a topic for each plain link of `shard`, from (n_dk + α_k) (n_kr + β) / (n_k + Nβ).

    The n_kr term is summed over the target's sparse row. The β term is dense, so it is rejection-sampled
    from an envelope that uses the largest 1 / (n_k + Nβ) for every topic. A proposal is the topic of
    another link on the page, or of an entry of `alpha_table`. It is accepted with probability true mass /
    envelope mass; a rejection restarts the whole draw, so the result is exact. Most links keep their
    topic, so the counts are written only on a change. `counter` is the position in the random stream.
    """
    topics, totals, row_starts, rows, _ = counts
    page_counts, scales, cumulative_masses, links, link_rows = workspace
    targets, alpha = corpus.targets, priors.alpha
    one, topic_bits = uint64(1), uint64(counts.topic_bits)
    topic_mask = (one << topic_bits) - one
    beta_sum = priors.beta * corpus.target_count
    last_entry, entries_per_link = len(alpha_table.topics) - 1, 1 / alpha_table.entry_mass
    max_scale = 0.0
    for k in range(len(alpha)):
        scales[k] = 1 / (totals[k] + beta_sum)
        max_scale = max(max_scale, scales[k])

    for page in range(len(corpus.page_starts) - 1):
        if page // _PAGE_BLOCK_SIZE % shard.partition_count != shard.page_partition:
            continue
        start, end = uint64(corpus.page_starts[page]), uint64(corpus.page_starts[page + 1])
        for k in range(len(page_counts)):
            page_counts[k] = 0
        shard_link_count = uint64(0)
        for link in range(start, end):
            page_counts[topics[link]] += 1
            target = targets[link]
            links[shard_link_count] = link
            partition = _get_target_partition(target, shard.partition_count)
            shard_link_count += uint64((target >= 0) & (partition == uint64(shard.target_partition)))
        # Prefetching all of the page's rows overlaps their cache misses.
        for i in range(shard_link_count):
            link_rows[i] = row_starts[uint32(targets[links[i]])]
            prefetch(rows, link_rows[i])
        page_mass = float(int64(end - start - one))
        proposal_mass = page_mass + len(alpha_table.topics) * alpha_table.entry_mass

        for i in range(shard_link_count):
            link, row = links[i], link_rows[i]
            old_topic = uint64(topics[link])
            old_scale = 1 / (totals[old_topic] - 1 + beta_sum)
            max_scale = max(max_scale, old_scale)
            counter += 1
            term_draw, proposal_draw = _draw_uniform_pair(counter)

            move_mass, old_index = 0.0, uint64(0)
            for index in range(uint64(rows[row])):
                word = uint64(rows[row + one + index])
                topic = word & topic_mask
                old_index = uint64(index) if topic == old_topic else old_index
                count = int64(uint64(0) if topic == old_topic else word >> topic_bits)
                move_mass += count * (page_counts[topic] + alpha[topic]) * scales[topic]
                cumulative_masses[index] = move_mass
            old_count = int64((rows[row + one + old_index] >> topic_bits) - one)
            stay_mass = old_count * (page_counts[old_topic] - 1 + alpha[old_topic]) * old_scale
            total_mass = stay_mass + move_mass + priors.beta * proposal_mass * max_scale

            while True:
                draw = term_draw * total_mass - stay_mass
                if draw < 0:
                    new_topic = old_topic
                    break
                if draw < move_mass:
                    new_index = uint64(0)
                    while cumulative_masses[new_index] <= draw:
                        new_index += one
                    new_topic = uint64(rows[row + one + new_index]) & topic_mask
                    rows[row + one + new_index] += one << topic_bits
                    break
                # Both proposals are read: a mispredicted branch would cost more than the unused read.
                draw = proposal_draw * proposal_mass
                other_link = start + uint64(int64(draw))
                page_topic = uint64(topics[min(other_link + uint64(other_link >= link), end - one)])
                entry = min(int(max(draw - page_mass, 0.0) * entries_per_link), last_entry)
                alpha_topic = uint64(alpha_table.topics[uint64(entry)])
                new_topic = page_topic if draw < page_mass else alpha_topic
                acceptance_rate = alpha_table.acceptance_rates[new_topic]
                counter += 1
                term_draw, acceptance_draw = _draw_uniform_pair(counter)
                envelope_ratio = max_scale * (totals[new_topic] - (new_topic == old_topic) + beta_sum)
                if acceptance_draw * envelope_ratio < (1.0 if draw < page_mass else acceptance_rate):
                    if new_topic != old_topic:
                        increment_count(rows, row, new_topic, topic_bits)
                    break
                counter += 1
                proposal_draw, _ = _draw_uniform_pair(counter)

            if new_topic != old_topic:
                decrement_count(rows, row, row + one + old_index, topic_bits)
                topics[link] = new_topic
                page_counts[old_topic] -= 1
                page_counts[new_topic] += 1
                totals[old_topic] -= 1
                totals[new_topic] += 1
                scales[old_topic] = old_scale
                scales[new_topic] = 1 / (totals[new_topic] + beta_sum)


@private_kernel(fastmath=True)
def _sum_values(values: np.ndarray) -> float:
    """Return the sum of `values`; `fastmath` lets the loop be vectorized."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@private_kernel(error_model="numpy")
def _compute_row_mass(rows: np.ndarray, row: uint64, topic_bits: uint64, weights: np.ndarray) -> float:
    """Return Σ_k n_kr `weights[k]` over the row at offset `row`."""
    mass = 0.0
    for cell in range(row + uint64(1), row + uint64(1) + uint64(rows[row])):
        mass += (
            int64(rows[cell] >> topic_bits) * weights[rows[cell] & ((uint64(1) << topic_bits) - uint64(1))]
        )
    return mass


@private_kernel(error_model="numpy")
def _select_topic(
    draw: float, rows: np.ndarray, row: uint64, topic_bits: uint64, weights: np.ndarray, beta: float
) -> uint64:
    """Return the topic at cumulative mass `draw` over the row's n_kr `weights[k]`, then β `weights[k]`."""
    for cell in range(row + uint64(1), row + uint64(1) + uint64(rows[row])):
        topic = uint64(rows[cell]) & ((uint64(1) << topic_bits) - uint64(1))
        draw -= int64(rows[cell] >> topic_bits) * weights[topic]
        if draw < 0:
            return topic
    for k in range(len(weights)):
        draw -= beta * weights[k]
        if draw < 0:
            return uint64(k)
    return uint64(len(weights) - 1)


@kernel(error_model="numpy")
def sample_ambiguous_links(
    corpus: LinkCorpus,
    counts: Counts,
    priors: Priors,
    ambiguous_links: AmbiguousLinks,
    workspace: Workspace,
    counter: int,
) -> None:
    """Sample each ambiguous link's target r and topic k jointly, from

        (n_dk + α_k) (n_kr + β) / (n_k + Nβ) · (n_rt + γ) / (n_r + Vγ).

    Sampling them alternately would mix poorly: a target has few topics, so each nearly determines the other.
    """
    topics, totals, row_starts, rows, _ = counts
    page_counts, weights, cumulative_masses, _, _ = workspace
    (
        links,
        pages,
        option_starts,
        option_counts,
        options,
        assigned_pairs,
        pair_targets,
        pair_counts,
        inlink_counts,
    ) = ambiguous_links
    alpha, beta, gamma = priors
    topic_bits = uint64(counts.topic_bits)
    beta_sum = beta * corpus.target_count

    for j in range(len(links)):
        link_options = options[option_starts[j] : option_starts[j] + option_counts[j]]
        for pair in link_options:
            prefetch(rows, row_starts[pair_targets[pair]])
        if j == 0 or pages[j - 1] != pages[j]:
            for k in range(len(alpha)):
                page_counts[k] = 0
            for link in range(corpus.page_starts[pages[j]], corpus.page_starts[pages[j] + 1]):
                page_counts[topics[link]] += 1
            for k in range(len(alpha)):
                weights[k] = (page_counts[k] + alpha[k]) / (totals[k] + beta_sum)

        topic, target = uint64(topics[links[j]]), pair_targets[assigned_pairs[j]]
        row = uint64(row_starts[target])
        decrement_count(rows, row, find_cell(rows, row, topic, topic_bits), topic_bits)
        pair_counts[assigned_pairs[j]] -= 1
        inlink_counts[target] -= 1
        page_counts[topic] -= 1
        totals[topic] -= 1
        weights[topic] = (page_counts[topic] + alpha[topic]) / (totals[topic] + beta_sum)

        smoothing_mass = beta * _sum_values(weights)
        total_mass = 0.0
        for option in range(len(link_options)):
            pair = link_options[option]
            target = pair_targets[pair]
            mass = _compute_row_mass(rows, uint64(row_starts[target]), topic_bits, weights) + smoothing_mass
            total_mass += (
                mass * (pair_counts[pair] + gamma) / (inlink_counts[target] + gamma * corpus.anchor_count)
            )
            cumulative_masses[option] = total_mass
        target_draw, topic_draw = _draw_uniform_pair(counter + j)
        option = 0
        while cumulative_masses[option] < target_draw * total_mass:
            option += 1
        assigned_pairs[j] = link_options[option]

        target = pair_targets[assigned_pairs[j]]
        row = uint64(row_starts[target])
        draw = topic_draw * (_compute_row_mass(rows, row, topic_bits, weights) + smoothing_mass)
        topic = _select_topic(draw, rows, row, topic_bits, weights, beta)
        topics[links[j]] = topic
        increment_count(rows, row, topic, topic_bits)
        pair_counts[assigned_pairs[j]] += 1
        inlink_counts[target] += 1
        page_counts[topic] += 1
        totals[topic] += 1
        weights[topic] = (page_counts[topic] + alpha[topic]) / (totals[topic] + beta_sum)

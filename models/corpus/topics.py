"""Fit LTTM to the link graph, and look up an article's contribution to the fitted counts."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import (
    Array,
    ArrayWriter,
    as_readonly,
    concatenate_ranges,
    iter_chunks,
    lengths_to_offsets,
    load_array,
    load_table,
    save_table,
)
from models.core.progress import ProgressCallback
from models.corpus.anchors import Anchors
from models.corpus.graph import Links, iter_link_chunks
from models.corpus.link_tables import LinkTables, load_link_tables
from models.corpus.titles import (
    DAB,
    DabPages,
    Titles,
    find_nodes,
    get_dab_entries,
    get_page_kinds,
    get_title,
    resolve_nodes,
)
from models.lttm.arrays import NO_TOPIC, LinkCorpus, Lttm, Priors, WarmStart
from models.wikitext.conventions import Conventions
from models.wikitext.tokenizer import SPELLING_BITS, SPELLING_MASK
lazy from models.lttm.folding import fold_in_links
lazy from models.lttm.sampler import choose_topic_count, fit_lttm

_MAX_ANCHOR_CANDIDATES = 20
_TARGETS_FILE = "lttm-targets.npy"
_ANCHORS_FILE = "lttm-anchors.npy"
_CHECKPOINT_FILE = "sampler.npz"


class Assignments(NamedTuple):
    """The sampler's final state for each link of the graph."""

    topics: Array
    """`NO_TOPIC` for a link that was not in the fit."""
    ambiguous_links: Array
    ambiguous_targets: Array
    anchor_count: Array
    """One value: the number of distinct anchors in the fit."""


class ArticleAssignments(NamedTuple):
    """What each of some articles added to LTTM's counts."""

    starts: Array
    targets: Array
    topics: Array


def get_article_assignments(links: Links, assignments: Assignments, articles: Array) -> ArticleAssignments:
    """Return the assignments of `articles`. Article -1 has none."""
    indexes, starts = concatenate_ranges(links.starts[np.maximum(articles, 0)], links.starts[articles + 1])
    is_fitted = assignments.topics[indexes] != NO_TOPIC
    indexes, starts = indexes[is_fitted], lengths_to_offsets(is_fitted)[starts]
    targets, ambiguous_links = links.targets[indexes], assignments.ambiguous_links
    if len(ambiguous_links):
        ranks = np.minimum(ambiguous_links.searchsorted(indexes), len(ambiguous_links) - 1)
        targets = np.where(ambiguous_links[ranks] == indexes, assignments.ambiguous_targets[ranks], targets)
    return ArticleAssignments(starts, targets, assignments.topics[indexes])


@dataclass(frozen=True)
class TopicFitter:
    """Fits LTTM to the link tables in `model_directory`, and saves `Lttm` and `Assignments`."""

    model_directory: Path
    work_directory: Path
    conventions: Conventions
    seed: int
    thread_count: int

    def fit_without_links(
        self, held_out_links: Array, output_directory: Path, progress: ProgressCallback
    ) -> None:
        """Fit all links except the sorted `held_out_links`, which are then folded in."""
        lttm, assignments = self._fit_links(held_out_links, None, progress)
        links = load_table(self.model_directory, Links)
        held_out_links = held_out_links[links.targets[held_out_links] >= 0]
        targets = links.targets[held_out_links]
        lttm = fold_in_links(lttm, links.starts, assignments.topics, held_out_links, targets, self.seed)
        self._save_tables(output_directory, lttm, assignments)

    def continue_fit(self, input_directory: Path, progress: ProgressCallback) -> None:
        """Continue the fit in `input_directory` on all links, and save it with the link tables."""
        self._save_tables(
            self.model_directory, *self._fit_links(np.empty(0, np.int64), input_directory, progress)
        )

    def _fit_links(
        self, held_out_links: Array, input_directory: Path | None, progress: ProgressCallback
    ) -> tuple[Lttm, Assignments]:
        tables = load_link_tables(self.model_directory)
        corpus, is_used = _build_link_corpus(tables, self.conventions, held_out_links, self.work_directory)
        lttm = fit_lttm(
            corpus,
            choose_topic_count(len(is_used)),
            seed=self.seed,
            threads=self.thread_count,
            progress=progress,
            checkpoint_path=self.work_directory / _CHECKPOINT_FILE,
            warm_start=_load_warm_start(input_directory, is_used) if input_directory else None,
        )
        topics = np.full(len(is_used), NO_TOPIC, np.uint16)
        topics[is_used] = lttm.link_topics
        is_ambiguous = is_used.copy()
        is_ambiguous[is_used] = corpus.targets < 0
        assignments = Assignments(
            topics, np.flatnonzero(is_ambiguous), lttm.ambiguous_targets, np.array([corpus.anchor_count])
        )
        no_links = as_readonly(np.empty(0, np.uint16))
        return lttm._replace(link_topics=no_links, ambiguous_targets=lttm.ambiguous_targets[:0]), assignments

    def _save_tables(self, directory: Path, lttm: Lttm, assignments: Assignments) -> None:
        save_table(directory, assignments)
        save_table(directory, lttm)
        for file_name in _TARGETS_FILE, _ANCHORS_FILE, _CHECKPOINT_FILE:
            (self.work_directory / file_name).unlink(missing_ok=True)


def _load_warm_start(directory: Path, is_used: Array) -> WarmStart:
    """Return the fit in `directory`, for a corpus of the graph's links in the mask `is_used`."""
    lttm = load_table(directory, Lttm)
    priors = Priors(lttm.alpha.copy(), lttm.beta.item(), lttm.gamma.item())
    return WarmStart(priors, load_table(directory, Assignments).topics[is_used])


def _build_link_corpus(
    tables: LinkTables,
    conventions: Conventions,
    held_out_links: Array,
    work_directory: Path,
) -> tuple[LinkCorpus, Array]:
    """Return LTTM's training corpus, and a mask of the graph's links that are in it."""
    titles, dab_pages, anchors, links, _ = tables
    phrase_ids, phrase_count = _assign_phrase_ids(anchors)
    candidate_lists: list[Array] = []

    @cache
    def intern_candidate_list(dab_node: int, anchor_row: int) -> int:
        """Return the index of a link's candidate list, or -1 if it is deliberate or has no candidates."""
        if conventions.is_deliberate(get_title(titles, dab_node)):
            return -1
        candidates = _find_candidates(titles, dab_pages, anchors, dab_node, anchor_row)
        if not len(candidates):
            return -1
        candidate_lists.append(candidates)
        return len(candidate_lists) - 1

    is_used = np.zeros(len(links.targets), bool)
    link_counts = np.zeros(len(links.starts) - 1, np.int64)
    with (
        ArrayWriter(work_directory / _TARGETS_FILE, np.int32) as target_writer,
        ArrayWriter(work_directory / _ANCHORS_FILE, np.int32) as anchor_writer,
    ):
        for chunk, articles in iter_link_chunks(links.starts):
            targets = links.targets[chunk].copy()
            targets[
                held_out_links[slice(*held_out_links.searchsorted((chunk.start, chunk.stop)))] - chunk.start
            ] = -1
            anchor_rows, mask = links.rows[chunk], targets >= 0
            for link in np.flatnonzero(get_page_kinds(titles, targets) == DAB).tolist():
                list_index = intern_candidate_list(targets.item(link), anchor_rows.item(link))
                targets[link], mask[link] = -1 - list_index, list_index >= 0
            is_used[chunk] = mask
            np.add.at(link_counts, articles[mask], 1)
            target_writer.append(targets[mask])
            anchor_writer.append(phrase_ids[anchor_rows[mask]])
    corpus = LinkCorpus(
        lengths_to_offsets(link_counts[link_counts > 0]),
        load_array(work_directory / _TARGETS_FILE),
        load_array(work_directory / _ANCHORS_FILE),
        len(titles.hashes),
        phrase_count,
        lengths_to_offsets(np.fromiter(map(len, candidate_lists), np.int64)),
        np.concatenate([np.empty(0, np.int32), *candidate_lists]),
    )
    return corpus, is_used


def _assign_phrase_ids(anchors: Anchors) -> tuple[Array, int]:
    """Return an id for each anchor row that has links, and the id count. A phrase's spellings share an id."""
    phrase_ids, phrase_count, previous_phrase = np.zeros(len(anchors.keys), np.int32), 0, -1
    for chunk in iter_chunks(len(phrase_ids)):
        rows = chunk.start + np.flatnonzero(anchors.counts[chunk])
        if len(rows):
            phrases = anchors.keys[rows] >> SPELLING_BITS
            phrase_ids[rows] = phrase_count - 1 + np.cumsum(np.diff(phrases, prepend=previous_phrase) != 0)
            phrase_count, previous_phrase = int(phrase_ids[rows[-1]]) + 1, phrases[-1]
    return phrase_ids, phrase_count


def _find_candidates(
    titles: Titles, dab_pages: DabPages, anchors: Anchors, dab_node: int, anchor_row: int
) -> Array:
    """Return the senses of `dab_node` and the anchor's most frequent targets, without dab pages."""
    key = anchors.keys[anchor_row]
    phrase_rows = slice(
        anchors.keys.searchsorted(key & ~SPELLING_MASK),
        anchors.keys.searchsorted(key | SPELLING_MASK, "right"),
    )
    order = np.argsort(-anchors.counts[phrase_rows], kind="stable")
    anchor_targets = anchors.targets[phrase_rows][order[:_MAX_ANCHOR_CANDIDATES]]
    sense_titles = (entry.title for entry in get_dab_entries(dab_pages, dab_node))
    nodes = np.union1d(anchor_targets, resolve_nodes(titles, find_nodes(titles, sense_titles)))
    return nodes[(nodes >= 0) & (get_page_kinds(titles, nodes) != DAB)]

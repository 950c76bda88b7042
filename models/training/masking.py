"""The link ranker's examples. A link of the dump is *masked*: `[[Bass (fish)|bass]]` becomes `[[bass]]`."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly
from models.core.hashing import find_indices
from models.core.progress import ProgressCallback
from models.core.threads import map_in_threads
from models.corpus.link_tables import LinkTables
from models.corpus.spool import Spool
from models.corpus.tables import Tables
from models.corpus.titles import DAB, get_dab_entries, get_page_kinds, get_title, get_title_lines, get_titles
from models.ranking.features.matrix import compute_features
from models.ranking.pages import SPAN_END, SPAN_START, count_other_inlinks, exclude_links
from models.ranking.queries import Senses, make_link_queries, make_senses, resolve_senses
from models.training.examples import Examples, make_batch_examples
from models.training.samples import (
    LinkSample,
    find_page_only_nodes,
    is_in_window,
    load_batch,
    make_full_windows,
    make_hidden_nodes,
    make_sample,
    pack_page_nodes,
    sample_articles,
    split_sample,
)
from models.wikitext.conventions import Conventions
from models.wikitext.tokenizer import FIRST_CAPITAL, compute_line_keys, tokenize_lines

MAX_MASKED_LINKS = 50_000
MAX_MASKED_PAIRS = 1_200_000
"""Bounds the memory for wikis with long dab pages: fitting takes about 1 kB for each pair."""
_PARTIAL_MASKING_RATE = 0.3
"""The share of pages on which half of the links stay unmasked, like those around a newly added link."""
_PIPED_MASKING_RATE = 0.1
"""The share of links to a sense with another anchor that are masked too, as in `[[Bass|big fish]]`."""
_CROP_WINDOW_RANGE = 8, 80
_MAX_CACHED_DAB_PAGES = 20_000
_PROGRESS_STAGE = "Masking links"


class AugmentationRates(NamedTuple):
    """Simulates what the agent sees and a dump rarely has: short pages, and senses newer than the model."""

    crop_rate: float
    sense_dropout_rate: float
    """The share of senses that keep only their title and description."""
    max_dropout_inlinks: float
    """A sense with more inlinks is never dropped."""


WEAK_AUGMENTATION = AugmentationRates(crop_rate=0.03, sense_dropout_rate=0.06, max_dropout_inlinks=10)
STRONG_AUGMENTATION = AugmentationRates(crop_rate=0.5, sense_dropout_rate=0.15, max_dropout_inlinks=np.inf)


class MaskedSample(NamedTuple):
    links: LinkSample
    dab_nodes: Array
    """The dab page that each of `links.query_links` is turned into a link to."""
    augmentation: AugmentationRates
    seed: int


class LinkMasker:
    def __init__(self, tables: LinkTables, spool: Spool, conventions: Conventions, seed: int) -> None:
        self._tables, self._spool = tables, spool
        self._get_senses = lru_cache(maxsize=_MAX_CACHED_DAB_PAGES)(self._resolve_senses)
        self._dab_keys, self._dab_key_nodes = _index_dab_titles(tables, conventions)
        self._sense_dab_nodes = self._index_senses(np.random.default_rng(seed))

    def draw_sample(self, augmentation: AugmentationRates, seed: int) -> MaskedSample:
        """Choose up to `MAX_MASKED_LINKS` links to mask."""
        tables, spool, rng = self._tables, self._spool, np.random.default_rng(seed)
        articles, links, pages = sample_articles(tables.titles, spool, rng)
        dab_nodes = self._choose_dab_nodes(links, rng)
        indexes = np.flatnonzero(dab_nodes >= 0)
        is_partial = rng.random(len(articles)) < _PARTIAL_MASKING_RATE
        indexes = indexes[~is_partial[pages[indexes]] | (rng.random(len(indexes)) < 0.5)]
        links, pages, dab_nodes = links[indexes], pages[indexes], dab_nodes[indexes]

        # A cropped page keeps the tokens around one of its masked links.
        windows, spans = make_full_windows(spool, articles), spool.link_spans[links]
        linked_pages, first_indexes, link_counts = np.unique(pages, return_index=True, return_counts=True)
        is_cropped = rng.random(len(linked_pages)) < augmentation.crop_rate
        centers = (first_indexes + rng.integers(link_counts))[is_cropped]
        radii = rng.integers(*_CROP_WINDOW_RANGE, len(centers))
        windows[pages[centers], SPAN_START] = np.maximum(spans[centers, SPAN_START] - radii, 0)
        windows[pages[centers], SPAN_END] = np.minimum(
            spans[centers, SPAN_END] + radii, windows[pages[centers], SPAN_END]
        )
        mask = is_in_window(spans, windows[pages])

        sample = make_sample(articles, windows, links[mask], pages[mask], MAX_MASKED_LINKS, rng)
        order = np.argsort(links)
        query_indexes = order[links[order].searchsorted(sample.query_links)]
        return MaskedSample(sample, dab_nodes[query_indexes], augmentation, seed)

    def generate_examples(
        self, tables: Tables, sample: MaskedSample, thread_count: int, progress: ProgressCallback
    ) -> Iterator[Examples]:
        """Yield the examples of `sample` in batches, up to `MAX_MASKED_PAIRS`."""
        parts = split_sample(self._spool, sample.links)
        parts = [parts[index] for index in np.random.default_rng(sample.seed).permutation(len(parts))]
        pair_count = 0
        progress(_PROGRESS_STAGE, 0, 1)
        for batch_number, examples in enumerate(
            map_in_threads(partial(self._make_examples, tables, sample), parts, thread_count), 1
        ):
            if pair_count + len(examples.is_correct) >= MAX_MASKED_PAIRS:
                yield examples.select_queries(pair_count + examples.starts[:-1] < MAX_MASKED_PAIRS)
                break
            yield examples
            pair_count += len(examples.is_correct)
            progress(_PROGRESS_STAGE, batch_number, len(parts))
        progress(_PROGRESS_STAGE, 1, 1)

    def _resolve_senses(self, dab_node: int) -> Senses:
        titles, entries = self._tables.titles, get_dab_entries(self._tables.dab_pages, dab_node)
        return resolve_senses(titles, get_title(titles, dab_node), entries, {})

    def _index_senses(self, rng: np.random.Generator) -> Array:
        """Return, by node, a dab page that lists it under the dab page's title plus a qualifier, or -1."""
        sense_dab_nodes = np.full(len(self._tables.titles.hashes) + 1, -1, np.int32)
        for dab_node in rng.permutation(np.unique(self._dab_key_nodes[:-1]))[:_MAX_CACHED_DAB_PAGES].tolist():
            senses = self._get_senses(dab_node)
            prefixes = f"{senses.dab_page} (", f"{senses.dab_page},"
            has_prefix = np.array([entry.title.startswith(prefixes) for entry in senses.entries], bool)
            sense_dab_nodes[senses.nodes[has_prefix]] = dab_node
        sense_dab_nodes[-1] = -1
        return sense_dab_nodes

    def _choose_dab_nodes(self, links: Array, rng: np.random.Generator) -> Array:
        """Return the dab page that each of `links` could be masked as, or -1."""
        tables = self._tables
        targets, keys = tables.links.targets[links], tables.anchors.keys[tables.links.rows[links]]
        key_indexes = find_indices(self._dab_keys, as_readonly(keys & ~FIRST_CAPITAL))
        is_piped = (key_indexes < 0) & (rng.random(len(links)) < _PIPED_MASKING_RATE)
        dab_nodes = np.where(is_piped, self._sense_dab_nodes[targets], self._dab_key_nodes[key_indexes])
        return np.where(get_page_kinds(tables.titles, targets) == DAB, -1, dab_nodes)

    def _make_examples(self, tables: Tables, sample: MaskedSample, part: slice) -> Examples:
        pages, removed_links, links, first_query = load_batch(tables, self._spool, sample.links, part)
        answer_nodes, query_starts = pages.targets[links], links.searchsorted(pages.link_starts)
        pages = exclude_links(tables, pages, removed_links)
        page_only_nodes = find_page_only_nodes(tables, pages, query_starts, answer_nodes)
        link_senses = list(map(self._get_senses, sample.dab_nodes[first_query:][: len(links)].tolist()))
        for page, node in (divmod(page_node, 1 << 32) for page_node in set(page_only_nodes.tolist())):
            for query in range(query_starts[page], query_starts[page + 1]):
                link_senses[query] = _remove_sense(link_senses[query], node)
        batch = make_link_queries(pages, links, link_senses)

        entry_nodes, entry_starts = batch.queries.entry_nodes.copy(), batch.queries.entry_starts[query_starts]
        sense_keys, sense_indexes = np.unique(pack_page_nodes(entry_starts, entry_nodes), return_inverse=True)
        draws = np.random.default_rng([sample.seed, first_query]).random(len(sense_keys))[sense_indexes]
        is_rare = (
            count_other_inlinks(tables, pages, entry_starts, entry_nodes)
            <= sample.augmentation.max_dropout_inlinks
        )
        is_dropped = is_rare & (draws < sample.augmentation.sense_dropout_rate)
        batch.queries.entry_nodes[is_dropped] = -1
        hidden_nodes = make_hidden_nodes(
            pages, np.append(page_only_nodes, sense_keys[sense_indexes[is_dropped]])
        )

        features = compute_features(
            tables, pages, get_title_lines(tables.titles, pages.nodes), batch, hidden_nodes
        )
        # A dropped sense can still be the answer, so its node is restored for the comparison.
        pairs, nodes = features.pairs, features.pairs.nodes.copy()
        is_listed = pairs.entry_indexes >= 0
        nodes[is_listed] = entry_nodes[pairs.entry_indexes[is_listed]]
        is_correct = (nodes >= 0) & (nodes == answer_nodes[pairs.query_indexes])
        return make_batch_examples(features, is_correct, pages.nodes)


def _remove_sense(senses: Senses, removed_node: int) -> Senses:
    nodes = senses.nodes.tolist()
    if removed_node not in nodes:
        return senses
    indexes = [index for index, node in enumerate(nodes) if node != removed_node]
    return make_senses(senses.dab_page, [senses.entries[index] for index in indexes], senses.nodes[indexes])


def _index_dab_titles(tables: LinkTables, conventions: Conventions) -> tuple[Array, Array]:
    """Return the sorted keys of the anchors that would be ambiguous as unpiped links, and their dab nodes.

    The nodes end with a sentinel -1, so that index -1 (no such key) is valid even if there are no keys.
    """
    titles = tables.titles
    nodes = np.flatnonzero(titles.kinds[titles.resolved_nodes] == DAB)
    nodes = nodes[[not conventions.is_deliberate(title) for title in get_titles(titles, nodes)]]
    keys = compute_line_keys(tokenize_lines(get_title_lines(titles, nodes)))
    keys, first_indexes = np.unique(keys & ~FIRST_CAPITAL, return_index=True)
    dab_nodes = np.append(titles.resolved_nodes[nodes[first_indexes]], np.int32(-1))
    return as_readonly(keys[keys > 0]), dab_nodes[np.append(keys > 0, True)]

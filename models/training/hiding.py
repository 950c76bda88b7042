"""The mention ranker's examples. A link of the dump is *hidden*: it becomes plain text."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from models.core.arrays import Array, concatenate_ranges
from models.core.progress import ProgressCallback
from models.core.threads import map_in_threads
from models.corpus.link_tables import LinkTables
from models.corpus.spool import Spool
from models.corpus.tables import Tables
from models.corpus.titles import DAB, get_page_kinds, get_title_lines
from models.mentions.extraction import compute_mention_features, find_mentions
from models.mentions.phrases import Phrases
from models.ranking.pages import SPAN_END, SPAN_START, exclude_links
from models.training.examples import Examples, make_batch_examples
from models.training.samples import (
    LinkSample,
    find_page_only_nodes,
    load_batch,
    make_full_windows,
    make_hidden_nodes,
    make_sample,
    sample_articles,
    split_sample,
)
from models.wikitext.tokenizer import IN_LINK, IN_PROSE

_MIN_HIDDEN_LINKS, _MAX_HIDDEN_LINKS = 30_000, 50_000
_HIDDEN_LINK_SHARE = 0.04
"""The share of a wiki's links that are hidden, within those bounds. About three quarters become examples."""
_HIDING_RATE = 0.3
_SEARCH_RADIUS = 12
"""Mentions are searched for only this many tokens around a hidden link, since the others have no answer."""
_PROGRESS_STAGE = "Hiding links"


def draw_hidden_sample(tables: LinkTables, spool: Spool, seed: int) -> LinkSample:
    rng = np.random.default_rng(seed)
    articles, links, pages = sample_articles(tables.titles, spool, rng)
    mask = (rng.random(len(links)) < _HIDING_RATE) & (spool.link_flags[links] & IN_PROSE > 0)
    mask[mask] = get_page_kinds(tables.titles, tables.links.targets[links[mask]]) != DAB
    link_count = min(
        max(int(_HIDDEN_LINK_SHARE * len(spool.link_flags)), _MIN_HIDDEN_LINKS), _MAX_HIDDEN_LINKS
    )
    sample = make_sample(
        articles, make_full_windows(spool, articles), links[mask], pages[mask], link_count, rng
    )
    return sample._replace(removed_links=sample.query_links)


def generate_mention_examples(
    tables: Tables,
    spool: Spool,
    phrases: Phrases,
    sample: LinkSample,
    thread_count: int,
    progress: ProgressCallback,
) -> Iterator[Examples]:
    """Yield the examples of `sample` in batches."""
    parts, make_examples = (
        split_sample(spool, sample),
        partial(_make_examples, tables, spool, phrases, sample),
    )
    progress(_PROGRESS_STAGE, 0, 1)
    for batch_number, examples in enumerate(map_in_threads(make_examples, parts, thread_count), 1):
        yield examples
        progress(_PROGRESS_STAGE, batch_number, len(parts))
    progress(_PROGRESS_STAGE, 1, 1)


def _make_examples(
    tables: Tables, spool: Spool, phrases: Phrases, sample: LinkSample, part: slice
) -> Examples:
    """A mention that partly overlaps a hidden link is an example too, often with no correct candidate."""
    pages, _, links, _ = load_batch(tables, spool, sample, part)
    targets, token_count = pages.targets, len(pages.tokens)
    starts, ends = (
        pages.spans[links].T + pages.token_starts[pages.link_starts.searchsorted(links, "right") - 1]
    )
    positions, position_starts = concatenate_ranges(starts, ends)
    token_links = np.full(token_count, -1, np.int32)
    token_links[positions] = links.repeat(np.diff(position_starts))
    pages.tokens[positions] &= ~IN_LINK
    pages = exclude_links(tables, pages, links)

    mentions = find_mentions(tables, phrases, pages, _list_nearby_tokens(starts, ends, token_count))
    mention_links = np.maximum(
        token_links[mentions.spans[:, SPAN_START]], token_links[mentions.spans[:, SPAN_END] - 1]
    )
    mentions, answer_nodes = (
        mentions.select_rows(mention_links >= 0),
        targets[mention_links[mention_links >= 0]],
    )
    query_starts = mentions.spans[:, SPAN_START].searchsorted(pages.token_starts)
    hidden_nodes = make_hidden_nodes(pages, find_page_only_nodes(tables, pages, query_starts, answer_nodes))
    title_lines = get_title_lines(tables.titles, pages.nodes)
    _, features = compute_mention_features(tables, phrases, pages, title_lines, mentions, hidden_nodes)
    is_correct = features.pairs.nodes == answer_nodes[features.pairs.query_indexes]
    return make_batch_examples(features, is_correct, pages.nodes)


def _list_nearby_tokens(starts: Array, ends: Array, token_count: int) -> Array:
    """Return the distinct token indexes within `_SEARCH_RADIUS` of the sorted, disjoint spans."""
    window_ends = np.minimum(ends + _SEARCH_RADIUS, token_count)
    window_starts = np.maximum(starts - _SEARCH_RADIUS, np.append(0, window_ends[:-1]))
    return concatenate_ranges(window_starts, window_ends)[0]

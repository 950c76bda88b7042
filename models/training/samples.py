"""Random samples of the dump's links, from which the rankers' examples are made.

They are drawn before topics are fitted, so that the fit can leave them out. Counts can exclude a page
exactly, but a topic model cannot: a link pulls the other links to its target into its own topic, which would
leak the answer to the ranker.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly, concatenate_ranges, get_group_indexes, lengths_to_offsets
from models.core.hashing import find_indices
from models.corpus.spool import Spool, read_block
from models.corpus.tables import Tables
from models.corpus.titles import Titles
from models.ranking.pages import SPAN_END, SPAN_START, Pages, count_other_inlinks, get_articles
from models.ranking.queries import HiddenNodes

MAX_LINKS_PER_PAGE = 20
_MAX_ARTICLES = 60_000
_BATCH_LINK_COUNT = 600
"""About how many queries are scored at a time."""


class ArticleLinks(NamedTuple):
    """All links of some articles, which are in random order."""

    articles: Array
    links: Array
    """Indexes into `Links.targets`."""
    pages: Array
    """For each link, the index of its article in `articles`."""


class LinkSample(NamedTuple):
    articles: Array
    """In ascending order, as are the arrays of links."""
    windows: Array
    """The span of tokens that is kept of each article."""
    removed_links: Array
    """The links that are not evidence."""
    query_links: Array
    """Those of `removed_links` that become examples."""


class SampleBatch(NamedTuple):
    """Some pages of a `LinkSample`. `pages.targets` still has every link's target."""

    pages: Pages
    removed_links: Array
    query_links: Array
    """Both are indexes into `pages.targets`."""
    first_query: int
    """The index in `LinkSample.query_links` of the first query."""


def sample_articles(titles: Titles, spool: Spool, rng: np.random.Generator) -> ArticleLinks:
    """Return up to `_MAX_ARTICLES` random articles that have links."""
    articles = rng.permutation(np.flatnonzero(np.diff(spool.link_starts)))[:_MAX_ARTICLES]
    nodes = find_indices(titles.hashes, spool.article_hashes)
    articles = articles[titles.articles[nodes[articles]] == articles]
    links, starts = concatenate_ranges(spool.link_starts[articles], spool.link_starts[articles + 1])
    return ArticleLinks(articles, links, get_group_indexes(starts))


def make_sample(
    articles: Array,
    windows: Array,
    links: Array,
    pages: Array,
    max_query_count: int,
    rng: np.random.Generator,
) -> LinkSample:
    """Remove `links` from the first of `articles`, until those have `max_query_count` queries.

    `pages` is as in `ArticleLinks`. A page has at most `MAX_LINKS_PER_PAGE` queries.
    """
    link_counts = np.bincount(pages, minlength=len(articles))
    query_starts = lengths_to_offsets(np.minimum(link_counts, MAX_LINKS_PER_PAGE))
    is_used = (link_counts > 0) & (query_starts[:-1] < max_query_count)
    links, pages = links[is_used[pages]], pages[is_used[pages]]
    links = links[np.argsort(pages + rng.random(len(pages)))]
    ranks = np.arange(len(links)) - pages.searchsorted(pages)
    order = np.flatnonzero(is_used)[np.argsort(articles[is_used])]
    return LinkSample(
        articles[order], windows[order], np.sort(links), np.sort(links[ranks < MAX_LINKS_PER_PAGE])
    )


def make_full_windows(spool: Spool, articles: Array) -> Array:
    lengths = spool.token_starts[articles + 1] - spool.token_starts[articles]
    return np.column_stack([np.zeros_like(lengths), lengths])


def is_in_window(spans: Array, windows: Array) -> Array:
    return (spans[:, SPAN_START] >= windows[:, SPAN_START]) & (spans[:, SPAN_END] <= windows[:, SPAN_END])


def split_sample(spool: Spool, sample: LinkSample) -> list[slice]:
    """Return the slice of `sample.articles` for each batch."""
    batch_numbers = sample.query_links.searchsorted(spool.link_starts[sample.articles]) // _BATCH_LINK_COUNT
    starts = np.unique(batch_numbers, return_index=True)[1].tolist()
    return list(map(slice, starts, [*starts[1:], None], strict=False))


def load_batch(tables: Tables, spool: Spool, sample: LinkSample, part: slice) -> SampleBatch:
    articles, windows = sample.articles[part], sample.windows[part]
    links, link_starts = concatenate_ranges(spool.link_starts[articles], spool.link_starts[articles + 1])
    spans, link_windows = spool.link_spans[links], windows.repeat(np.diff(link_starts), axis=0)
    mask = is_in_window(spans, link_windows)
    links, spans = links[mask], (spans - link_windows[:, SPAN_START, None])[mask]
    pages = Pages(
        nodes=find_indices(tables.titles.hashes, as_readonly(spool.article_hashes[articles])),
        articles=articles.astype(np.int32),
        token_starts=lengths_to_offsets(windows[:, SPAN_END] - windows[:, SPAN_START]),
        tokens=np.concatenate(list(_iter_tokens(spool, articles, windows))),
        link_starts=lengths_to_offsets(mask)[link_starts],
        targets=tables.links.targets[links],
        spans=spans.astype(np.int32),
        keys=tables.anchors.keys[tables.links.rows[links]],
    )
    bounds = links[0], links[-1] + 1
    removed_slice, query_slice = (
        slice(*each.searchsorted(bounds)) for each in (sample.removed_links, sample.query_links)
    )
    return SampleBatch(
        pages,
        links.searchsorted(sample.removed_links[removed_slice]),
        links.searchsorted(sample.query_links[query_slice]),
        query_slice.start,
    )


def _iter_tokens(spool: Spool, articles: Array, windows: Array) -> Iterator[Array]:
    block_indexes = spool.block_articles.searchsorted(articles, "right") - 1
    for block_index, indexes in groupby(range(len(articles)), block_indexes.item):
        block = read_block(spool, block_index)
        for index in indexes:
            yield block.get_tokens(articles.item(index))[
                slice(*windows[index].tolist())
            ].copy()  # Frees the block.


def pack_page_nodes(starts: Array, nodes: Array) -> Array:
    """Return `page << 32 | node` for `nodes`, which are grouped by page at `starts`; -1 for node -1."""
    return get_group_indexes(starts) << 32 | nodes


def make_hidden_nodes(pages: Pages, page_nodes: Array) -> HiddenNodes:
    """`page_nodes` is from `pack_page_nodes`."""
    page_nodes = np.unique(page_nodes[page_nodes >= 0])
    nodes = as_readonly(page_nodes.astype(np.int32))
    return HiddenNodes((page_nodes >> 32).searchsorted(np.arange(len(pages.nodes) + 1)), nodes)


def find_page_only_nodes(tables: Tables, pages: Pages, starts: Array, nodes: Array) -> Array:
    """Return the `nodes` with no text and no inlink except from their page: their existence leaks the answer.

    The arguments and the result are those of `pack_page_nodes`.
    """
    articles, word_starts = get_articles(tables, nodes), tables.vocabulary.starts
    has_text = (articles >= 0) & (word_starts[articles + 1] > word_starts[articles])
    has_inlinks = count_other_inlinks(tables, pages, starts, nodes) > 0
    return pack_page_nodes(starts, nodes)[(nodes >= 0) & ~has_text & ~has_inlinks]

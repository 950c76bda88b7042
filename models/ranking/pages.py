"""A batch of pages to score, as flat arrays. One kernel call serves the whole batch.

Every feature excludes the page's own contribution to the model's tables. So any page of the dump is an
unbiased training example, and a page gets about the same scores whether or not it was in the dump.
"""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, as_readonly
from models.core.hashing import count_values, get_count
from models.core.kernels import inline_kernel, kernel
from models.corpus.graph import Links
from models.corpus.tables import Tables
from models.corpus.titles import DAB, MISSING, get_page_kinds

SPAN_START, SPAN_END = range(2)
"""The columns of an array of token spans. The end is exclusive."""


class Pages(NamedTuple):
    nodes: Array
    articles: Array
    """Each page's node and article in the dump, or -1."""
    token_starts: Array
    """Offsets into `tokens`, by page."""
    tokens: Array
    link_starts: Array
    """Offsets into `targets`, `spans` and `keys`, by page."""
    targets: Array
    """Each link's node; -1 if the link is not evidence, for example because it is ambiguous itself."""
    spans: Array
    keys: Array
    """The token span within its page, and the phrase key, of each link's anchor."""


class Page(NamedTuple):
    """One page's part of each field of `Pages`."""

    node: int
    article: int
    tokens: Array
    targets: Array
    spans: Array
    keys: Array


def get_articles(tables: Tables, nodes: Array) -> Array:
    return np.where(nodes < 0, nodes, tables.titles.articles[nodes])


def exclude_links(tables: Tables, pages: Pages, excluded_links: Array) -> Pages:
    """Return `pages` with target -1 for the links that are not evidence.

    Those are `excluded_links`, and the links to the page itself, to dab pages and to rare missing pages.
    """
    targets, kinds = pages.targets, get_page_kinds(tables.titles, pages.targets)
    # A missing page has a node only if two links name it, which must not leak that one is on this page.
    is_rare = (kinds == MISSING) & (count_other_inlinks(tables, pages, pages.link_starts, targets) < 2)
    is_excluded = (kinds == DAB) | is_rare | (targets == pages.nodes.repeat(np.diff(pages.link_starts)))
    is_excluded[excluded_links] = True
    return pages._replace(tokens=as_readonly(pages.tokens), targets=np.where(is_excluded, -1, targets))


def count_other_inlinks(tables: Tables, pages: Pages, starts: Array, nodes: Array) -> Array:
    """Return how many articles link to each of `nodes` (grouped by page at `starts`), except that page."""
    own_counts = count_own_links(tables.links, pages.articles, starts, nodes)
    return np.where(nodes >= 0, tables.inlinks.article_counts[nodes], 0) - (own_counts > 0)


@kernel
def count_own_links(links: Links, articles: Array, starts: Array, nodes: Array) -> Array:
    """Count the links in the dump from `articles[i]` to each of `nodes[starts[i]:starts[i + 1]]`."""
    counts = np.empty(len(nodes), np.int32)
    for page in range(len(articles)):
        own_target_counts = count_article_values(links.starts, links.targets, articles[page])
        for index in range(starts[page], starts[page + 1]):
            counts[index] = get_count(own_target_counts, nodes[index])
    return counts


@kernel
def count_article_values(link_starts: Array, values: Array, article: int) -> Array:
    """Return `count_values` of the part of `values`, a field of `Links`, that belongs to `article` or -1."""
    return count_values(values[link_starts[max(article, 0)] : link_starts[article + 1]])


@inline_kernel
def get_page(pages: Pages, index: int) -> Page:
    start, end = pages.link_starts[index], pages.link_starts[index + 1]
    return Page(
        pages.nodes[index],
        pages.articles[index],
        pages.tokens[pages.token_starts[index] : pages.token_starts[index + 1]],
        pages.targets[start:end],
        pages.spans[start:end],
        pages.keys[start:end],
    )


@kernel
def compute_distance_weight(distance: int) -> float:
    """Return 1 / (1 + |distance| / 6), where `distance` is in tokens."""
    return 6 / (6 + abs(distance))

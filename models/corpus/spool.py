"""The spool: every article's tokens and links, in work files, so that later stages need not read the dump."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array, ArrayWriter, as_readonly, get_field_path
from models.core.batches import batch_by_size
from models.core.hashing import NEWLINE, hash_lines
from models.corpus.token_codec import decode_tokens, encode_tokens
from models.labels import LabeledPage
from models.wikitext.links import to_char_offsets
from models.wikitext.titles import TitleRules
from models.wikitext.tokenizer import IN_LEAD, IN_PROSE, encode_lines
lazy from models.wikitext.page_scan import scan_page, scan_texts
lazy from models.wikitext.scanner import START

type ReopenedLinks = Mapping[str, Mapping[tuple[int, str], str]]
"""Page title -> (anchor key, target) -> the dab page that the link pointed to before it was fixed."""

_BLOCK_CHARACTERS, _MAX_BLOCK_ARTICLES = 1 << 20, 5000
_TITLE_CACHE_SIZE = 1 << 21


class Spool(NamedTuple):
    article_hashes: Array
    redirect_hashes: Array
    """One row per redirect: the hashes of its title and its target."""
    title_lines: Array
    """The title of every hash in the spool, as UTF-8 lines."""
    token_starts: Array
    block_articles: Array
    """The first article of each block of consecutive articles, then the article count."""
    block_starts: Array
    """Offsets into `block_data`."""
    block_data: Array
    """The output of `encode_tokens` for each block."""
    link_starts: Array
    link_hashes: Array
    link_keys: Array
    link_spans: Array
    link_flags: Array
    """`IN_LEAD` and `IN_PROSE`."""


_ROW_TYPES: dict[str, tuple[type, *tuple[int, ...]]] = {
    "article_hashes": (np.int64,),
    "redirect_hashes": (np.int64, 2),
    "title_lines": (np.uint8,),
    "token_starts": (np.int64,),
    "block_articles": (np.int64,),
    "block_starts": (np.int64,),
    "block_data": (np.uint8,),
    "link_starts": (np.int64,),
    "link_hashes": (np.int64,),
    "link_keys": (np.int64,),
    "link_spans": (np.int32, 2),
    "link_flags": (np.uint8,),
}
"""The dtype and the row shape of each field."""


_OFFSET_FIELDS = "token_starts", "block_articles", "block_starts", "link_starts"


class TokenBlock(NamedTuple):
    """The decoded tokens of consecutive articles."""

    first_article: int
    starts: Array
    """Offsets into `tokens`, by article from `first_article`."""
    tokens: Array

    def get_tokens(self, article: int) -> Array:
        index = article - self.first_article
        return self.tokens[self.starts[index] : self.starts[index + 1]]


def list_blocks(spool: Spool) -> range:
    return range(len(spool.block_starts) - 1)


def read_block(spool: Spool, block_index: int) -> TokenBlock:
    first_article, end_article = spool.block_articles[block_index : block_index + 2].tolist()
    data = spool.block_data[spool.block_starts[block_index] : spool.block_starts[block_index + 1]]
    starts = spool.token_starts[first_article : end_article + 1] - spool.token_starts[first_article]
    return TokenBlock(first_article, starts, decode_tokens(data.tobytes()))


class Article(NamedTuple):
    title: str
    text: str


def batch_articles(articles: Iterable[Article]) -> Iterator[list[Article]]:
    """Yield the articles of each block."""
    return batch_by_size(articles, lambda article: len(article.text), _BLOCK_CHARACTERS, _MAX_BLOCK_ARTICLES)


def scan_block(articles: Sequence[Article], rules: TitleRules, reopened_links: ReopenedLinks) -> Spool:
    """Return a spool of one block, with `articles` and no redirects."""
    scan = scan_texts([article.text for article in articles], rules)
    tokens, target_lines, link_hashes = scan.words.tokens, scan.target_lines, scan.hash_targets()
    token_starts, link_starts = scan.token_starts, scan.link_starts
    original_titles = {
        link: title
        for index, article in enumerate(articles)
        if (original_targets := reopened_links.get(article.title))
        for link in range(link_starts[index], link_starts[index + 1])
        if (title := original_targets.get((scan.anchor_keys.item(link), scan.targets[link])))
    }
    page_lines = encode_lines([*(article.title for article in articles), *original_titles.values()])
    article_hashes, link_hashes[list(original_titles)] = np.split(hash_lines(page_lines), [len(articles)])

    has_anchor = scan.anchor_spans[:, 0] < scan.anchor_spans[:, 1]
    link_flags = np.zeros(len(has_anchor), np.uint8)
    link_flags[has_anchor] = tokens[scan.anchor_spans[has_anchor, 0]] & (IN_LEAD | IN_PROSE)
    block_data = np.frombuffer(encode_tokens(tokens), np.uint8)
    return Spool(
        article_hashes=article_hashes,
        redirect_hashes=np.empty((0, 2), np.int64),
        title_lines=np.concatenate([page_lines, target_lines]),
        token_starts=token_starts,
        block_articles=np.array([0, len(articles)]),
        block_starts=np.array([0, len(block_data)]),
        block_data=block_data,
        link_starts=link_starts,
        link_hashes=link_hashes,
        link_keys=scan.anchor_keys,
        link_spans=scan.anchor_spans - token_starts[:-1].repeat(np.diff(link_starts))[:, None],
        link_flags=link_flags,
    )


class SpoolWriter(ExitStack):
    def __init__(self, work_directory: Path) -> None:
        super().__init__()
        self._writers = {
            field: self.enter_context(_open_writer(work_directory, field)) for field in Spool._fields
        }
        self._last_offsets = dict.fromkeys(_OFFSET_FIELDS, 0)
        self._written_hashes = np.zeros(_TITLE_CACHE_SIZE, np.int64)
        for field in _OFFSET_FIELDS:
            self._writers[field].append([0])

    def add_redirect(self, title: str, target: str) -> None:
        title_lines = encode_lines([title, target])
        self._writers["title_lines"].append(title_lines)
        self._writers["redirect_hashes"].append([hash_lines(title_lines)])

    def append(self, spool: Spool) -> None:
        """Append `spool`, whose offsets start at 0."""
        spool = spool._replace(title_lines=_drop_repeated_lines(spool.title_lines, self._written_hashes))
        for field, rows in spool._asdict().items():
            if field in _OFFSET_FIELDS:
                rows = rows[1:] + self._last_offsets[field]
                self._last_offsets[field] = rows[-1]
            if len(rows):
                self._writers[field].append(rows)


def _drop_repeated_lines(lines: Array, written_hashes: Array) -> Array:
    """Return the `lines` that are not in `written_hashes`, a direct-mapped cache, and add them to it."""
    hashes = hash_lines(as_readonly(lines))
    slots = hashes & len(written_hashes) - 1
    is_new = written_hashes[slots] != hashes
    written_hashes[slots] = hashes
    return lines[is_new.repeat(np.diff(np.flatnonzero(lines == NEWLINE), prepend=-1))]


def truncate_spool_files(work_directory: Path, *fields: str) -> None:
    """Empty the files of `fields`, which no later stage reads, to free disk space."""
    for field in fields:
        with _open_writer(work_directory, field):
            pass


def find_reopened_links(labeled_pages: Iterable[LabeledPage], rules: TitleRules) -> ReopenedLinks:
    """Return the links that the labels' fixes created, which training must treat as ambiguous again."""
    reopened_links: dict[str, dict[tuple[int, str], str]] = {}
    for labeled_page in labeled_pages:
        page = scan_page(labeled_page.text, rules)
        link_starts = to_char_offsets(labeled_page.text, page.data, page.link_rows[:, START])
        link_by_start = {start: link for link, start in enumerate(link_starts)}
        for label in labeled_page.links:
            if (link := link_by_start.get(label.start)) is not None:
                answers = filter(None, map(rules.parse_article_title, label.answers))
                fixes = {(int(page.anchor_keys[link]), answer): page.targets[link] for answer in answers}
                reopened_links.setdefault(labeled_page.title, {}).update(fixes)
    return reopened_links


def _open_writer(work_directory: Path, field: str) -> ArrayWriter:
    return ArrayWriter(get_field_path(work_directory, Spool, field), *_ROW_TYPES[field])

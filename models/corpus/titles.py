"""The tables of titles and of dab pages. A title's *node* is its index in the sorted title hashes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.core.arrays import (
    MAX_ROWS_IN_MEMORY,
    Array,
    ArrayWriter,
    as_readonly,
    concatenate_ranges,
    get_field_path,
    iter_chunks,
    lengths_to_offsets,
    load_table,
    partition_by_key,
    save_table,
    sorted_unique,
    stored_as,
)
from models.core.hashing import NEWLINE, HashIndex, find_indices, hash_lines
from models.corpus.spool import Spool
from models.wikitext.dab_entries import DabEntry
from models.wikitext.tokenizer import (
    SPELLING_MASK,
    compute_line_keys,
    encode_lines,
    hash_titles,
    tokenize_lines,
)
from models.wikitext.variants import VARIANT_LANGUAGES, list_script_variants

MISSING, ARTICLE, REDIRECT, DAB = range(4)
_LINE_CHUNK_BYTES = 1 << 20
_REDIRECT_PASSES = 2
"""Each pass doubles the length of the redirect chains that are resolved."""


@stored_as(resolved_nodes="leads_to")
class Titles(NamedTuple):
    """Every field but `text` is indexed by node."""

    hashes: Array
    kinds: Array
    """`MISSING`, `ARTICLE`, `REDIRECT` or `DAB`."""
    resolved_nodes: Array
    """The final target of a redirect; for any other node, the node itself."""
    articles: Array
    """The node's index among the spool's articles, or -1."""
    starts: Array
    lengths: Array
    text: Array
    """The titles as unordered UTF-8 lines, located by `starts` and `lengths`."""


class DabPages(NamedTuple):
    nodes: Array
    """In ascending order."""
    starts: Array
    text: Array
    """Each page's entries, as JSON."""


def find_nodes(titles: Titles, names: Iterable[str]) -> Array:
    """Return the node of each title in `names`, or -1 for an unknown title."""
    return find_indices(titles.hashes, hash_titles(names))


def find_variant_nodes(titles: Titles, names: Sequence[str], language: str) -> Array:
    """Like `find_nodes`, but a title that is not a page finds one in another script of `language`."""
    nodes = find_nodes(titles, names)
    if language in VARIANT_LANGUAGES:
        for index in np.flatnonzero(get_page_kinds(titles, nodes) == MISSING).tolist():
            variant_nodes = find_nodes(titles, list_script_variants(names[index], language))
            page_nodes = variant_nodes[get_page_kinds(titles, variant_nodes) != MISSING]
            nodes[index] = page_nodes[0] if len(page_nodes) else nodes[index]
    return nodes


def redirect_script_variants(model_directory: Path, language: str) -> None:
    """Rewrite `Titles` so that each missing title redirects to its page in another script, if it has one."""
    if language not in VARIANT_LANGUAGES:
        return
    titles = load_table(model_directory, Titles)
    missing_nodes = np.flatnonzero(titles.kinds == MISSING)
    nodes = find_variant_nodes(titles, [get_title(titles, node) for node in missing_nodes.tolist()], language)
    kinds, resolved_nodes = np.array(titles.kinds), np.array(titles.resolved_nodes)
    kinds[missing_nodes[nodes != missing_nodes]] = REDIRECT
    resolved_nodes[missing_nodes] = resolved_nodes[nodes]
    del titles  # Unmaps the files that are replaced.
    np.save(get_field_path(model_directory, Titles, "kinds"), kinds)
    np.save(get_field_path(model_directory, Titles, "resolved_nodes"), resolved_nodes[resolved_nodes])


def resolve_nodes(titles: Titles, nodes: Array) -> Array:
    """Follow redirects from `nodes`; -1 maps to -1."""
    return np.where(nodes < 0, nodes, titles.resolved_nodes[nodes])


def get_page_kinds(titles: Titles, nodes: Array) -> Array:
    return np.where(nodes < 0, MISSING, titles.kinds[nodes])


def get_title(titles: Titles, node: int) -> str:
    start = titles.starts.item(node)
    return titles.text[start : start + titles.lengths.item(node)].tobytes().decode()


def get_title_lines(titles: Titles, nodes: Array) -> Array:
    """Return the titles of `nodes`, as from `encode_lines`."""
    starts = titles.starts[nodes]
    return as_readonly(titles.text[concatenate_ranges(starts, starts + titles.lengths[nodes] + 1)[0]])


def get_titles(titles: Titles, nodes: Array) -> list[str]:
    """Apply `get_title` to each of `nodes`, with less overhead."""
    return get_title_lines(titles, nodes).tobytes().decode().split("\n")[:-1]


def get_dab_entries(dab_pages: DabPages, node: int) -> list[DabEntry]:
    """Return the entries of dab page `node`, or an empty list if it is not a dab page."""
    index = dab_pages.nodes.searchsorted(np.int32(node))
    if index == len(dab_pages.nodes) or dab_pages.nodes[index] != node:
        return []
    return decode_dab_entries(dab_pages.text[dab_pages.starts[index] : dab_pages.starts[index + 1]].tobytes())


def iter_line_chunks(lines: Array) -> Iterator[Array]:
    """Yield the bytes of `lines` in chunks that end at a newline."""
    start = 0
    while start < len(lines):
        chunk = lines[start : start + min(MAX_ROWS_IN_MEMORY, _LINE_CHUNK_BYTES)]
        chunk = chunk[: len(chunk) - np.argmax(chunk[::-1] == NEWLINE)]
        yield chunk
        start += len(chunk)


def format_dab_record(title: str, entries: list[DabEntry]) -> str:
    """Return one line of the dab records file: `title`, a tab, and `entries` as JSON."""
    return f"{title}\t{json.dumps(entries, ensure_ascii=False)}\n"


def read_dab_records(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (title, entries as JSON) for each dab page."""
    with path.open(encoding="utf-8", newline="\n") as lines:
        for line in lines:
            title, _, entries_json = line.partition("\t")
            yield title, entries_json


def decode_dab_entries(entries_json: str | bytes) -> list[DabEntry]:
    return [DabEntry(*fields) for fields in json.loads(entries_json)]


def build_dab_pages(records_path: Path, titles: Titles, model_directory: Path) -> None:
    json_by_title = {title: entries_json.encode() for title, entries_json in read_dab_records(records_path)}
    nodes = find_nodes(titles, json_by_title)
    texts = [text for _, text in sorted(zip(nodes.tolist(), json_by_title.values(), strict=True))]
    starts = lengths_to_offsets(np.fromiter(map(len, texts), np.int64))
    save_table(model_directory, DabPages(np.sort(nodes), starts, np.frombuffer(b"".join(texts), np.uint8)))


def build_titles(
    spool: Spool, dab_titles: Iterable[str], sense_titles: Iterable[str], model_directory: Path
) -> None:
    """Write `Titles`, with a node for every page, every sense, and every missing page that is a candidate."""
    dab_lines, sense_lines = encode_lines(dab_titles), encode_lines(sense_titles)
    page_hashes = [
        spool.article_hashes,
        spool.redirect_hashes.ravel(),
        *map(hash_lines, (dab_lines, sense_lines)),
    ]
    target_hashes = _iter_candidate_hashes(spool, compute_line_keys(tokenize_lines(dab_lines)))
    hashes = as_readonly(sorted_unique(np.concatenate([*page_hashes, *target_hashes])))

    kinds = np.full(len(hashes), MISSING, np.uint8)
    resolved_nodes = np.arange(len(hashes), dtype=np.int32)
    articles = np.full(len(hashes), -1, np.int32)
    redirect_nodes, redirect_targets = find_indices(hashes, spool.redirect_hashes.ravel()).reshape(-1, 2).T
    kinds[redirect_nodes], resolved_nodes[redirect_nodes] = REDIRECT, redirect_targets
    article_nodes = find_indices(hashes, spool.article_hashes)
    kinds[article_nodes], resolved_nodes[article_nodes] = ARTICLE, article_nodes
    articles[article_nodes] = np.arange(len(article_nodes))
    dab_nodes = find_indices(hashes, as_readonly(hash_lines(dab_lines)))
    kinds[dab_nodes], resolved_nodes[dab_nodes], articles[dab_nodes] = DAB, dab_nodes, -1
    for _ in range(_REDIRECT_PASSES):
        resolved_nodes = resolved_nodes[resolved_nodes]

    starts, lengths = _write_title_text(hashes, (spool.title_lines, dab_lines, sense_lines), model_directory)
    columns: list[Array] = [hashes, kinds, resolved_nodes, articles, starts, lengths]
    for field, values in zip(Titles._fields, columns, strict=False):
        np.save(get_field_path(model_directory, Titles, field), values)


def _iter_candidate_hashes(spool: Spool, dab_title_keys: Array) -> Iterator[Array]:
    """Yield the hashes of targets with at least two links, or with one whose anchor is a dab page's title."""
    for _, link_hashes in partition_by_key(spool.link_hashes):
        hashes, link_counts = np.unique(link_hashes, return_counts=True)
        yield hashes[link_counts > 1]
    dab_phrases = HashIndex(sorted_unique(dab_title_keys & ~SPELLING_MASK))
    for chunk in iter_chunks(len(spool.link_keys)):
        has_dab_anchor = dab_phrases.find_indices(spool.link_keys[chunk] & ~SPELLING_MASK) >= 0
        yield sorted_unique(spool.link_hashes[chunk][has_dab_anchor])


def _write_title_text(
    hashes: Array, line_arrays: Iterable[Array], model_directory: Path
) -> tuple[Array, Array]:
    """Write `Titles.text` from each node's first line in `line_arrays`, and return (starts, lengths)."""
    starts, lengths = np.full(len(hashes), -1, np.int64), np.zeros(len(hashes), np.uint16)
    hash_index = HashIndex(hashes)
    with ArrayWriter(get_field_path(model_directory, Titles, "text"), np.uint8) as text_writer:
        for chunk in (chunk for lines in line_arrays for chunk in iter_line_chunks(lines)):
            line_sizes = np.diff(np.flatnonzero(chunk == NEWLINE), prepend=-1)
            nodes = hash_index.find_indices(hash_lines(chunk))
            new_lines = np.flatnonzero((nodes >= 0) & (starts[nodes] < 0))
            new_lines = np.sort(new_lines[np.unique(nodes[new_lines], return_index=True)[1]])
            new_sizes = line_sizes[new_lines]
            starts[nodes[new_lines]] = text_writer.row_count + np.cumsum(new_sizes) - new_sizes
            lengths[nodes[new_lines]] = new_sizes - 1
            is_new = np.zeros(len(line_sizes), bool)
            is_new[new_lines] = True
            text_writer.append(chunk[np.repeat(is_new, line_sizes)])
    return starts, lengths

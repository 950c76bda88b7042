"""The training stages that turn a dump into tables. Each reads the files that the earlier ones wrote."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np

from models.core.arrays import ArrayWriter, get_field_path, load_array, load_table, save_table
from models.core.errors import DabsmithError
from models.core.progress import ProgressCallback
from models.core.threads import map_in_threads
from models.corpus.anchors import build_anchors
from models.corpus.dab_records import DabEntryReader
from models.corpus.graph import Links, build_inlinks, iter_counted_masks, iter_link_targets
from models.corpus.spool import Article, ReopenedLinks, Spool, SpoolWriter, batch_articles, scan_block
from models.corpus.titles import (
    Titles,
    build_dab_pages,
    build_titles,
    decode_dab_entries,
    format_dab_record,
    read_dab_records,
    redirect_script_variants,
)
from models.dumps.dab_detection import DabDetector
from models.dumps.reader import Dump, Page
from models.wikitext.conventions import Conventions
from models.wikitext.links import MAX_PAGE_BYTES
from models.wikitext.titles import ARTICLE_NAMESPACE

DAB_RECORDS_FILE = "dab-pages.txt"
MAX_PAGE_CHARACTERS = MAX_PAGE_BYTES // 4
"""A text of this length fits in `MAX_PAGE_BYTES`, whatever its characters."""

_MIN_TIME = datetime.min.replace(tzinfo=UTC)
_PROGRESS_STAGE = "Counting links"


def spool_dump(
    dump: Dump,
    dab_titles: Collection[str] | None,
    before: datetime | None,
    conventions: Conventions,
    reopened_links: ReopenedLinks,
    work_directory: Path,
    thread_count: int = 1,
) -> tuple[int, datetime]:
    """Write the spool and the dab records, and return the page count and the newest revision's time.

    If `dab_titles` is None, detect dab pages by their templates. Raise `DabsmithError` if there are none.
    """
    rules, newest_time = dump.rules, _MIN_TIME
    detector, entry_reader = DabDetector(rules, conventions), DabEntryReader(rules, conventions)
    explicit_titles = (
        None if dab_titles is None else set(filter(None, map(rules.parse_article_title, dab_titles)))
    )
    recorded_titles: set[str] = set()
    with (
        SpoolWriter(work_directory) as spool,
        (work_directory / DAB_RECORDS_FILE).open("w", encoding="utf-8") as records_file,
    ):

        def write_dab_record(page: Page) -> None:
            if (entries := entry_reader.read_entries(page)) is not None:
                records_file.write(format_dab_record(page.title, entries))
            recorded_titles.add(page.title)

        def read_articles() -> Iterator[Article]:
            """Yield the articles, and record the other pages."""
            nonlocal newest_time
            for page in dump.iter_pages(before):
                newest_time = max(newest_time, page.time)
                # Over any wiki's size limit; must not abort training.
                if len(page.text) > MAX_PAGE_CHARACTERS:
                    continue
                entry_reader.add_page(page)
                is_dab = detector.add_page(page) if explicit_titles is None else page.title in explicit_titles
                if page.namespace != ARTICLE_NAMESPACE:
                    continue
                if page.redirect is not None:
                    if target := rules.parse_article_title(page.redirect):
                        spool.add_redirect(page.title, target)
                elif is_dab:
                    write_dab_record(page)
                else:
                    yield Article(page.title, page.text)

        scan = partial(scan_block, rules=rules, reopened_links=reopened_links)
        for block in map_in_threads(scan, batch_articles(read_articles()), thread_count):
            spool.append(block)
        page_count = dump.page_count

        # A dab template can follow the pages that use it; their texts then need a second pass.
        if explicit_titles is None and (pending_titles := set(detector.find_dab_titles()) - recorded_titles):
            for page in dump.iter_pages(before):
                if page.title in pending_titles:
                    write_dab_record(page)
                    pending_titles.remove(page.title)
                    if not pending_titles:
                        break
        records_file.writelines(starmap(format_dab_record, entry_reader.iter_deferred_entries()))
    if recorded_titles:
        return page_count, newest_time
    if before and newest_time.year == _MIN_TIME.year:
        raise DabsmithError(
            f"The dump has no revision older than {before:%Y-%m-%d}: "
            "give a later --before, or a full-history dump."
        )
    if explicit_titles is not None:
        raise DabsmithError(
            "None of the given dab titles is a page in this dump: check that both are from one wiki."
        )
    raise DabsmithError(
        "The dump has no disambiguation pages that its templates reveal: "
        "list their titles in a file, one a line, and pass it with --dab-titles."
    )


def build_title_tables(
    model_directory: Path, work_directory: Path, language: str, progress: ProgressCallback
) -> None:
    """Write `Titles`, `DabPages`, and the `starts` and `targets` of `Links`."""
    progress(_PROGRESS_STAGE, 0, 4)
    spool, records_path = load_table(work_directory, Spool), work_directory / DAB_RECORDS_FILE
    dab_titles = (title for title, _ in read_dab_records(records_path))
    build_titles(spool, dab_titles, read_sense_titles(work_directory), model_directory)
    redirect_script_variants(model_directory, language)
    titles = load_table(model_directory, Titles)
    build_dab_pages(records_path, titles, model_directory)
    progress(_PROGRESS_STAGE, 1, 4)

    np.save(get_field_path(model_directory, Links, "starts"), spool.link_starts)
    with ArrayWriter(get_field_path(model_directory, Links, "targets"), np.int32) as target_writer:
        for targets in iter_link_targets(spool, titles):
            target_writer.append(targets)
    progress(_PROGRESS_STAGE, 2, 4)


def build_link_tables(
    model_directory: Path, work_directory: Path, thread_count: int, progress: ProgressCallback
) -> None:
    """Write `Anchors`, `Inlinks`, and the `rows` of `Links`."""
    spool, titles = load_table(work_directory, Spool), load_table(model_directory, Titles)
    targets = load_array(get_field_path(model_directory, Links, "targets"))
    link_chunks = (
        (spool.link_keys[chunk] * is_counted, targets[chunk])
        for chunk, is_counted in iter_counted_masks(spool, titles)
    )
    rows = build_anchors(link_chunks, titles, model_directory, work_directory, thread_count)
    np.save(get_field_path(model_directory, Links, "rows"), rows)
    del rows
    progress(_PROGRESS_STAGE, 3, 4)

    save_table(model_directory, build_inlinks(spool, load_table(model_directory, Links), len(titles.hashes)))
    progress(_PROGRESS_STAGE, 4, 4)


def read_sense_titles(work_directory: Path) -> list[str]:
    records = read_dab_records(work_directory / DAB_RECORDS_FILE)
    return [entry.title for _, entries_json in records for entry in decode_dab_entries(entries_json)]

"""The tables that training builds first, from the spool's links alone."""

from pathlib import Path
from typing import NamedTuple, get_type_hints

from models.core.arrays import load_table
from models.corpus.anchors import Anchors
from models.corpus.graph import Inlinks, Links
from models.corpus.titles import DabPages, Titles


class LinkTables(NamedTuple):
    titles: Titles
    dab_pages: DabPages
    anchors: Anchors
    links: Links
    inlinks: Inlinks


def load_link_tables(model_directory: Path) -> LinkTables:
    tables = get_type_hints(LinkTables).values()
    return LinkTables._make(load_table(model_directory, table) for table in tables)

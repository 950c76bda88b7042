"""The corpus tables of a model."""

from pathlib import Path
from typing import NamedTuple, get_type_hints

from models.core.arrays import load_table
from models.corpus.anchors import Anchors
from models.corpus.contexts import Contexts
from models.corpus.graph import Inlinks, Links
from models.corpus.titles import DabPages, Titles
from models.corpus.topics import Assignments
from models.corpus.vocabulary import Vocabulary
from models.lttm.arrays import Lttm


class Tables(NamedTuple):
    titles: Titles
    dab_pages: DabPages
    anchors: Anchors
    links: Links
    inlinks: Inlinks
    vocabulary: Vocabulary
    contexts: Contexts
    lttm: Lttm
    assignments: Assignments


def load_tables(model_directory: Path, topics_directory: Path | None = None) -> Tables:
    """`topics_directory` has the `Lttm` and `Assignments` to use, if not the model's."""
    directories = dict.fromkeys((Lttm, Assignments), topics_directory or model_directory)
    tables = get_type_hints(Tables).values()
    return Tables._make(load_table(directories.get(table, model_directory), table) for table in tables)

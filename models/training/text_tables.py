"""The stage that builds every table that needs the articles' tokens, in two passes over the spool."""

from functools import partial
from pathlib import Path

from models.core.arrays import Array, load_table
from models.core.progress import ProgressCallback
from models.core.threads import map_in_threads
from models.corpus.build import read_sense_titles
from models.corpus.contexts import ContextBuilder
from models.corpus.link_tables import load_link_tables
from models.corpus.spool import Spool, list_blocks, read_block
from models.corpus.titles import find_nodes, resolve_nodes
from models.corpus.vocabulary import VocabularyBuilder, compute_word_vectors
from models.mentions.phrases import PhraseBuilder

_PROGRESS_STAGE = "Counting words"


def build_text_tables(
    model_directory: Path,
    work_directory: Path,
    with_phrases: bool,
    thread_count: int,
    progress: ProgressCallback,
) -> None:
    """Write `Vocabulary`, `Contexts` and, if `with_phrases`, `Phrases`."""
    spool, tables = load_table(work_directory, Spool), load_link_tables(model_directory)
    block_indexes = list_blocks(spool)
    # The second pass takes most of the time.
    total_work = 5 * len(block_indexes)
    progress(_PROGRESS_STAGE, 0, 1)

    vocabulary = VocabularyBuilder(spool)
    phrases = PhraseBuilder(spool, tables.titles, tables.anchors) if with_phrases else None
    for block_index, block in enumerate(
        map_in_threads(partial(read_block, spool), block_indexes, thread_count)
    ):
        vocabulary.count_documents(block)
        if phrases:
            phrases.add_anchors(block)
        progress(_PROGRESS_STAGE, block_index, total_work)
    idf = vocabulary.save_idf(model_directory)

    sense_nodes = resolve_nodes(tables.titles, find_nodes(tables.titles, read_sense_titles(work_directory)))
    contexts = ContextBuilder(spool, tables.titles, tables.links, tables.inlinks, sense_nodes)

    def process_block(block_index: int) -> tuple[Array, Array]:
        block = read_block(spool, block_index)
        vectors = compute_word_vectors(block.tokens, block.starts, idf)
        contexts.encode_block(block_index, block, vectors)
        if phrases:
            phrases.count_occurrences(block)
        return vocabulary.pack_top_words(block, vectors)

    with vocabulary.open_word_writer(model_directory) as write_words:
        for block_index, words in enumerate(map_in_threads(process_block, block_indexes, thread_count)):
            write_words(*words)
            progress(_PROGRESS_STAGE, len(block_indexes) + 4 * block_index, total_work)
    contexts.save_table(model_directory)
    if phrases:
        phrases.save_table(model_directory)
    progress(_PROGRESS_STAGE, 1, 1)

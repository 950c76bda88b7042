"""A synthetic spool of any size, as `spool_dump` would write it. An article's only words are its anchors."""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.generated_links import generate_links
from models.core.arrays import Array, as_readonly, iter_chunks
from models.core.hashing import hash_lines
from models.corpus.build import DAB_RECORDS_FILE
from models.corpus.spool import SpoolWriter
from models.corpus.titles import format_dab_record
from models.corpus.token_codec import encode_tokens
from models.lttm.arrays import LinkCorpus
from models.wikitext.dab_entries import DabEntry
from models.wikitext.tokenizer import IN_LEAD, IN_LINK, IN_PROSE, compute_line_keys, tokenize_lines

_REDIRECTS_PER_ARTICLE = 11 / 7
_RED_LINK_RATE, _MISSING_TITLES_PER_LINK = 0.12, 0.25
_PIPED_LINK_RATE, _DAB_ANCHOR_RATE = 0.3, 0.1
_BLOCK_ARTICLES = 2000
_DESCRIPTION = "a description about as long as an entry usually has"

_SYLLABLE_BITS, _WORDS_PER_TITLE = 14, 2


def _generate_letters(count: int, width: int) -> Array:
    return (np.arange(count)[:, None] * 7919 // 26 ** np.arange(width) % 26 + ord("a")).astype(np.uint8)


class TitleGenerator:
    """Maps each page id to a two-word, 19-byte title. In one of five, the second word is a qualifier."""

    def __init__(self) -> None:
        syllables, endings = _generate_letters(1 << _SYLLABLE_BITS, 4), _generate_letters(50_000, 12)
        endings[:, 0], endings[:, -1] = b" \n"
        endings[::5, 1], endings[::5, -2] = b"()"
        self._second_syllables, self._endings = syllables.view(np.uint32).ravel(), endings.view(np.uint32)
        self._first_syllables = self._second_syllables - np.uint32(ord("a") - ord("A"))

    def encode_titles(self, page_ids: Array) -> Array:
        rows = np.empty((len(page_ids), 5), np.uint32)
        rows[:, 0] = self._first_syllables[page_ids >> _SYLLABLE_BITS]
        rows[:, 1] = self._second_syllables[page_ids & (1 << _SYLLABLE_BITS) - 1]
        rows[:, 2:] = self._endings.take(page_ids % len(self._endings), axis=0)
        return as_readonly(rows.view(np.uint8).ravel())

    def make_titles(self, page_ids: Array) -> list[str]:
        return self.encode_titles(page_ids).tobytes().decode().splitlines()


def write_spool(link_count: int, work_directory: Path) -> tuple[int, datetime]:
    """Write a spool of about `link_count` links; a replacement for `spool_dump`."""
    with (
        TemporaryDirectory(dir=work_directory) as directory,
        _SyntheticSpoolWriter(work_directory) as spool,
    ):
        corpus = generate_links(link_count, Path(directory))
        return spool.write_corpus(corpus, work_directory), datetime.now(UTC)


class _SyntheticSpoolWriter(SpoolWriter):
    _title_generator = TitleGenerator()

    def write_corpus(self, corpus: LinkCorpus, work_directory: Path) -> int:
        """Write `corpus` and return the page count.

        Ids are assigned to articles, then redirects, dab pages, piped anchors and missing pages.
        """
        article_count, dab_page_count = len(corpus.page_starts) - 1, len(corpus.candidate_starts) - 1
        first_dab = article_count + round(article_count * _REDIRECTS_PER_ARTICLE)
        self._add_titles("article_hashes", np.arange(article_count))
        redirects = np.arange(article_count, first_dab)
        for batch in iter_chunks(len(redirects)):
            pairs = np.stack([redirects[batch], redirects[batch] % article_count], axis=1)
            self._add_titles("redirect_hashes", pairs)
        self._writers["link_starts"].append(corpus.page_starts[1:])
        self._writers["token_starts"].append(corpus.page_starts[1:] * _WORDS_PER_TITLE)
        self._add_links(corpus, first_dab, first_dab + dab_page_count)

        with (work_directory / DAB_RECORDS_FILE).open("w", encoding="utf-8") as records:
            for dab_index, senses in enumerate(np.split(corpus.candidates, corpus.candidate_starts[1:-1])):
                title, *sense_titles = self._title_generator.make_titles(
                    np.append(first_dab + dab_index, senses)
                )
                records.write(
                    format_dab_record(title, [DabEntry(sense, "", _DESCRIPTION) for sense in sense_titles])
                )
        return first_dab + dab_page_count

    def _add_titles(self, field: str, page_ids: Array) -> None:
        lines = self._title_generator.encode_titles(page_ids.ravel())
        self._writers["title_lines"].append(lines)
        self._writers[field].append(hash_lines(lines).reshape(page_ids.shape))

    def _add_links(self, corpus: LinkCorpus, first_dab: int, first_piped: int) -> None:
        rng, writers, link_count = np.random.default_rng(1), self._writers, len(corpus.targets)
        first_missing = first_piped + corpus.anchor_count
        dab_by_target = np.arange(first_dab, dtype=np.int32)
        dab_by_target[corpus.candidates] = np.arange(first_dab, first_piped).repeat(
            np.diff(corpus.candidate_starts)
        )
        article_count = len(corpus.page_starts) - 1
        for first_article in range(0, article_count, _BLOCK_ARTICLES):
            end_article = min(first_article + _BLOCK_ARTICLES, article_count)
            batch = slice(corpus.page_starts[first_article], corpus.page_starts[end_article])
            targets = corpus.targets[batch]
            is_ambiguous, (red_link_draws, anchor_draws) = targets < 0, rng.random((2, len(targets)))
            anchors = np.where(anchor_draws < _PIPED_LINK_RATE, first_piped + corpus.anchors[batch], targets)
            anchors = np.where(anchor_draws > 1 - _DAB_ANCHOR_RATE, dab_by_target[targets], anchors)
            missing_ids = first_missing + rng.integers(
                int(link_count * _MISSING_TITLES_PER_LINK), size=len(red_link_draws)
            )
            targets, anchors = (
                np.select(
                    [is_ambiguous, red_link_draws < _RED_LINK_RATE],
                    [first_dab - 1 - targets, missing_ids],
                    default_ids,
                )
                for default_ids in (targets, anchors)
            )
            self._add_titles("link_hashes", targets)

            words = tokenize_lines(self._title_generator.encode_titles(anchors))
            link_indexes = np.arange(batch.start, batch.stop)
            link_positions = (
                link_indexes - corpus.page_starts[corpus.page_starts.searchsorted(link_indexes, "right") - 1]
            )
            writers["block_data"].append(np.frombuffer(encode_tokens(words.tokens | IN_LINK), np.uint8))
            writers["block_starts"].append([writers["block_data"].row_count])
            writers["block_articles"].append([end_article])
            writers["link_keys"].append(compute_line_keys(words))
            writers["link_spans"].append((link_positions[:, None] + [0, 1]) * _WORDS_PER_TITLE)
            writers["link_flags"].append(IN_LEAD * (link_positions < 8) | IN_PROSE)

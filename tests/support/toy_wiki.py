"""A small wiki with known counts: three senses of "Bass" whose articles have no other word in common."""

import random
from datetime import UTC, datetime

from models.dumps.reader import Page
from models.dumps.writer import write_dump
from models.wikitext.titles import ARTICLE_NAMESPACE, TEMPLATE_NAMESPACE, TitleRules
lazy from models.model import Model
lazy from models.training.options import TrainOptions
lazy from models.training.pipeline import train_model

DUMP_TIME = datetime(2026, 1, 1, tzinfo=UTC)
SENSES = {
    "Bass (fish)": ("Cod Pike Trout Salmon Estuary Angling", "swims spawns gills shoal bait fins lake"),
    "Bass (voice)": ("Choir Opera Tenor Soprano Aria Hymn", "sings chants melody verse stage vocal concert"),
    "Bass (guitar)": ("Drums Amplifier Funk Riff Fret Rock", "strums plucks strings band gig solo studio"),
}
"""The link targets and the words of each sense's articles."""
DAB_PAGE_TEXT = """'''Bass''' may refer to:
* [[Bass (fish)]], an animal with gills and fins
* [[Bass (voice)]], one who sings low
* [[Bass (guitar)]], an instrument with strings
{{Disambiguation}}"""


def _make_sentence(sense, rng, link=None):
    targets, words = (part.split() for part in SENSES[sense])
    first_target, last_target, middle_target = rng.sample(targets, 3)
    phrases = [" ".join(rng.sample(words, 2)) for _ in range(3)]
    middle_link = link or f"[[{middle_target}]]"
    return (
        f"The [[{first_target}]] {phrases[0]} and the {middle_link} {phrases[1]} "
        f"with a [[{last_target}]] {phrases[2]}."
    )


def make_article(sense, rng, link=None):
    """Return three sentences about `sense`, with the wikitext `link` in the second."""
    return " ".join(_make_sentence(sense, rng, sentence_link) for sentence_link in (None, link, None))


def make_toy_pages(links_per_sense=30, seed=0):
    """Return the text of each title. "Note 0", "Note 1"... each link to one sense with the anchor "bass"."""
    rng = random.Random(seed)
    pages = {
        "Bass": DAB_PAGE_TEXT,
        "Basses": "#REDIRECT [[Bass]]",
        "Bass (disambiguation)": "#REDIRECT [[Bass]]",
    }
    for sense, (targets, _) in SENSES.items():
        pages |= {title: make_article(sense, rng) for title in (sense, *targets.split())}
    for index, sense in enumerate(list(SENSES) * links_per_sense):
        pages[f"Note {index}"] = make_article(sense, rng, f"[[{sense}|bass]]")
    return pages


def write_toy_dump(path, pages, rules=None):
    def make_page(title, text):
        redirect = text[12:-2] if text.startswith("#REDIRECT [[") else None
        namespace = TEMPLATE_NAMESPACE if title.startswith("Template:") else ARTICLE_NAMESPACE
        return Page(title, namespace, redirect, text, DUMP_TIME)

    write_dump(path, rules or TitleRules(), [make_page(title, text) for title, text in pages.items()])
    return path


def train_toy_model(directory, pages, labels=(), unreviewed_edits=(), **options):
    directory.mkdir(exist_ok=True)
    dump = write_toy_dump(directory / "dump.xml", pages)
    train_model([dump], directory / "model", TrainOptions(**options), labels, unreviewed_edits)
    return Model(directory / "model")

import random

import numpy as np
import pytest

from models.wikitext.links import find_links
from models.wikitext.page_scan import scan_page, scan_texts
from models.wikitext.titles import TitleRules
from models.wikitext.tokenizer import (
    SPELLING_BITS,
    compute_line_keys,
    encode_lines,
    tokenize_lines,
)


def extract_words(text):
    page = scan_page(text, TitleRules())
    return [
        page.data[start:end].tobytes().decode()
        for start, end in zip(page.words.starts, page.words.ends, strict=True)
    ]


def compute_keys(*texts, **options):
    return compute_line_keys(tokenize_lines(encode_lines(texts)), **options).tolist()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A ''cod'', 2 eels.", ["A", "cod", "2", "eels"]),
        ("[[Bass (fish)|big bass]] <!-- hidden --> <b>swim</b>", ["big", "bass", "swim"]),
        ("Cod<ref>Smith in [[Nature]]</ref> swim", ["Cod", "Nature", "swim"]),
        ("Жёлтая река", ["Жёлтая", "река"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("東京はTokyo", ["東", "京", "は", "Tokyo"]),
    ],
)
def test_scan_page_tokenizes_visible_text(text, words):
    assert extract_words(text) == words


def test_scan_page_anchor_key_includes_link_trail():
    page = scan_page("[[bass]]es, [[Fish|''basses'']] and [[Category:Fish]] [[St. Ives]]", TitleRules())
    assert page.targets == ["Bass", "Fish", "St. Ives"]
    assert page.anchor_keys.tolist() == compute_keys("basses", "basses", "St. Ives")


def test_phrase_key_spelling_affects_only_low_byte():
    spellings = compute_keys("élan vital", "Élan vital", "élan Vital", "élan-vital")
    assert len(set(spellings)) == 4
    assert len({key >> SPELLING_BITS for key in spellings + compute_keys("vital élan")}) == 2


def test_compute_line_keys_without_qualifier():
    titles = "Heat (1995 film)", "Paris, Texas, USA", "Hello, Dolly (film)", "A (b) c"
    assert compute_keys(*titles, with_qualifier=False) == compute_keys(
        "Heat", "Paris", "Hello, Dolly", "A (b) c"
    )


def test_scan_texts_keeps_markup_and_words_within_each_page():
    texts = ["== É ==\n[[Cod|a cod]] <!-- open", "", "lead [[open", "ed]] [[Éel]]s {{box|a=", "b [[Pike]]"]
    batch = scan_texts(texts, TitleRules())
    assert batch.targets == ["Cod", "Éel", "Pike"]
    for page, text in zip(batch.iter_pages(), texts, strict=True):
        np.testing.assert_equal(page, scan_page(text, TitleRules()))


@pytest.mark.parametrize("rules", [TitleRules(), TitleRules(first_letter=False), TitleRules(language="tr")])
def test_scan_page_normalizes_targets_like_find_links(rules):
    rng = random.Random(0)
    pieces = [*"aiZ09   ..._/:#&;%~-–'ßéıŉǆɐςяЯ\u0301\xa0ა日😀", "File:", "a" * 120, "&amp;", "%41"]
    text = " ".join(f"[[{''.join(rng.choices(pieces, k=rng.randint(1, 5)))}]]" for _ in range(20_000))
    assert scan_page(text, rules).targets == [link.target for link in find_links(text, rules)]

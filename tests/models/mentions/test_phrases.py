import random
from collections import Counter
from itertools import product

import numpy as np

from models.core.arrays import as_readonly, load_table
from models.mentions.phrases import Phrases, find_phrases
from models.wikitext.page_scan import scan_page
from models.wikitext.titles import TitleRules
from models.wikitext.tokenizer import compute_line_keys, encode_lines, tokenize_lines
from tests.support.toy_wiki import train_toy_model


def test_find_phrases_returns_overlapping_anchors_sorted_by_span():
    anchors = ["sea", "sea bass", "bass", "sea bass fishing"]
    keys = compute_line_keys(tokenize_lines(encode_lines(anchors)))
    order = np.argsort(keys)
    tokens = scan_page("the sea bass fishing by the sea\nbass", TitleRules()).words.tokens
    all_pass_filter = as_readonly(np.full(16, 0xFF, np.uint8))
    matches = find_phrases(tokens, np.arange(len(tokens)), as_readonly(keys[order]), all_pass_filter)
    assert [(start, end, anchors[order[row]]) for start, end, row in matches.tolist()] == [
        (1, 2, "sea"),
        (1, 3, "sea bass"),
        (1, 4, "sea bass fishing"),
        (2, 3, "bass"),
        (6, 7, "sea"),
        (7, 8, "bass"),
    ]


def test_occurrence_counts_equal_a_direct_count(tmp_path):
    rng = random.Random(0)
    # More distinct phrases than the counter holds, and a page longer than one chunk.
    words = [f"{initial}{index}x" for index in range(12_000) for initial in "wW"]
    anchors = words + [f"{word} of" for word in words[:50]]
    prose = rng.choices(words[:100] * 100 + words + ["of", "7"] * 5000, k=60_000)
    pages = {
        "Links": "\n".join(f"[[Cod|{anchor}]]" for anchor in anchors),
        "Cod": f"Start {' '.join(prose)} end",
    }
    model = train_toy_model(tmp_path, pages | {"Bass": "{{Disambiguation}}"})

    counts, adjacent_counts = Counter([*anchors, *words[:50]]), Counter()
    padded_prose = ["", *prose, "", ""]
    for start, length in product(range(1, len(prose) + 1), (1, 2)):
        phrase = " ".join(padded_prose[start : start + length])
        counts[phrase] += 1
        adjacent_counts[phrase] += "7" in (padded_prose[start - 1], padded_prose[start + length])
    rows = model.tables.anchors.keys.searchsorted(compute_line_keys(tokenize_lines(encode_lines(anchors))))
    phrases = load_table(model.directory, Phrases)
    assert phrases.occurrence_counts[rows].tolist() == [counts[anchor] for anchor in anchors]
    assert phrases.number_adjacent_counts[rows].tolist() == [adjacent_counts[anchor] for anchor in anchors]

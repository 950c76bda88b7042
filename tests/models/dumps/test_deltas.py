import random
from xml.etree import ElementTree

import pytest

from models.dumps import compression
from models.dumps.compression import DumpError
from models.dumps.deltas import abbreviate_texts
from models.dumps.reader import Dump

COMMON_PARTS = ["\n"] * 4 + ["a", "[[b]] " * 40, "é", "日", "🐟", "&lt;", "&gt;", "&amp;", "&quot;", "&apos;"]
RARE_PARTS = ["\r", "\r\n", "&#10;", "&#233;", "<![CDATA[<text>\n</text>]]>", "<!-- <text>\n</text> -->"]
OTHER_SLOT = "<content><role>x</role><text>a\nb\n</text></content>"


def make_history_xml(text_elements):
    revisions = "".join(
        f"<revision><timestamp>2020-01-01T00:00:00Z</timestamp>\n{element}</revision>"
        for element in text_elements
    )
    return f"<mediawiki><page><title>A</title><ns>0</ns>{revisions}</page></mediawiki>".encode()


def generate_text_elements(rng, rare_rate):
    parts = []
    for _ in range(30):
        start, choices = rng.randint(0, len(parts)), RARE_PARTS if rng.random() < rare_rate else COMMON_PARTS
        parts[start : start + rng.randint(0, 2)] = rng.choices(choices, k=rng.randint(0, 5))
        yield f'<text bytes="1">{"".join(parts)}</text>' + OTHER_SLOT * (rng.random() < rare_rate / 9)
        if rng.random() < 0.1:
            yield rng.choice(['<text deleted="deleted" />', "<text/>", "", "<text\n/>", "<text></text>"])
        if rng.random() < rare_rate / 9:
            yield "<text a='>'>a</text>"


def read_revisions(path, xml):
    path.write_bytes(xml)
    return [revision for history in Dump([path]).iter_histories() for revision in history.revisions]


@pytest.mark.parametrize("rare_rate", [0, 0.15])
@pytest.mark.parametrize("chunk_bytes", [7, 1 << 18])
def test_iter_histories_returns_the_texts_of_a_plain_parse(tmp_path, monkeypatch, rare_rate, chunk_bytes):
    monkeypatch.setattr(compression, "CHUNK_BYTES", chunk_bytes)
    for seed in range(40):
        xml = make_history_xml(generate_text_elements(random.Random(seed), rare_rate))
        elements = ElementTree.fromstring(xml).findall("page/revision/text")
        revisions = read_revisions(tmp_path / "history.xml", xml)
        expected_texts = [element.text or "" for element in elements if not element.get("deleted")]
        assert [revision.text for revision in revisions] == expected_texts, seed
        assert b"".join(abbreviate_texts([xml])).count(b"\n") == xml.count(b"\n")


def test_revision_change_has_only_the_edited_lines(tmp_path):
    texts = "één\n&lt;two&gt;\nthree\n&amp;four", "één\n&lt;two&gt;\nthree &amp; more\n&amp;four"
    xml = make_history_xml(f"<text>{text}</text>" for text in texts)
    first_revision, second_revision = read_revisions(tmp_path / "history.xml", xml)
    assert second_revision.change == (first_revision.text, 10, 6, "three", "three & more")
    assert b"".join(abbreviate_texts([xml])).count(b"two") == 1


def test_iter_histories_reports_the_line_of_an_error_in_an_abbreviated_text(tmp_path):
    padding = "x" * (1 << 19)  # Past the part that is parsed as the header.
    xml = make_history_xml([f"<text>{padding}\nb\nc\nd</text>", f"<text>{padding}\nb\n&bad;\nd</text>"])
    with pytest.raises(DumpError, match="line 8"):
        read_revisions(tmp_path / "history.xml", xml)

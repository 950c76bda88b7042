"""A page's regions, template calls and sections, by code point offset."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

lazy import numpy as np

from models.wikitext import flags
from models.wikitext.conventions import matches_any_name
from models.wikitext.links import encode_page, to_char_offsets
from models.wikitext.titles import COMMENT_PATTERN, TitleRules
lazy from models.wikitext.spans import SPAN_END, SPAN_REGION, SPAN_START, rasterize_spans, scan_spans

_TEMPLATE_NAME = re.compile(r"\{\{((?:[^{}|<\[\]]++|<!--[^<>]*+>)*+)(?:\||\}\})")
_HEADING_MARKUP = re.compile(r"\{\{[^{}]*+\}\}|<[^<>]*+>|''+|[:：]")
# A bold or `;` line, or a label that ends with a colon, is used like a heading.
_LABEL_LINE = re.compile(
    r"^(?:; *+(?P<term>[^\n:：\[]{1,80}+)"
    r"|:*+ *+(?:''++|<b>)(?P<styled>[^\n:：'<\[]{1,80}+)[:：]? *+(?:''++|</b>)"
    r"(?= *+(?:[:：\[]|\r?$))|(?P<plain>\w[^\n:：\[]{0,40}+)[:：])(?P<rest>.*)",
    re.M,
)
_LIST_LINES = re.compile(r"(?:\s*\n[*#:].*)*+")


class Span(NamedTuple):
    start: int
    end: int
    region: int
    """Bits from `flags`."""


class Heading(NamedTuple):
    start: int
    level: int
    name: str


class Layout:
    def __init__(self, text: str) -> None:
        self.text = text
        data = encode_page(text)
        self._spans = scan_spans(data)
        self._spans[:, :SPAN_REGION] = to_char_offsets(text, data, self._spans[:, :SPAN_REGION])
        self._present_regions = int(np.bitwise_or.reduce(self._spans[:, SPAN_REGION]))
        self.region_flags: bytes = rasterize_spans(self._spans, len(text)).tobytes()
        """The bits from `flags` for each code point."""

    def find_spans(self, region_mask: int, start: int = 0, end: int | None = None) -> list[Span]:
        """Return the spans in `region_mask` that overlap `text[start:end]`, by start, outermost first."""
        if not region_mask & self._present_regions:
            return []
        starts, ends, regions = self._spans.T
        rows = self._spans[(regions & region_mask > 0) & (ends > start) & (starts < (end or len(self.text)))]
        order = (rows[:, SPAN_START].astype("int64") * 2**32 - rows[:, SPAN_END]).argsort()
        return list(map(Span._make, rows[order].tolist()))

    def find_templates(self, names: Iterable[str], rules: TitleRules) -> Iterator[Span]:
        """Yield the calls of the templates in `names`, in no particular order."""
        for raw_name, calls in self._template_calls.items():
            if matches_any_name(rules.parse_template_name(raw_name) or "", names):
                yield from (Span(start, end, flags.TEMPLATE) for start, end in calls)

    @cached_property
    def _template_calls(self) -> dict[str, list[tuple[int, int]]]:
        """The spans of template calls, by raw template name."""
        calls = defaultdict(list)
        for start, end, region in self._spans.tolist() if "{{" in self.text else ():
            if region == flags.TEMPLATE and (name := _TEMPLATE_NAME.match(self.text, start)):
                calls[name[1]].append((start, end))
        return calls

    @cached_property
    def headings(self) -> list[Heading]:
        headings = []
        for start, end, _ in self.find_spans(flags.HEADING):
            line = COMMENT_PATTERN.sub("", self.text[start:end]).rstrip()
            level = min(len(line) - len(line.lstrip("=")), len(line) - len(line.rstrip("=")))
            if level:
                headings.append(Heading(start, level, line.strip("= \t")))
        return headings

    def find_sections(self, names: Iterable[str]) -> Iterator[Span]:
        """Yield the sections whose heading is in `names`, each with its subsections.

        A label such as "'''See also:'''" counts too, with the rest of its line or else the list below it.
        """
        covered_end = 0
        for label in _LABEL_LINE.finditer(self.text):
            name = _HEADING_MARKUP.sub("", label["term"] or label["styled"] or label["plain"])
            if label.start() >= covered_end and matches_any_name(name, names):
                items = None if "[[" in label["rest"] else _LIST_LINES.match(self.text, label.end())
                covered_end = (items or label).end()
                yield Span(label.start(), covered_end, flags.HEADING)
        open_heading = None
        for heading in self.headings:
            if open_heading and heading.level <= open_heading.level:
                yield Span(open_heading.start, heading.start, flags.HEADING)
                open_heading = None
            if not open_heading and matches_any_name(_HEADING_MARKUP.sub("", heading.name), names):
                open_heading = heading
        if open_heading:
            yield Span(open_heading.start, len(self.text), flags.HEADING)

    def make_mask(self, ranges: Iterable[tuple[int, ...]]) -> bytearray:
        """Return one byte per code point: 1 inside any of the (start, end, ...) `ranges`, else 0."""
        mask, covered_end = bytearray(len(self.text)), 0
        for start, end, *_ in sorted(ranges):
            if end > covered_end:
                start, covered_end = max(start, covered_end), end
                mask[start:end] = b"\1" * (end - start)
        return mask


@lru_cache(maxsize=4)
def get_layout(text: str) -> Layout:
    """Return the `Layout` of `text`. It is cached because callers query a page once per link."""
    return Layout(text)

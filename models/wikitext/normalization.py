"""A page with its links reduced to their anchors, indexed by the context of each anchor."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

from models.wikitext.conventions import Conventions, find_dab_tags
from models.wikitext.links import Link, find_links
from models.wikitext.titles import TitleRules

MAX_CONTEXT_LENGTH = 120
"""The number of characters of context that a key stores on each side of a link."""
_INNER_RADIUS = 6  # in characters
_MAX_OCCURRENCES = 10_000
"""For an anchor with more occurrences than this, only the linked ones are searched."""

type AnchorSpan = tuple[int, int]
"""The start and end of an anchor or a phrase in a `NormalizedText`."""
type Context = tuple[str, str]
"""The normalized text before and after an anchor."""


class Window(NamedTuple):
    """The number of characters to compare on each side of an anchor."""

    before: int
    after: int
    single_line: bool = True

    def crop(self, context: Context) -> Context:
        before, after = context
        before, after = before[max(0, len(before) - self.before) :], after[: self.after]
        if self.single_line:
            return before.rpartition("\n")[2], after.partition("\n")[0]
        return before, after


LINE_WINDOW = Window(MAX_CONTEXT_LENGTH, MAX_CONTEXT_LENGTH)


class NormalizedText:
    """A page with its links reduced to their anchors. Fixing, removing or tagging a link preserves `text`."""

    def __init__(self, text: str, rules: TitleRules, conventions: Conventions) -> None:
        self.links = find_links(text, rules)
        self.anchor_spans: list[AnchorSpan] = []
        self.tagged_links: set[Link] = set()
        self.indices_by_target: dict[str, list[int]] = defaultdict(list)
        # The start of each segment between links, in the page and in the normalized text.
        self._page_starts, self._starts = [0], [0]
        parts: list[str] = []

        def replace_span(start: int, end: int, replacement: str) -> int:
            segment = text[self._page_starts[-1] : start]
            parts.extend((segment, replacement))
            self._page_starts.append(end)
            self._starts.append(self._starts[-1] + len(segment) + len(replacement))
            return self._starts[-1]

        template_start = 0
        for link_index, link in enumerate(self.links):
            end = replace_span(link.start, link.end, link.anchor)
            self.anchor_spans.append((end - len(link.anchor), end))
            self.indices_by_target[link.target].append(link_index)
            if template_start < link.end:
                template_start = text.find("{{", link.end) % (len(text) + 1)
            # No other link is between a link and its tag.
            next_start = self.links[link_index + 1].start if link_index + 1 < len(self.links) else len(text)
            for tag_span in (
                find_dab_tags(text, link.end, rules, conventions) if template_start < next_start else ()
            ):
                replace_span(*tag_span, "")
                self.tagged_links.add(link)
        self.text = "".join(parts) + text[self._page_starts[-1] :]
        self._context_indexes: dict[
            tuple[str | None, Window, Context | None], dict[Context, list[AnchorSpan]]
        ] = {}
        self._occurrences: dict[str, list[AnchorSpan]] = {}
        self._line_groups: dict[tuple[str, Context], dict[str, list[AnchorSpan]]] = {}

    @cached_property
    def digest(self) -> str:
        return blake2b(self.text.encode(errors="surrogatepass"), digest_size=8).hexdigest()

    def from_page_offset(self, page_offset: int) -> int:
        segment_index = bisect_right(self._page_starts, page_offset) - 1
        return page_offset - self._page_starts[segment_index] + self._starts[segment_index]

    def to_page_offset(self, offset: int) -> int:
        segment_index = bisect_right(self._starts, offset) - 1
        return offset - self._starts[segment_index] + self._page_starts[segment_index]

    def find_link_index(self, span: AnchorSpan) -> int | None:
        """Return the index of the first link whose anchor overlaps `span`, or None."""
        start, end = span
        index = bisect_right(self.anchor_spans, start, key=lambda anchor_span: anchor_span[1])
        return index if index < len(self.anchor_spans) and self.anchor_spans[index][0] < end else None

    def get_context(self, span: AnchorSpan) -> Context:
        start, end = span
        return self.text[max(0, start - MAX_CONTEXT_LENGTH) : start], self.text[
            end : end + MAX_CONTEXT_LENGTH
        ]

    def get_link_contexts(self, target: str) -> dict[int, Context]:
        """Return the context of each link to `target`, by link index."""
        link_indices = self.indices_by_target.get(target, [])
        return {index: self.get_context(self.anchor_spans[index]) for index in link_indices}

    def find_matches(self, anchor: str | None, window: Window, context: Context) -> list[AnchorSpan]:
        """Return the occurrences of `anchor`, linked or not, that match `context` within `window`.

        If `anchor` is None, search the anchors of all links instead.
        """
        # A match in any window is also one in its innermost part, so only that index covers every link.
        inner_window = Window(min(window.before, _INNER_RADIUS), min(window.after, _INNER_RADIUS))
        inner_context = inner_window.crop(context) if anchor is None and window != inner_window else None
        key = anchor, window, inner_context
        if key not in self._context_indexes:
            if inner_context:
                spans = self.find_matches(None, inner_window, context)
            else:
                spans = self.anchor_spans if anchor is None else self._find_occurrences(anchor)
            spans_by_context = defaultdict(list)
            for span in spans:
                spans_by_context[window.crop(self.get_context(span))].append(span)
            self._context_indexes[key] = spans_by_context
        return self._context_indexes[key].get(window.crop(context), [])

    def group_identical_lines(self, anchor: str, context: Context) -> dict[str, list[AnchorSpan]]:
        """Return the links with `anchor` whose line reads as that of `context`, by target."""
        line = anchor, LINE_WINDOW.crop(context)
        if line not in self._line_groups:
            spans_by_target = self._line_groups[line] = {}
            for span in self.find_matches(anchor, LINE_WINDOW, context):
                if (link_index := self.find_link_index(span)) is not None:
                    spans_by_target.setdefault(self.links[link_index].target, []).append(span)
        return self._line_groups[line]

    def _find_occurrences(self, anchor: str) -> list[AnchorSpan]:
        if anchor not in self._occurrences:
            spans: list[AnchorSpan] = []
            start = self.text.find(anchor)
            while start >= 0 and len(spans) < _MAX_OCCURRENCES:
                spans.append((start, start + len(anchor)))
                start = self.text.find(anchor, start + max(1, len(anchor)))
            if start >= 0:
                pairs = zip(self.anchor_spans, self.links, strict=True)
                spans = [span for span, link in pairs if link.anchor == anchor]
            self._occurrences[anchor] = spans
        return self._occurrences[anchor]


@lru_cache(maxsize=4)
def normalize_text(text: str, rules: TitleRules, conventions: Conventions) -> NormalizedText:
    """Return the `NormalizedText` of `text`. It is cached because callers query a page once per link."""
    return NormalizedText(text, rules, conventions)

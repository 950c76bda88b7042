"""A streaming parser for MediaWiki's export format: https://www.mediawiki.org/wiki/Help:Export."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from lxml import etree

from models.dumps.compression import DumpError, DumpFile, make_truncation_error
from models.dumps.deltas import KEPT_LENGTHS_ATTRIBUTE, TextChange, abbreviate_texts, expand_text
from models.wikitext.titles import TitleRules

XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
MAX_HEADER_BYTES = 1 << 24
_NAMESPACE_PATTERN = re.compile(rb"<ns>(\d{1,9})</ns>")


@dataclass(slots=True)
class Revision:
    id: int
    time: datetime
    user: str
    """Empty if hidden by revision deletion, as is `comment`."""
    comment: str
    text: str
    change: TextChange | None = field(default=None, compare=False, repr=False)
    """Known only in a history, and not always relative to the page's previous revision."""


@dataclass(slots=True, eq=False)
class PageHeader:
    """The fields of a <page> element that precede its revisions."""

    title: str
    namespace: int
    redirect: str | None


@dataclass(frozen=True)
class DumpHeader:
    rules: TitleRules
    database: str
    """Empty in dumps from before 2014."""
    first_title: str | None

    @property
    def wiki_name(self) -> str:
        return self.database or f'a wiki in the language "{self.rules.language}"'


def _make_parser(events: tuple[str, ...], **options: Any) -> etree.XMLPullParser:
    # Without huge_tree, libxml2 rejects a text node over 10 MB, which bounds memory use on any input.
    return etree.XMLPullParser(events, no_network=True, remove_comments=True, remove_pis=True, **options)


def _get_local_name(element: Any) -> str:
    return element.tag.rpartition("}")[2]


def _make_format_error(file: DumpFile) -> DumpError:
    return DumpError(f"{file.path} is not a MediaWiki XML dump: give one as plain XML, bz2, gz or xz.")


def _make_corruption_error(file: DumpFile, cause: str) -> DumpError:
    return DumpError(f"{file.path} is damaged ({cause}): download or export it again.")


def read_header(file: DumpFile) -> DumpHeader:
    """Parse `file` up to the title of its first page. Raise `DumpError` if it is not a valid dump."""
    parser = _make_parser(("start", "end"), resolve_entities=False)
    root = None
    for chunk_count, (chunk, _) in enumerate(file.read_chunks(), 1):
        syntax_error = None
        try:
            parser.feed(chunk)
        except etree.XMLSyntaxError as error:
            syntax_error = error
        for event, element in parser.read_events():
            if root is None:
                root = _validate_root(file, element)
            elif event == "end" and (element is root or _get_local_name(element) == "title"):
                return _parse_dump_header(file, root, None if element is root else element.text)
        if syntax_error and root is not None:
            raise _make_corruption_error(file, syntax_error.msg)
        if syntax_error or chunk_count * len(chunk) > MAX_HEADER_BYTES:
            raise _make_format_error(file)
    raise _make_format_error(file) if root is None else make_truncation_error(file.path)


def _validate_root(file: DumpFile, root: Any) -> Any:
    if _get_local_name(root) != "mediawiki":
        raise _make_format_error(file)
    if root.getroottree().docinfo.doctype:
        raise DumpError(f"{file.path} has a DOCTYPE, which MediaWiki never writes: give an unchanged dump.")
    return root


def _parse_dump_header(file: DumpFile, root: Any, first_title: str | None) -> DumpHeader:
    namespaces = root.findall("{*}siteinfo/{*}namespaces/{*}namespace")
    try:
        namespace_ids = {
            namespace.text: int(namespace.get("key", "")) for namespace in namespaces if namespace.text
        }
    except ValueError:
        raise _make_corruption_error(file, "a namespace has no number") from None
    article_case = next(
        (namespace.get("case") for namespace in namespaces if namespace.get("key") == "0"), None
    )
    rules = TitleRules(
        namespaces=namespace_ids,
        first_letter=(article_case or root.findtext("{*}siteinfo/{*}case")) != "case-sensitive",
        language=root.get(XML_LANGUAGE, "en"),
    )
    return DumpHeader(rules, root.findtext("{*}siteinfo/{*}dbname", ""), first_title)


def read_revisions(
    file: DumpFile, chunks: Iterable[bytes], rules: TitleRules, namespaces: Container[int] | None = None
) -> Iterator[tuple[PageHeader, Revision | None]]:
    """Yield (page header, revision). The revision is None if its text is hidden or the page has none.

    It is also None, and is not parsed, if `namespaces` is set and lacks the page's namespace.
    """
    if namespaces is None:
        chunks = abbreviate_texts(chunks)
    else:
        chunks = (_strip_other_pages(chunk, namespaces) for chunk in chunks)
    page_header, previous_text = None, ""
    for element in _iter_elements(file, chunks):
        parent = element.getparent()
        try:
            if element.tag.endswith("revision"):
                page_header = page_header or _parse_page_header(parent, rules)
                is_requested = namespaces is None or page_header.namespace in namespaces
                revision = _parse_revision(file, element, previous_text) if is_requested else None
                previous_text = revision.text if revision else previous_text
                yield page_header, revision
            else:
                if page_header is None:
                    yield _parse_page_header(element, rules), None
                page_header = None
        except KeyError, TypeError, ValueError:
            location = f"the {_get_local_name(element)} at line {element.sourceline}"
            cause = f"{location} lacks a valid title, id or timestamp"
            raise _make_corruption_error(file, cause) from None
        # The parser still needs the element that it has just closed, but not the ones before it.
        element.clear()
        while element.getprevious() is not None:
            del parent[0]


def _strip_other_pages(chunk: bytes, namespaces: Container[int]) -> bytes:
    """Cut what follows <ns> in each page outside `namespaces` that ends in `chunk`, keeping line numbers."""
    parts: list[bytes] = []
    position = 0
    for match in _NAMESPACE_PATTERN.finditer(chunk):
        if int(match[1]) not in namespaces and (end := chunk.find(b"</page>", match.end())) >= 0:
            parts += chunk[position : match.end()], b"\n" * chunk.count(b"\n", match.end(), end)
            position = end
    # In a comment or a CDATA section, which MediaWiki never writes, those bytes may not be tags.
    return b"".join([*parts, chunk[position:]]) if parts and b"<!" not in chunk else chunk


def _iter_elements(file: DumpFile, chunks: Iterable[bytes]) -> Iterator[Any]:
    # No entity can be declared: `read_header` rejects a DOCTYPE. With resolve_entities=False, lxml would
    # suppress the error for an undeclared entity.
    parser = _make_parser(("end",), tag=("{*}revision", "{*}page"), resolve_entities="internal")
    for chunk in chain(chunks, [b""]):
        try:
            parser.feed(chunk) if chunk else parser.close()
        except etree.XMLSyntaxError as error:
            if error.code == etree.ErrorTypes.ERR_RESOURCE_LIMIT:
                raise DumpError(
                    f"{file.path} has a text of over 10 MB at line {error.lineno}, far more than MediaWiki "
                    "saves: remove that page."
                ) from None
            raise (
                _make_corruption_error(file, error.msg) if chunk else make_truncation_error(file.path)
            ) from None
        for _, element in parser.read_events():
            yield element


def _index_children(element: Any) -> dict[str, Any]:
    prefix_length = element.tag.find("}") + 1
    return {child.tag[prefix_length:]: child for child in element}


def _parse_page_header(page: Any, rules: TitleRules) -> PageHeader:
    children = _index_children(page)
    title = children["title"].text
    if not title:
        raise ValueError
    if "ns" in children:
        namespace = int(children["ns"].text)
    else:
        parsed_title = rules.parse(title)
        namespace = parsed_title.namespace if parsed_title else 0
    return PageHeader(title, namespace, children["redirect"].get("title") if "redirect" in children else None)


def _parse_revision(file: DumpFile, revision: Any, previous_text: str) -> Revision | None:
    children = _index_children(revision)
    text_element = children.get("text")
    if text_element is None:
        return None
    text, change = text_element.text, None
    kept_lengths = text_element.get(KEPT_LENGTHS_ATTRIBUTE, "")
    if text is None and kept_lengths in ("", "0 0"):
        if text_element.get("deleted"):
            return None
        if text_element.get("id") or text_element.get("location"):
            raise DumpError(f"{file.path} is a stub dump, without texts: give a pages-articles dump instead.")
    if kept_lengths:
        prefix_length, suffix_length = kept_lengths.split()
        text, change = expand_text(previous_text, int(prefix_length), int(suffix_length), text or "")
    time = datetime.fromisoformat(children["timestamp"].text)
    user = next(iter(children.get("contributor", ())), None)  # The first child is <username> or <ip>.
    return Revision(
        int(children["id"].text) if "id" in children else 0,
        time if time.tzinfo else time.replace(tzinfo=UTC),
        "" if user is None else user.text or "",
        children["comment"].text or "" if "comment" in children else "",
        text or "",
        change,
    )

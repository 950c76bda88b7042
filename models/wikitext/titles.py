"""Page title parsing and normalization by MediaWiki's rules, and the default link prefixes."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html.entities import html5
from typing import Any, NamedTuple
from urllib.parse import unquote

lazy import regex

CANONICAL_NAMESPACES = {
    "Media": -2, "Special": -1, "Talk": 1, "User": 2, "User talk": 3, "Project": 4, "Project talk": 5,
    "File": 6, "Image": 6, "File talk": 7, "Image talk": 7, "MediaWiki": 8, "MediaWiki talk": 9,
    "Template": 10, "Template talk": 11, "Help": 12, "Help talk": 13, "Category": 14, "Category talk": 15,
}  # fmt: skip
"""Valid on every wiki in addition to its local names. Dumps do not list them."""

_PROJECT_PREFIXES = """
    arxiv b c commons d doi foundation google gutenberg hdl imdbname imdbtitle incubator m mediawikiwiki meta
    metawikimedia mw n oldwikisource outreach phab q rfc s species toolforge v voy w wikia wikibooks wikidata
    wikimedia wikinews wikipedia wikiquote wikisource wikispecies wikiversity wikivoyage wikt wiktionary wmf
"""
_LANGUAGE_PREFIXES = """
    aa ab ace ady af ak als alt am ami an ang anp ar arc ary arz as ast atj av avk awa ay az azb ba ban bar
    bat-smg bcl be be-tarask be-x-old bg bh bi bjn blk bm bn bo bpy br bs bug bxr ca cbk-zam cdo ce ceb ch cho
    chr chy ckb co cr crh cs csb cu cv cy da dag de din diq dsb dty dv dz ee el eml en eo es et eu ext fa ff
    fi fiu-vro fj fo fr frp frr fur fy ga gag gan gcr gd gl glk gn gom gor got gu guw gv ha hak haw he hi hif
    ho hr hsb ht hu hy hyw hz ia id ie ig ii ik ilo inh io is it iu ja jam jbo jv ka kaa kab kbd kbp kcg kg ki
    kj kk kl km kn ko koi kr krc ks ksh ku kv kw ky la lad lb lbe lez lfn lg li lij lld lmo ln lo lrc lt ltg
    lv mad mai map-bms mdf mg mh mhr mi min mk ml mn mni mnw mo mr mrj ms mt mus mwl my myv mzn na nah nap nb
    nds nds-nl ne new ng nia nl nn no nov nqo nrm nso nv ny oc olo om or os pa pag pam pap pcd pcm pdc pfl pi
    pih pl pms pnb pnt ps pt pwn qu rm rmy rn ro roa-rup roa-tara ru rue rw sa sah sat sc scn sco sd se sg sh
    shi shn si simple sk skr sl sm smn sn so sq sr srn ss st stq su sv sw szl szy ta tay tcy te tet tg th ti
    tk tl tn to tpi tr trv ts tt tum tw ty tyv udm ug uk ur uz ve vec vep vi vls vo wa war wo wuu xal xh xmf
    yi yo za zea zh zh-classical zh-min-nan zh-yue zu
"""
WIKIMEDIA_INTERWIKI = frozenset((_PROJECT_PREFIXES + _LANGUAGE_PREFIXES).split())
"""The default interwiki prefixes, for a wiki whose own list is unknown."""

PROTOCOLS = (
    "//", "bitcoin:", "ftp://", "ftps://", "geo:", "git://", "gopher://", "http://", "https://", "irc://",
    "ircs://", "magnet:", "mailto:", "matrix:", "mms://", "news:", "nntp://", "redis://", "sftp://", "sip:",
    "sips:", "sms:", "ssh://", "svn://", "tel:", "telnet://", "urn:", "worldwind://", "xmpp:",
)  # fmt: skip
"""A bracketed target that starts with one of these is an external link."""

ARTICLE_NAMESPACE, FILE_NAMESPACE, TEMPLATE_NAMESPACE, CATEGORY_NAMESPACE = 0, 6, 10, 14
INTERWIKI_NAMESPACE = -100
"""The pseudo-namespace of interwiki titles, whose names keep their prefix."""

MAX_TITLE_BYTES = 255
COMMENT_PATTERN = re.compile(r"<!--.*?(?:-->|\Z)", re.S)

_DOTTED_I_LANGUAGES = ("tr", "az", "kaa")
_ENTITY = re.compile(r"&(?:([A-Za-z0-9]+;|רלמ;|رلم;)|#0*([0-9]{1,7});|#[xX]0*([0-9A-Fa-f]{1,6});)")
_ENTITY_VALUES = html5 | dict.fromkeys(("רלמ;", "رلم;"), html5["rlm;"])  # MediaWiki's aliases of &rlm;
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_SPACES = re.compile("[ _\xa0\u1680\u180e\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+")
_INVALID_TITLE = re.compile(
    r"[\x00-\x1f\x7f<>\[\]{|}]|%[0-9A-Fa-f]{2}|&[A-Za-z0-9\x80-\U0010ffff]+;|~~~|(?:^|/)\.\.?(?:/|$)|^:"
)
_UNDECODABLE = re.compile("[\ufffd\ud800-\udfff]")
# Fast path: Latin, Greek and Cyrillic titles that need only capitalization, and no decoding or validation.
PLAIN_CHARACTER = r"[0-9A-Za-z!\"$'()*+,\-=?@\xc0-\u02af\u0391-\u03ce\u0400-\u0481\u2013]"
_PLAIN_TITLE = re.compile(rf"{PLAIN_CHARACTER}++(?:(?:\. ?| ){PLAIN_CHARACTER}++)*+\.?")


class Title(NamedTuple):
    namespace: int
    name: str
    """Without the namespace prefix. Empty in a link to a section of the same page."""
    section: str = ""


def decode_entities(text: str) -> str:
    """Decode HTML entities. Unlike `html.unescape`, MediaWiki requires the semicolon: `R&B&copy` is kept."""
    return _ENTITY.sub(_decode_entity, text) if "&" in text else text


def _decode_entity(entity: re.Match[str]) -> str:
    name, decimal, hexadecimal = entity.groups()
    if name:
        return _ENTITY_VALUES.get(name, entity[0])
    code_point = int(decimal) if decimal else int(hexadecimal, 16)
    is_valid = (
        code_point in (9, 10)
        or 0x20 <= code_point < 0x7F
        or 0xA0 <= code_point < 0xD800
        or 0xE000 <= code_point <= 0x10FFFF
    )
    return chr(code_point) if is_valid else "\ufffd"


@dataclass(frozen=True)
class TitleRules:
    """One wiki's title syntax. The keys of `to_json` are stored in model manifests and the database."""

    namespaces: Mapping[str, int] = field(default_factory=lambda: {"Wikipedia": 4, "WP": 4}, hash=False)
    """Local namespace names and aliases, the preferred one first. `CANONICAL_NAMESPACES` always apply."""
    first_letter: bool = True
    """Whether the first letter of a title is always capitalized."""
    language: str = "en"
    interwiki: frozenset[str] = WIKIMEDIA_INTERWIKI
    link_trail: str = "[a-z]+"
    """A `regex` pattern for the letters after `]]` that are rendered as part of the link."""

    def to_json(self) -> dict[str, Any]:
        return {
            "namespaces": dict(self.namespaces),
            "first_letter": self.first_letter,
            "language": self.language,
            "interwiki": sorted(self.interwiki),
            "link_trail": self.link_trail,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> TitleRules:
        return cls(**{**data, "interwiki": frozenset(data["interwiki"])})

    @cached_property
    def _namespace_ids(self) -> dict[str, int]:
        names = {**CANONICAL_NAMESPACES, **self.namespaces}
        return {name.replace("_", " ").lower(): namespace_id for name, namespace_id in names.items() if name}

    @cached_property
    def _link_trail_pattern(self) -> regex.Pattern[str]:
        return regex.compile(self.link_trail)

    def match_link_trail(self, text: str, start: int = 0) -> str:
        """Return the letters at `text[start:]` that would be rendered as part of a preceding link."""
        trail = self._link_trail_pattern.match(text, start)
        return trail[0] if trail else ""

    def capitalize(self, name: str) -> str:
        """Return `name` with its first letter capitalized, if this wiki does so."""
        if not self.first_letter:
            return name
        initial = name[:1]
        # Title case, not upper case, leaves Georgian unchanged. ß has no single-character capital.
        capital = "İ" if initial == "i" and self.language in _DOTTED_I_LANGUAGES else initial.title()
        return capital + name[1:] if capital != initial and len(capital) == 1 else name

    def parse_article_title(self, raw: str) -> str | None:
        """Return the normalized title of `[[raw]]`, or None if it is not a valid link to an article."""
        if len(raw) <= MAX_TITLE_BYTES // 3 and _PLAIN_TITLE.fullmatch(raw):
            return raw if raw[0] <= "Z" else self.capitalize(raw)
        prefix, colon, _ = raw.partition(":")
        if colon and (prefix in self.interwiki or prefix.lower() in self._namespace_ids):
            return None
        title = self.parse_link(raw)
        return title.name if title and title.namespace == ARTICLE_NAMESPACE and title.name else None

    def parse_link(self, raw: str) -> Title | None:
        """Return `parse(raw)`, or None for a URL, which is not a wiki link even in double brackets."""
        return (
            None
            if COMMENT_PATTERN.sub("", raw).lstrip(" ").lower().startswith(PROTOCOLS)
            else self.parse(raw)
        )

    def parse(self, raw: str, namespace: int = ARTICLE_NAMESPACE) -> Title | None:
        """Parse `raw` as a title, in `namespace` unless it has a prefix. Return None if it is invalid."""
        text = decode_entities(unquote(COMMENT_PATTERN.sub("", raw)))
        if not text.isascii():
            if _UNDECODABLE.search(text):
                return None
            text = _DIRECTION_MARKS.sub("", unicodedata.normalize("NFC", text))
        text = _SPACES.sub(" ", text).strip(" ")
        if text.startswith(":"):
            namespace, text = ARTICLE_NAMESPACE, text[1:].lstrip(" ")
        name, hash_sign, section = text.partition("#")
        name = name.rstrip(" ")
        prefix, colon, rest = name.partition(":")
        prefix = prefix.rstrip(" ").lower()
        if colon and prefix in self._namespace_ids:
            namespace, name = self._namespace_ids[prefix], rest.lstrip(" ")
        elif colon and prefix in self.interwiki:
            namespace, name = INTERWIKI_NAMESPACE, f"{prefix}:{rest.lstrip(' ')}"
        if _INVALID_TITLE.search(name) or len(name.encode()) > MAX_TITLE_BYTES:
            return None
        if not name and not (hash_sign and namespace == ARTICLE_NAMESPACE):
            return None
        return Title(
            namespace, name if namespace == INTERWIKI_NAMESPACE else self.capitalize(name), section.strip(" ")
        )

    def parse_template_name(self, raw: str) -> str | None:
        """Return the normalized, unprefixed name of the template in `{{raw}}`, or None if it is not one."""
        raw = raw.strip()
        if _PLAIN_TITLE.fullmatch(raw):
            return self.capitalize(raw)
        title = self.parse(COMMENT_PATTERN.sub("", raw).strip(), TEMPLATE_NAMESPACE)
        return title.name if title and title.namespace == TEMPLATE_NAMESPACE else None

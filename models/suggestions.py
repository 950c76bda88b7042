"""The input and output types of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

lazy from models.wikitext.dab_entries import DabEntry
lazy from models.wikitext.links import Link


@dataclass(frozen=True, slots=True)
class AmbiguousLink:
    """A link to a dab page. `entries` and `redirects`, from the live wiki, override the model's data."""

    link: Link
    dab_page: str
    entries: Sequence[DabEntry] | None = None
    redirects: Mapping[str, str] | None = None
    """The target of each entry that is a redirect."""
    old_titles: Mapping[str, str] | None = None
    """The earlier title of each entry that has moved, under which the model may know it."""


class RankingRequest(NamedTuple):
    title: str
    text: str
    links: Sequence[AmbiguousLink]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A possible target. The field names are stored as JSON keys with each proposal."""

    title: str
    """The dab page's spelling if `listed`, so that no redirect is bypassed."""
    probability: float
    section: str = ""
    listed: bool = False
    """Whether the dab page has an entry for it."""
    description: str = ""
    reasons: tuple[str, ...] = ()
    """The page's links (as `[[Title]]`) and words that support this candidate most."""
    is_former_target: bool = False
    """Whether the link led to it before the link's title became ambiguous."""
    is_attested: bool = False
    """For an `inferred` entry: whether the dump has several links from the dab page's name to it."""

    @property
    def target(self) -> str:
        return f"{self.title}#{self.section}" if self.section else self.title


@dataclass(frozen=True, slots=True)
class Suggestion:
    link: Link
    dab_page: str
    confidence: float
    """The probability that an editor would choose the top candidate."""
    candidates: tuple[Candidate, ...]
    """In descending order of probability; may be empty."""


@dataclass(frozen=True, slots=True)
class NewLink:
    """A proposed link on the phrase `text[start:end]`."""

    start: int
    end: int
    anchor: str
    confidence: float
    candidates: tuple[Candidate, ...]

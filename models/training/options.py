"""The options of a training run."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from models.wikitext.conventions import Conventions
from models.wikitext.titles import TitleRules


@dataclass(frozen=True)
class TrainOptions:
    dab_titles: Collection[str] | None = None
    """The titles of all dab pages. If None, they are detected by their templates."""
    before: datetime | None = None
    threads: int = 1
    seed: int = 0
    mentions: bool = True
    conventions: Conventions = field(default_factory=Conventions)
    rules: TitleRules | None = None
    """The live wiki's rules, which override the dump's: a dump has no namespace aliases and no link trail."""

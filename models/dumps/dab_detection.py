"""Detecting a dump's dab pages by following templates and their redirects to __DISAMBIG__."""

import re
from collections import Counter

from models.dumps.deltas import TextChange
from models.dumps.reader import Page
from models.dumps.record_spool import RecordSpool
from models.wikitext.conventions import DAB_SWITCH_PATTERN, Conventions
from models.wikitext.expansion import TemplateExpander, get_transcluded_text
from models.wikitext.links import find_template_names, parse_redirect, strip_literals
from models.wikitext.titles import ARTICLE_NAMESPACE, TEMPLATE_NAMESPACE, TitleRules

DAB_SWITCH = "__DISAMBIG__"
_SWITCH = re.compile(r"__[^\s_a-z<>{}\[\]|=]{2,30}+(?:_[^\s_a-z<>{}\[\]|=]{1,30}+){0,3}+__")
_CORE_SWITCH = re.compile(
    r"__[A-Z_]*(?:TOC|SECTION|INDEX|GALLERY|CAT|CONVERT|REDIRECT|NOTC|NOCC|PAGE)[A-Z]*__"
)
_DEPENDENCY_MARKUP = re.compile(r"\{\{[^{}|]*+.?|\}\}|__\w++|<!--|-->|</?(?:nowiki|pre)[^<>]*+.?")
_MAX_UNKNOWN_SWITCHES = 50
_MIN_NAMESAKE_SHARE = 0.5
"""An unknown switch marks dab pages if this share of its articles list a page named "<their title> (…)"."""


class DabDetector:
    """Accepts a dump's pages in any order, and spools its state to disk.

    A marker is `DAB_SWITCH` or the name of a template that makes an article a dab page.
    """

    def __init__(self, rules: TitleRules, conventions: Conventions) -> None:
        self._rules = rules
        configured_names = map(rules.parse_template_name, ("Disambiguation", *conventions.dab_templates))
        self._configured_markers = {DAB_SWITCH, *filter(None, configured_names)}
        self._unknown_switches: set[str] = set()
        self._articles, self._calls, self._bodies = RecordSpool(), RecordSpool(), RecordSpool()

    def add_page(self, page: Page) -> bool:
        """Record `page`, and return whether it uses a configured marker. `find_dab_titles` may find more."""
        if page.namespace == TEMPLATE_NAMESPACE:
            self.add_template(page)
        elif (
            page.namespace == ARTICLE_NAMESPACE
            and not page.redirect
            and (dependencies := self.find_dependencies(page.text))
        ):
            self._articles.add(page.title, dependencies, _lists_namesake(page))
            return not self._configured_markers.isdisjoint(dependencies)
        return False

    def find_dab_titles(self) -> set[str]:
        """Return the titles of all dab pages among the added pages."""
        markers = self.find_markers()
        return {title for title, dependencies, _ in self._articles if not markers.isdisjoint(dependencies)}

    def find_dependencies(self, text: str) -> set[str]:
        """Return the names of the templates that `text` calls, and of its switches."""
        dependencies = find_template_names(text, self._rules)
        if "__" in text:
            switches = set(_SWITCH.findall(strip_literals(DAB_SWITCH_PATTERN.sub(DAB_SWITCH, text))))
            switches = {switch for switch in switches if not _CORE_SWITCH.fullmatch(switch)}
            self._unknown_switches |= switches - {DAB_SWITCH}
            dependencies |= switches
        return dependencies

    def add_template(self, page: Page) -> None:
        redirect = parse_redirect(page.text, self._rules) or self._rules.parse(page.redirect or "")
        name = page.title.partition(":")[2] or page.title
        if redirect:
            if redirect.namespace == TEMPLATE_NAMESPACE:
                self._calls.add(name, {redirect.name})
                self._bodies.add(name, f"#REDIRECT [[Template:{redirect.name}]]")
            return
        body = get_transcluded_text(DAB_SWITCH_PATTERN.sub(DAB_SWITCH, page.text))
        if dependencies := self.find_dependencies(body):
            self._calls.add(name, dependencies)
            self._bodies.add(name, body)

    def find_markers(self) -> set[str]:
        """Return the dab switches, the configured templates, and every template that expands to one."""
        markers = self._find_callers(self._configured_markers)
        if not self._unknown_switches or any(DAB_SWITCH in dependencies for _, dependencies in self._calls):
            return markers
        # A dump does not list a switch's aliases, so this wiki may use one that is not known here.
        for switch in sorted(self._unknown_switches)[:_MAX_UNKNOWN_SWITCHES]:
            callers = self._find_callers({switch})
            counts = Counter(
                lists_namesake
                for _, dependencies, lists_namesake in self._articles
                if not callers.isdisjoint(dependencies)
            )
            if counts[True] >= max(1, _MIN_NAMESAKE_SHARE * counts.total()):
                markers |= callers
        return markers

    def _find_callers(self, markers: set[str]) -> set[str]:
        """Return `markers`, and each template that outputs one of them when it has no arguments."""
        names = set(markers)
        while new_names := {
            name for name, dependencies in self._calls if name not in names and dependencies & names
        }:
            names |= new_names
        # A template shared by dab pages and set indexes may emit the switch only for dab pages.
        sources = {name: body for name, body in self._bodies if name in names} | dict.fromkeys(
            markers, DAB_SWITCH
        )
        switches = {DAB_SWITCH, *filter(_SWITCH.fullmatch, markers)}
        expander = TemplateExpander(self._rules, sources.get)
        return markers | {
            name
            for name in names - markers
            if switches & set(_SWITCH.findall(expander.expand(f"{{{{{name}}}}}")))
        }


def has_same_dependencies(change: TextChange) -> bool:
    """Return whether `change` leaves all markup alone that `find_dependencies` reads."""
    return _DEPENDENCY_MARKUP.findall(change.removed) == _DEPENDENCY_MARKUP.findall(change.added)


def _lists_namesake(page: Page) -> bool:
    return "\n*" in page.text and f"[[{page.title.partition(' (')[0]} (" in page.text

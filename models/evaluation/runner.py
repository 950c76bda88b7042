"""Collect every method's predictions for labeled links, and the model's for links hidden as plain text."""

import random
import zlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from models.core.arrays import Array
from models.core.errors import DabsmithError
from models.core.progress import ProgressCallback, ignore_progress
from models.dumps.reader import Dump
from models.evaluation.link_baselines import LinkBaselines
from models.evaluation.methods import LINK_VARIANTS, NEW_LINK_VARIANTS
from models.evaluation.text_baselines import TextBaselines, make_bag_of_words
from models.evaluation.variants import prepare_rankers
from models.labels import LabeledPage, matches_label
from models.model import Model
from models.ranking.ranker import Ranker
from models.wikitext.flags import LINK
from models.wikitext.layout import get_layout
from models.wikitext.links import find_links
from models.wikitext.passages import extract_passage

_PASSAGE_WIDTH = 110
_HIDDEN_LINK_SAMPLE_SIZE = 10_000
_MARKUP_CHARACTERS = frozenset("[]{}<>|\n")


class Prediction(NamedTuple):
    """One method's result for one link."""

    title: str | None
    """The top candidate, with redirects resolved."""
    answer_rank: int
    """The 1-based rank of the first correct candidate; 0 if none is correct."""
    confidence: float | None

    @property
    def is_correct(self) -> bool:
        return self.answer_rank == 1


@dataclass(frozen=True)
class Case:
    """One labeled link. All titles have redirects resolved."""

    passage: tuple[str, str, str]
    dab_page: str | None
    """None if the model does not recognize the link's target as a dab page."""
    answers: tuple[str, ...]
    candidates: tuple[str, ...]
    """By descending inlink count, which breaks ties between scores."""
    nodes: Array
    predictions: dict[str, Prediction]
    """By method."""

    def add_prediction(self, method: str, scores: Sequence[float] | Array) -> None:
        """Record the prediction of `method` from `scores`, which has one value per candidate."""
        ranking = [self.candidates[i] for i in np.argsort(np.negative(scores), kind="stable")]
        self.predictions[method] = _make_prediction(ranking, self.answers, None)


class HiddenLink(NamedTuple):
    """A link replaced by its anchor, which is at `start:end` in the new text."""

    start: int
    end: int
    target: str


class HiddenLinkCase(NamedTuple):
    is_solvable: bool
    """Whether an overlapping mention has the target among its candidates."""
    predictions: dict[str, Prediction]
    """By variant. Empty if no mention overlaps the link."""


class Evaluation(NamedTuple):
    pages: Sequence[LabeledPage]
    cases_by_page: list[list[Case]]
    hidden_link_cases: list[HiddenLinkCase] | None
    """None if the model was trained without mentions."""


def run_evaluation(
    model: Model,
    pages: Sequence[LabeledPage],
    dump: Dump | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Run every method on `pages`. The text baselines are skipped if `dump` is None.

    Raise `DabsmithError` if `dump` or `pages` is not from the model's wiki.
    """
    if dump and dump.database != model.manifest.database:
        raise DabsmithError(
            f"The dump is of {dump.database or 'an unnamed wiki'} and the model of"
            f" {model.manifest.database or 'an unnamed wiki'}: give the dump that it was trained on."
        )
    link_baselines, cases_by_page = LinkBaselines(model.tables), []
    rankers = prepare_rankers(model, "links", LINK_VARIANTS, progress)
    for page_number, page in enumerate(pages, 1):
        cases_by_page.append(_build_cases(model, rankers, page))
        _add_link_baselines(model, link_baselines, page, cases_by_page[-1])
        progress("Ranking labelled links", page_number, len(pages))
    if not any(case.dab_page for cases in cases_by_page for case in cases):
        raise DabsmithError(
            "No label is on a link to one of the model's dab pages: give labels from the model's own wiki."
        )
    if dump:
        candidates = {title for cases in cases_by_page for case in cases for title in case.candidates}
        text_baselines = TextBaselines(model, dump, candidates, progress)
        for page_number, (page, cases) in enumerate(zip(pages, cases_by_page, strict=True), 1):
            _add_text_baselines(model, text_baselines, page, cases)
            progress("Comparing texts", page_number, len(pages))
    hidden_link_cases = _evaluate_new_links(model, pages, progress) if model.manifest.mentions else None
    return Evaluation(pages, cases_by_page, hidden_link_cases)


def _make_prediction(ranking: Sequence[str], answers: Sequence[str], confidence: float | None) -> Prediction:
    """Compare `ranking` with `answers`. Both must already have redirects resolved."""
    answer_ranks = (rank for rank, title in enumerate(ranking, 1) if matches_label(title, answers, str))
    return Prediction(ranking[0] if ranking else None, next(answer_ranks, 0), confidence)


def _build_cases(model: Model, rankers: Mapping[str, Ranker], page: LabeledPage) -> list[Case]:
    """Return a case for each label of `page`, with the predictions of each variant in `rankers`."""
    ambiguous_links = model.find_ambiguous_links(page.title, page.text)
    suggestions_by_variant = {
        variant: {
            suggestion.link.start: suggestion
            for suggestion in model.rank_candidates(
                page.title, page.text, ambiguous_links, with_reasons=False, ranker=ranker
            )
        }
        for variant, ranker in rankers.items()
    }
    link_ends = {link.start: link.end for link in find_links(page.text, model.rules)}
    resolve_title, get_node = cache(model.resolve_title), cache(model.get_node)
    get_inlink_count = cache(model.get_inlink_count)
    cases = []
    for label in page.links:
        answers = tuple(dict.fromkeys(map(model.resolve_answer, label.answers)))
        predictions: dict[str, Prediction] = {}
        for variant, suggestions_by_start in suggestions_by_variant.items():
            suggestion = suggestions_by_start.get(label.start)
            titles = [candidate.title for candidate in suggestion.candidates] if suggestion else []
            ranking = list(dict.fromkeys(map(resolve_title, titles)))
            predictions[variant] = _make_prediction(
                ranking, answers, suggestion.confidence if suggestion else 0.0
            )
        # All variants have the same dab page and candidates, so the last one's serve.
        dab_page = suggestion.dab_page if suggestion else None
        candidates = tuple(sorted(sorted(ranking), key=get_inlink_count, reverse=True))
        passage = extract_passage(
            page.text, label.start, link_ends.get(label.start, label.start), _PASSAGE_WIDTH
        )
        nodes = np.array([get_node(title) for title in candidates], np.int64)
        cases.append(Case(passage, dab_page, answers, candidates, nodes, predictions))
    return cases


def _add_link_baselines(model: Model, baselines: LinkBaselines, page: LabeledPage, cases: list[Case]) -> None:
    if not cases:
        return
    parsed_page = model.parse_page(page.title, page.text)
    dab_nodes = [model.get_node(link.dab_page) for link in model.extract_ambiguous_links(parsed_page)]
    neighbors = np.setdiff1d(parsed_page.targets, [-1, parsed_page.node, *dab_nodes]).astype(np.int64)
    all_nodes = np.concatenate([case.nodes for case in cases])
    remaining_scores = baselines.score_random_walk(parsed_page.node, neighbors, all_nodes)
    for case in cases:
        walk_scores, remaining_scores = np.split(remaining_scores, [len(case.nodes)])
        case.add_prediction("random_walk", walk_scores)
        case.add_prediction(
            "relatedness", baselines.score_relatedness(parsed_page.node, neighbors, case.nodes)
        )
        case.predictions["most_frequent"] = _make_prediction(case.candidates, case.answers, None)


def _add_text_baselines(model: Model, baselines: TextBaselines, page: LabeledPage, cases: list[Case]) -> None:
    # The page itself would have the highest similarity, and is never the answer.
    candidates = {title for case in cases for title in case.candidates} - {model.resolve_answer(page.title)}
    for method, scores in baselines.score_candidates(make_bag_of_words(model, page.text), candidates).items():
        for case in cases:
            case.add_prediction(method, [scores.get(title, -np.inf) for title in case.candidates])


def hide_links(model: Model, title: str, text: str) -> tuple[str, list[HiddenLink]]:
    """Replace about half of the links in prose with their anchors; return the new text and those links.

    A target that is linked twice is never hidden, because the other link would leak the answer.
    """
    links, region_flags = find_links(text, model.rules), get_layout(text).region_flags
    targets = [model.resolve_title(link.target) for link in links]
    link_counts = Counter(targets)
    parts, hidden_links, input_offset, output_length = [], [], 0, 0
    for link, target in zip(links, targets, strict=True):
        in_caption = link.start > 0 and region_flags[link.start - 1] & LINK
        in_prose = region_flags[link.start] == LINK and not in_caption
        is_plain = _MARKUP_CHARACTERS.isdisjoint(link.anchor) and not link.section
        is_sampled = zlib.crc32(f"{title}|{target}".encode(errors="replace")) & 1
        if (
            in_prose
            and is_plain
            and is_sampled
            and link_counts[target] == 1
            and not model.get_dab_page(target)
        ):
            parts += [text[input_offset : link.start], link.anchor]
            output_length += link.start - input_offset + len(link.anchor)
            hidden_links.append(HiddenLink(output_length - len(link.anchor), output_length, target))
            input_offset = link.end
    return "".join([*parts, text[input_offset:]]), hidden_links


def _evaluate_new_links(
    model: Model, pages: Iterable[LabeledPage], progress: ProgressCallback
) -> list[HiddenLinkCase]:
    """Evaluate distinct pages in random order, until there are `_HIDDEN_LINK_SAMPLE_SIZE` cases."""
    unique_pages = list({page.title: page.text for page in pages}.items())
    random.Random(0).shuffle(unique_pages)
    rankers = prepare_rankers(model, "mentions", NEW_LINK_VARIANTS, progress)
    cases: list[HiddenLinkCase] = []
    for page_number, (title, text) in enumerate(unique_pages, 1):
        cases += _build_hidden_link_cases(model, rankers, title, text)
        fraction_done = max(page_number / len(unique_pages), len(cases) / _HIDDEN_LINK_SAMPLE_SIZE)
        progress("Finding hidden links", min(fraction_done, 1), 1)
        if len(cases) >= _HIDDEN_LINK_SAMPLE_SIZE:
            break
    return cases


def _build_hidden_link_cases(
    model: Model, rankers: Mapping[str, Ranker], title: str, text: str
) -> list[HiddenLinkCase]:
    """Score each hidden link by its most confident overlapping mention. Other mentions have no label."""
    text, hidden_links = hide_links(model, title, text)
    solvable_links, predictions_by_link = set(), {link: dict[str, Prediction]() for link in hidden_links}
    for variant, ranker in rankers.items() if hidden_links else ():
        mentions = model.propose_links(title, text, all_mentions=True, ranker=ranker)
        starts, ends = [mention.start for mention in mentions], [mention.end for mention in mentions]
        for link, predictions in predictions_by_link.items():
            overlapping_mentions = mentions[bisect_right(ends, link.start) : bisect_left(starts, link.end)]
            for mention in sorted(overlapping_mentions, key=attrgetter("confidence")):
                ranking = [candidate.title for candidate in mention.candidates]
                predictions[variant] = _make_prediction(ranking, [link.target], mention.confidence)
                if predictions[variant].answer_rank:
                    solvable_links.add(link)
    return [
        HiddenLinkCase(link in solvable_links, predictions)
        for link, predictions in predictions_by_link.items()
    ]

"""Features of the candidates of one dab page's links, from the labels of its other links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from models.ranking.feedback.contexts import FIELD_SHIFT, Field
from models.ranking.feedback.rankings import Example, Ranking, get_title

type Floats = NDArray[np.floating]
type Integers = NDArray[np.integer]

NO_TARGET = ""
"""The outcome in which the editor unlinks, or chooses a target that is not a candidate."""

LABEL_FEATURE_NAMES = (
    "same_page_ratio",
    "same_page_anchor_ratio",
    "same_page_anchor_count",
    "ratio",
    "chosen",
    "similar_ratio",
    "similar_count",
    *(f"{field.name.lower()}_ratio" for field in Field),
    *(f"{field.name.lower()}_nearest" for field in Field),
)
"""A ratio compares how often a target was chosen with how often the model expected it to be."""
FEATURE_NAMES = (
    "log_prior",
    "log_prior_by_errors",
    "log_probability",
    "no_target",
    "added",
    "qualifier_links",
    "qualifier_word",
    "qualifier_title",
    *LABEL_FEATURE_NAMES,
)

_FIELD_SHARES = np.array([1, 2, 2, 2, 1, 1, 2, 1], np.float32) / 12  # in the overall similarity
_QUALIFIER_SCALES = np.array([2, 4, 4])
_SAME_LINK_SIMILARITY = 0.5  # of the trigrams, for two revisions of one link
_ROW_BITS = 24
_MIN_PROBABILITY = 1e-5
_MIN_NO_TARGET_SHARE = 0.05  # of 1 - confidence
_ADDED_TARGET_SHARE = 0.05  # of the prior of NO_TARGET


class Outcomes(NamedTuple):
    """One row for each outcome of each link: its candidates, the targets that labels add, and NO_TARGET."""

    features: Floats  # (row, feature)
    log_priors: Floats
    label_counts: Floats  # the examples in which the row's title was chosen
    sizes: Integers  # the number of rows of each link
    targets: list[list[str]]  # of each link, without NO_TARGET
    has_examples: NDArray[np.bool_]  # for each link


def compute_outcomes(rankings: Sequence[Ranking], examples: Sequence[Example]) -> Outcomes:
    """Compute the features of `rankings`, each of which needs a candidate and a context.

    A link's own label is never used.
    """
    example_rankings = [example.ranking for example in examples]
    similarities = _compute_similarities(rankings, example_rankings)
    is_same_page = np.equal.outer([link.page for link in rankings], [link.page for link in example_rankings])
    is_same_start = np.equal.outer(
        [link.start for link in rankings], [link.start for link in example_rankings]
    )
    # The link itself may have been labeled in another revision of its page.
    mask = ~(is_same_page & (is_same_start | (similarities[Field.TRIGRAMS] >= _SAME_LINK_SIMILARITY)))
    # Links on one page share most tokens whether or not they share a sense, so they have their own features.
    same_page_weights = (mask & is_same_page).astype(np.float32)
    same_anchor_weights = same_page_weights * similarities[Field.ANCHOR]
    similarities *= mask & ~is_same_page

    # A column for each title that was chosen or expected in an example; the last is for all other titles.
    columns = {NO_TARGET: 0}
    chosen, expected = _tabulate_examples(examples, columns)
    label_counts = mask @ chosen
    targets, table = _tabulate_outcomes(rankings, columns, label_counts)
    sizes = np.array([len(link_targets) + 1 for link_targets in targets])
    link_indexes, row_columns = np.arange(len(rankings)).repeat(sizes), table[0].astype(np.intp)
    log_priors, log_probabilities = np.log(table[1:3] + _MIN_PROBABILITY)
    is_candidate, has_target = table[3] > 0, row_columns > 0

    # Where the model's top candidate was wrong more often than it expected, its prior deserves less weight.
    top_columns = [columns[get_title(ranking.targets[0])] for ranking in example_rankings]
    error_counts = mask @ (1 - chosen[np.arange(len(examples)), top_columns])
    expected_error_counts = mask @ [1 - ranking.confidence for ranking in example_rankings]
    error_ratios = np.log((error_counts + 1) / (expected_error_counts + 1))

    def sum_examples(weights: Floats, values: Floats) -> Floats:
        return (weights @ values)[..., link_indexes, row_columns]

    def compute_log_ratio(weights: Floats, smoothing: float) -> Floats:
        return np.log(
            (sum_examples(weights, chosen) + smoothing) / (sum_examples(weights, expected) + smoothing)
        )

    row_counts = label_counts[link_indexes, row_columns]
    kernel = np.expm1(10 * np.tensordot(_FIELD_SHARES, similarities, 1)) / 20
    squares = similarities * similarities
    features = np.vstack(
        [
            log_priors,
            log_priors * error_ratios[link_indexes],
            (log_probabilities - log_priors) * is_candidate,
            ~has_target,
            has_target & ~is_candidate,
            _QUALIFIER_SCALES[:, None] * np.log1p(table[4:]),
            4 * compute_log_ratio(same_page_weights, 0.5),
            4 * compute_log_ratio(same_anchor_weights, 0.5),
            3 * np.log1p(sum_examples(same_anchor_weights, chosen)),
            compute_log_ratio(mask.astype(np.float32), 0.5),
            row_counts > 0,
            compute_log_ratio(kernel, 0.3),
            np.log1p(sum_examples(kernel, chosen) / 0.3),
            compute_log_ratio(squares, 0.1),
            # The 4-norm approximates the highest similarity, with a matrix product.
            2 * np.sqrt(np.sqrt(sum_examples(squares * squares, chosen))).clip(max=1),
        ]
    )
    return Outcomes(features.T, log_priors, row_counts, sizes, targets, mask.any(axis=1))


def _tabulate_outcomes(
    rankings: Sequence[Ranking], columns: dict[str, int], label_counts: Floats
) -> tuple[list[list[str]], Floats]:
    """Return the targets, and arrays of column, prior, probability, is-candidate and qualifier counts."""
    titles = list(columns)
    targets = []
    rows: list[tuple[float, ...]] = []
    for ranking, counts in zip(rankings, label_counts, strict=True):
        *priors, no_target_prior = _compute_priors(ranking)
        link_columns = [columns.get(get_title(target), len(columns)) for target in ranking.targets]
        added_columns = sorted(set(counts.nonzero()[0].tolist()) - {0, *link_columns}, key=titles.__getitem__)
        targets.append([*ranking.targets, *(titles[column] for column in added_columns)])
        rows += [
            (column, prior, probability, 1, *qualifier_counts)
            for column, prior, probability, qualifier_counts in zip(
                link_columns, priors, ranking.probabilities, ranking.qualifier_counts, strict=True
            )
        ]
        rows += [(column, no_target_prior * _ADDED_TARGET_SHARE, 0, 0, 0, 0, 0) for column in added_columns]
        rows.append((0, no_target_prior, 0, 0, 0, 0, 0))
    return targets, np.array(rows).T


def _compute_priors(ranking: Ranking) -> list[float]:
    """Return a distribution over the candidates and NO_TARGET whose first value is the confidence."""
    confidence, (top_probability, *other_probabilities) = ranking.confidence, ranking.probabilities
    other_total = sum(other_probabilities)
    scale = min(
        confidence / max(top_probability, _MIN_PROBABILITY),
        (1 - _MIN_NO_TARGET_SHARE) * (1 - confidence) / max(other_total, _MIN_PROBABILITY),
    )
    other_priors = (probability * scale for probability in other_probabilities)
    return [confidence, *other_priors, max(0, 1 - confidence - other_total * scale)]


def _tabulate_examples(examples: Sequence[Example], columns: dict[str, int]) -> tuple[Floats, Floats]:
    """Return the answers and the priors as (example, column) matrices. Adds their titles to `columns`."""
    chosen_cells, expected_cells = [], []
    for index, (ranking, answers) in enumerate(examples):
        titles = [*map(get_title, ranking.targets), NO_TARGET]
        for title, prior in zip(titles, _compute_priors(ranking), strict=True):
            expected_cells.append((index, columns.setdefault(title, len(columns)), prior))
        chosen_titles = [title for title in titles if title in answers] or [NO_TARGET, *answers[:1]]
        chosen_cells += [(index, columns.setdefault(title, len(columns))) for title in chosen_titles]
    chosen, expected = np.zeros((2, len(examples), len(columns) + 1), np.float32)
    chosen[*zip(*chosen_cells, strict=True)] = 1
    example_indexes, example_columns, priors = zip(*expected_cells, strict=True)
    np.add.at(expected, (example_indexes, example_columns), priors)
    return chosen, expected


def _compute_similarities(rankings: Sequence[Ranking], examples: Sequence[Ranking]) -> Floats:
    """Return the tf-idf cosines, with shape (field, link, example).

    Document frequencies come from `examples` only, so a link's result does not depend on other `rankings`.
    """
    # Sorted by token, the examples' tokens form an inverted index.
    example_tokens, example_rows = _unpack_contexts(examples)
    postings = np.sort(example_tokens.astype(np.int64) << _ROW_BITS | example_rows)
    example_tokens, example_rows = postings >> _ROW_BITS, postings & (1 << _ROW_BITS) - 1
    token_starts = np.flatnonzero(np.diff(example_tokens, prepend=-1, append=-1))
    vocabulary, frequencies = example_tokens[token_starts[:-1]], np.diff(token_starts)
    # The last column is for tokens that no example has.
    idf = np.log((len(examples) + 2) / (np.append(frequencies, 0) + 1)) + 0.2
    link_tokens, link_rows = _unpack_contexts(rankings)
    link_columns = vocabulary.searchsorted(link_tokens)
    link_columns[vocabulary.take(link_columns, mode="clip") != link_tokens] = len(vocabulary)

    link_starts = link_rows.searchsorted(np.arange(len(rankings) * len(Field) + 1))
    link_values = _normalize_rows(idf[link_columns], link_rows)
    link_matrix = csr_array((link_values, link_columns, link_starts), (len(link_starts) - 1, len(idf)))
    # A token belongs to one field, so summing an example's fields into one column keeps them apart.
    example_values = _normalize_rows(idf[:-1].repeat(frequencies), example_rows)
    example_matrix = csr_array(
        (example_values, example_rows // len(Field), np.append(token_starts, len(postings))),
        (len(idf), len(examples)),
    )
    products = (link_matrix @ example_matrix).toarray()
    return np.ascontiguousarray(products.reshape(len(rankings), len(Field), -1).swapaxes(0, 1))


def _unpack_contexts(rankings: Sequence[Ranking]) -> tuple[Integers, Integers]:
    """Return all tokens, and `link index * len(Field) + field` for each, which is sorted."""
    tokens = np.frombuffer(b"".join(ranking.context for ranking in rankings), "<u4")
    lengths = [len(ranking.context) // tokens.itemsize for ranking in rankings]
    return tokens, np.repeat(np.arange(len(rankings)) * len(Field), lengths) + (tokens >> FIELD_SHIFT)


def _normalize_rows(values: Floats, rows: Integers) -> Floats:
    """Scale `values` so that those of each row have unit length."""
    return (values / np.sqrt(np.bincount(rows, values * values))[rows]).astype(np.float32)

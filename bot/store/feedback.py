"""What rescoring needs: the model's ranking of each proposal, and an example for each label.

Triggers create the examples, and record in `label_changes` which dab pages need rescoring.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import starmap, takewhile
from typing import NamedTuple

from bot.store.database import Store
from bot.store.labels import SELECT_LABELS_SQL, TIME_ORDER_SQL, group_by_page
from models.labels import LabeledPage
from models.ranking.feedback.rankings import MAX_EXAMPLES, Example, LinkScore, Ranking, get_title

_SHORTLIST_LENGTH = 10
# Unlike `!=`, two ranges use the index.
_UNRANKED_SQL = "FROM examples WHERE model_id < :model_id OR model_id > :model_id"
_EXAMPLE_CACHE_SIZE = 5000
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


class ModelRankings(NamedTuple):
    """A link's rankings before any label is applied."""

    newest: Ranking
    certified: Ranking


class WaitingLink(NamedTuple):
    proposal_id: int
    rankings: ModelRankings
    best: str | None
    eligible: bool
    objection: str | None


class ScoreUpdate(NamedTuple):
    proposal_id: int
    score: LinkScore
    editing_confidence: float


class Fit(NamedTuple):
    model_id: str
    fit_number: int
    weights: Sequence[float]


def _serialize_ranking(ranking: Ranking) -> str:
    return _encode_json(
        [ranking.confidence, ranking.targets, ranking.probabilities, ranking.qualifier_counts]
    )


def _parse_ranking(row: sqlite3.Row, column: str = "ranking") -> Ranking:
    return Ranking(row["page"], row["start"], row["context"], *json.loads(row[column]))


def get_version(store: Store) -> int:
    """Return a number that increases whenever the examples change."""
    return store.fetch_value("SELECT coalesce(max(id), 0) FROM label_changes")


def save_rankings(store: Store, proposal_id: int, rankings: ModelRankings, version: int) -> None:
    """Store the rankings of a proposal that was scored with the examples of `version`."""
    newest, certified = rankings
    certified_json = None if certified == newest else _serialize_ranking(certified)
    with store.transaction():
        store.execute(
            "REPLACE INTO rankings VALUES (?, ?, ?, ?, NULL)",
            (proposal_id, newest.context, _serialize_ranking(newest), certified_json),
        )
        store.execute(
            "UPDATE label_changes SET due_at = ''"
            " WHERE id > ? AND dab_page = (SELECT dab_page FROM proposals WHERE id = ?)",
            (version, proposal_id),
        )


def list_waiting_links(store: Store, dab_page: str) -> list[WaitingLink]:
    """Return the waiting links to `dab_page` that can be rescored. An answered audit keeps its prediction."""
    rows = store.fetch_rows(
        """SELECT id, page, start, best, eligible, objection, context, ranking, certified_ranking
        FROM proposals INDEXED BY proposals_dab_page CROSS JOIN rankings ON proposal_id = id
        WHERE state = 'waiting' AND dab_page = ? AND kind = 'dab' AND length(context) AND best IS NOT NULL
        AND NOT (audit AND EXISTS (SELECT 1 FROM labels WHERE labels.proposal_id = proposals.id))""",
        [dab_page],
    )
    links = []
    for row in sorted(rows, key=lambda row: row["id"]):
        newest = _parse_ranking(row)
        certified = _parse_ranking(row, "certified_ranking") if row["certified_ranking"] else newest
        links.append(
            WaitingLink(
                row["id"], ModelRankings(newest, certified), row["best"], row["eligible"], row["objection"]
            )
        )
    return links


def save_scores(store: Store, updates: Sequence[ScoreUpdate]) -> None:
    """Store each score. `proposals.get_details` applies it to the candidates, whose row stays unchanged."""
    with store.transaction():
        store.execute_many(
            "UPDATE proposals SET best = ?, confidence = ?, editing_confidence = ? WHERE id = ?",
            [
                (score.best, score.confidence, editing_confidence, row_id)
                for row_id, score, editing_confidence in updates
            ],
        )
        store.execute_many(
            "UPDATE rankings SET target_scores = ? WHERE proposal_id = ?",
            [(json.dumps(score.targets), row_id) for row_id, score, _ in updates],
        )
        store.execute_many(
            "UPDATE shortlists SET candidates = ? WHERE proposal_id = ?",
            [(_serialize_shortlist(score), row_id) for row_id, score, _ in updates],
        )


def _serialize_shortlist(score: LinkScore) -> str:
    records = [
        {"title": get_title(target), "probability": probability}
        for target, probability, _ in score.targets[:_SHORTLIST_LENGTH]
    ]
    return json.dumps(records, ensure_ascii=False, separators=(",", ":"))


def request_recheck(store: Store, proposal_ids: Iterable[int], objection: str) -> None:
    """Mark proposals stale, with an `objection` that holds until the agent has scored them on the wiki."""
    store.execute_many(
        "UPDATE proposals SET model_id = '', objection = ? WHERE id = ?",
        [(objection, proposal_id) for proposal_id in proposal_ids],
    )


def list_due_dab_pages(store: Store, now: datetime, limit: int | None) -> list[str]:
    """Return the dab pages that need rescoring, the most recently changed first."""
    return store.fetch_column(
        "SELECT dab_page FROM label_changes INDEXED BY label_changes_due"
        " WHERE due_at <= ? ORDER BY id DESC LIMIT ?",
        (now, limit or -1),
    )


def mark_rescored(store: Store, dab_page: str, now: datetime) -> None:
    """Make `dab_page` due again when the next of its examples becomes trusted."""
    store.execute(
        """UPDATE label_changes SET due_at = (
            SELECT min(trusted_at) FROM examples WHERE dab_page = :dab_page AND trusted_at > :now)
        WHERE dab_page = :dab_page""",
        {"dab_page": dab_page, "now": now},
    )


def get_fit(store: Store) -> Fit | None:
    row = store.fetch_row("SELECT * FROM feedback_weights")
    return Fit(row["model_id"], row["fit_number"], json.loads(row["weights"])) if row else None


def save_fit(store: Store, fit: Fit | None) -> None:
    """Replace the weights, which makes every dab page with labels due. None restores the generic weights."""
    with store.transaction():
        store.execute("DELETE FROM feedback_weights")
        if fit:
            store.insert("feedback_weights", **fit._asdict() | {"weights": json.dumps(fit.weights)})
        store.execute("UPDATE label_changes SET due_at = ''")


def list_examples(store: Store, dab_page: str, trusted_by: datetime | None = None) -> list[Example]:
    """Return the newest `MAX_EXAMPLES` examples of `dab_page`, optionally only those `trusted_by` a time."""
    rows = store.fetch_rows(
        """SELECT page, start, context, ranking, examples.answers
        FROM examples CROSS JOIN labels ON labels.id = label_id
        WHERE dab_page = :dab_page AND trusted_at <= coalesce(:trusted_by, '9999')
        ORDER BY trusted_at DESC, label_id DESC LIMIT :limit""",
        {"dab_page": dab_page, "trusted_by": trusted_by, "limit": MAX_EXAMPLES},
    )
    return list(starmap(_parse_example, rows))


@lru_cache(maxsize=_EXAMPLE_CACHE_SIZE)  # Successive labels of a dab page have nearly the same examples.
def _parse_example(page: str, start: int, context: bytes, ranking: str, answers: str) -> Example:
    return Example(Ranking(page, start, context, *json.loads(ranking)), json.loads(answers))


def list_unsaved_examples(store: Store, dab_page: str) -> list[Example]:
    """Return an example for each of the newest decisions on links to `dab_page` that is not a label yet."""
    rows = store.fetch_rows(
        """SELECT page, start, context, ranking, iif(action = 'retarget', decisions.target, NULL) AS answer
        FROM decisions INDEXED BY decisions_due CROSS JOIN proposals ON proposals.id = decisions.proposal_id
        CROSS JOIN rankings ON rankings.proposal_id = proposals.id
        WHERE decisions.state IN ('pending', 'saving') AND dab_page = ? AND kind = 'dab'
        AND proposals.state IN ('decided', 'saving') AND length(context) AND best IS NOT NULL
        ORDER BY decisions.id DESC LIMIT ?""",
        (dab_page, MAX_EXAMPLES),
    )
    return [Example(_parse_ranking(row), [get_title(row["answer"])] if row["answer"] else []) for row in rows]


def count_examples(store: Store) -> int:
    return store.fetch_value("SELECT count(*) FROM examples WHERE dab_page IS NOT NULL")


def has_untrusted_examples(store: Store, dab_page: str, now: datetime) -> bool:
    return bool(
        store.fetch_value(
            "SELECT 1 FROM examples WHERE dab_page = ? AND trusted_at > ? LIMIT 1", (dab_page, now)
        )
    )


def get_latest_trusted_time(store: Store, dab_page: str, trusted_by: datetime) -> datetime | None:
    """Return when the newest of the examples that `list_examples` returns became trusted."""
    return store.fetch_value(
        "SELECT trusted_at FROM examples WHERE dab_page = ? AND trusted_at <= ?"
        " ORDER BY trusted_at DESC LIMIT 1",
        (dab_page, trusted_by),
    )


def list_trusted_times(store: Store, counts: Iterable[int]) -> list[datetime]:
    """Return the time at which each of the ascending `counts` of trusted examples is reached, if it is."""
    sql = "SELECT trusted_at FROM examples WHERE dab_page IS NOT NULL ORDER BY trusted_at LIMIT 1 OFFSET ?"
    return list(takewhile(bool, (store.fetch_value(sql, [count - 1]) for count in counts)))


def list_fit_dab_pages(store: Store, trusted_by: datetime) -> list[str]:
    """Return the dab pages with several examples `trusted_by` a time, the most recently labeled first."""
    return store.fetch_column(
        "SELECT dab_page FROM examples WHERE dab_page IS NOT NULL AND trusted_at <= ?"
        " GROUP BY dab_page HAVING count(*) > 1 ORDER BY max(trusted_at) DESC, dab_page",
        [trusted_by],
    )


def count_unranked_labels(store: Store, model_id: str) -> int:
    return store.fetch_value(f"SELECT count(*) {_UNRANKED_SQL}", {"model_id": model_id})


def iter_unranked_pages(store: Store, model_id: str) -> Iterator[tuple[list[int], LabeledPage]]:
    """Yield `(label_ids, page)` for the labels whose example is not from `model_id`, oldest first."""
    sql = f"{SELECT_LABELS_SQL} WHERE id IN (SELECT label_id {_UNRANKED_SQL}) {TIME_ORDER_SQL}"
    rows = store.fetch_rows(sql, {"model_id": model_id})
    return group_by_page(store, rows)


def save_examples(
    store: Store, model_id: str, examples: Iterable[tuple[int, tuple[str, Example] | None]]
) -> None:
    """Store `(dab_page, example)` by label id. For None, any example from an earlier model is kept."""
    rows, unranked_rows = [], []
    for label_id, result in examples:
        if result and result[1].ranking.context:
            dab_page, (ranking, answers) = result
            rows.append(
                (
                    model_id,
                    dab_page,
                    ranking.context,
                    _serialize_ranking(ranking),
                    _encode_json(answers),
                    label_id,
                )
            )
        else:
            unranked_rows.append((model_id, label_id))
    with store.transaction():
        store.execute_many(
            "UPDATE examples SET model_id = ?, dab_page = ?, context = ?, ranking = ?, answers = ?"
            " WHERE label_id = ?",
            rows,
        )
        store.execute_many("UPDATE examples SET model_id = ? WHERE label_id = ?", unranked_rows)

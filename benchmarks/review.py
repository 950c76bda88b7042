"""Latency of the review endpoints, with 100,000 waiting proposals and 50,000 labels.

Requests go through the whole Flask app, including sign-in, to SQLite on disk. The wiki is the sandbox.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from flask import Flask
from threadpoolctl import threadpool_limits

from benchmarks.generated_queue import WAITING_COUNT, populate_store
from bot.home import Home
from bot.store.database import Store
from bot.store.exposure import record_exposure_by_ids
from bot.web.app import create_app
from bot.web.context import get_services
from bot.wiki.sandbox import Sandbox

REQUEST_COUNT = 20


class ReviewClient:
    def __init__(self, app: Flask) -> None:
        self.client = app.test_client()
        self.client.get(f"/sign-in?secret={get_services(app).accounts.secret}")
        with self.client.session_transaction() as session:
            self.headers = {"X-CSRF-Token": session["csrf"]}
        self.request_keys = map(str, count(10**6))
        self.screen: dict[str, Any] = {}

    def get(self, path: str) -> None:
        response = self.client.get(path)
        assert response.status_code == 200, response.text

    def post(self, name: str, **body: Any) -> None:
        response = self.client.post(f"/review/{name}", json={"seat": "1", **body}, headers=self.headers)
        assert response.status_code == 200, response.text
        self.screen |= response.get_json()

    def post_for_card(self, name: str, **body: Any) -> None:
        self.post(name, proposal=self.screen["card"]["id"], **body)

    def post_decision(self, **view: Any) -> None:
        self.post_for_card(
            "decide", key=next(self.request_keys), action="retarget", target="Bass (sense 1)", **view
        )

    def accept_sheet(self) -> None:
        lines = [
            {"proposal": line["id"], "shown": line["shown"], "action": "retarget", "target": line["target"]}
            for line in self.screen["sections"][0]["lines"]
        ]
        self.post("sheet/accept", key=next(self.request_keys), lines=lines, dab_page="Bass", max_rows=24)

    def post_undo(self) -> None:
        self.post("undo", decision=self.screen["decisions"][0]["id"])


def iter_cases(
    reviewer: ReviewClient, store: Store
) -> Iterator[tuple[str, Callable[[], None], Callable[[], None]]]:
    """Yield (name, function to time, setup to run before each call)."""
    views: dict[str, dict[str, Any]] = {
        "": {},
        ", blind": {"blind": True},
        ", one dab page of 1,000 links": {"filters": {"dab_page": "Perch"}},
        ", a band of confidence": {"filters": {"least": 40, "most": 60}},
    }
    post, get, no_setup = reviewer.post, reviewer.get, lambda: None
    selected_ids: list[int] = []

    def select_proposals() -> None:
        selected_ids[:] = store.fetch_column(
            "SELECT id FROM proposals WHERE dab_page = 'Bass' AND state = 'waiting' LIMIT 50"
        )

    def open_new_page(view: dict[str, Any]) -> None:
        post("leave")  # The claimed page's other links would come first, whatever their dab page.
        post("next", **view)

    yield "the next proposal", lambda: post("next"), lambda: post("leave")
    for name, view in views.items():
        yield (
            f"decide, and the next proposal{name}",
            partial(reviewer.post_decision, **view),
            partial(open_new_page, view),
        )
    yield "skip, and the next proposal", lambda: reviewer.post_for_card("skip"), no_setup
    yield "undo", reviewer.post_undo, reviewer.post_decision
    yield "renew a claim", lambda: reviewer.post_for_card("renew"), no_setup
    yield "a dab page with 1,000 entries", lambda: post("next", proposal=2), lambda: post("leave")
    yield "diff", lambda: get("/review/diff?proposal=1&target=Fish"), no_setup
    yield "preview", lambda: get("/review/preview?proposal=1&target=Bass (sense 1)"), no_setup
    yield "search for a target", lambda: get("/review/targets?proposal=1&target=Bass"), no_setup
    yield "browse", lambda: get("/browse"), no_setup
    yield "browse, 90,000 links down", lambda: get("/browse?start=90000"), no_setup
    yield "browse one dab page", lambda: get("/browse?dab_page=Bass&least=10"), no_setup
    yield "the backlog page", lambda: get("/backlog"), no_setup
    yield (
        "a sheet of 200, of 5,000 links to one dab page",
        lambda: post("sheet/next", dab_page="Bass"),
        no_setup,
    )
    yield "a screenful of the largest dab page", lambda: post("sheet/next", max_rows=24), no_setup
    yield "accept a screenful, and the next", reviewer.accept_sheet, no_setup
    yield (
        "fix 50 together",
        lambda: post("bulk", key=next(reviewer.request_keys), proposals=selected_ids, action="unlink"),
        select_proposals,
    )
    yield "the dashboard", lambda: get("/dashboard"), no_setup
    yield "history", lambda: get("/history"), no_setup
    yield "history of one user", lambda: get("/history?user=Nobody"), no_setup


def measure_milliseconds(
    function: Callable[[], Any], setup: Callable[[], None], repeat_count: int
) -> list[float]:
    durations = []
    for _ in range(repeat_count + 1):
        setup()
        start = time.process_time()
        function()
        durations.append((time.process_time() - start) * 1000)
    return durations[1:]  # the first call loads templates and compiled code


def print_row(name: str, durations: list[float]) -> None:
    print(
        f"| {name} | {median(durations):,.0f} | {quantiles(durations, n=20, method='inclusive')[-1]:,.0f} |",
        flush=True,
    )


def main() -> None:
    with TemporaryDirectory() as directory, threadpool_limits(1):
        home, wiki = Home(Path(directory)), Sandbox()
        store = Store(home.database_file)
        populate_store(store, wiki, "generated")
        print(f"| with {WAITING_COUNT:,} waiting | median, CPU ms | 95th percentile |\n|---|--:|--:|")
        reviewer = ReviewClient(create_app(home, wiki))
        for name, function, setup in iter_cases(reviewer, store):
            print_row(name, measure_milliseconds(function, setup, REQUEST_COUNT))
        record_exposure_by_ids(store, "", range(1, WAITING_COUNT + 1))
        request_blind_proposal = partial(reviewer.post, "next", blind=True)
        durations = measure_milliseconds(
            request_blind_proposal, partial(reviewer.post, "leave"), REQUEST_COUNT // 3
        )
        print_row("the next blind proposal, once every ranking has been listed", durations)


if __name__ == "__main__":
    main()

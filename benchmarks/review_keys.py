"""Keys per link that a reviewer who knows every answer needs to clear a backlog on the dab page screen.

The reviewer calls the screen's own API, and counts each key that bot/web/review/static/sheet.js would take.
Every `SHEETS_PER_PASS` sheets, the decisions are saved to a sandbox and the agent runs. Automatic edits are
off. The reviewer always finds the shortest keys for a line, so people will need somewhat more.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from flask.testing import FlaskClient

from benchmarks.feedback import load_model
from bot.review.save_worker import save_due_decisions
from bot.review.sheets import KEYED_SENSE_COUNT
from bot.scoring.title_resolver import TitleResolver
from bot.simulation.backlog import create_simulated_home
from bot.simulation.runner import STEP_TIMEOUT_SECONDS, Simulation
from bot.store import proposals
from bot.store.proposals import State
from bot.web.app import create_app
from models.labels import read_labels
from tests.support.web import create_signed_in_client

LINE_DURATION = timedelta(seconds=2)
SHEETS_PER_PASS = 25
UNLINK, SKIP = "<unlink>", "<skip>"  # no title contains angle brackets

type Json = dict[str, Any]


class KeyCountingReviewer:
    def __init__(self, simulation: Simulation, client: FlaskClient, max_rows: int) -> None:
        self.simulation, self.client, self.max_rows = simulation, client, max_rows
        self.resolver = TitleResolver(simulation.sandbox)
        self.key_counts: Counter[str] = Counter()
        self.line_counts: Counter[str] = Counter()
        self.latencies: list[float] = []
        self._typed_target_by_dab_page: dict[str, str] = {}
        self._answers: dict[int, Sequence[str]] = {}

    def iter_sheets(self) -> Iterator[int]:
        """Accept sheets until none is left, yielding the number of lines of each."""
        sheet = self._post("next")
        while sections := sheet["sections"]:
            lines = [line for section in sections for line in section["lines"]]
            for line in lines:
                proposal = proposals.require_proposal(self.simulation.store, line["id"])
                answers = self.simulation.get_answers(proposal)
                # A link that comes back has had its answer, which was refused.
                is_answerable = answers is not None and line["id"] not in self._answers
                self._answers[line["id"]] = (answers or [UNLINK]) if is_answerable else [SKIP]
                line["choice"] = line["target"] or SKIP
                self.line_counts["right at first" if self._is_right(line, line["choice"]) else "wrong"] += 1
            for section in sections:
                for _, group in groupby(section["lines"], itemgetter("target")):
                    self._correct_group(section, list(group), lines[0])
            yield len(lines)
            self.key_counts["accept a sheet"] += 1
            sheet = self._post(
                "accept",
                key=uuid4().hex,
                dab_page=sections[-1]["dab_page"],
                lines=[_serialize_choice(line) for line in lines if line["choice"] != SKIP],
                skipped=[line["id"] for line in lines if line["choice"] == SKIP],
            )

    def _post(self, endpoint: str, **body: Any) -> Json:
        start_time = time.perf_counter()
        response = self.client.post(
            f"/review/sheet/{endpoint}", json={"seat": "tab", "max_rows": self.max_rows, **body}
        )
        self.latencies.append(time.perf_counter() - start_time)
        assert response.status_code == 200, response.text
        return response.get_json()

    def _is_right(self, line: Json, choice: str) -> bool:
        answers = self._answers[line["id"]]
        if {choice, answers[0]} & {UNLINK, SKIP}:
            return choice == answers[0]
        return self.resolver.matches_answers(choice, answers)

    def _correct_group(self, section: Json, lines: list[Json], selected_line: Json) -> None:
        for index, line in enumerate(lines):
            if self._is_right(line, line["choice"]):
                continue
            purpose, key_count, choice = self._find_cheapest_keys(section, line, line is selected_line)
            self.key_counts[purpose] += key_count
            self.line_counts[purpose] += 1
            line["choice"] = choice
            rest = [other for other in lines[index + 1 :] if other["choice"] == (other["target"] or SKIP)]
            gain = sum(
                self._is_right(other, choice) - self._is_right(other, other["choice"]) for other in rest
            )
            if gain > 1:
                self.key_counts["apply to the group"] += 1
                for other in rest:
                    other["choice"] = choice

    def _find_cheapest_keys(self, section: Json, line: Json, is_selected: bool) -> tuple[str, int, str]:
        """Return the purpose and number of the keys that correct `line`, and its new choice."""
        cycle = list(dict.fromkeys([line["target"] or SKIP, *line["alternatives"], SKIP]))
        start = cycle.index(line["choice"]) if line["choice"] in cycle else -1
        options = [
            ("move a line", step, cycle[(start + step) % len(cycle)]) for step in range(1, len(cycle) + 1)
        ]
        select_count = 0 if is_selected else 1
        keyed_choices = [sense["target"] for sense in section["senses"][:KEYED_SENSE_COUNT]] + [UNLINK, SKIP]
        if typed_target := self._typed_target_by_dab_page.get(section["dab_page"]):
            keyed_choices.append(typed_target)
        options += [("move a line", select_count + 1, choice) for choice in keyed_choices]
        if right_options := [option for option in options if self._is_right(line, option[2])]:
            return min(right_options, key=itemgetter(1))
        key_count, target = self._type_target(line)
        self._typed_target_by_dab_page[section["dab_page"]] = target
        return "type a title", select_count + key_count, target

    def _type_target(self, line: Json) -> tuple[int, str]:
        """Type the answer's title until arrowing down to it is no longer than typing on. Counts `o` too."""
        title = self.resolver.get_title_info(self._answers[line["id"]][0]).target
        best = (len(title) + 3, title)  # o, the whole title, Down, Enter
        for length in range(len(title) + 1):
            if length + 3 > best[0]:
                break
            query = {"proposal": line["id"], "target": title[:length]}
            options = self.client.get("/review/targets", query_string=query).get_json().get("options", [])
            for index, option in enumerate(options):
                if self._is_right(line, option["target"]):
                    best = min(best, (length + 2 + (0 if option["exact"] else index + 1), option["target"]))
        return best


def _serialize_choice(line: Json) -> Json:
    choice = (
        {"action": "unlink"} if line["choice"] == UNLINK else {"action": "retarget", "target": line["choice"]}
    )
    return {"proposal": line["id"], "shown": line["shown"], **choice}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument(
        "--wiki", default="nds-nl", help="DATA has WIKI-articles.xml.bz2 and WIKI-backlog.jsonl.gz"
    )
    parser.add_argument("--rows", type=int, default=24, help="rows that fit the window; 24 at 950 pixels")
    arguments = parser.parse_args()
    if arguments.data is None:
        print("This needs the data directory.")
        return
    backlog = list(read_labels(arguments.data / f"{arguments.wiki}-backlog.jsonl.gz"))
    dump_path = arguments.data / f"{arguments.wiki}-articles.xml.bz2"
    with TemporaryDirectory() as directory:
        model = load_model(arguments.data, arguments.wiki, Path(directory, "model"))
        texts = {page.title: page.text for page in backlog}
        home, sandbox = create_simulated_home(
            Path(directory), [dump_path], texts, None, model.directory, lambda *_: None
        )
        settings = home.update_settings(auto_edit=False)
        simulation = Simulation(home, sandbox, backlog, seed=0)
        simulation.sweep_backlog(lambda *_: None)
        store = simulation.store
        link_count = proposals.count_waiting(store)
        client = create_signed_in_client(create_app(home, sandbox))
        reviewer = KeyCountingReviewer(simulation, client, arguments.rows)
        for sheet_number, line_count in enumerate(reviewer.iter_sheets(), 1):
            sandbox.advance_clock(LINE_DURATION * line_count)
            if sheet_number % SHEETS_PER_PASS == 0:
                save_due_decisions(store, settings, lambda _: sandbox, sandbox.now())
                simulation.agent.run_pass(STEP_TIMEOUT_SECONDS)
        sandbox.advance_clock(timedelta(minutes=10))
        save_due_decisions(store, settings, lambda _: sandbox, sandbox.now())
        fixed_count = len(proposals.list_proposals(store, State.FIXED))

    print(f"Links queued: {link_count:,}; fixed: {fixed_count:,}; lines: {dict(reviewer.line_counts)}")
    for purpose, key_count in [*reviewer.key_counts.most_common(), ("all", reviewer.key_counts.total())]:
        print(f"{purpose:20} {key_count:6,} keys  {key_count / fixed_count:.3f} a link")
    print(f"A sheet's request: median {median(reviewer.latencies) * 1000:.0f} ms")


if __name__ == "__main__":
    main()

"""The record of the rounds: each client's delay, each round's score, and the course of the federated training."""

from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import ceil, log2
from typing import Any, NamedTuple

from edgebed.jobs.offloading.permits import Terms
from edgebed_core.messages import Inbox
from edgebed_core.offloading.costs import objective_s
from edgebed_core.offloading.messages import Averaged, Effort, Served, rows_of
from edgebed_core.scenario.offloading import Offloading

TARGET_ACCURACY = 0.9


class Moment(NamedTuple):
    phase: str
    episode: int
    round: int


class ClientRow(NamedTuple):
    """A row of `rounds.parquet`."""

    phase: str
    episode: int
    round: int
    client: int
    offloaded: bool
    bandwidth_units: int
    cpu_units: int
    delay_s: float
    energy_j: float
    battery_j: float  # NaN until it has reported in this episode
    outcome: str


def client_rows(moment: Moment, terms: Terms, sent: Inbox, batteries_j: list[float]) -> list[ClientRow]:
    """Eq. 7 for each client. One that does not finish is charged the deadline, so that losing it is never a gain."""
    efforts = {effort.sender: effort for effort in rows_of(sent.get(Effort))}
    compute_s = {served.client: served.compute_s for served in rows_of(sent.get(Served))}
    rows = []
    for client, battery_j in enumerate(batteries_j):
        effort = efforts.get(client)
        if effort is None:
            rows.append(ClientRow(*moment, client, False, 0, 0, terms.deadline_s, 0.0, battery_j, "away"))
            continue
        delay_s, outcome, units = effort.delay_s, effort.outcome, (0, 0)
        if effort.offloaded:
            units = terms.bandwidth_units[client], terms.cpu_units[client]
            if client in compute_s:
                delay_s += compute_s[client]
            else:
                delay_s, outcome = terms.deadline_s, "late"
        rows.append(
            ClientRow(*moment, client, effort.offloaded, *units, delay_s, effort.energy_j, effort.battery_j, outcome)
        )
    return rows


@dataclass
class Mean:
    total: float = 0.0
    count: int = 0

    def add(self, value: float) -> None:
        self.total += value
        self.count += 1

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


class Metrics:
    def __init__(self, settings: Offloading) -> None:
        self._settings = settings
        self.episodes: dict[int, Mean] = defaultdict(Mean)  # of training
        self.trained_rounds = self.uncontrolled_rounds = 0
        # Over the evaluation:
        self.delay = Mean()
        self.present_delay = Mean()  # of the clients that took part
        self.outcomes: Counter[str] = Counter()
        self.decided_rounds = self.untrained_rounds = 0
        self.federated: list[dict[str, Any]] = []
        self.updates = 0  # that were averaged

    def add(self, rows: list[ClientRow], decided: bool, untrained: bool) -> None:
        score_s = objective_s(self._settings, [row.delay_s for row in rows])
        self.uncontrolled_rounds += not decided
        if rows[0].phase == "train":
            self.trained_rounds += decided
            self.episodes[rows[0].episode].add(score_s)
            return
        self.delay.add(score_s)
        if present_s := [row.delay_s for row in rows if row.outcome != "away"]:
            self.present_delay.add(objective_s(self._settings, present_s))
        self.outcomes.update(row.outcome for row in rows)
        self.decided_rounds += decided
        self.untrained_rounds += decided and untrained

    def add_federated(self, rows: list[ClientRow], sent: Inbox) -> None:
        served = list(rows_of(sent.get(Served)))
        self.updates += sum(not each.problem for each in served)
        began_s = self.federated[-1]["time_s"] if self.federated else 0.0
        self.federated.append(
            {
                "round": rows[0].round,
                "time_s": began_s + max(row.delay_s for row in rows),
                "accuracy": sent[Averaged].accuracy.item(0) if Averaged in sent else None,
                "clients": [row.client for row in rows if row.outcome == "done"],
                "rejected": [{"client": each.client, "reason": each.problem} for each in served if each.problem],
            }
        )

    def why_unscored(self) -> str | None:
        """Why the evaluation says nothing about the policy, if so."""
        rounds = self.delay.count
        if not rounds:
            return "the evaluation has not begun"
        if not self.decided_rounds:
            return f"the controller was away for all {rounds} rounds of the evaluation, so the policy decided nothing"
        if self.untrained_rounds == self.decided_rounds:
            return "the controller had lost all of its training before the evaluation"
        return None

    @property
    def delay_s(self) -> float | None:
        """The mean objective over the evaluation so far."""
        return None if self.why_unscored() else self.delay.value

    @property
    def present_delay_s(self) -> float | None:
        return None if self.why_unscored() else self.present_delay.value


def time_to_target_s(federated: list[dict[str, Any]]) -> float | None:
    return next((row["time_s"] for row in federated if (row["accuracy"] or 0) >= TARGET_ACCURACY), None)


def accuracy_curve(federated: list[dict[str, Any]]) -> dict[str, list[float]]:
    """The latest accuracy at times that all runs share, so that a sweep can average them: eight to each doubling."""
    tested = [row for row in federated if row["accuracy"] is not None and row["time_s"] > 0]
    if not tested:
        return {"time_s": [], "accuracy": []}
    ends_s = [row["time_s"] for row in tested]
    times_s = [2 ** (step / 8) for step in range(ceil(8 * log2(ends_s[0])), ceil(8 * log2(ends_s[-1])) + 1)]
    return {"time_s": times_s, "accuracy": [tested[max(bisect(ends_s, each) - 1, 0)]["accuracy"] for each in times_s]}

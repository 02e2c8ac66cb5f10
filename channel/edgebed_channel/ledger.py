"""The books of one round: what each client was given and did, what the server gets, and each one's delay."""

from math import inf
from typing import NamedTuple

from edgebed_core.wire.messages import Decide, Decision, Job, Result, Serve, Served


class ClientRow(NamedTuple):
    phase: str
    episode: int
    round: int
    client: int
    offloaded: bool
    bandwidth_units: int
    cpu_units: int
    delay_s: float | None
    energy_j: float
    battery_j: float | None
    outcome: str


class Ledger(NamedTuple):
    decide: Decide
    shares: Decision
    controlled: bool  # the controller answered
    deadline_s: float
    results: dict[int, Result]  # by client, for those that took part
    train: bool

    def jobs(self) -> tuple[Job, ...]:
        """What was delivered to the server."""
        jobs = []
        for at, status in enumerate(self.decide.clients):
            result = self.results.get(at)
            if status and result and result.outcome == "done" and (result.offloaded or self.train):
                cycles, units = (status.cycles, self.shares.cpu_units[at]) if result.offloaded else (0.0, 0)
                jobs.append(Job(at, cycles, units, self.deadline_s - result.delay_s, result.samples, result.payload))
        return tuple(jobs)

    def rows(self, serve: Serve, served: Served | None, batteries: list[float | None]) -> list[ClientRow]:
        decide, shares, _, deadline_s, results, _ = self
        compute_s = {job.client: seconds for job, seconds in zip(serve.jobs, served.compute_s)} if served else {}
        rows = []
        for at, battery_j in enumerate(batteries):
            where = (decide.phase, decide.episode, decide.step, at)
            if (result := results.get(at)) is None:
                rows.append(ClientRow(*where, False, 0, 0, None, 0.0, battery_j, "away"))
                continue
            delay_s, outcome, units = result.delay_s, result.outcome, (0, 0)
            if result.offloaded:
                units = shares.bandwidth_units[at], shares.cpu_units[at]
                in_time = compute_s.get(at, inf) <= deadline_s - delay_s
                delay_s, outcome = (delay_s + compute_s[at], outcome) if in_time else (deadline_s, "late")
            rows.append(ClientRow(*where, result.offloaded, *units, delay_s, result.energy_j, battery_j, outcome))
        return rows

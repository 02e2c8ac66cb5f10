"""The baselines and the optimum. They play the run's evaluation again, with its faults, absences and accidents."""

from collections.abc import Callable
from contextlib import closing
from math import ceil, isclose
from typing import Any, NamedTuple

import numpy as np

from edgebed.engines.inline import InlineEngine
from edgebed.jobs.base import Setup
from edgebed.jobs.offloading.conditions import Conditions
from edgebed.jobs.offloading.metrics import Metrics
from edgebed.jobs.offloading.parts import client_seed, parts
from edgebed.jobs.offloading.rounds import Rounds
from edgebed_controller.optimal import SAMPLES, Optimal, OutOfReach
from edgebed_controller.problem import Allocation, Round
from edgebed_controller.role import Controller
from edgebed_controller.solver import solve
from edgebed_controller.solver.menu import fits_menu
from edgebed_core.errors import RunFailed
from edgebed_core.offloading.luck import draw_luck
from edgebed_core.offloading.registry import POLICIES


class Optimum(NamedTuple):
    delay_s: float | None = None
    kind: str | None = None
    note: str | None = None


class Foresight:
    """Solves each round knowing who will straggle and whose result will be held, which no policy is told."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions, self._episode = conditions, -1

    def decide(self, round: Round) -> Allocation:
        if round.episode != self._episode:
            self._foresee(round.episode)
        held_s = self._held_s[round.step]
        round.unaided_s = np.minimum(round.local_s * self._slowdown[round.step] + held_s, round.deadline_s)
        round.uploads_s = round.uploads_s + held_s[:, None]
        return solve(round)

    def _foresee(self, episode: int) -> None:
        scenario, self._episode = self._conditions.scenario, episode
        seeds = [client_seed(scenario.seed, client) for client in range(scenario.offloading.clients)]
        self._slowdown = np.array([draw_luck(scenario.offloading, seed, "eval", episode).slowdown for seed in seeds]).T
        self._held_s = np.array([state.held_s for state in self._conditions.episode("eval", episode)])


def replay(
    run: Rounds, changes: dict[str, Any], policy: Callable[..., Any] | None = None, trains_model: bool = False
) -> Metrics:
    """Play the rounds in this process, with these keys of `[offloading]` changed or with this policy."""

    class StandIn(Controller):
        def make_policy(self, rng: np.random.Generator) -> Any:
            return policy(self.settings, rng) if policy else super().make_policy(rng)

    settings = run.settings.model_copy(update={"policy": "exact", "checkpoint": None} | changes)
    scenario = run.scenario.model_copy(update={"offloading": settings})
    players = parts(scenario, run.seeds, StandIn, None if trains_model else run.conditions.tasks)
    rounds = Rounds(Setup(run.setup.radio), players, run.conditions, accidents=run.accidents)
    rounds.settings = settings
    with closing(InlineEngine([rounds])) as engine:
        for _ in engine.play():
            rounds.rows.clear()
    return rounds.metrics


def baselines(run: Rounds) -> dict[str, Metrics]:
    names = [name for name, policy in POLICIES.items() if policy.baseline]
    return {name: run.metrics if name == run.settings.policy else _baseline(run, name) for name in names}


def _baseline(run: Rounds, name: str) -> Metrics:
    timed, own = replay(run, {"policy": name}), run.metrics.federated
    if [row["clients"] for row in timed.federated] != [row["clients"] for row in own]:
        return replay(run, {"policy": name}, trains_model=True)
    # The same clients make the same model whoever trains, so only the times are new.
    timed.federated = [row | {"time_s": again["time_s"]} for row, again in zip(own, timed.federated)]
    timed.updates = run.metrics.updates
    return timed


def optimum(run: Rounds, exact: Metrics) -> Optimum:
    settings = run.settings
    if exact.delay_s is None:
        return Optimum(note=exact.why_unscored())
    bound_s = replay(run, {"battery_j": [1e30]}, lambda *_: Foresight(run.conditions)).delay_s
    assert bound_s is not None
    if isclose(exact.delay_s, bound_s, rel_tol=1e-12):
        return Optimum(bound_s, "each round solved exactly")
    if settings.straggle_probability or run.schedule.longest_delay:
        return Optimum(bound_s, "lower bound with foresight and without batteries")
    steady = run.conditions.steady and not (settings.offline_probability or run.accidents)
    if steady and fits_menu(settings):
        try:
            planned = replay(run, {"episodes": ceil(SAMPLES / settings.rounds)}, Optimal)
            return Optimum(planned.delay_s, "optimal policy by dynamic programming")
        except RunFailed as error:
            if not isinstance(error.__cause__, OutOfReach):
                raise
    return Optimum(bound_s, "lower bound without batteries")

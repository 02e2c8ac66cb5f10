"""The yardstick for small cases: the optimal policy over an episode with batteries, by dynamic programming."""

import copy
from collections.abc import Sequence

import numpy as np

from edgebed_controller.problem import Round
from edgebed_controller.solver.menu import Menu
from edgebed_core.arrays import Array
from edgebed_core.scenario.offloading import Offloading

SAMPLES = 3000  # rounds that stand for the law of the channel
MAX_STATES = 3000


class OutOfReach(Exception):
    """The case is not one that the programme solves."""


class Optimal:
    """Its state is the number of local rounds that each client can still pay for.

    That is exact while uploads are cheap beside local rounds, and each client keeps back enough
    for them. In training it only watches, to learn what each set of offloaders tends to cost.
    """

    def __init__(self, settings: Offloading, rng: np.random.Generator) -> None:
        self._settings, self._menu = settings, Menu(settings)
        self._samples: list[Array] = []
        self._uploads_s: list[Array] = []
        self._cost_to_go: list[Array] = []

    def decide(self, round: Round) -> Array:
        if round.training:
            unlimited = copy.copy(round)
            unlimited.battery_j = np.full_like(round.battery_j, np.inf)
            self._samples.append(self._menu.objectives_s(unlimited))
            self._uploads_s.append(round.upload_s)
            return np.zeros_like(round.online)
        if not self._cost_to_go:
            self._plan(round)
        state = np.ravel_multi_index(tuple(np.minimum(self._affordable(round), self._most)), self._most + 1)
        later_s = self._cost_to_go[round.rounds_left - 1][self._after[state]]
        return self._menu.offload[(self._menu.objectives_s(round) + later_s).argmin()]

    def learn(self, round: Round, delays_s: Sequence[float | None], batteries_j: Sequence[float | None]) -> None:
        """Having this method is what earns it training episodes."""

    def _affordable(self, round: Round) -> Array:
        spare_j = np.maximum(round.battery_j - round.rounds_left * self._upload_j, 0)
        return np.minimum(spare_j // (round.local_j - self._upload_j), self._settings.rounds).astype(int)

    def _plan(self, first: Round) -> None:
        settings = self._settings
        share = min(1, settings.clients / settings.bandwidth_units)
        self._upload_j = 2 * settings.power_w * share * np.mean(self._uploads_s, 0)
        if (self._upload_j > first.local_j / 4).any() or (first.battery_j < settings.rounds * self._upload_j).any():
            raise OutOfReach
        binds = self._affordable(first) < settings.rounds
        self._most = self._affordable(first) * binds
        if np.prod(self._most + 1) > MAX_STATES:
            raise OutOfReach
        states = np.indices(self._most + 1).reshape(settings.clients, -1, 1)
        left = states - (~self._menu.offload & binds).T[:, None]
        # after[state, set]; one past the last state stands for a set that cannot be paid for.
        self._after = np.where((left < 0).any(0), states.shape[1], np.ravel_multi_index(left, self._most + 1, "clip"))
        samples = np.array(self._samples).T
        self._cost_to_go = [np.append(np.zeros(states.shape[1]), 1e300)]
        for _ in range(settings.rounds - 1):
            later_s = self._cost_to_go[-1][self._after]
            expected_s = [(samples + row[:, None]).min(0).mean() for row in np.minimum(later_s, 1e100)]
            self._cost_to_go.append(np.append(expected_s, 1e300))

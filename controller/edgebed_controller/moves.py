"""The offloading paper's decision process (Eq. 10 to 12): an allocation that changes by one move a round."""

from collections.abc import Sequence
from itertools import permutations
from math import log

import numpy as np

from edgebed_controller.problem import Allocation, Round
from edgebed_core.arrays import Array
from edgebed_core.offloading.costs import objective_s
from edgebed_core.scenario.offloading import Offloading

FEATURES = 5  # of each client


def reward(round: Round, delays_s: Sequence[float | None]) -> float:
    """Eq. 12, scaled to be 1 when everyone trains locally."""
    achieved_s = objective_s(round.settings, [delay_s for delay_s in delays_s if delay_s is not None])
    return objective_s(round.settings, round.local_s.tolist()) / achieved_s if achieved_s else 0.0


class Moves:
    """Every unit always has an owner, and is used when its owner's flag is up.

    Move 0 changes nothing. Then come a flip of each flag, each transfer of a bandwidth unit from
    one client to another, and each transfer of a CPU unit.
    """

    def __init__(self, settings: Offloading) -> None:
        self._settings, clients = settings, settings.clients
        self._transfers = [(kind, *pair) for kind in (0, 1) for pair in permutations(range(clients), 2)]
        self.count = 1 + clients + len(self._transfers)
        # Which entry of `options()` says whether each move is allowed.
        self.option_of = np.array(
            [*range(1 + clients), *(1 + (kind + 1) * clients + i for kind, i, _ in self._transfers)]
        )
        self._full_j = np.resize(settings.battery_j, clients).tolist()
        self.reset()

    def reset(self, rng: np.random.Generator | None = None) -> None:
        """Everyone local with even shares; or, given `rng`, anywhere."""
        clients, totals = self._settings.clients, (self._settings.bandwidth_units, self._settings.cpu_units)
        self.flags = [0] * clients
        self.units = [[(total + clients - 1 - at) // clients for at in range(clients)] for total in totals]
        if rng:
            self.units = [rng.multinomial(total, np.full(clients, 1 / clients)).tolist() for total in totals]
            self.flags = [int(min(owned) > 0 and coin < 0.5) for *owned, coin in zip(*self.units, rng.random(clients))]

    def options(self, round: Round) -> list[bool]:
        """Whether it may stay; flip each flag; take a bandwidth unit from each client; take a CPU unit."""
        flips = [
            round.local_j[at] <= battery_j
            if flag
            else band > 0 and cpu > 0 and upload_s / band * self._settings.power_w <= battery_j
            for at, (flag, band, cpu, upload_s, battery_j) in enumerate(
                zip(self.flags, *self.units, round.upload_s.tolist(), round.battery_j.tolist())
            )
        ]
        return [True, *flips, *(owned > flag for units in self.units for owned, flag in zip(units, self.flags))]

    def apply(self, move: int) -> None:
        if move > len(self.flags):
            kind, giver, taker = self._transfers[move - 1 - len(self.flags)]
            self.units[kind][giver] -= 1
            self.units[kind][taker] += 1
        elif move:
            self.flags[move - 1] ^= 1

    def allocation(self) -> Allocation:
        return Allocation(*([owned * flag for owned, flag in zip(units, self.flags)] for units in self.units))

    def observe(self, round: Round, batteries_j: Sequence[float | None] | None = None) -> list[float]:
        """Eq. 10 for each client, and its reported upload time, which the paper holds constant."""
        settings = self._settings
        state: list[float] = []
        band_share, cpu_share = (settings.clients / total for total in (settings.bandwidth_units, settings.cpu_units))
        fair_s = max(round.local_s.tolist()) / band_share
        for battery_j, full_j, band, cpu, flag, upload_s in zip(
            batteries_j or round.battery_j.tolist(), self._full_j, *self.units, self.flags, round.upload_s.tolist()
        ):
            slowness = min(max(log(upload_s / fair_s), -3), 3) if upload_s else 0.0
            state += (
                (battery_j or 0) / full_j,
                2 * band * band_share - 2,
                2 * cpu * cpu_share - 2,
                2 * flag - 1,
                slowness,
            )
        return state

    def as_array(self) -> Array:
        return np.array([*self.units, self.flags])

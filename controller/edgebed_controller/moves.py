"""The offloading paper's decision process (Eq. 10 to 12): an allocation that changes by one move a round."""

from collections.abc import Sequence
from itertools import permutations
from math import log

import numpy as np

from edgebed_controller.problem import Allocation, Round, even_shares
from edgebed_core.arrays import Array
from edgebed_core.offloading.costs import objective_s, upload_j
from edgebed_core.scenario.offloading import Offloading

FEATURES = 5  # of each client


def _achieved_s(round: Round, delays_s: Sequence[float | None]) -> float:
    """Over the clients that took part, as no policy can bring back one that is away."""
    return objective_s(round.settings, [delay_s for delay_s in delays_s if delay_s is not None])


def paper_reward(round: Round, delays_s: Sequence[float | None]) -> float:
    """Eq. 12."""
    achieved_s = _achieved_s(round, delays_s)
    return 1 / achieved_s if achieved_s else 0.0


def scaled_reward(round: Round, delays_s: Sequence[float | None]) -> float:
    """Eq. 12, scaled to be 1 when everyone trains locally."""
    return objective_s(round.settings, round.local_s.tolist()) * paper_reward(round, delays_s)


class Moves:
    """Every unit always has an owner, and is used when its owner's flag is up.

    Move 0 changes nothing. Then come a flip of each flag, each transfer of a bandwidth unit from
    one client to another, and each transfer of a CPU unit.
    """

    def __init__(self, settings: Offloading) -> None:
        self._settings, clients = settings, settings.clients
        self._pairs = list(permutations(range(clients), 2))  # giver, taker
        self.count = 1 + clients + 2 * len(self._pairs)
        self.option_count = 1 + 3 * clients
        givers = np.array([giver for giver, _ in self._pairs], int)
        self._option_of_move = np.concatenate([np.arange(1 + clients), 1 + clients + givers, 1 + 2 * clients + givers])
        self._full_j = np.resize(settings.battery_j, clients).tolist()
        self.reset()

    def reset(self) -> None:
        """Everyone local, with even shares."""
        settings = self._settings
        self.flags = [0] * settings.clients
        self.bandwidth_units = even_shares(settings.bandwidth_units, settings.clients)
        self.cpu_units = even_shares(settings.cpu_units, settings.clients)

    def scatter(self, rng: np.random.Generator) -> None:
        """A random allocation."""
        settings = self._settings
        chances = np.full(settings.clients, 1 / settings.clients)
        bandwidth_units = rng.multinomial(settings.bandwidth_units, chances)
        cpu_units = rng.multinomial(settings.cpu_units, chances)
        flags = (bandwidth_units > 0) & (cpu_units > 0) & (rng.random(settings.clients) < 0.5)
        self.restore(np.array([bandwidth_units, cpu_units, flags]))

    def as_array(self) -> Array:
        return np.array([self.bandwidth_units, self.cpu_units, self.flags])

    def restore(self, array: Array) -> None:
        self.bandwidth_units, self.cpu_units, self.flags = array.tolist()

    def options(self, round: Round) -> list[bool]:
        """Whether it may stay; flip each flag; take a bandwidth unit from each client; take a CPU unit from each."""
        flips = [self._may_flip(client, round) for client in range(len(self.flags))]
        # A client that offloads keeps its last unit.
        spare_band = [owned > flag for owned, flag in zip(self.bandwidth_units, self.flags)]
        spare_cpu = [owned > flag for owned, flag in zip(self.cpu_units, self.flags)]
        return [True, *flips, *spare_band, *spare_cpu]

    def _may_flip(self, client: int, round: Round) -> bool:
        if self.flags[client]:
            return round.local_j[client] <= round.battery_j[client]
        if not (self.bandwidth_units[client] and self.cpu_units[client]):
            return False
        upload_s = round.upload_s[client] / self.bandwidth_units[client]
        return upload_j(self._settings, upload_s) <= round.battery_j[client]

    def allowed(self, options: Array) -> Array:
        """`[..., move]` from `[..., option]`. Options grow with the clients, and moves with their square."""
        return options.take(self._option_of_move, axis=-1)

    def apply(self, move: int) -> None:
        """Eq. 11."""
        clients = len(self.flags)
        if 0 < move <= clients:
            self.flags[move - 1] = 1 - self.flags[move - 1]
        elif move > clients:
            kind, pair = divmod(move - 1 - clients, len(self._pairs))
            units = (self.bandwidth_units, self.cpu_units)[kind]
            giver, taker = self._pairs[pair]
            units[giver] -= 1
            units[taker] += 1

    def allocation(self) -> Allocation:
        return Allocation(
            [owned if flag else 0 for owned, flag in zip(self.bandwidth_units, self.flags)],
            [owned if flag else 0 for owned, flag in zip(self.cpu_units, self.flags)],
        )

    def observe(self, round: Round, batteries_j: Sequence[float | None] | None = None) -> list[float]:
        """Eq. 10 for each client, and its reported upload time, which the paper holds constant. All lie near 0."""
        settings = self._settings
        even_band, even_cpu = settings.bandwidth_units / settings.clients, settings.cpu_units / settings.clients
        fair_s = max(round.local_s.tolist()) * even_band
        charges_j = batteries_j or round.battery_j.tolist()
        state: list[float] = []
        for client, upload_s in enumerate(round.upload_s.tolist()):
            charge = (charges_j[client] or 0) / self._full_j[client]
            band = 2 * self.bandwidth_units[client] / even_band - 2
            cpu = 2 * self.cpu_units[client] / even_cpu - 2
            flag = 2 * self.flags[client] - 1
            slowness = min(max(log(upload_s / fair_s), -3), 3) if upload_s else 0.0
            state += [charge, band, cpu, flag, slowness]
        return state

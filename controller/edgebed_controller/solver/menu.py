"""For a few clients: the best objective of every set of offloaders at once."""

from itertools import combinations, product
from math import comb

import numpy as np

from edgebed_controller.problem import Round
from edgebed_core.arrays import Array
from edgebed_core.scenario.offloading import Offloading

MAX_ALLOCATIONS = 15_000


def fits_menu(settings: Offloading) -> bool:
    count = sum(
        comb(settings.clients, size)
        * comb(settings.bandwidth_units - 1, size - 1)
        * comb(settings.cpu_units - 1, size - 1)
        for size in range(1, settings.clients + 1)
    )
    return settings.clients <= 6 and count <= MAX_ALLOCATIONS


class Menu:
    """Lists every allocation that hands out all the units. `offload[set, client]` names the sets."""

    def __init__(self, settings: Offloading) -> None:
        most = min(settings.bandwidth_units, settings.cpu_units)
        self.offload = np.array(
            [flags for flags in product((False, True), repeat=settings.clients) if sum(flags) <= most]
        )
        blocks = []
        for flags in self.offload:
            pairs = list(
                product(*(_splits(units, flags.sum()) for units in (settings.bandwidth_units, settings.cpu_units)))
            )
            blocks.append(np.zeros((len(pairs), 2, settings.clients), np.intp))
            blocks[-1][:, :, flags] = pairs
        self._starts = np.cumsum([0, *map(len, blocks[:-1])])
        self._units = np.concatenate(blocks).transpose(1, 0, 2).copy()

    def objectives_s(self, round: Round) -> Array:
        return np.minimum.reduceat(round.objective_s(*self._units), self._starts)


def _splits(units: int, clients: int) -> list[Array]:
    if not clients:
        return [np.zeros(0)]
    return [np.diff((0, *cuts, units)) for cuts in combinations(range(1, units), clients - 1)]

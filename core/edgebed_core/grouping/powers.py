"""What power levels stand for across the network, where UEs may differ in their budgets. No UE is told this."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.scenario import Scenario


class Powers:
    """Its methods take arrays `[..., entity, candidate, band]`, with every UE of each run."""

    def __init__(self, scenario: Scenario, runs: int = 1) -> None:
        self._game = Game.of(scenario)
        budgets_w = np.resize(scenario.grouping.budgets_w, scenario.network.ues).repeat(runs)
        self.level_w = budgets_w / self._game.power_levels  # [entity]: the power of one level

    def power_w(self, level: Array) -> Array:
        return level * self.level_w[:, None, None]

    def energy_j(self, level: Array) -> Array:
        return self._game.energy_j(level, self.level_w)

    def link_values(self, quality: Array) -> Array:
        return self._game.link_values(quality, self.level_w)

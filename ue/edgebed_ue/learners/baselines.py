"""Two ways to choose that learn nothing."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.sampler import Sampler
from edgebed_core.streams import Draws
from edgebed_ue.learners.base import Learner


class Random(Learner):
    """Uniform over all legal strategies in every slot."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._sampler = Sampler(game)
        self._draws = Draws(self.streams, (self._sampler.draws,))

    def choose(self, slot: int, awake: Array) -> Array:
        return self._sampler.strategies(self._draws.next(), self.usable)


class Strongest(Learner):
    """The strongest candidates by signal strength, sharing all the power evenly, each on a random fixed band."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._band = np.array([each.integers(game.bands, size=game.candidates) for each in self.streams])
        self._strongest = self.level

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        _, size = self.game.size_range(self.usable)
        strongest_first = np.where(self.usable, -mean_gain, np.inf).argsort(axis=1, kind="stable")
        rank = strongest_first.argsort(axis=1)
        entity, candidate = np.nonzero(rank < size[:, None])
        even, spare = np.divmod(self.game.power_levels, size[entity])
        self._strongest = np.zeros_like(self.level)
        self._strongest[entity, candidate, self._band[entity, candidate]] = even + (rank[entity, candidate] < spare)
        return changed

    def choose(self, slot: int, awake: Array) -> Array:
        return self._strongest

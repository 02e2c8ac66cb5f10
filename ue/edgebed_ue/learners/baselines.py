"""Two ways to choose that learn nothing."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.sampler import Sampler
from edgebed_core.streams import Draws
from edgebed_core.wire.messages import Scan
from edgebed_ue.learners.base import Learner


class Random(Learner):
    """Uniform over all legal strategies in every slot."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._sampler = Sampler(game)
        self._draws = Draws(self.streams, (self._sampler.draws,))

    def act(self, slot: int) -> Array:
        return self._sampler.strategies(self._draws.next(), self.usable)


class Strongest(Learner):
    """The strongest candidates by signal strength, sharing all the power evenly, each on a random fixed band."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._band = np.array([each.integers(game.bands, size=game.candidates) for each in self.streams])

    def rescan(self, scan: Scan) -> Array:
        changed = super().rescan(scan)
        size = self.game.size_range(self.usable)[1][:, None]
        rank = np.where(self.usable, -self.mean_gain, 1).argsort(1, kind="stable").argsort(1)
        each, spare = np.divmod(self.game.power_levels, np.maximum(size, 1))
        given = (each + (rank < spare)) * (rank < size)
        self.level = (given[:, :, None] * (self._band[:, :, None] == np.arange(self.game.bands))).astype(np.uint8)
        return changed

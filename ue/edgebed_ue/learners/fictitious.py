"""Two learners that keep a value for each link and power level, and never list strategies."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array, Rows
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.planner import Planner
from edgebed_core.streams import Draws
from edgebed_core.wire.messages import Scan
from edgebed_ue.learners.base import Learner, Observation

FORGETTING = 0.7  # the step after n feedbacks is n to the minus this
SMALLEST_STEP = 0.01
RESPONDING = 0.3  # chance of reconsidering in a slot; UEs that all move at once chase each other
PERSISTENCE_STEP = 0.02


class Fictitious(Learner):
    """Best response to a forecast of each link's utility.

    The forecast is the link's running mean, drawn toward its latest value as far as deviations
    from the mean have lately persisted.
    """

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._planner = Planner(game)
        self._draws = Draws(self.streams, (1,))
        links = (game.candidates, game.bands, len(seeds))
        self._mean = np.zeros((game.power_levels, *links))
        self._heard = np.zeros(links)
        self._silent = np.zeros(links, bool)
        self._deviation = np.zeros_like(self._mean)
        self._latest = np.full(len(seeds), -2)
        self._moments = np.zeros((2, len(seeds)))  # of deviations: product with the previous one, and square
        self._due = np.ones(len(seeds), bool)

    def link_state(self) -> list[Array]:
        return [self._mean, self._heard]

    def values(self, quality: Array, rows: Rows) -> Array:
        """What the UE would have got from each `[level, candidate, band, row]`."""
        return self.game.link_values(quality)

    def rescan(self, scan: Scan) -> Array:
        changed = super().rescan(scan)
        new = changed.T[:, None]
        alone = np.repeat(self.mean_gain[:, :, None] / self.game.noise_w, self.game.bands, 2)
        np.copyto(self._mean, self.game.link_values(alone), where=self._heard == 0)
        np.copyto(self._deviation, 0, where=new)
        self._silent &= ~new
        self._due |= changed.any(1)
        return changed

    def learn(self, seen: Observation) -> None:
        rows, quality = seen.rows, seen.quality.transpose(1, 2, 0)
        # A link that carries nothing has a dead node. It is avoided at once, and keeps its mean for a return.
        heard, silent = quality > 0, quality == 0
        deviation = np.where(heard, self.values(seen.quality, rows) - self._mean[..., rows], 0.0)
        count = self._heard[..., rows] + heard
        self._heard[..., rows] = count
        self._mean[..., rows] += deviation * np.maximum(np.maximum(count, 1) ** -FORGETTING, SMALLEST_STEP)

        gap = seen.slot - self._latest[rows]
        newest = gap > 0
        deviation *= count > 1
        now, before = deviation[0], self._deviation[0][..., rows]
        products = np.array([now * before, now * now + before * before]).reshape(2, -1, len(gap))
        moments = np.ascontiguousarray(products.transpose(0, 2, 1)).sum(2)
        self._moments[:, rows] += (gap == 1) * PERSISTENCE_STEP * (moments - self._moments[:, rows])
        self._deviation[..., rows] = np.where(newest, deviation, self._deviation[..., rows])
        self._silent[..., rows] = np.where(newest & (heard | silent), silent, self._silent[..., rows])
        self._latest[rows] = np.maximum(seen.slot, self._latest[rows])

    def act(self, slot: int) -> Array:
        persistence = np.clip(2 * self._moments[0] / (self._moments[1] + 1e-300), 0, 1)
        rows = np.flatnonzero(self._due | (self._draws.next()[:, 0] < RESPONDING + 0.5 * persistence**2))
        if len(rows):
            trust = persistence[rows] ** (slot - self._latest[rows])
            forecast = self._mean[..., rows] + trust * self._deviation[..., rows]
            forecast = np.where(self._silent[..., rows], -1e30 * self.game.power_w[1:, None, None, None], forecast)
            self.level = self.level.copy()
            self.level[rows] = self._planner.best(forecast, self.usable[rows])
            self._due[:] = False
        return self.level


class Courteous(Fictitious):
    """`Fictitious`, less a charge for the rate that a link takes from other UEs.

    It is cooperative: a UE could gain by not paying the charge.
    """

    NOBODY = 8.0  # received power below this many times the noise is taken for fading, not a neighbour
    CHARGE = 0.5

    def values(self, quality: Array, rows: Rows) -> Array:
        game = self.game
        alone = (self.mean_gain[rows] / game.noise_w).T[:, None]
        others = alone / np.maximum(quality.transpose(1, 2, 0), 1e-30) - 1
        others = np.where(others > self.NOBODY, others, 0.0)
        own = game.power_w[1:, None, None, None] * alone
        taken = np.log2((1 + others) / (1 + others / (1 + own)))
        return game.link_values(quality) - self.CHARGE * game.rate_worth * taken

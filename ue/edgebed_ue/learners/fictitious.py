"""Two learners that keep a value for each link and power level, and never list strategies."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.planner import Planner
from edgebed_core.streams import Draws
from edgebed_core.wire.messages import Scan
from edgebed_ue.learners.base import Learner, Observation

FORGETTING = 0.7  # the step after n feedbacks is n to the minus this
SMALLEST_STEP = 0.01
COOLING = 800  # feedbacks over which the large early step falls away
PERSISTENCE_STEP = 0.02
CHARGE = 0.5  # the share of the harm done to others that is counted
TRUST = 0.7  # of a persistent deviation, the share that is forecast; others react to it too


class Fictitious(Learner):
    """Best response to a forecast of each link's utility.

    The forecast is the link's running mean, drawn toward its latest value as far as deviations
    from the mean have lately persisted.
    """

    RESPONDING = 0.3  # chance of reconsidering in a slot; UEs that all move at once chase each other
    # A large step lets the fading shake UEs out of poor equilibria, as heat does in annealing.
    EARLY_STEP = 0.2

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._planner = Planner(game)
        self._draws = Draws(self.streams, ())
        links = (game.candidates, game.bands, len(seeds))
        self._mean = np.zeros((game.power_levels, *links))
        self._alone = np.zeros_like(self._mean)  # the utility without interference or fading
        self._heard = np.zeros(links)
        self._silent = np.zeros(links, bool)
        self._deviation = np.zeros_like(self._mean)
        self._latest = np.full(len(seeds), -2)
        self._moments = np.zeros((2, len(seeds)))  # of consecutive deviations: product, and sum of squares
        self._due = np.ones(len(seeds), bool)

    def link_state(self) -> list[Array]:
        return [self._mean, self._heard]

    def rescan(self, scan: Scan) -> Array:
        changed = super().rescan(scan)
        new = changed.T[:, None]
        self._alone[:] = self.game.link_values(self.mean_gain[:, :, None] / self.game.noise_w)
        np.copyto(self._mean, self._alone, where=self._heard == 0)
        np.copyto(self._deviation, 0, where=new)
        self._silent &= ~new
        self._due |= changed.any(1)
        return changed

    def learn(self, seen: Observation) -> None:
        rows, quality = seen.rows, seen.quality.transpose(1, 2, 0)
        # A link that carries nothing has a dead node. It is avoided at once, and keeps its mean for a return.
        heard, silent = quality > 0, quality == 0
        deviation = np.where(heard, self.game.link_values(seen.quality) - self._mean[..., rows], 0.0)
        self._heard[..., rows] = count = self._heard[..., rows] + heard
        least = np.maximum(self.EARLY_STEP - self.EARLY_STEP / COOLING * count, SMALLEST_STEP)
        self._mean[..., rows] += deviation * np.maximum(np.maximum(count, 1) ** -FORGETTING, least)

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
        persistence = np.maximum(2 * self._moments[0] / (self._moments[1] + 1e-300), 0)
        rows = (self._due | (self._draws.next() < self.RESPONDING + (1 - self.RESPONDING) * persistence**2)).nonzero()[
            0
        ]
        if len(rows):
            trust = TRUST * persistence[rows] ** (slot - self._latest[rows])
            forecast = self._mean[..., rows] + trust * self._deviation[..., rows]
            if self._silent.any():
                forecast = np.where(self._silent[..., rows], -1e30 * self.game.power_w[1:, None, None, None], forecast)
            self.level = self.level.copy()
            self.level[rows] = self.choose(forecast, rows)
            self._due[:] = False
        return self.level

    def choose(self, forecast: Array, rows: Array) -> Array:
        """The strategies of `rows`, given the forecast utility of each `[level, candidate, band, row]`."""
        size = None
        if self.game.group_size == "auto":
            # UEs that each add every link that pays crowd the nodes, and all lose. So the size is chosen courteously.
            size = np.count_nonzero(self._planner.best(self.charged(forecast, rows), self.usable[rows]), axis=(1, 2))
        return self._planner.best(forecast, self.usable[rows], size)

    def charged(self, forecast: Array, rows: Array) -> Array:
        """The forecast less a share of the harm to others.

        With signals a and b over a noise of 1, a takes log(1 + b) - log(1 + b / (1 + a)) from b.
        That is the same as b takes from a, which a UE knows: its utility alone, less what it gets.
        """
        return forecast - CHARGE * np.maximum(self._alone[..., rows] - forecast, 0)


class Courteous(Fictitious):
    """`Fictitious`, less a charge for the rate that a link takes from other UEs.

    It is cooperative: a UE could gain by not paying the charge.
    """

    RESPONDING = 0.6
    EARLY_STEP = 0.6

    def choose(self, forecast: Array, rows: Array) -> Array:
        return self._planner.best(self.charged(forecast, rows), self.usable[rows])

"""Two learners that keep a value for each link and power level, and never list strategies."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.planner import Planner
from edgebed_core.streams import Draws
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
        links = self.level.shape
        self._mean = np.zeros((*links, game.power_levels + 1))
        self._alone = np.zeros_like(self._mean)  # the utility without interference or fading
        self._deviation = np.zeros_like(self._mean)  # of the latest feedback from the mean
        self._heard = np.zeros(links)
        self._silent = np.zeros(links, bool)
        self._latest = np.full(len(seeds), -2)
        # Running means over consecutive deviations, whose ratio is their correlation.
        self._product, self._squares = np.zeros((2, len(seeds)))
        self._due = np.ones(len(seeds), bool)

    def link_state(self) -> list[Array]:
        return [self._mean, self._heard]

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        self._alone[:] = self.game.link_values(mean_gain[:, :, None] / self.game.noise_w)
        unheard = self._heard == 0
        self._mean[unheard] = self._alone[unheard]
        self._deviation[changed] = 0
        self._silent[changed] = False
        self._due |= changed.any(axis=1)
        return changed

    def learn(self, seen: Observation) -> None:
        rows = seen.rows
        # A silent node is avoided at once, and keeps its mean for a return.
        heard, silent = seen.quality > 0, seen.quality == 0
        deviation = np.where(heard[..., None], self.game.link_values(seen.quality) - self._mean[rows], 0.0)
        self._heard[rows] = count = self._heard[rows] + heard
        least = np.maximum(self.EARLY_STEP - self.EARLY_STEP / COOLING * count, SMALLEST_STEP)
        self._mean[rows] += deviation * np.maximum(np.maximum(count, 1) ** -FORGETTING, least)[..., None]

        gap = seen.slot - self._latest[rows]
        newest = (gap > 0)[:, None, None]
        deviation[count <= 1] = 0
        now, before = deviation[..., 1], self._deviation[rows][..., 1]
        step = np.where(gap == 1, PERSISTENCE_STEP, 0.0)
        self._product[rows] += step * ((now * before).sum(axis=(1, 2)) - self._product[rows])
        self._squares[rows] += step * ((now * now + before * before).sum(axis=(1, 2)) - self._squares[rows])
        self._deviation[rows] = np.where(newest[..., None], deviation, self._deviation[rows])
        self._silent[rows] = np.where(newest & (heard | silent), silent, self._silent[rows])
        self._latest[rows] = np.maximum(seen.slot, self._latest[rows])

    def choose(self, slot: int, awake: Array) -> Array:
        persistence = np.maximum(2 * self._product / (self._squares + 1e-300), 0)
        responds = self._draws.next() < self.RESPONDING + (1 - self.RESPONDING) * persistence**2
        rows = np.flatnonzero(awake & (self._due | responds))
        level = self.level.copy()
        if len(rows):
            trust = TRUST * persistence[rows] ** (slot - self._latest[rows])
            forecast = self._mean[rows] + trust[:, None, None, None] * self._deviation[rows]
            forecast[self._silent[rows]] = -1e30 * self.game.power_w
            level[rows] = self.respond(forecast, rows)
            self._due[rows] = False
        return level

    def respond(self, forecast: Array, rows: Array) -> Array:
        """The strategies of `rows`, given the forecast utility of each `[row, candidate, band, level]`."""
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
        return forecast - CHARGE * np.maximum(self._alone[rows] - forecast, 0)


class Courteous(Fictitious):
    """`Fictitious`, less a charge for the rate that a link takes from other UEs.

    It is cooperative: a UE could gain by not paying the charge.
    """

    RESPONDING = 0.6
    EARLY_STEP = 0.6

    def respond(self, forecast: Array, rows: Array) -> Array:
        return self._planner.best(self.charged(forecast, rows), self.usable[rows])

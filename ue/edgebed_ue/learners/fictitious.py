"""Two learners that keep a value for each link and power level, and never list strategies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.colours import undisturbed_links, without_own_interference
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.planner import Planner
from edgebed_core.streams import Draws
from edgebed_ue.learners.base import Learner, Observation
from edgebed_ue.learners.forecast import LARGEST_MOVING_STEP, Forecast, Motion


class Temper(NamedTuple):
    responding: float  # the chance of reconsidering in a slot; UEs that all move at once chase each other
    early_step: float  # of the running means
    charge: float  # the share of the harm done to others that is counted
    power_price: float = 0.0  # bit/s/Hz for the whole budget: the harm done at nodes that the UE does not use


SELFISH = Temper(responding=0.3, early_step=0.2, charge=0.0)
COURTEOUS = Temper(responding=0.6, early_step=0.6, charge=0.5)
# Under frequency reuse, UEs that count no harm all send at full power and drown each other. But much of
# what a UE hears there is not from those that it would harm, so the courteous charge is too much.
ON_SHARED_SPECTRUM = Temper(responding=0.3, early_step=0.05, charge=0.2, power_price=0.5)


def charged(values: Array, alone: Array, charge: float) -> Array:
    """Link values less a share of the harm to others.

    With signals a and b over a noise of 1, a takes log(1 + b) - log(1 + b / (1 + a)) from b.
    That is the same as b takes from a, which a UE knows: its utility alone, less what it gets.
    """
    return values - charge * np.maximum(alone - values, 0)


class Fictitious(Learner):
    """Best response to a forecast of each link's utility."""

    TEMPER = SELFISH

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self.temper = ON_SHARED_SPECTRUM if game.reuse else self.TEMPER
        self.forecast = Forecast(game, len(seeds), self.temper.early_step)
        self._motion, self._moving_step = Motion(len(seeds)), np.zeros(len(seeds))
        self._planner = Planner(game)
        self._draws = Draws(self.streams, ())
        self._has_news = np.ones(len(seeds), bool)  # its candidates have changed since it last responded
        self._next_slot = 0
        self._level_price = self.temper.power_price * game.rate_worth * game.power_w / game.max_power_w
        # Far below any utility, and lower for more power: such a link only fills a group, at the lowest level.
        typical_utility = game.rate_worth + game.watt_cost * game.max_power_w
        self._last_resort = -1e6 * typical_utility * np.arange(game.power_levels + 1)

    def link_state(self) -> list[Array]:
        return [self.forecast.mean, self.forecast.measurements]

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        self._motion.rescan(self._next_slot, self.mean_gain, mean_gain, stayed=(node == self.node) & self.usable)
        changed = super().rescan(node, mean_gain)
        self.forecast.rescan(mean_gain, changed)
        self._has_news |= changed.any(axis=1)
        return changed

    def learn(self, seen: Observation) -> None:
        has_pilots = self._has_pilots(seen)
        if self.game.reuse:
            quality = without_own_interference(self.game, self.node[seen.rows], seen.level, seen.quality)
            seen = seen._replace(quality=quality)
        self.forecast.learn(seen, has_pilots, self._moving_step[seen.rows])

    def _has_pilots(self, seen: Observation) -> Array:
        """False for a feedback that measures the links in use and misses others. The radio decides, not a setting."""
        real = self.usable[seen.rows][:, :, None]
        missed = np.isnan(seen.quality) & real
        if not missed.any():
            return np.ones(len(missed), bool)
        unused = (seen.level == 0) & real
        return (missed != unused).any(axis=(1, 2)) | ~unused.any(axis=(1, 2))

    def choose(self, slot: int, awake: Array) -> Array:
        self._next_slot, self._moving_step = slot + 1, self._motion.step(slot)
        # The faster the links really change, the more it pays to respond at once.
        persistence, responding = self.forecast.persistence(), self.temper.responding
        urgency = np.maximum(persistence**2, self._moving_step / LARGEST_MOVING_STEP)
        responds = self._draws.next() < (responding + (1 - responding) * urgency) / self.game.awake
        rows = np.flatnonzero(awake & (self._has_news | responds))
        level = self.level.copy()
        if len(rows):
            level[rows] = self.respond(rows, self.forecast.values(slot, rows, persistence[rows]))
            self._has_news[rows] = False
        return level

    def respond(self, rows: Array, values: Array) -> Array:
        """The strategies of `rows`, given the forecast `values[row, candidate, band, level]`."""
        alone, size = self.forecast.alone[rows], None
        if self.temper.charge:
            values = charged(values, alone, self.temper.charge) - self._level_price
        elif self.game.group_size == "auto":
            # UEs that each add every link that pays crowd the nodes, and all lose. So the size is chosen courteously.
            size = np.count_nonzero(self.plan(rows, charged(values, alone, COURTEOUS.charge)), axis=(1, 2))
        return self.plan(rows, values, size)

    def plan(self, rows: Array, values: Array, size: Array | None = None) -> Array:
        """The best strategies, avoiding silent nodes and links that would disturb each other."""
        values = np.where(self.forecast.shunned_for[rows][..., None] > 0, 2 * self._last_resort, values)
        if self.game.reuse:
            values[~undisturbed_links(self.game, self.node[rows], values)] += self._last_resort
        return self._planner.best(values, self.usable[rows], size)


class Courteous(Fictitious):
    """`Fictitious`, less a charge for the rate that a link takes from other UEs.

    It is cooperative: a UE could gain by not paying the charge.
    """

    TEMPER = COURTEOUS

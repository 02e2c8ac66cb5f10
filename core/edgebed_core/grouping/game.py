"""The grouping game as one UE knows it, and the formulas for a link's worth."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edgebed_core.arrays import ONE, Array
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.grouping import Grouping

FEW_ENTITIES = 32


class _Factors(NamedTuple):
    """Constants as 0-d arrays, which NumPy takes without converting."""

    hz: Array
    rate_worth: Array
    watt_cost: Array
    cycle_weight: Array
    energy_weight: Array
    level_j: Array
    ones: Array


class Game(Grouping):
    """The `[grouping]` settings with the radio's constants. It says nothing of the layout or the seed."""

    learner: str
    exploration_players: int
    inertia: float
    bands: int
    bandwidth_hz: float
    noise_w: float

    @classmethod
    def of(cls, scenario: Scenario, ue: int = 0) -> "Game":
        grouping, channel, ues = scenario.grouping, scenario.channel, scenario.network.ues
        own: dict[str, Any] = {
            "learner": scenario.learner_of(ue),
            "exploration_players": ues if grouping.exploration_players == "all" else grouping.exploration_players,
            "inertia": 1 / ues if grouping.inertia is None else grouping.inertia,
            "bands": channel.bands,
            "bandwidth_hz": channel.bandwidth_hz,
            "noise_w": channel.noise_w,
        }
        return cls.model_construct(**(dict(grouping) | own))

    @cached_property
    def power_w(self) -> Array:
        """The power of each level, from 0."""
        return np.arange(self.power_levels + 1) * (self.max_power_w / self.power_levels)

    @cached_property
    def sent_w(self) -> Array:
        """The power whose rate is reported at each level: level 0 is the pilot."""
        return np.where(self.power_w > 0, self.power_w, self.pilot_power_w)

    @cached_property
    def rate_worth(self) -> float:
        """The utility of one bit/s/Hz for a slot (Eq. 5, 6)."""
        return self.cycle_weight * self.cycles_per_bit * self.transmit_s * self.bandwidth_hz

    @cached_property
    def _factors(self) -> _Factors:
        watt_cost, level_j = self.energy_weight * self.transmit_s, self.transmit_s * self.power_w[1]
        numbers = self.bandwidth_hz, self.rate_worth, watt_cost, self.cycle_weight, self.energy_weight, level_j
        return _Factors._make([*map(np.array, numbers), np.ones(self.candidates * self.bands)])

    @cached_property
    def _tiles(self) -> dict[tuple[Any, ...], list[Array]]:
        return {}

    def quality(self, rate_bps: Array, level: Array) -> Array:
        """SINR for each watt, the paper's I, from the rate reported for a link or its pilot (Eq. 10)."""
        quality = np.exp2(rate_bps / self._factors.hz)
        quality -= ONE
        quality /= self.sent_w.take(level)
        return quality

    def link_utility(self, quality: Array | float, power_w: Array | float) -> Array:
        """What a link of this quality yields in a slot at this power. A UE's utility is the sum (Eq. 3 to 6)."""
        factors = self._factors
        utility = np.log2(power_w * quality + ONE)
        utility *= factors.rate_worth
        utility -= factors.watt_cost * power_w
        return utility

    def link_values(self, quality: Array, top_level: int | None = None) -> Array:
        """`link_utility` at levels 1 and up: `[entity, candidate, band]` to `[level, candidate, band, entity]`."""
        # For a few entities, broadcasting costs more than the arithmetic, so its result is kept.
        if tiles := self._tiles.get(key := (quality.shape, top_level)):
            return self.link_utility(quality.take(tiles[0]), tiles[1])
        power_w = self.power_w[1:, None, None, None][:top_level]
        if len(quality) <= FEW_ENTITIES:
            index = np.arange(quality.size).reshape(quality.shape).transpose(1, 2, 0)
            self._tiles[key] = [each.copy() for each in np.broadcast_arrays(index, power_w)]
        return self.link_utility(quality.transpose(1, 2, 0).copy(), power_w)

    def utility(self, cycles: Array, energy_j: Array) -> Array:
        """Eq. 6."""
        factors = self._factors
        return factors.cycle_weight * cycles - factors.energy_weight * energy_j

    def energy_j(self, level: Array) -> Array:
        """Eq. 4, from `level[..., candidate, band]`."""
        factors = self._factors
        spent = level.reshape(-1, len(factors.ones)).dot(factors.ones)  # whole numbers, so exact in any order
        spent *= factors.level_j
        return spent if level.ndim == 3 else spent.reshape(level.shape[:-2])

    def size_range(self, usable: Array) -> tuple[Array, Array]:
        """The smallest and largest legal group of each entity, given `usable[entity, candidate]`."""
        count = usable.sum(1)
        return np.minimum(count, self.sizes[0]), np.minimum(count, self.sizes[-1])


class Rules:
    """What a legal action is, for entities with the candidates `usable[entity, candidate]` (Eq. 1, 2, 32)."""

    def __init__(self, game: Game, usable: Array) -> None:
        self._game, self._barred = game, ~usable
        self._fewest, self._most = game.size_range(usable)
        self.names = (
            f"it spends more than the {game.power_levels} power levels",
            "it uses two bands of one node, or a node that is not a candidate",
            f"its number of nodes does not fit group_size {game.group_size}",
        )

    def broken(self, level: Array) -> Array:
        """`[rule, entity]`, for `level[entity, candidate, band]`."""
        bands = np.add.reduce(level != 0, 2)
        size = np.add.reduce(bands, 1)
        return np.array(
            [
                np.add.reduce(level, (1, 2)) > self._game.power_levels,
                np.maximum.reduce(bands + self._barred, 1) > 1,
                (size < self._fewest) | (size > self._most),
            ]
        )

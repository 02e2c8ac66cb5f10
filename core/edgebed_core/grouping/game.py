"""The grouping game as one UE knows it: what a link is worth, and which actions are legal.

An action is `level[entity, candidate, band]`: the power level on each link, 0 where it is unused.
A link's quality is its SINR for each watt, the paper's aggregated information I (Eq. 9).
"""

from functools import cached_property
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.grouping import Grouping


class Game(Grouping):
    """The `[grouping]` settings with the radio's constants. It says nothing of the layout or the seed."""

    learner: str
    max_power_w: float
    exploration_players: int
    inertia: float
    bands: int
    bandwidth_hz: float
    noise_w: float
    link: LinkModel
    reuse: int | None
    bytes_per_slot: float  # of notes, toward each neighbour

    @classmethod
    def of(cls, scenario: Scenario, ue: int = 0) -> "Game":
        grouping, channel, ues = scenario.grouping, scenario.channel, scenario.network.ues
        own: dict[str, Any] = {
            "learner": scenario.learner_of(ue),
            "defector": None,
            "checkpoint": None,  # a UE is handed its own state, and not the file of everyone's
            "max_power_w": grouping.budget_of(ue),
            "exploration_players": ues if grouping.exploration_players == "all" else grouping.exploration_players,
            "inertia": 1 / ues if grouping.inertia is None else grouping.inertia,
            "bands": channel.bands,
            "bandwidth_hz": channel.bandwidth_hz,
            "noise_w": channel.noise_w,
            "link": LinkModel.of(channel),
            "reuse": channel.reuse,
            "bytes_per_slot": scenario.messages.bytes_per_slot,
        }
        return cls.model_construct(**(dict(grouping) | own))

    @cached_property
    def power_w(self) -> Array:
        """The power of each level, from 0."""
        return np.arange(self.power_levels + 1) * (self.max_power_w / self.power_levels)

    @cached_property
    def rate_worth(self) -> float:
        """The utility of one bit/s/Hz for a slot (Eq. 5, 6)."""
        return self.cycle_weight * self.cycles_per_bit * self.transmit_s * self.bandwidth_hz

    @cached_property
    def watt_cost(self) -> float:
        """The utility that one watt costs in a slot (Eq. 4, 6)."""
        return self.energy_weight * self.transmit_s

    def energy_j(self, level: Array, level_w: Array | None = None) -> Array:
        """Eq. 4, from `level[..., entity, candidate, band]`. `level_w[entity]` is for UEs with other budgets."""
        return level.sum(axis=(-2, -1)) * (self.transmit_s * (self.power_w[1] if level_w is None else level_w))

    def cycles(self, rate_bps: Any) -> Any:
        """Eq. 5: the work that a link delivers in a slot."""
        return rate_bps * self.transmit_s * self.cycles_per_bit

    def utility(self, cycles: Any, energy_j: Any) -> Any:
        """Eq. 6."""
        return self.cycle_weight * cycles - self.energy_weight * energy_j

    def link_utility(self, quality: Array | float, power_w: Array | float) -> Array:
        """What a link of this quality yields in a slot at this power. A UE's utility is the sum over its links."""
        return self.rate_worth * self.link.efficiency(quality * power_w) - self.watt_cost * power_w

    def link_values(self, quality: Array, level_w: Array | None = None) -> Array:
        """`link_utility` at every level from 0, on a new last axis. `level_w` is as in `energy_j`."""
        # The level comes first while they are computed: NumPy is twice as fast along the one long axis.
        power_w = self.power_w[:, None]
        if level_w is not None:
            own_w = np.broadcast_to(level_w[:, None, None], quality.shape).ravel()
            power_w = np.arange(self.power_levels + 1)[:, None] * own_w
        return self.link_utility(quality.ravel(), power_w).T.copy().reshape(*quality.shape, len(power_w))

    def size_range(self, usable: Array) -> tuple[Array, Array]:
        """The smallest and largest legal group of each entity, given `usable[entity, candidate]`."""
        count, sizes = usable.sum(axis=1), self.sizes
        return np.minimum(count, sizes[0]), np.minimum(count, sizes[-1])


class Rules:
    """What a legal action is, for entities with the candidates `usable[entity, candidate]` (Eq. 1, 2, 32)."""

    def __init__(self, game: Game, usable: Array, gaps: bool = False) -> None:
        """With `gaps`, a group may lack a node for each missing candidate, as that of an environment's agent does."""
        self._budget, self._usable = game.power_levels, usable.T[:, None].copy()
        self._fewest, self._most = game.size_range(usable)
        if gaps:
            self._fewest = np.maximum(game.sizes[0] - (~usable).sum(axis=1), 0)
        self.names = (
            f"it spends more than the {game.power_levels} power levels",
            "it uses two bands of one node, or a node that is not a candidate",
            f"its number of nodes does not fit group_size {game.group_size}",
        )

    def broken(self, level: Array) -> Array:
        """`[entity, rule]`, in the order of `names`."""
        level = level.transpose(1, 2, 0).copy()  # the entity last, along which NumPy adds fastest
        used = level > 0
        links = used.sum(axis=(0, 1))
        candidates = (used & self._usable).any(axis=1).sum(axis=0)
        overspent = level.sum(axis=(0, 1)) > self._budget
        wrong_size = (links < self._fewest) | (links > self._most)
        return np.array([overspent, links != candidates, wrong_size]).T

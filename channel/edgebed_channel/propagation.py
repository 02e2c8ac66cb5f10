"""The mean gain of each link, from where the world's UEs and nodes are now."""

import numpy as np

from edgebed_channel.pathloss import LOS_RICIAN_K, has_sight, mean_gain
from edgebed_channel.world import World
from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.streams import ue_streams


def weakest_gain(scenario: Scenario) -> Array:
    """For each UE, the mean gain below which a node is out of its range."""
    grouping = scenario.grouping
    return 10 ** (grouping.sensitivity_dbm / 10 - 3) / np.resize(grouping.budgets_w, scenario.network.ues)


class Propagation:
    """Path loss and shadowing. A radio has it as `layout`."""

    def __init__(self, scenario: Scenario, world: World) -> None:
        self.world, self._channel = world, scenario.channel
        self.node_m, self.run = world.node_m, world.run
        self._entity = np.arange(len(self.run))[:, None]
        ues, nodes = scenario.network.ues, scenario.network.nodes + 1

        # Each link's own fixed draws. They are 0 and not stored where nothing uses them.
        self._sight = self._shadow = np.broadcast_to(0.0, (len(self.run), nodes))
        if self._channel.path_loss != "power-law":
            self._sight = np.array([each.random(nodes) for each in ue_streams(world.seeds, ues, "line of sight")])
        if self._channel.shadowing_db or self._channel.by_line_of_sight:
            self._shadow = np.array([each.standard_normal(nodes) for each in ue_streams(world.seeds, ues, "shadowing")])

    @property
    def ue_m(self) -> Array:
        return self.world.ue_m

    def mean_gain(self, node: Array | None = None, ue_m: Array | None = None) -> Array:
        """The gain to `node[entity, candidate]`, or else to every node; from `ue_m`, or else from where UEs are."""
        node = np.arange(self.node_m.shape[1])[None] if node is None else node
        ground_m, link = self._ground_m(node, self.ue_m if ue_m is None else ue_m), (self._entity, node)
        return mean_gain(self._channel, ground_m, self._sight[link], self._shadow[link])

    def rician_k(self, node: Array) -> Array:
        """TR 38.901's factor for the links to `node[entity, candidate]`. Without line of sight, fading is Rayleigh."""
        clear = has_sight(self._channel, self._ground_m(node, self.ue_m), self._sight[self._entity, node])
        return np.where(clear, LOS_RICIAN_K, 0.0)

    def _ground_m(self, node: Array, ue_m: Array) -> Array:
        offset_m = self.node_m[self.run[:, None], node] - ue_m[:, None]
        return np.hypot(offset_m[..., 0], offset_m[..., 1])

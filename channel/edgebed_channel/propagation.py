"""The mean gain of each link, from where the world's UEs and nodes are now."""

import numpy as np

from edgebed_channel.pathloss import mean_gain
from edgebed_channel.world import World
from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.streams import ue_streams


class Propagation:
    """Path loss and shadowing. A radio has it as `layout`."""

    def __init__(self, scenario: Scenario, world: World) -> None:
        self.world, self._channel = world, scenario.channel
        self.node_m, self.run = world.node_m, world.run
        ues, nodes = scenario.network.ues, scenario.network.nodes + 1

        # Each link's own fixed draws. They are 0 and not stored where nothing uses them.
        self._sight = self._shadow = np.broadcast_to(0.0, (len(self.run), nodes))
        if self._channel.path_loss != "power-law":
            self._sight = np.array([each.random(nodes) for each in ue_streams(world.seeds, ues, "line of sight")])
        if self._channel.shadowing_db:
            self._shadow = np.array([each.standard_normal(nodes) for each in ue_streams(world.seeds, ues, "shadowing")])

    @property
    def ue_m(self) -> Array:
        return self.world.ue_m

    def mean_gain(self, node: Array | None = None) -> Array:
        """Path loss and shadowing to `node[entity, candidate]`, or else to every node."""
        node = np.arange(self.node_m.shape[1])[None] if node is None else node
        entity = np.arange(len(self.run))[:, None]
        offset_m = self.node_m[self.run[:, None], node] - self.ue_m[:, None]
        gain = mean_gain(self._channel, np.hypot(offset_m[..., 0], offset_m[..., 1]), self._sight[entity, node])
        if self._channel.shadowing_db:
            gain *= 10 ** (self._channel.shadowing_db / 10 * self._shadow[entity, node])
        return gain

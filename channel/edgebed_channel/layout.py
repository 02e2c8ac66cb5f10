"""Where UEs and nodes are, how UEs move, and the mean gains that follow."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.inputs.positions import read_positions
from edgebed_channel.pathloss import mean_gain
from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.streams import ue_streams


class Layout:
    """`ue_m[entity, xy]` and `node_m[run, node, xy]`. The last node is the macro station, at the centre."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        network, self._channel = scenario.network, scenario.channel
        runs, ues, nodes = len(seeds), network.ues, network.nodes
        given_nodes, given_ues = read_positions(network.node_file, network.ue_file)
        self.low_m, self.high_m = _bounds(
            [each for each in (given_nodes, given_ues) if each is not None], network.area_m
        )

        def place(given: Array | None, count: int, purpose: str) -> Array:
            if given is not None:
                return np.repeat(given[:count], runs, 0)
            return np.array([self._anywhere(each) for each in ue_streams(seeds, count, purpose)]).reshape(-1, 2)

        self.ue_m = place(given_ues, ues, "ue position")
        self.node_m = np.empty((runs, nodes + 1, 2))
        self.node_m[:, :-1] = place(given_nodes, nodes, "node position").reshape(nodes, runs, 2).transpose(1, 0, 2)
        self.node_m[:, -1] = (self.low_m + self.high_m) / 2
        self.run = np.tile(np.arange(runs), ues)

        # Each link's own fixed draws. They are 0 and not stored where nothing uses them.
        self._sight = self._shadow = np.broadcast_to(0.0, (ues * runs, nodes + 1))
        if self._channel.path_loss != "power-law":
            self._sight = np.array([each.random(nodes + 1) for each in ue_streams(seeds, ues, "line of sight")])
        if self._channel.shadowing_db:
            self._shadow = np.array([each.standard_normal(nodes + 1) for each in ue_streams(seeds, ues, "shadowing")])

        self.step_m = network.speed_mps * scenario.grouping.slot_s
        if self.step_m:
            self._walks = ue_streams(seeds, ues, "waypoints")
            self._waypoint_m = np.array([self._anywhere(each) for each in self._walks])

    def _anywhere(self, rng: np.random.Generator) -> Array:
        return self.low_m + rng.random(2) * (self.high_m - self.low_m)

    def move(self) -> None:
        """One slot of the random waypoint model. A UE that arrives sets off again in the next slot."""
        ahead = self._waypoint_m - self.ue_m
        distance_m = np.hypot(*ahead.T)
        self.ue_m = self.ue_m + ahead * (self.step_m / np.maximum(distance_m, self.step_m))[:, None]
        for entity in np.flatnonzero(distance_m <= self.step_m):
            self._waypoint_m[entity] = self._anywhere(self._walks[entity])

    def mean_gain(self, node: Array | None = None) -> Array:
        """Path loss and shadowing to `node[entity, candidate]`, or else to every node."""
        node = np.arange(self.node_m.shape[1])[None] if node is None else node
        entity = np.arange(len(self.run))[:, None]
        offset_m = self.node_m[self.run[:, None], node] - self.ue_m[:, None]
        gain = mean_gain(self._channel, np.hypot(offset_m[..., 0], offset_m[..., 1]), self._sight[entity, node])
        if self._channel.shadowing_db:
            gain *= 10 ** (self._channel.shadowing_db / 10 * self._shadow[entity, node])
        return gain


def _bounds(given: list[Array], area_m: float) -> tuple[Array, Array]:
    """The square, unless positions from files lie outside it; then the box around them."""
    points = np.concatenate([np.empty((0, 2)), *given])
    if ((points >= 0) & (points <= area_m)).all():
        return np.zeros(2), np.full(2, area_m)
    low, high = points.min(0), points.max(0)
    margin = np.where(high > low, 0, area_m / 2)
    return low - margin, high + margin

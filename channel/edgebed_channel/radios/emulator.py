"""The emulated radio: path loss, fading and interference (Li et al., Eq. 3 and 34)."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.fading import Fading
from edgebed_channel.interference import link_quality, receivers, reuse_interference_w
from edgebed_channel.radios.base import Capabilities, Radio, Report
from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel, shannon
from edgebed_core.scenario import Scenario


def sounded_w(scenario: Scenario, power_w: Array) -> Array:
    """The power at which each link is measured: its own, or else the pilot's."""
    return np.where(power_w > 0, power_w, scenario.grouping.pilot_power_w)


def reported_bps(scenario: Scenario, quality: Array, power_w: Array) -> Array:
    """The `rate_bps` of a `Report` that stands for these qualities."""
    return scenario.channel.bandwidth_hz * shannon(quality * sounded_w(scenario, power_w))


class Emulator(Radio):
    capabilities = Capabilities(true_gains=True, max_bands=None, mobility=True, correlation=True, reuse=True)
    checked = False

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        channel, nodes = scenario.channel, scenario.network.nodes + 1
        self._link = LinkModel.of(channel)
        self._floor_w: Array | float = channel.noise_w  # with what other cells add to it
        self._fading = Fading(scenario, self.layout, seeds) if channel.fading != "none" else None
        self._cross_fading = Fading(scenario, self.layout, seeds, "cross fading", nodes) if channel.reuse else None
        self._node = np.full((len(self.layout.run), scenario.grouping.candidates), -1)
        self._every_node = np.tile(np.arange(nodes), (len(self._node), 1))
        self._at_rest = None if self.world.moves else self.layout.mean_gain()

    def scan(self, slot: int) -> Array:
        return self.layout.mean_gain() if self._at_rest is None else self._at_rest

    def link_means(self, slot: int, node: Array, bands: int) -> Array:
        return np.repeat((self.layout.mean_gain(node) * (node >= 0))[:, :, None], bands, 2)

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        new, bands, reuse = None, power_w.shape[2], self.scenario.channel.reuse
        if node is not self._node:
            new, self._node = node != self._node, node
            self._receiver = receivers(node, self.layout.run, self.scenario.network.nodes, bands)
        if new is not None or self._at_rest is None:
            self._mean = self.link_means(slot, node, bands)
            self._cross_mean = self.link_means(slot, self._every_node, bands) if reuse else None
        gain = self._mean * self._fading.next(node, new) if self._fading else self._mean

        cross_gain = None
        if reuse:
            cross_gain = self._cross_gain(slot, node, gain)
            self._floor_w = self.scenario.channel.noise_w + self._from_other_cells_w(node, power_w, cross_gain, reuse)
        return [Report(slot, self.rates(gain, power_w), gain, cross_gain)]

    def rates(self, gain: Array, power_w: Array) -> Array:
        if not self._link.interferes:
            return reported_bps(self.scenario, gain / self._floor_w, power_w)
        return reported_bps(self.scenario, link_quality(gain, power_w, self._receiver, self._floor_w), power_w)

    def _cross_gain(self, slot: int, node: Array, gain: Array) -> Array:
        """`[entity, node, band]`. A candidate's is that of its link, and one that is unknown disturbs nobody."""
        assert self._cross_mean is not None and self._cross_fading
        new = None if slot else self._every_node >= 0
        cross_gain = self._cross_mean * (self._cross_fading.next(self._every_node, new) if self._fading else 1.0)
        entity, column = np.nonzero(node >= 0)
        cross_gain[entity, node[entity, column]] = gain[entity, column]
        return np.fmax(cross_gain, 0.0)

    def _from_other_cells_w(self, node: Array, power_w: Array, cross_gain: Array, reuse: int) -> Array:
        def by_run(values: Array) -> Array:
            return values.reshape(-1, len(self.seeds), *values.shape[1:]).swapaxes(0, 1)

        heard_w = reuse_interference_w(by_run(node), by_run(power_w), by_run(cross_gain), reuse)
        return heard_w.swapaxes(0, 1).reshape(power_w.shape)

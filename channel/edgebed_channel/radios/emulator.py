"""The emulated radio: path loss, fading, and interference among UEs on the same band of a node (Eq. 3, 34)."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.fading import Fading
from edgebed_channel.radios.base import Capabilities, Radio, Report
from edgebed_core.arrays import ONE, Array
from edgebed_core.scenario import Scenario


def receivers(node: Array, run: Array, nodes: int, bands: int) -> Array:
    """A number for the run, node and band of each link. Node -1 gets numbers that no real node has."""
    return (run[..., None] * (nodes + 2) + node + 1)[..., None] * bands + np.arange(bands)


def link_quality(gain: Array, power_w: Array, receiver: Array, noise_w: Array | float) -> Array:
    """SINR for each watt (Eq. 9)."""
    received_w = power_w * gain
    others_w: Array = np.bincount(receiver.ravel(), received_w.ravel()).take(receiver)
    others_w -= received_w
    others_w += noise_w
    return np.divide(gain, others_w, others_w)


def reported_bps(scenario: Scenario, quality: Array, power_w: Array) -> Array:
    rate = np.where(power_w, power_w, scenario.grouping.pilot_power_w)
    rate *= quality
    rate += ONE
    np.log2(rate, rate)
    rate *= scenario.channel.bandwidth_hz
    return rate


class Emulator(Radio):
    capabilities = Capabilities(true_gains=True, max_bands=None, mobility=True, correlation=True)
    checked = False

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        self._fading = Fading(scenario, self.layout, seeds) if scenario.channel.fading != "none" else None
        self._noise_w = np.array(scenario.channel.noise_w)
        self._node = np.full((len(self.layout.run), scenario.grouping.candidates), -1)
        self._at_rest = None if self.world.moves else self.layout.mean_gain()

    def scan(self, slot: int) -> Array:
        return self.layout.mean_gain() if self._at_rest is None else self._at_rest

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        new = None
        if node is not self._node:
            new, self._node = node != self._node, node
            self._receiver = receivers(node, self.layout.run, self.scenario.network.nodes, power_w.shape[2])
        if new is not None or self._at_rest is None:
            self._mean = self.link_means(slot, node, power_w.shape[2])
        gain = self._mean * self._fading.next(node, new) if self._fading else self._mean
        return [Report(slot, self.rates(gain, power_w), gain)]

    def link_means(self, slot: int, node: Array, bands: int) -> Array:
        return np.repeat((self.layout.mean_gain(node) * (node >= 0))[:, :, None], bands, 2)

    def rates(self, gain: Array, power_w: Array) -> Array:
        return reported_bps(self.scenario, link_quality(gain, power_w, self._receiver, self._noise_w), power_w)

"""The emulator with measured gains in place of path loss."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.radios.base import Capabilities
from edgebed_channel.radios.emulator import Emulator
from edgebed_core.arrays import Array
from edgebed_core.inputs.traces import Trace
from edgebed_core.scenario import Scenario


class TraceRadio(Emulator):
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        super().__init__(scenario, seeds)
        self._trace = trace = Trace(scenario)
        self._at_rest = None
        if not scenario.channel.trace_fading:
            self._fading = None
        if trace.replay:
            self.scan_slots = 1  # a run's own links say exactly when its candidates changed
        # A replay holds the motion and correlation of the run that wrote it.
        self.capabilities = Capabilities(
            true_gains=True,
            max_bands=trace.bands if trace.bands > 1 or trace.replay else None,
            mobility=trace.replay,
            correlation=trace.replay or scenario.channel.trace_fading,
        )
        self._ue = np.arange(scenario.network.ues).repeat(len(seeds))
        inside = (trace.pairs[0] < scenario.network.ues) & (trace.pairs[1] < scenario.network.nodes + trace.replay)
        self._pairs = trace.pairs[0][inside], trace.pairs[1][inside]

    def scan(self, slot: int) -> Array:
        ue, node = self._pairs
        time_s, bands = slot * self.scenario.grouping.slot_s, np.arange(self._trace.bands)
        gain = np.zeros((self.scenario.network.ues, self.scenario.network.nodes + 1))
        gain[ue, node] = np.fmax.reduce(self._trace.gain(time_s, ue[:, None], node[:, None], bands, mean=True), 1)
        return gain[self._ue]

    def link_means(self, slot: int, node: Array, bands: int) -> Array:
        time_s, node = slot * self.scenario.grouping.slot_s, node[:, :, None]
        return np.where(node >= 0, self._trace.gain(time_s, self._ue[:, None, None], node, np.arange(bands)), 0.0)

    def rates(self, gain: Array, power_w: Array) -> Array:
        # An unknown gain makes that link's rate unknown, and if it carries power, every rate at its receiver.
        unknown = np.isnan(gain)
        return np.where(unknown, np.nan, super().rates(np.where(unknown & (power_w == 0), 0.0, gain), power_w))

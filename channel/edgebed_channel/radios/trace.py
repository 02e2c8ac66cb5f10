"""The emulator with measured gains in place of path loss."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.propagation import weakest_gain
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
        # A run's own links hold its fading, motion, faults and absences, and say when its candidates changed.
        self.replays = trace.replay
        if trace.replay:
            self.scan_slots = 1
        if trace.replay or not scenario.channel.trace_fading:
            self._fading = None
        self.capabilities = Capabilities(
            true_gains=True,
            max_bands=trace.bands if trace.bands > 1 or trace.replay else None,
            reuse=not trace.replay,
            mobility=trace.replay,
            correlation=trace.replay or scenario.channel.trace_fading,
        )
        self._ue = np.arange(scenario.network.ues).repeat(len(seeds))
        inside = (trace.pairs[0] < scenario.network.ues) & (trace.pairs[1] < scenario.network.nodes + trace.replay)
        self._pairs = trace.pairs[0][inside], trace.pairs[1][inside]

    def scan(self, slot: int) -> Array:
        """A UE in a pause keeps candidates, so that its slots count as unmeasured and not as earning nothing."""
        network, grouping = self.scenario.network, self.scenario.grouping
        time_s = np.full(network.ues, slot * grouping.slot_s)
        gain = self._strongest_band(time_s)
        paused = np.flatnonzero(np.isnan(gain).all(1))
        if len(paused) and not self.replays:
            time_s[paused] = self._trace.nearest_measured_s(slot * grouping.slot_s, paused)
            gain = np.nan_to_num(self._strongest_band(time_s))
            best = paused, gain[paused].argmax(1)
            gain[best] = np.maximum(gain[best], weakest_gain(self.scenario)[paused])
        return gain[self._ue]

    def _strongest_band(self, time_s: Array) -> Array:
        """`[ue, node]`, each UE at its own time."""
        ue, node = self._pairs
        by_band = self._trace.gain(
            time_s[ue, None], ue[:, None], node[:, None], np.arange(self._trace.bands), mean=True
        )
        gain = np.full((self.scenario.network.ues, self.scenario.network.nodes + 1), np.nan)
        gain[ue, node] = np.fmax.reduce(by_band, 1)
        return gain

    def link_means(self, slot: int, node: Array, bands: int) -> Array:
        time_s, node = slot * self.scenario.grouping.slot_s, node[:, :, None]
        return np.where(node >= 0, self._trace.gain(time_s, self._ue[:, None, None], node, np.arange(bands)), 0.0)

    def rates(self, gain: Array, power_w: Array) -> Array:
        # An unknown gain makes that link's rate unknown, and if it carries power, every rate at its receiver.
        # A UE with no gain at all is in a pause, and the others go on without it.
        unknown = np.isnan(gain)
        paused = ~(gain > 0).any((1, 2), keepdims=True)
        harmless = unknown & (paused | (power_w == 0))
        return np.where(unknown, np.nan, super().rates(np.where(harmless, 0.0, gain), power_w))

"""Each UE's candidates, as UEs move, join and leave, and as nodes go quiet."""

from typing import NamedTuple

import numpy as np

from edgebed_channel.propagation import weakest_gain
from edgebed_channel.radios.base import Radio
from edgebed_core.arrays import Array


class Candidates(NamedTuple):
    """`[entity, candidate]`: node numbers, -1 where there is none, and their mean gains."""

    node: Array
    mean_gain: Array


class Scans:
    """`current` is replaced, never changed, so a scan can be kept and compared by identity."""

    def __init__(self, radio: Radio) -> None:
        self._radio, scenario = radio, radio.scenario
        shape = (len(radio.layout.run), scenario.grouping.candidates)
        self.current = self._strongest = Candidates(np.full(shape, -1), np.zeros(shape))
        self._weakest_gain = weakest_gain(scenario).repeat(len(radio.seeds))[:, None]
        self._present = radio.world.present
        self._gain: Array | None = None
        self._quiet: list[int] = []

    def advance(self, slot: int, quiet: list[int]) -> Array | None:
        """Look again in `slot`, in which the nodes `quiet` send no beacon. Returns whose candidates changed."""
        radio, stale = self._radio, False
        if slot % radio.scan_slots == 0:
            gain, quiet = radio.scan(slot), [] if radio.replays else quiet
            if stale := gain is not self._gain or quiet != self._quiet:
                self._gain, self._quiet = gain, quiet
                self._strongest = self._rank(gain, quiet)
        if radio.world.present is not self._present:
            self._present, stale = radio.world.present, True
        if not stale:
            return None
        new = self._keep_columns(np.where(self._present[:, None], self._strongest.node, -1), self._strongest.mean_gain)
        changed = ((new.node != self.current.node) | (new.mean_gain != self.current.mean_gain)).any(1) | (slot == 0)
        if not changed.any():
            return None
        self.current = new
        return changed

    def _rank(self, gain: Array, quiet: list[int]) -> Candidates:
        """The strongest nodes above the threshold; with none, the macro station."""
        count, macro = self.current.node.shape[1], gain.shape[1] - 1
        gain = np.nan_to_num(gain)
        gain[:, quiet] = 0
        heard = np.where(gain[:, :-1] >= self._weakest_gain, gain[:, :-1], 0)
        heard = np.pad(heard, ((0, 0), (0, max(0, count - macro))))
        node = np.argsort(-heard, 1, kind="stable")[:, :count]
        mean_gain = np.take_along_axis(heard, node, 1)
        alone = mean_gain[:, 0] == 0
        node[alone, 0], mean_gain[alone, 0] = macro, gain[alone, macro]
        return Candidates(np.where(mean_gain > 0, node, -1), mean_gain)

    def _keep_columns(self, node: Array, mean_gain: Array) -> Candidates:
        """Leave each node that stays in its column, and fill the free columns with new ones, strongest first."""
        same = (self.current.node[:, :, None] == node[:, None, :]) & (node >= 0)[:, None, :]
        kept, known = same.any(2), same.any(1)
        source = np.empty_like(node)
        np.put_along_axis(source, kept.argsort(1, kind="stable"), known.argsort(1, kind="stable"), 1)
        source = np.where(kept, same.argmax(2), source)
        node = np.take_along_axis(node, source, 1)
        return Candidates(node, np.take_along_axis(mean_gain, source, 1) * (node >= 0))

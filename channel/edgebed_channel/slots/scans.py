"""Each UE's candidates, as UEs move, join and leave, and as nodes go quiet."""

import numpy as np

from edgebed_channel.radios.base import Radio
from edgebed_core.arrays import Array
from edgebed_core.streams import Draws, ue_streams
from edgebed_core.wire.messages import Scan


class Presence:
    """Which entities are in the network."""

    def __init__(self, radio: Radio) -> None:
        self._network, self._runs = radio.scenario.network, len(radio.seeds)
        self._here = np.ones(self._network.ues * self._runs, bool)
        if self._network.mean_present_slots:
            self._draws = Draws(ue_streams(radio.seeds, self._network.ues, "presence"), ())

    def at(self, slot: int) -> Array:
        network = self._network
        if network.mean_present_slots:
            stay_slots = np.where(self._here, network.mean_present_slots, network.mean_absent_slots)
            self._here = self._here ^ (self._draws.next() < 1 / stay_slots)
        allowed = np.ones(network.ues, bool)
        allowed[[visit.ue for visit in network.visits]] = False
        allowed[[visit.ue for visit in network.visits if visit.join <= slot < (visit.leave or slot + 1)]] = True
        return self._here & allowed.repeat(self._runs)


class Scans:
    """`current` is replaced, never changed, so a scan can be kept and compared by identity."""

    def __init__(self, radio: Radio) -> None:
        self._radio, scenario = radio, radio.scenario
        self._presence = Presence(radio) if scenario.network.mean_present_slots or scenario.network.visits else None
        shape = (len(radio.layout.run), scenario.grouping.candidates)
        self.current = self._strongest = Scan(np.full(shape, -1), np.zeros(shape))
        self._weakest_gain = 10 ** (scenario.grouping.sensitivity_dbm / 10 - 3) / scenario.grouping.max_power_w
        self._present = np.ones(shape[0], bool)
        self._gain: Array | None = None
        self._quiet: list[int] = []

    def advance(self, slot: int, quiet: list[int]) -> Array | None:
        """Move on to `slot`, in which the nodes `quiet` send no beacon. Returns which entities' scans changed."""
        radio, stale = self._radio, False
        if slot and radio.layout.step_m:
            radio.layout.move()
        if slot % radio.scan_slots == 0:
            gain = radio.scan(slot)
            if stale := gain is not self._gain or sorted(quiet) != self._quiet:
                self._gain, self._quiet = gain, sorted(quiet)
                self._strongest = self._rank(gain, quiet)
        if self._presence:
            before, self._present = self._present, self._presence.at(slot)
            stale |= bool((before != self._present).any())
        if not stale:
            return None
        scan = self._keep_columns(np.where(self._present[:, None], self._strongest.node, -1), self._strongest.mean_gain)
        changed = ((scan.node != self.current.node) | (scan.mean_gain != self.current.mean_gain)).any(1) | (slot == 0)
        if not changed.any():
            return None
        self.current = scan
        return changed

    def _rank(self, gain: Array, quiet: list[int]) -> Scan:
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
        return Scan(np.where(mean_gain > 0, node, -1), mean_gain)

    def _keep_columns(self, node: Array, mean_gain: Array) -> Scan:
        """Leave each node that stays in its column, and fill the free columns with new ones, strongest first."""
        same = (self.current.node[:, :, None] == node[:, None, :]) & (node >= 0)[:, None, :]
        kept, known = same.any(2), same.any(1)
        source = np.empty_like(node)
        np.put_along_axis(source, kept.argsort(1, kind="stable"), known.argsort(1, kind="stable"), 1)
        source = np.where(kept, same.argmax(2), source)
        node = np.take_along_axis(node, source, 1)
        return Scan(node, np.take_along_axis(mean_gain, source, 1) * (node >= 0))

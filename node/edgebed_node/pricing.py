"""Nodes that tell each UE what its sending would take from the others.

A UE sends its weight. The node sends back, for each band and power level, the bit/s/Hz that the
node's other users would lose, each counted by its weight over the UE's own.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival
from edgebed_core.grouping.prices import NUMBERS, to_bytes
from edgebed_core.link import LinkModel
from edgebed_core.notes import Letter, period
from edgebed_core.roles import Role
from edgebed_core.scenario.base import MAX_ENTITIES
from edgebed_node.stream_policies import BatchedPolicy

STEP = 0.1  # of the running mean of the harm
LEAST_NOISE = 1e-5  # as a share of all that a node hears; noisy measurements can leave no room for it


def harm(link: LinkModel, receiver: Array, power_w: Array, quality: Array, levels_w: Array, weight: Array) -> Array:
    """`[row, level]`: what the other rows of a receiver would lose, by weight, if this row sent `levels_w`.

    Rows are in the order of their receivers. With all that a receiver hears counted as 1, noise
    included, a link's gain follows from its quality alone.
    """
    gain = quality / (1 + power_w * quality)
    signal = power_w * gain
    signals = np.bincount(receiver, signal)
    heard = (signals + np.maximum(1 - signals, LEAST_NOISE))[receiver]
    # Every pair of a row and another of the same receiver that is in use.
    users = np.flatnonzero(signal > 0)
    first, count = (
        receiver[users].searchsorted(receiver),
        np.bincount(receiver[users], minlength=len(signals))[receiver],
    )
    row = np.repeat(np.arange(len(receiver)), count)
    other = users[np.arange(len(row)) + np.repeat(first - (count.cumsum() - count), count)]
    row, other = row[row != other], other[row != other]

    rest = np.maximum(heard[row] - signal[row] - signal[other], LEAST_NOISE)[:, None]
    alone, beside = signal[other, None] / rest, signal[other, None] / (rest + levels_w[row] * gain[row, None])
    lost = weight[other, None] * (link.rate_bps(alone) - link.rate_bps(beside)) / link.bandwidth_hz
    return np.stack([np.bincount(row, column, len(receiver)) for column in lost.T], 1)


class Pricing(BatchedPolicy):
    """State has a row for each pair of a node and a UE that it has heard, in the order of `_pairs`."""

    def __init__(self, role: Role, neighbours: list[list[str]]) -> None:
        super().__init__(role, neighbours)
        settings = self.settings
        self._period = period(settings.bands * settings.power_levels, settings.bytes_per_slot)
        self._pairs = np.zeros(0, np.int64)
        self._weight: Array = np.zeros(0)  # 0 until the UE has told it
        self._harm: Array = np.zeros((0, settings.bands, settings.power_levels))
        self._heard: Array = np.zeros((0, settings.bands))

    def _places(self, row: Array, ue: Array) -> Array:
        pairs = row * MAX_ENTITIES + ue
        known = self._pairs.searchsorted(pairs, "right") > self._pairs.searchsorted(pairs)
        if len(new := np.unique(pairs[~known])):
            at = self._pairs.searchsorted(new)
            self._pairs = np.insert(self._pairs, at, new)
            self._weight, self._harm, self._heard = (
                np.insert(state, at, 0, axis=0) for state in (self._weight, self._harm, self._heard)
            )
        return self._pairs.searchsorted(pairs)

    def receive(self, slot: int, letters: Iterable[Letter]) -> None:
        weights = [(row, int(name[3:]), data[0]) for row, name, data in letters if name.startswith("ue-") and data]
        if weights:
            row, ue, byte = np.array(weights).T
            places = self._places(row, ue)
            self._weight[places] = NUMBERS[byte]

    def admit(self, slot: int, arrival: Arrival) -> Array:
        if self._period and len(arrival):
            receiver = self.role.rows(arrival) * self.settings.bands + arrival.link % self.settings.bands
            order = receiver.argsort(kind="stable")
            self._hear(receiver[order], arrival.take(order))
        return arrival.bits

    def _hear(self, receiver: Array, arrival: Arrival) -> None:
        row, band = np.divmod(receiver, self.settings.bands)
        places = self._places(row, arrival.sender // self.role.members.runs)
        levels_w = arrival.level_w[:, None] * np.arange(1, self.settings.power_levels + 1)
        power_w = arrival.level * arrival.level_w
        latest = harm(self.settings.link, receiver, power_w, arrival.quality, levels_w, self._weight[places])
        self._heard[places, band] += 1
        step = np.maximum(1 / self._heard[places, band], STEP)
        self._harm[places, band] += step[:, None] * (latest - self._harm[places, band])

    def send(self, slot: int) -> Iterator[Letter]:
        """UEs take turns, so that they do not all move at once."""
        if not self._period or slot + 1 < self._period:
            return
        row, ue = np.divmod(self._pairs, MAX_ENTITIES)
        due = np.flatnonzero(((slot + ue) % self._period == 0) & (self._weight > 0) & self._heard.any(1))
        prices = to_bytes(self._harm[due] / self._weight[due, None, None])
        for at, index, price in zip(row[due].tolist(), ue[due].tolist(), prices):
            if (name := f"ue-{index}") in self.neighbours[at]:
                yield at, name, price.tobytes()

"""`links.parquet`, the radio's own record, against which messages are checked and strategies are valued."""

from functools import cached_property

import numpy as np

from edgebed.audit.records import read_columns
from edgebed.runs.folder import Run
from edgebed_channel.interference import link_quality
from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel


class Links:
    """Each attribute has an item for each candidate link of each UE in each slot."""

    def __init__(self, run: Run) -> None:
        self._scenario, table = run.scenario, read_columns(run, "links")
        self.slot, self.ue, self.node, self.band = (table[name] for name in ("slot", "ue", "node", "band"))
        self.power_w, self.rate_bps = table["power_w"], table["rate_bps"]
        self.gain, self.mean_gain = table["gain"], table["mean_gain"]
        self.model = LinkModel.of(run.scenario.channel)
        self.emulated = run.scenario.channel.emulated
        network = run.scenario.network
        self._shape = (run.summary["slots"], network.ues, network.nodes + 1, run.scenario.channel.bands)
        keys = np.ravel_multi_index((self.slot, self.ue, self.node, self.band), self._shape, mode="clip")
        self._order = keys.argsort(kind="stable")
        self._keys = keys[self._order]

    def __len__(self) -> int:
        return len(self.slot)

    def find(self, *slot_ue_node_band: Array | int) -> Array:
        """The row of each of these links, or -1. The arguments broadcast."""
        index = np.broadcast_arrays(*slot_ue_node_band)
        if not len(self):
            return np.full(index[0].shape, -1)
        inside = np.all([(each >= 0) & (each < size) for each, size in zip(index, self._shape)], 0)
        keys = np.ravel_multi_index(index, self._shape, mode="clip")
        at = self._keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(inside & (self._keys[at] == keys), self._order[at], -1)

    @cached_property
    def receiver(self) -> Array:
        """A number for each link's slot, node and band."""
        _, _, nodes, bands = self._shape
        return (self.slot * nodes + self.node) * bands + self.band

    @cached_property
    def quality(self) -> Array:
        """What follows from the gains and powers; NaN where they are unknown. Reuse lowers the true one further."""
        noise_w = self._scenario.channel.noise_w
        if not self.model.interferes:
            return self.gain / noise_w
        return link_quality(self.gain, self.power_w, self.receiver, noise_w)


def pick(values: Array, rows: Array, missing: float = np.nan) -> Array:
    """The values of rows that were found, and `missing` for -1."""
    return np.append(values, missing)[rows]

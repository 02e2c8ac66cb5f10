"""What the channel keeps of each slot until it is recorded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.wire.messages import Scan, Tick


@dataclass(slots=True)
class Row:
    """Arrays are `[entity, ...]` and lists hold UE numbers."""

    tick: Tick
    scan: Scan
    scanned: Array | None  # the entities whose tick carries the scan
    asleep: list[int]  # they got no tick
    restarted: list[int]
    rate_bps: Array
    cycles: Array
    level: Array  # what went on the air
    decided: Array  # what the UEs answered
    mute: list[int]  # they gave no valid answer
    off_air: list[int]  # nothing of theirs went on the air
    gain: Array | None = None
    queues: Array | None = None  # [queue, (received, computed, dropped, queued)] in bits


class Block:
    """Consecutive rows as arrays `[slot, entity, ...]`, each built when first used."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.slots = np.arange(rows[0].tick.slot, rows[-1].tick.slot + 1)

    def _of_scans(self, field: int) -> Array:
        if self.rows[0].scan is self.rows[-1].scan:
            return np.broadcast_to(array := self.rows[0].scan[field], (len(self.rows), *array.shape))
        return np.array([row.scan[field] for row in self.rows])

    @cached_property
    def node(self) -> Array:
        return self._of_scans(0)

    @cached_property
    def mean_gain(self) -> Array:
        return self._of_scans(1)

    @cached_property
    def level(self) -> Array:
        return np.array([row.level for row in self.rows])

    @cached_property
    def rate_bps(self) -> Array:
        return np.array([row.rate_bps for row in self.rows])

    @cached_property
    def cycles(self) -> Array:
        return np.array([row.cycles for row in self.rows])

    @cached_property
    def gain(self) -> Array:
        """NaN where unknown."""
        unknown = np.full(self.rows[0].level.shape, np.nan)
        return np.array([unknown if row.gain is None else row.gain for row in self.rows])

    def mask(self, field: str, ues: int) -> Array:
        """One of the rows' lists of UEs, as `[slot, ue]`."""
        mask = np.zeros((len(self.rows), ues), bool)
        for at, row in enumerate(self.rows):
            if listed := getattr(row, field):
                mask[at, listed] = True
        return mask

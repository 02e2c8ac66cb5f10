"""A client's part in one round, from its parcel to its update, and how the air carries it."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.offloading.air import AT_HOME


@dataclass
class Upload:
    parcel: Any  # a row of `Parcel`
    ready_s: float
    left_bits: float
    energy_j: float
    slots: int = 0  # in which it was on the air
    arrived_s: float | None = None
    done_s: float = inf  # when its update reached the server
    lost: bool = False
    update: tuple[bytes, str] = b"", ""  # the weights, or why there are none

    def on_air(self, air_ends_s: float) -> bool:
        return self.arrived_s is None and not self.lost and self.ready_s < air_ends_s

    def carry(self, from_s: float, to_s: float, rate_bps: float, power_w: float) -> None:
        """Send at this rate, from the moment at which it is ready."""
        from_s = max(from_s, self.ready_s)
        self.slots += 1
        if self.left_bits <= rate_bps * (to_s - from_s):
            to_s = self.arrived_s = from_s + (self.left_bits / rate_bps if self.left_bits else 0.0)
            if self.parcel.place == AT_HOME:
                self.done_s, self.update = to_s, (self.parcel.payload, self.parcel.problem)
        self.left_bits = max(0.0, self.left_bits - rate_bps * (to_s - from_s))
        self.energy_j += power_w * (to_s - from_s)


def aim(node: Array, power_w: Array, client: int, target: int, budget_w: float) -> None:
    """Put a client's whole power on one node, which takes its last column if it is no candidate."""
    columns = np.flatnonzero(node[client] == target)
    column = columns[0] if len(columns) else -1
    node[client, column], power_w[client] = target, 0.0
    power_w[client, column, client % power_w.shape[2]] = budget_w

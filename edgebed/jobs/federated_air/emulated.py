"""Rounds over a radio that lives in the channel: its rates say how many bits of each upload a slot carries."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from edgebed.jobs.base import Setup
from edgebed.jobs.federated_air.rounds import AirRounds, Arrived, Carried
from edgebed.jobs.federated_air.uploads import Upload
from edgebed_channel.faults import FaultState
from edgebed_channel.steps import Sent
from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel
from edgebed_core.roles import Part, indices_of


class EmulatedRounds(AirRounds):
    def __init__(self, setup: Setup, parts: Sequence[Part], trains_model: bool = True) -> None:
        super().__init__(setup, parts, trains_model)
        self._node = self.scans.current.node  # of the latest slot's links

    def clear_rate_bps(self, slot: int) -> Array:
        channel, clients = self.scenario.channel, self.settings.clients
        gain = np.nan_to_num(self.setup.radio.scan(slot)[:clients, self.trusted])
        return LinkModel.of(channel).rate_bps(gain * self.budget_w[:clients, None] / channel.noise_w)

    def step_ues(self, faults: FaultState) -> Generator[Any, Any, Sent]:
        return self.router.step("ue")

    def carry(
        self, slot: int, level: Array, sending: Mapping[int, Upload], faults: FaultState
    ) -> Generator[Any, Any, Carried | None]:
        yield from ()  # no role takes a step
        node, power_w = self.scans.current.node.copy(), self.powers.power_w(level)
        for client, upload in sending.items():
            if upload.is_shard:
                aim(node, power_w, client, upload.parcel.place, self.budget_w[client])
        if not np.array_equal(node, self._node):  # a radio knows by identity that the links are the same
            self._node = node
        receptions = self.air.transmit(slot, self._node, power_w, indices_of(faults.away, "node"))
        if not receptions:
            return None

        (reception,) = receptions
        start_s, arrived = slot * self.game.slot_s, []
        for client, upload in sending.items():
            rate_bps = np.nansum(reception.rate_bps[client])  # a link that was not measured delivers nothing
            from_s, to_s = max(start_s, upload.ready_s), start_s + self.game.transmit_s
            if upload.left_bits <= rate_bps * (to_s - from_s):
                to_s = from_s + (upload.left_bits / rate_bps if upload.left_bits else 0.0)
                arrived.append(Arrived(client, to_s, upload.parcel.payload))
            upload.spend_slot(to_s - from_s, rate_bps * (to_s - from_s), power_w[client].sum())
        return Carried(reception.rate_bps, reception.measured, arrived)


def aim(node: Array, power_w: Array, client: int, target: int, budget_w: float) -> None:
    """Put a client's whole power on one node, which takes its last column if it is no candidate."""
    columns = np.flatnonzero(node[client] == target)
    column = columns[0] if len(columns) else -1
    node[client, column], power_w[client] = target, 0.0
    power_w[client, column, client % power_w.shape[2]] = budget_w

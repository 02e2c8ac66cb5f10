"""Rounds over a radio that lives in the channel: its rates say how many bits of each upload a slot carries."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from edgebed.jobs.base import Setup
from edgebed.jobs.federated_air.rounds import AirRounds
from edgebed.jobs.federated_air.uploads import Carried, OnAir
from edgebed_channel.air import Reception
from edgebed_channel.faults import FaultState
from edgebed_channel.steps import Sent
from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel
from edgebed_core.roles import Part, indices_of


class EmulatedRounds(AirRounds):
    def __init__(self, setup: Setup, parts: Sequence[Part], trains_model: bool = True) -> None:
        super().__init__(setup, parts, trains_model)
        self._node = self.scans.current.node  # of the latest slot's links
        self._unsettled: deque[tuple[OnAir, Array]] = deque()  # with the powers
        self._receptions: dict[int, Reception] = {}  # of those slots

    def clear_rate_bps(self, slot: int) -> Array:
        channel, clients = self.scenario.channel, self.settings.clients
        gain = np.nan_to_num(self.setup.radio.scan(slot)[:clients, self.trusted])
        return LinkModel.of(channel).rate_bps(gain * self.budget_w[:clients, None] / channel.noise_w)

    def step_ues(self, faults: FaultState) -> Generator[Any, Any, Sent]:
        return self.router.step("ue")

    def carry(self, sent: OnAir, faults: FaultState) -> Generator[Any, Any, list[Carried]]:
        yield from ()  # no role takes a step
        node, power_w = sent.node.copy(), self.powers.power_w(sent.level)
        for client, upload in sent.uploads.items():
            if upload.is_shard:
                aim(node, power_w, client, upload.parcel.place, self.budget_w[client])
        if not np.array_equal(node, self._node):  # a radio knows by identity that the links are the same
            self._node = node
        self._unsettled.append((sent, power_w))
        for reception in self.air.transmit(sent.slot, self._node, power_w, indices_of(faults.away, "node")):
            self._receptions[reception.slot] = reception
        return list(self._settle(sent.slot))

    def _settle(self, now: int) -> Iterator[Carried]:
        """Slots count in their order, each once it is reported. One that the radio never reports delivers nothing."""
        while self._unsettled:
            sent, power_w = self._unsettled[0]
            if reception := self._receptions.pop(sent.slot, None):
                yield self._credit(sent, power_w, reception)
            elif now < sent.slot + self.late_slots:
                return
            self._unsettled.popleft()

    def _credit(self, sent: OnAir, power_w: Array, reception: Reception) -> Carried:
        start_s, arrived = sent.slot * self.game.slot_s, {}
        for client, upload in sent.uploads.items():
            if upload.arrived:  # it went on sending until a late report said so
                continue
            rate_bps = np.nansum(reception.rate_bps[client])  # a link that was not measured delivers nothing
            from_s, to_s = max(start_s, upload.ready_s), start_s + self.game.transmit_s
            if upload.left_bits <= rate_bps * (to_s - from_s):
                to_s = upload.arrived_s = from_s + (upload.left_bits / rate_bps if upload.left_bits else 0.0)
                arrived[client] = upload.parcel.payload
            upload.spend_slot(to_s - from_s, rate_bps * (to_s - from_s), power_w[client].sum())
        return Carried(sent, reception.rate_bps, reception.measured, arrived)


def aim(node: Array, power_w: Array, client: int, target: int, budget_w: float) -> None:
    """Put a client's whole power on one node, which takes its last column if it is no candidate."""
    columns = np.flatnonzero(node[client] == target)
    column = columns[0] if len(columns) else -1
    node[client, column], power_w[client] = target, 0.0
    power_w[client, column, client % power_w.shape[2]] = budget_w

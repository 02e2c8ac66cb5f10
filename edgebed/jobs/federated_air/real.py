"""Rounds over the air when UEs and nodes hold their own radios: the bytes of shards and models really travel.

The nodes say which pieces reached them and when. In each slot a client is asked for those that are still
missing. The channel returns the learners' feedback, and computing takes model time, as on an emulated radio.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np

from edgebed.jobs.base import Setup
from edgebed.jobs.federated_air.calls import ask
from edgebed.jobs.federated_air.job import FederatedAirJob
from edgebed.jobs.federated_air.parts import trusted_nodes
from edgebed.jobs.federated_air.uploads import Carried, OnAir, Upload
from edgebed.jobs.real import RealJob
from edgebed.jobs.stations import station_parts
from edgebed_channel.faults import FaultState
from edgebed_channel.router import Permit
from edgebed_channel.stations import Steps
from edgebed_channel.steps import Sent
from edgebed_core.arrays import Array
from edgebed_core.ends.clock import CLOCK_ERROR_S
from edgebed_core.ends.federated import AirNodeStation, AirUeStation, Dispatch, PiecesIn
from edgebed_core.ends.pieces import DATA_BYTES, join, piece_count
from edgebed_core.link import shannon_sinr
from edgebed_core.offloading.messages import from_rows, rows_of
from edgebed_core.roles import Part, indices_of
from edgebed_core.scenario import Scenario


def stations(scenario: Scenario, seeds: Sequence[int], parts: Sequence[Part]) -> list[Part]:
    return station_parts(
        scenario,
        seeds,
        parts,
        {"ue": AirUeStation, "node": AirNodeStation},
        clients=scenario.offloading.clients,
        trusted=trusted_nodes(scenario),
        budget_w=scenario.grouping.budget_of(0),
    )


@dataclass
class Assembly:
    """The pieces of one upload that have reached a node."""

    upload: Upload
    data: dict[int, bytes] = field(default_factory=dict)  # by number; a shard's stay at its node, and are empty here

    @property
    def count(self) -> int:
        return piece_count(self.upload.parcel.bits / 8)

    def missing(self) -> list[int]:
        return [number for number in range(self.count) if number not in self.data]

    def add(self, pieces: PiecesIn) -> PiecesIn:
        """Returns those that are new, the earliest first."""
        pieces, new = pieces.sorted_by(pieces.after_s), []
        for row, piece in enumerate(rows_of(pieces)):
            if 0 <= piece.number < self.count and piece.number not in self.data:
                self.data[piece.number] = piece.data
                new.append(row)
        return pieces.take(np.array(new, int))

    def start_again(self) -> None:
        self.data, self.upload.left_bits = {}, self.upload.parcel.bits


class RealAirJob(RealJob, FederatedAirJob):
    def __init__(self, setup: Setup, parts: Sequence[Part]) -> None:
        super().__init__(setup, parts)
        self.router.permits[PiecesIn] = Permit("node")
        self._assemblies: dict[int, Assembly] = {}  # of each client's latest upload

    def play_on_the_air(self, slot: int, faults: FaultState) -> Steps:
        if restarted := indices_of(faults.restarted, "node"):
            yield from self._restart_nodes(restarted)
        yield from self.play_slot(slot, faults)

    def _restart_nodes(self, nodes: list[int]) -> Steps:
        """Before they take pieces that they would forget. What they had of a shard must be sent again."""
        for assembly in self._assemblies.values():
            if assembly.upload.parcel.place in nodes and not assembly.upload.arrived:
                assembly.start_again()
        yield from ask(self.router, "node")

    def clear_rate_bps(self, slot: int) -> Array:
        """Nothing is known of a link until it is used. A client's station strikes out the nodes that do not answer."""
        return np.full((self.settings.clients, len(self.trusted)), self.scenario.channel.max_bps)

    def step_ues(self, faults: FaultState) -> Generator[Any, Any, Sent]:
        return self.stations.decide(faults)

    def carry(self, sent: OnAir, faults: FaultState) -> Generator[Any, Any, list[Carried]]:
        slot, node, level, sending = sent
        start_s = slot * self.game.slot_s
        waits_s = {client: max(0.0, upload.ready_s - start_s) for client, upload in sending.items()}
        if sending:
            yield from self.stations.instruct(self._dispatch(sending, waits_s))
        yield from self.stations.transmit(np.union1d(np.flatnonzero(level.any((1, 2))), np.array([*sending], int)))
        pieces = (yield from self.stations.measure(faults)).messages.get(PiecesIn) or PiecesIn.empty()
        # Model time stands still between two slots, so what a link's queue delivers then counts as lost.
        pieces = pieces.where((pieces.after_s >= -CLOCK_ERROR_S) & (pieces.after_s <= self.game.slot_s))

        rate_bps, power_w, arrived = self.link_rates(level > 0), self.powers.power_w(level), {}
        for client, upload in sending.items():
            assembly, wait_s = self._assemblies[client], waits_s[client]
            own = pieces.where((pieces.receiver == client) & (pieces.opened == upload.opened))
            new, end_s = assembly.add(own), self.game.transmit_s
            if not assembly.missing():
                own, end_s = own.where(own.after_s <= new.after_s[-1]), self._end_s(new, wait_s)
                upload.arrived_s = start_s + end_s
                arrived[client] = b"" if upload.is_shard else join(assembly.data)
            sent_w = self.budget_w[client] if upload.is_shard else power_w[client].sum()
            upload.spend_slot(end_s - wait_s, new.bits.sum(), sent_w)
            # A link of its group is worth what it brought, repeats too, unless its node did not report.
            for column in np.flatnonzero((level[client] > 0) & ~np.isnan(rate_bps[client])):
                brought_bits = own.bits[own.sender == node[client, column]].sum()
                rate_bps[client, column] = brought_bits / (end_s - wait_s)
        return [Carried(sent, rate_bps, self._quality(rate_bps, power_w), arrived)]

    def _dispatch(self, sending: Mapping[int, Upload], waits_s: Mapping[int, float]) -> Dispatch:
        """Each client is asked for its missing pieces, up to as many as its links could take in a slot."""
        most_bits = self.scenario.channel.max_bps * self.game.transmit_s * self.scenario.grouping.sizes[-1]
        rows = []
        for client, upload in sending.items():
            if client not in self._assemblies or self._assemblies[client].upload is not upload:
                self._assemblies[client] = Assembly(upload)
            for number in self._assemblies[client].missing()[: ceil(most_bits / (8 * DATA_BYTES))]:
                rows.append({"sender": client, "receiver": client, "number": number, "wait_s": waits_s[client]})
        return from_rows(Dispatch, rows)

    def _end_s(self, last: PiecesIn, wait_s: float) -> float:
        """When in the slot these pieces ended an upload. A clock's error must not make that faster than max_bps."""
        least_s = last.bits.sum() / (self.scenario.channel.max_bps * len(set(last.sender)))
        return min(max(last.after_s.max(), wait_s + least_s), self.game.slot_s)

    def _quality(self, rate_bps: Array, power_w: Array) -> Array:
        """Learners think in SINRs, so a rate is given to them as the SINR that would carry it, for each watt."""
        channel = self.scenario.channel
        sinr = shannon_sinr(np.minimum(rate_bps, channel.max_bps) / channel.bandwidth_hz)
        return sinr / np.where(power_w > 0, power_w, np.nan)


JOB = RealAirJob

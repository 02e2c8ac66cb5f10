"""The stations of rounds over the air: a client's parcel leaves as pieces, and nodes hold or pass on what arrives.

A shard's bytes never reach the channel. A model's reach it from the nodes of the group, as over a backhaul.
"""

import random
import struct
import time
from dataclasses import replace
from math import ceil

import numpy as np

from edgebed_core.ends.base import Link
from edgebed_core.ends.messages import MeasureSlot, StationMessage
from edgebed_core.ends.pieces import Piece, cut, join
from edgebed_core.ends.station import NodeStation, StationSettings
from edgebed_core.ends.ue_station import UeStation
from edgebed_core.grouping.messages import Transmit
from edgebed_core.messages import Amounts, Flags, Floats, Inbox, Ints, Message, Outbox, Payloads, objects
from edgebed_core.offloading.air import AT_HOME, Invite, Parcel, ShardIn
from edgebed_core.offloading.messages import from_rows, rows_of
from edgebed_core.roles import Members


class Dispatch(StationMessage):
    """A row for each piece that a client is to send in this slot."""

    to = "ue"
    number: Ints
    wait_s: Amounts  # from the slot's start, until its model is ready


class PiecesIn(Message):
    """A row for each piece that a node got from the client that is the row's receiver, repeats too."""

    to = "channel"
    over_air = False
    opened: Ints
    number: Ints
    private: Flags
    after_s: Floats  # the slot's start
    bits: Amounts
    data: Payloads  # empty if it is private


class AirStationSettings(StationSettings):
    clients: int
    trusted: list[int]
    budget_w: float


class AirUeStation(UeStation):
    """A UE that is no client streams to its group."""

    Settings = AirStationSettings

    def __init__(self, settings: AirStationSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._is_client = members.indices[0] < settings.clients
        self._group: dict[int, Link] = {}
        self._place = AT_HOME
        self._pieces: list[Piece] = []  # of its latest parcel
        self._due: list[bytes] = []  # those that it sends in this slot
        self._wait_s = 0.0

    def decide(self, now: int, news: Outbox) -> Outbox:
        if invite := self._from_channel.get(Invite):
            answers = np.isin(self.settings.trusted, self.reachable)
            self._from_channel[Invite] = replace(invite, clear_rate_bps=invite.clear_rate_bps * answers)
        return self.play(now, news)

    def links(self, outbox: Outbox) -> dict[int, Link]:
        self._group = self.links_at(next(each.level for each in outbox if isinstance(each, Transmit)))
        return {} if self._is_client else self._group

    def relay(self, now: int, inbox: Inbox) -> Outbox:
        outbox = super().relay(now, inbox)
        return [self._keep(now, each) if isinstance(each, Parcel) and len(each) else each for each in outbox]

    def _keep(self, now: int, parcel: Parcel) -> Parcel:
        """Returns what the channel is told of it. In a round that only takes its time, filler travels."""
        own, self._place = parcel.payload[0], parcel.place.item()
        payload = own or random.Random(0).randbytes(ceil(parcel.bits.item() / 8))
        self._pieces = cut(payload, now, private=bool(own) and self._place != AT_HOME)
        return replace(parcel, bits=np.array([8.0 * len(payload)]), payload=objects([b""]))

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        if not (order := inbox.get(Dispatch)):
            return super().obey(now, inbox)
        if self._pieces:  # or else it has just been restarted
            self._due = [self._pieces[number].to_bytes() for number in order.number.tolist()]
            self._wait_s = order.wait_s.item(0)
            self.use(self._group if self._place == AT_HOME else {self._place: Link(self.settings.budget_w)})
        return []

    def emit(self, slot: int, links: dict[int, Link]) -> None:
        if not self._is_client:
            super().emit(slot, links)
        elif links:
            time.sleep(self._wait_s)
            self.end.upload(self._due, links, self.settings.end.transmit_s - self._wait_s)


class AirNodeStation(NodeStation):
    Settings = AirStationSettings

    def __init__(self, settings: AirStationSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._opened = 0  # the latest round of which it has had a shard's piece
        self._shards: dict[int, dict[int, bytes]] = {}  # of that round, by client and piece

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        outbox = super().obey(now, inbox)
        if order := inbox.get(MeasureSlot):
            outbox.append(self._collect(order))
        return outbox

    def _collect(self, order: MeasureSlot) -> PiecesIn:
        arrivals, rows = self.end.collect(), []
        for client, packed, time_s in () if order.cut.item() else arrivals:
            try:
                piece = Piece.from_bytes(packed)
            except struct.error:
                self.end.ignored["malformed piece"] += 1
                continue
            row = {"sender": self.members.indices[0], "receiver": client, **piece._asdict()}
            row |= {"after_s": time_s - order.start_s.item(), "bits": 8 * len(piece.data)}
            if piece.private:
                self._hold(client, piece)
                row["data"] = b""
            rows.append(row)
        return from_rows(PiecesIn, rows)

    def _hold(self, client: int, piece: Piece) -> None:
        if piece.opened > self._opened:
            self._opened, self._shards = piece.opened, {}
        if piece.opened == self._opened:
            self._shards.setdefault(client, {})[piece.number] = piece.data

    def relay(self, now: int, inbox: Inbox) -> Outbox:
        """The channel says when a shard is whole, and the role gets the bytes that arrived here."""
        if whole := inbox.get(ShardIn):
            payloads = objects(join(self._shards.pop(shard.sender, {})) for shard in rows_of(whole))
            inbox = inbox | {ShardIn: replace(whole, payload=payloads)}
        return super().relay(now, inbox)

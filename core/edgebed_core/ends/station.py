"""Stations: what stands between a role and its own end of a radio, in the role's process.

The role is the one that plays on an emulated radio, and stays as pure: the station makes its inbox
from what the end has received, and sends its outbox through the end. The channel only says when.
A job says how, in a subclass of `UeStation` and one of `NodeStation`.
"""

import time
from collections import Counter
from typing import Any, ClassVar

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.ends import ends_of
from edgebed_core.ends.base import MAX_NOTE_BYTES, End, EndSettings, NodeEnd
from edgebed_core.ends.messages import (
    CloseSlot,
    HandedOver,
    IgnoredCount,
    MeasuredRate,
    MeasureSlot,
    OpenSlot,
    StationMessage,
    StationStatus,
    from_bytes,
    to_bytes,
)
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.messages import Inbox, Message, Outbox, objects
from edgebed_core.notes import NodeToUe, UeToNode
from edgebed_core.roles import Host, Members, Role
from edgebed_core.scenario.base import Section
from edgebed_core.wire.codec import Malformed

MAX_DATA_BYTES = MAX_NOTE_BYTES - 100  # the rest says what kind of message it is, and whose


class StationSettings(Section):
    role: str  # from `Part.describe`
    backend: str
    end: EndSettings
    macro: int
    candidates: int
    level_w: float  # the power of one level
    best_gain: float  # the mean gain that a role is told of every candidate
    power_hook: str | None
    radio_s: float


class Station(Role):
    Settings: ClassVar[type[StationSettings]] = StationSettings
    end: End

    def __init__(self, settings: StationSettings, members: Members) -> None:
        super().__init__(settings, members)
        self.host = Host.described(settings.role)
        self._unrecorded: dict[int, bytes] = {}
        self._recorded, self._cut = -1, False
        self._from_channel: Inbox = {}  # what is for the role, such as who its neighbours are
        self._counted: Counter[str] = Counter()
        try:
            self.end = getattr(ends_of(settings.backend), members.kind)(settings.end)
        except BadInput as error:
            raise BadInput(f"{self.name(0)}: {error}") from None
        except Exception as error:
            raise RunFailed(f"{self.name(0)}: its radio could not start: {describe(error)}") from error

    def own(self, rows: int = 1) -> Array:
        return self.entities.repeat(rows)

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if not any(issubclass(kind, StationMessage) for kind in inbox):
            return self.relay(now, inbox)
        address = self.end.address if isinstance(self.end, NodeEnd) else ""
        outbox: Outbox = [StationStatus(self.own(), self.own(), np.array([time.time()]), objects([address]))]
        self._from_channel = {kind: message for kind, message in inbox.items() if kind.journalled}
        order = inbox.get(OpenSlot) or inbox.get(CloseSlot)
        if order:
            self._recorded, self._cut = order.recorded.item(), order.cut.item()
        outbox += self.obey(now, inbox)
        if new := Counter(dict(self.end.ignored)) - self._counted:
            self._counted += new
            own = self.own(len(new))
            outbox.append(IgnoredCount(own, own, objects(new), np.array([*new.values()], float)))
        return outbox

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        raise NotImplementedError

    def relay(self, now: int, inbox: Inbox) -> Outbox:
        """A step with no order for the station is the role's own."""
        return self.host.step(now, inbox)

    def play(self, now: int, messages: Outbox) -> Outbox:
        """Step the role, and send its notes. Returns its outbox, and every inbox that is not yet on record."""
        kinds = dict.fromkeys(type(message) for message in messages if len(message))
        inbox = {kind: kind.join([each for each in messages if type(each) is kind]) for kind in kinds}
        self._unrecorded = {slot: data for slot, data in self._unrecorded.items() if slot > self._recorded}
        self._unrecorded[now] = to_bytes([*inbox.values()])
        outbox = self.host.step(now, inbox | self._from_channel)
        for message in outbox:
            if isinstance(message, UeToNode | NodeToUe):
                self.send(now, message)
        own = self.own(len(self._unrecorded))
        return [*outbox, HandedOver(own, own, np.array([*self._unrecorded]), objects(self._unrecorded.values()))]

    def send(self, now: int, message: Message) -> None:
        """Each row goes over the radio to its receiver. The channel judges a note to a stranger, from its copy."""
        for row, peer in enumerate(message.receiver.tolist()):
            note = to_bytes([message.take(slice(row, row + 1))])
            if len(note) > MAX_NOTE_BYTES:
                raise RunFailed(f"{self.name(0)}, slot {now}: a message on a real link holds {MAX_DATA_BYTES:,} bytes")
            if peer in self.settings.end.keys and not self._cut:
                self.end.send(peer, note)

    def receive(self, *kinds: type[Message]) -> Outbox:
        """What has come over the radio, in the order of the senders. A peer speaks for itself alone."""
        received = []
        for peer, note in sorted(self.end.receive(), key=lambda each: each[0]):
            try:
                (message,) = from_bytes(note)
                if not isinstance(message, kinds) or [*message.sender, *message.receiver] != [peer, *self.entities]:
                    raise Malformed("malformed")
                received.append(message)
            except (Malformed, ValueError):
                self.end.ignored["malformed note"] += 1
        return [] if self._cut else received

    def close(self) -> None:
        self.end.close()
        self.host.role.close()


class NodeStation(Station):
    end: NodeEnd

    def serve(self, now: int, rate_bps: Array) -> Outbox:
        """`play` the role on the rate measured from each UE, and `send` what it has for the UEs."""
        raise NotImplementedError

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        outbox: Outbox = []
        rate_bps = np.zeros(len(self.settings.end.keys))
        if order := inbox.get(MeasureSlot):
            if not order.cut.item():
                rate_bps = self._checked(self.end.measure(now, order.start_s.item()))
            outbox.append(MeasuredRate(self.own(len(rate_bps)), np.arange(len(rate_bps)), rate_bps))
        return outbox + self.serve(now, rate_bps) if CloseSlot in inbox else outbox

    def _checked(self, rates: dict[Any, Any]) -> Array:
        rate_bps = np.zeros(len(self.settings.end.keys))
        for ue, rate in rates.items():
            if ue not in self.settings.end.keys or rate < 0 or np.isinf(rate):
                raise RunFailed(f"{self.name(0)}: its radio measured {rate} bit/s from UE {ue!r}, which cannot be")
            rate_bps[ue] = rate
        return rate_bps

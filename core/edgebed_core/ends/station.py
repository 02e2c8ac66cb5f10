"""Stations: what stands between a role and its own end of a radio, in the role's process.

The role is the one that plays on an emulated radio, and stays as pure: the station makes its inbox
from what the end has received, and sends its outbox through the end. The channel only says when.
A job says how, in a subclass of `UeStation` and one of `NodeStation`.
"""

import json
import threading
import time
from collections import Counter
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.ends import ends_of
from edgebed_core.ends.base import MAX_NOTE_BYTES, End, EndSettings, Link, NodeEnd, UeEnd
from edgebed_core.ends.messages import (
    CloseSlot,
    GoOnAir,
    HandedOver,
    IgnoredCount,
    MeasuredRate,
    OpenSlot,
    ReachedNodes,
    StationStatus,
    UeRollCall,
    from_bytes,
    to_bytes,
)
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.messages import Inbox, Message, Outbox, Scan, objects
from edgebed_core.notes import NodeToUe, UeToNode
from edgebed_core.plugins import load_plugin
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
    best_gain: float  # the mean gain that a role is told of every candidate
    power_hook: str | None
    radio_s: float


class Station(Role):
    Settings = StationSettings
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


class UeStation(Station):
    end: UeEnd

    def __init__(self, settings: StationSettings, members: Members) -> None:
        self._hook = settings.power_hook and load_plugin(settings.power_hook, "power_hooks")
        super().__init__(settings, members)
        self._found = np.full(settings.candidates, -1)  # a node keeps its column while it stays a candidate
        self.node = np.empty(0, int)  # the candidates that the role has been told
        self._reachable: list[int] = []
        self._power_w: dict[int, float] = {}
        self._sending: threading.Thread | None = None
        self._error: Exception | None = None

    def decide(self, now: int, news: Outbox) -> Outbox:
        """`play` the role on `news` and on what there is to `receive`."""
        raise NotImplementedError

    def links(self, now: int) -> dict[int, Link]:
        """What goes on the air now, by node."""
        raise NotImplementedError

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        self._finish_sending()
        if GoOnAir in inbox:
            links = {node: link for node, link in self.links(now).items() if node in self._reachable}
            arguments = now, links, inbox[GoOnAir].start_s.item()
            self._sending = threading.Thread(target=self._transmit, args=arguments, daemon=True)
            self._sending.start()
        if UeRollCall in inbox:
            self._scan(inbox[UeRollCall].addresses[0])
            return [ReachedNodes(self.own(), self.own(), self._found[None])]
        if OpenSlot not in inbox:
            return []
        if not self._reachable:
            self._scan(inbox[OpenSlot].addresses[0])
        return self.decide(now, self._news(inbox[OpenSlot].node))

    def _scan(self, offered: str) -> None:
        """The best nodes that answer; with none, the macro station."""
        addresses = {int(node): address for node, address in json.loads(offered).items()}
        self._reachable = [node for node in dict.fromkeys(self.end.scan(addresses)) if node in addresses]
        best = [node for node in self._reachable if node != self.settings.macro][: len(self._found)] or self._reachable
        new = [node for node in best if node not in self._found]
        self._found = np.where(np.isin(self._found, best), self._found, -1)
        self._found[np.flatnonzero(self._found < 0)[: len(new)]] = new

    def _news(self, node: Array) -> Outbox:
        if np.array_equal(self.node, node[0]):
            return []
        self.node = node[0]
        return [Scan(self.own(), self.own(), node, np.where(node < 0, 0, self.settings.best_gain))]

    def _transmit(self, slot: int, links: dict[int, Link], start_s: float) -> None:
        try:
            power_w = {node: link.power_w for node, link in links.items()}
            if self._hook and power_w and power_w != self._power_w:
                self._power_w = power_w
                self._hook(self.members.indices[0], dict(power_w))
            time.sleep(min(max(0, start_s - time.time()), self.settings.end.slot_s))
            if time.time() < start_s + self.settings.end.transmit_s:  # or else it would disturb a later slot
                self.end.transmit(slot, links)
        except Exception as error:
            self._error = error

    def _finish_sending(self) -> None:
        if self._sending:
            end, radio_s = self.settings.end, self.settings.radio_s
            self._sending.join(end.slot_s + end.transmit_s + radio_s)
            if self._sending.is_alive():
                raise RunFailed(f"{self.name(0)}: its radio or power hook stalled for {radio_s:g} s")
        if self._error:
            raise self._error


class NodeStation(Station):
    end: NodeEnd

    def serve(self, now: int, rate_bps: Array) -> Outbox:
        """`play` the role on the rate measured from each UE, and `send` what it has for the UEs."""
        raise NotImplementedError

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        if not (close := inbox.get(CloseSlot)):
            return []
        rate_bps = self._checked(self.end.measure(now, close.start_s.item()))
        if self._cut:
            rate_bps[:] = 0
        measured = MeasuredRate(self.own(len(rate_bps)), np.arange(len(rate_bps)), rate_bps)
        return [measured, *self.serve(now, rate_bps)]

    def _checked(self, rates: dict[Any, Any]) -> Array:
        rate_bps = np.zeros(len(self.settings.end.keys))
        for ue, rate in rates.items():
            if ue not in self.settings.end.keys or rate < 0 or np.isinf(rate):
                raise RunFailed(f"{self.name(0)}: its radio measured {rate} bit/s from UE {ue!r}, which cannot be")
            rate_bps[ue] = rate
        return rate_bps

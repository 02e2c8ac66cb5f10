"""The station of a UE: it scans, has the role decide, and transmits at the start time."""

import json
import threading
import time
from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.ends.base import Link, UeEnd
from edgebed_core.ends.messages import (
    GoOnAir,
    OpenSlot,
    ReachedNodes,
    UeRollCall,
)
from edgebed_core.ends.station import Station, StationSettings
from edgebed_core.errors import RunFailed
from edgebed_core.messages import Inbox, Outbox, Scan
from edgebed_core.plugins import load_plugin
from edgebed_core.roles import Members

STALE_S = 2.0  # a UE that thaws does not send the slots that it has missed by more than this


class UeStation(Station):
    end: UeEnd

    def __init__(self, settings: StationSettings, members: Members) -> None:
        self._hook = settings.power_hook and load_plugin(settings.power_hook, "power_hooks")
        super().__init__(settings, members)
        self._found = np.full(settings.candidates, -1)  # a node keeps its column while it stays a candidate
        self.node = np.empty(0, int)  # the candidates that the role has been told
        self.reachable: list[int] = []
        self._links: dict[int, Link] = {}
        self._power_w: dict[int, float] = {}  # as the hook was last told
        self._busy: threading.Thread | None = None
        self._error: Exception | None = None

    def decide(self, now: int, news: Outbox) -> Outbox:
        """`play` the role on `news` and on what there is to `receive`."""
        raise NotImplementedError

    def links(self, outbox: Outbox) -> dict[int, Link]:
        """What the role has chosen to send, by node."""
        raise NotImplementedError

    def links_at(self, level: Array, bits: float = inf) -> dict[int, Link]:
        """The links of a `Transmit`."""
        used = zip(self.node.tolist(), level.ravel().tolist())
        return {node: Link(level * self.settings.level_w, bits) for node, level in used if level}

    def on_the_air(self, now: int) -> None:
        """Called when the choice of this slot really goes out."""

    def emit(self, slot: int, links: dict[int, Link]) -> None:
        """Called in the radio's thread, at the start time."""
        self.end.transmit(slot, links)

    def use(self, links: dict[int, Link]) -> None:
        """Make these the links of this slot."""
        self._links = links
        self._set_power({node: link.power_w for node, link in links.items()})

    def obey(self, now: int, inbox: Inbox) -> Outbox:
        self._finish()
        if UeRollCall in inbox:
            self._scan(inbox[UeRollCall].addresses[0])
            return [ReachedNodes(self.own(), self.own(), self._found[None])]
        if GoOnAir in inbox:
            self.on_the_air(now)
            self._begin(partial(self._transmit, now, inbox[GoOnAir].start_s.item()))
            return []
        if not self.reachable:
            self._scan(inbox[OpenSlot].addresses[0])
        outbox = self.decide(now, self._news(inbox[OpenSlot].node))
        self.use(self.links(outbox))
        return outbox

    def _scan(self, offered: str) -> None:
        """The best nodes that answer; with none, the macro station."""
        addresses = {int(node): address for node, address in json.loads(offered).items()}
        self.reachable = [node for node in dict.fromkeys(self.end.scan(addresses)) if node in addresses]
        best = [node for node in self.reachable if node != self.settings.macro][: len(self._found)] or self.reachable
        new = [node for node in best if node not in self._found]
        self._found = np.where(np.isin(self._found, best), self._found, -1)
        self._found[np.flatnonzero(self._found < 0)[: len(new)]] = new

    def _news(self, node: Array) -> Outbox:
        if np.array_equal(self.node, node[0]):
            return []
        self.node = node[0]
        return [Scan(self.own(), self.own(), node, np.where(node < 0, 0, self.settings.best_gain))]

    def _set_power(self, power_w: dict[int, float]) -> None:
        """The slot waits for the hook, since a command can take a tenth of a second."""
        if self._hook and power_w and power_w != self._power_w:
            self._power_w = power_w
            self._begin(partial(self._hook, self.members.indices[0], dict(power_w)))
            self._finish()

    def _transmit(self, slot: int, start_s: float) -> None:
        wait_s, slot_s = start_s - time.time(), self.settings.end.slot_s
        if wait_s > -max(slot_s, STALE_S):
            time.sleep(min(max(0, wait_s), slot_s))
            self.emit(slot, {node: link for node, link in self._links.items() if node in self.reachable})

    def _begin(self, call: Callable[[], object]) -> None:
        """In a thread, so that one that never returns can be left behind."""

        def work() -> None:
            try:
                call()
            except Exception as error:
                self._error = error

        self._busy = threading.Thread(target=work, name="radio", daemon=True)
        self._busy.start()

    def _finish(self) -> None:
        if self._busy:
            end, radio_s = self.settings.end, self.settings.radio_s
            self._busy.join(end.slot_s + end.transmit_s + radio_s)
            if self._busy.is_alive():
                raise RunFailed(f"{self.name(0)}: its radio or power hook stalled for {radio_s:g} s")
        if self._error:
            raise self._error

"""The check of a radio in two ends, with one UE and two nodes in this process."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from edgebed_channel.radios.base import failing_as
from edgebed_core.ends.base import MAX_NOTE_BYTES, MAX_PIECE_BYTES, EndSettings, Link, NodeEnd, RadioEnds, UeEnd
from edgebed_core.scenario import Scenario

TRIES = 3  # a real link may lose anything once


class EndsCheck:
    """Each check returns None, or the problem that it found."""

    def __init__(self, ends: type[RadioEnds], scenario: Scenario) -> None:
        self._ends, self._scenario = ends, scenario

    def checks(self) -> dict[str, Callable[[], str | None]]:
        checks: dict[str, Callable[[], str | None]] = {
            "only the link in use is measured": self._measures,
            "notes arrive whole and once, both ways": self._carries_notes,
            "a UE of another run is not heard": self._ignores_strangers,
        }
        if self._ends.carries_uploads():
            checks["an upload arrives unchanged, at its node alone"] = self._carries_uploads
        return checks

    def _settings(self, index: int, keys: list[str]) -> EndSettings:
        channel, grouping = self._scenario.channel, self._scenario.grouping
        times = {"slot_s": grouping.slot_s, "transmit_s": grouping.transmit_s}
        return EndSettings(
            index=index, max_bps=channel.max_bps, options=channel.options, keys=dict(enumerate(keys)), **times
        )

    @contextmanager
    def _opened(self, same_run: bool = True) -> Iterator[tuple[UeEnd, list[NodeEnd], list[int]]]:
        """The ends, and the nodes that the UE has found."""
        keys = [secrets.token_hex(32) for _ in range(4)]
        with failing_as("the radio failed"), ExitStack() as stack:
            ue = stack.enter_context(closing(self._ends.ue(self._settings(0, keys[:2] if same_run else keys[2:]))))
            nodes = [stack.enter_context(closing(self._ends.node(self._settings(n, [keys[n]])))) for n in range(2)]
            addresses = {index: node.address for index, node in enumerate(nodes)}
            patience_s = self._scenario.clock.radio_s if same_run else self._scenario.grouping.slot_s
            _poll(lambda: len(ue.scan(addresses)) == 2, patience_s)
            yield ue, nodes, ue.scan(addresses)

    def _slot(self, slot: int, ue: UeEnd, nodes: list[NodeEnd]) -> list[float]:
        """Send to node 0 alone. Returns the rate that each node measures."""
        start_s, grouping = time.time(), self._scenario.grouping
        ue.transmit(slot, {0: Link(grouping.budget_of(0))})
        time.sleep(max(0, start_s + grouping.slot_s - time.time()))
        return [node.measure(slot, start_s).get(0, 0.0) for node in nodes]

    def _measures(self) -> str | None:
        with self._opened() as (ue, nodes, found):
            if sorted(found) != [0, 1]:
                return f"of the nodes 0 and 1, its scan found {found}"
            for slot in range(TRIES):
                used_bps, idle_bps = self._slot(slot, ue, nodes)
                if idle_bps > 0:
                    return f"a node that was sent nothing measured {idle_bps:.4g} bit/s"
                if used_bps < 0 or used_bps > 1.05 * self._scenario.channel.max_bps:
                    return f"it measured {used_bps:.4g} bit/s, which is not from 0 to channel.max_bps"
                if used_bps > 0:
                    return None
        return f"it measured nothing in {TRIES} slots"

    def _carries_notes(self) -> str | None:
        with self._opened() as (ue, nodes, _):
            for way, sender, receiver in (("to the node", ue, nodes[0]), ("to the UE", nodes[0], ue)):
                notes = [secrets.token_bytes(size) for size in (1, 100, MAX_NOTE_BYTES)]
                for note in notes:
                    sender.send(0, note)
                time.sleep(self._scenario.grouping.slot_s)
                received = (_poll(receiver.receive, self._scenario.clock.radio_s) or []) + receiver.receive()
                if not received:
                    return f"no note came {way}"
                if len(set(received)) < len(received) or not set(received) <= {(0, note) for note in notes}:
                    return f"a note {way} came twice, changed, or under the wrong sender"
        return None

    def _carries_uploads(self) -> str | None:
        grouping = self._scenario.grouping
        pieces = {secrets.token_bytes(size) for size in (1, 100, MAX_PIECE_BYTES)}
        with self._opened() as (ue, nodes, found):
            missing, began_s = set(pieces), time.time()
            for _ in range(TRIES if 0 in found else 0):
                ue.upload(list(missing), {0: Link(grouping.budget_of(0))}, grouping.transmit_s)
                time.sleep(grouping.slot_s - grouping.transmit_s)
                if nodes[1].collect():
                    return "a piece reached a node to which it was not sent"
                for sender, piece, time_s in nodes[0].collect():
                    if sender != 0 or piece not in pieces or not began_s <= time_s <= time.time():
                        return "a piece came changed, under the wrong sender, or with a time that is not time.time()"
                    missing.discard(piece)
                if not missing:
                    return None
        return f"{len(missing)} of {len(pieces)} pieces did not come in {TRIES} slots"

    def _ignores_strangers(self) -> str | None:
        with self._opened(same_run=False) as (ue, nodes, found):
            ue.send(0, b"hello")
            rate_bps = self._slot(0, ue, nodes)[0] if 0 in found else 0.0
            if rate_bps > 0 or nodes[0].receive():
                return "a node took what a UE with other keys sent; sign with settings.keys"
        return None


def _poll(call: Callable[[], Any], within_s: float) -> Any:
    deadline = time.monotonic() + within_s
    while not (result := call()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result

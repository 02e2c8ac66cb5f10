"""The channel's part when UEs and nodes hold their own radios: it keeps the clock and the record.

    UEs scan | UEs decide | ....... on the air ....... | nodes measure, compute and report | UEs scan

It carries nothing from a UE to a node, and in the grouping job no feedback.
"""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from edgebed_channel.faults import NO_FAULTS, FaultState, Health
from edgebed_channel.router import NEVER, Permit, Router
from edgebed_channel.steps import Pause, Step
from edgebed_core.arrays import Array
from edgebed_core.ends.clock import ClockOffset
from edgebed_core.ends.messages import (
    CloseSlot,
    GoOnAir,
    HandedOver,
    IgnoredCount,
    MeasuredRate,
    MeasureSlot,
    NodeRollCall,
    OpenSlot,
    ReachedNodes,
    StationStatus,
    UeRollCall,
    from_bytes,
)
from edgebed_core.errors import RunFailed
from edgebed_core.messages import Message, RoleKind, objects
from edgebed_core.notes import NOTES
from edgebed_core.roles import indices_of, role_name
from edgebed_core.scenario import Scenario
from edgebed_core.wire.codec import Malformed

ROLL_CALLS = 5  # at least, to learn the clocks
LEAD_S = 0.02  # for word of a start to reach the UEs, and for the last datagrams to reach the nodes
CLOSE_AT, DECIDE_AT = 0.35, 0.6  # shares of the quiet time between two transmissions
LONGEST_PAUSE_S = 0.5  # Ctrl-C is taken between pauses
Steps = Generator[Step | Pause, Any, Any]
log = logging.getLogger(__name__)


class Stations:
    """Entities are indices here, since a real run has one seed."""

    def __init__(self, scenario: Scenario, router: Router, health: Health) -> None:
        self._scenario, self._router, self._health = scenario, router, health
        self._ues, self._nodes = np.arange(scenario.network.ues), np.arange(scenario.network.nodes + 1)
        self._quiet_s = scenario.grouping.slot_s - scenario.grouping.transmit_s
        self._clocks: dict[str, ClockOffset] = defaultdict(ClockOffset)
        self._addresses: dict[int, str] = {}
        self._offered = objects([])  # to each UE, as JSON
        self._recorded = {"ue": np.full(len(self._ues), -1), "node": np.full(len(self._nodes), -1)}
        self._steps = 0
        self._acted_in: dict[str, dict[int, int]] = {"ue": {}, "node": {}}  # the step in which roles acted, by slot
        self._unsure: list[int] = []  # the UEs that may not have heard of the latest start
        self.rate_bps = np.zeros((len(self._ues), len(self._nodes)))  # in the latest slot; NaN where unknown
        self.start_s = 0.0  # of the latest slot, on this host's time.time()
        self.candidates = np.full((len(self._ues), scenario.grouping.candidates), -1)  # replaced, never changed
        for note in NOTES.values():  # they go over the radio, and the channel's copy is only charged and recorded
            router.permits[note] = router.permits[note]._replace(due=lambda notes: np.full(len(notes), NEVER))

    def _permits(self, kind: RoleKind) -> dict[type[Message], Permit]:
        shared = {StationStatus: Permit(kind), IgnoredCount: Permit(kind), HandedOver: Permit(kind)}
        reached = Permit("ue", {"node": self.candidates.shape[1:]}, self._no_such_node)
        return shared | {ReachedNodes: reached, MeasuredRate: Permit("node", check=self._no_such_rate)}

    def _no_such_node(self, reached: ReachedNodes) -> dict[str, Array]:
        unknown: Array = (reached.node < -1) | (reached.node >= len(self._nodes))
        return {"malformed": np.count_nonzero(unknown, axis=1) > 0}

    def _no_such_rate(self, measured: MeasuredRate) -> dict[str, Array]:
        rate_bps = measured.rate_bps
        return {"malformed": ~np.isin(measured.receiver, self._ues) | (rate_bps < 0) | np.isinf(rate_bps)}

    def call_the_roll(self) -> Steps:
        """Learn the nodes' addresses and every clock, and wait until the UEs have found their candidates."""
        calls, deadline = 0, time.monotonic() + self._scenario.clock.radio_s
        while calls < ROLL_CALLS or ((self.candidates < 0).all() and time.monotonic() < deadline):
            yield from self._step("node", NodeRollCall(self._nodes, self._nodes), aside=True)
            yield from self.scan(NO_FAULTS, np.ones(len(self._ues), bool))
            calls += 1
            yield from self._pause(time.time() + LEAD_S)
        hint = "on another host than the UEs, a node needs --address, and its firewall must let UDP in"
        if (self.candidates < 0).all():
            raise RunFailed(f"no node answered any UE's probe (node-0 is at {self._addresses.get(0)}); {hint}")
        # With room for every node among the candidates, one that is nobody's is out of reach.
        if self._scenario.network.nodes <= self.candidates.shape[1]:
            for node in np.setdiff1d(self._nodes[:-1], self.candidates).tolist():
                log.warning("no UE reaches node-%d at %s; %s", node, self._addresses.get(node), hint)

    def scan(self, faults: FaultState, present: Array) -> Steps:
        """Update `candidates`. A node that is gone is not offered, nor is any node to a UE that is absent."""
        gone = indices_of(faults.gone, "node")
        offered = json.dumps({node: address for node, address in self._addresses.items() if node not in gone})
        self._offered = objects([offered if here else "{}" for here in present])
        sent = yield from self._step("ue", UeRollCall(self._ues, self._ues, self._offered), aside=True)
        candidates = self.candidates.copy()
        if reached := sent.messages.get(ReachedNodes):
            candidates[reached.sender] = reached.node
        if not np.array_equal(candidates, self.candidates):
            self.candidates = candidates

    def decide(self, faults: FaultState) -> Steps:
        """Returns what the UEs sent."""
        ues, cut = self._ues, np.isin(self._ues, indices_of(faults.cut, "ue"))
        order = OpenSlot(ues, ues, self._offered, self.candidates, self._recorded["ue"].copy(), cut)
        return (yield from self._step("ue", order))

    def instruct(self, order: Message) -> Steps:
        """Give some UEs' stations an order of the job's own."""
        yield from self._step("ue", order, aside=True)

    def transmit(self, ues: Array) -> Steps:
        """Put these UEs on the air, and wait until they are done."""
        grouping = self._scenario.grouping
        # A slot follows the last without drift, unless a role was slow or this host's clock was set.
        due_s, now_s = self.start_s + grouping.slot_s, time.time()
        self.start_s = due_s if now_s + LEAD_S < due_s < now_s + grouping.slot_s else now_s + LEAD_S
        started = yield from self._step("ue", GoOnAir(ues, ues, self._start_on("ue", ues)), aside=True)
        self._unsure = [*started.unanswered, *started.unreached]
        latest_s = max(self.start_s, time.time())  # a UE that heard late begins late
        yield from self._pause(latest_s + grouping.transmit_s + max(CLOSE_AT * self._quiet_s, LEAD_S))

    def measure(self, faults: FaultState, and_serve: bool = False) -> Steps:
        """Update `rate_bps`. Returns what the nodes sent."""
        order = MeasureSlot(self._nodes, self._nodes, self._start_on("node", self._nodes), self._cut_nodes(faults))
        if and_serve:
            self._router.post(order)
        sent = yield from (self.serve(faults) if and_serve else self._step("node", order, aside=True))
        self.rate_bps = np.full(self.rate_bps.shape, np.nan)
        if measured := sent.messages.get(MeasuredRate):
            self.rate_bps[measured.receiver, measured.sender] = measured.rate_bps
        self.rate_bps[self._unsure] = np.nan
        return sent

    def serve(self, faults: FaultState) -> Steps:
        """Have the nodes compute. Returns what they sent."""
        order = CloseSlot(self._nodes, self._nodes, self._recorded["node"].copy(), self._cut_nodes(faults))
        return (yield from self._step("node", order))

    def _cut_nodes(self, faults: FaultState) -> Array:
        return np.isin(self._nodes, indices_of(faults.cut, "node"))

    def await_reports(self) -> Steps:
        """Leave the nodes' reports time to reach the UEs."""
        due_s = self.start_s + self._scenario.grouping.transmit_s + DECIDE_AT * self._quiet_s
        yield from self._pause(max(due_s, time.time() + LEAD_S / 4))

    def clocks(self) -> dict[str, dict[str, float | None]]:
        """How far each role's clock is ahead of the channel's, and the most by which that can be wrong."""
        return {name: {"offset_s": each.offset_s, "error_s": each.error_s} for name, each in self._clocks.items()}

    def _start_on(self, kind: RoleKind, indices: Array) -> Array:
        return np.array([self.start_s + self._clocks[role_name(kind, index)].offset_s for index in indices.tolist()])

    def _pause(self, until_s: float) -> Steps:
        until = time.monotonic() + min(until_s - time.time(), self._scenario.grouping.slot_s + 2 * LEAD_S)
        while until - time.monotonic() > LONGEST_PAUSE_S:
            yield Pause(time.monotonic() + LONGEST_PAUSE_S)
        yield Pause(until)

    def _step(self, kind: RoleKind, order: Message, aside: bool = False) -> Steps:
        """A step `aside` is for the stations alone: their roles take no part in it."""
        router, deadline = self._router, None
        if self._scenario.clock.mode == "real-time":
            deadline = time.monotonic() + self._scenario.grouping.slot_s / 2
        router.permits |= self._permits(kind)
        asked_s = time.time()
        if aside:
            sent = yield from router.step_aside(order, deadline)
        else:
            router.post(order)
            sent = yield from router.step(kind, deadline=deadline)
        self._steps += 1
        if status := sent.messages.get(StationStatus):
            self._note_status(kind, status, asked_s, time.time())
        if ignored := sent.messages.get(IgnoredCount):
            for cause, count in zip(ignored.cause, ignored.count):
                self._health.dropped[cause[:100]] += int(count)
        if not aside:
            self._record(kind, sent.messages.get(HandedOver) or HandedOver.empty())
        return sent

    def _note_status(self, kind: RoleKind, status: StationStatus, asked_s: float, answered_s: float) -> None:
        for index, clock_s, address in zip(status.sender.tolist(), status.clock_s.tolist(), status.address):
            self._clocks[role_name(kind, index)].add(asked_s, clock_s, answered_s)
            if kind == "node":
                self._addresses[index] = address

    def _record(self, kind: RoleKind, heard: HandedOver) -> None:
        """Journal each inbox under the step in which its role got it, which is an earlier one if it comes late."""
        journal, recorded, now = self._router.journal, self._recorded[kind], self._router.now
        steps = self._acted_in[kind]
        steps[now] = self._steps
        for index, slot, inbox in zip(heard.sender.tolist(), heard.for_slot.tolist(), heard.inbox):
            if slot > recorded[index] and slot in steps:
                recorded[index] = slot
                if journal:
                    journal.add_received(slot, self._steps - steps[slot], self._inbox(inbox, kind, index))

    def _inbox(self, data: bytes, kind: RoleKind, index: int) -> Sequence[Message]:
        try:
            messages = from_bytes(data)
            if any(each.to != kind or (each.receiver != index).any() for each in messages):
                raise Malformed("malformed")
        except Malformed:
            self._health.dropped["malformed"] += 1
            return []
        return messages

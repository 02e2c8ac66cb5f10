"""What a task policy is shown, and what it can work out from that."""

from math import ceil, inf
from typing import Any, NamedTuple

from edgebed_core.scenario.base import Section
from edgebed_core.tasks.model import LOCAL, SLACK_S, Place, Task


class PolicySettings(Section):
    """What a policy is built with. It also offers `name`, `neighbours` and `log`."""

    ue: int
    cpu_hz: float
    capacitance: float
    slot_s: float
    transmit_s: float
    candidates: int  # the most that it can have
    links: int  # that it can use at once
    max_power_w: float
    bytes_per_slot: float  # of notes, toward each neighbour
    training: bool
    options: dict[str, Any]


class Waiting(NamedTuple):
    """A part in the radio's queue."""

    place: Place
    bits: float  # still to send
    due_s: float


class View(NamedTuple):
    """One UE's own state as a task arrives. It is a copy, so a policy may keep it."""

    settings: PolicySettings
    slot: int
    candidates: dict[int, float]  # each node's mean gain, the strongest first
    rate_bps: dict[int, float]  # to each candidate at full power: a running mean of the feedback
    node_s_per_cycle: dict[int, float]  # what a cycle has lately taken there, waiting included; 0 if unknown
    local_wait_s: float  # until its own CPU is free
    waiting: list[Waiting]  # oldest first

    def send_start_s(self, task: Task) -> dict[int, float]:
        """When the task's first bit would go to each candidate, from its arrival."""
        slot_start_s = self.slot * self.settings.slot_s
        waited_s = task.arrival_s - slot_start_s
        return {node: max(self._clock_s(air_s) - waited_s, 0.0) for node, air_s in self._turns(task).items()}

    def expected_latency_s(self, task: Task) -> dict[Place, float]:
        """On its own CPU and at each candidate, if the whole task went there and things stay as they have been."""
        settings = self.settings
        waited_s = task.arrival_s - self.slot * settings.slot_s
        latency_s: dict[Place, float] = {LOCAL: self.local_wait_s + task.cycles / settings.cpu_hz}
        for node, air_s in self._turns(task).items():
            rate_bps = self.rate_bps[node]
            uploaded_s = self._clock_s(air_s + task.bits / rate_bps) - waited_s if rate_bps else inf
            latency_s[node] = uploaded_s + task.cycles * self.node_s_per_cycle[node]
        return latency_s

    def _turns(self, task: Task) -> dict[int, float]:
        """The time on the air, from the start of this slot, that passes before each candidate's link is free.

        A link changes its node only at the start of a slot.
        """
        settings = self.settings
        slot_start_s = self.slot * settings.slot_s
        busy_s: dict[Place, float] = {}  # for each link in use, by its place
        for place, bits, due_s in self.waiting:
            rate_bps = self.rate_bps.get(place) if isinstance(place, int) else max(self.rate_bps.values(), default=0)
            if not rate_bps:
                continue
            if place not in busy_s:
                full = len(busy_s) == settings.links
                busy_s[place] = self._next_slot_s(busy_s.pop(min(busy_s, key=busy_s.__getitem__))) if full else 0.0
            dropped_s = self._air_s(due_s - slot_start_s)
            busy_s[place] = max(busy_s[place], min(busy_s[place] + bits / rate_bps, dropped_s))
        free_s = self._next_slot_s(min(busy_s.values())) if len(busy_s) == settings.links else 0.0
        ready_s = self._air_s(task.arrival_s - slot_start_s)
        return {node: max(busy_s.get(node, free_s), ready_s) for node in self.candidates}

    def _next_slot_s(self, air_s: float) -> float:
        return ceil((air_s - SLACK_S) / self.settings.transmit_s) * self.settings.transmit_s

    def _air_s(self, clock_s: float) -> float:
        slots, rest_s = divmod(clock_s, self.settings.slot_s)
        return slots * self.settings.transmit_s + min(rest_s, self.settings.transmit_s)

    def _clock_s(self, air_s: float) -> float:
        slots, rest_s = divmod(air_s, self.settings.transmit_s)
        return slots * self.settings.slot_s + rest_s

"""What is wrong with each role at any moment: by the scenario's script, or by accident."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.messages import RoleKind
from edgebed_core.roles import indices_of
from edgebed_core.scenario import Scenario
from edgebed_core.streams import derive

ABSENCES = ("kill", "freeze", "cut-off")


class FaultState(NamedTuple):
    """The roles that are not simply working, by name."""

    asleep: Set[str] = frozenset()  # killed or frozen: they do nothing
    cut: Set[str] = frozenset()  # running, but nothing of theirs gets through
    gone: Set[str] = frozenset()  # asleep, or cut off for more than a moment: a scan does not find them
    restarted: Set[str] = frozenset()
    delays: Mapping[str, int] = {}  # slots for which what passes through them is held

    @property
    def away(self) -> Set[str]:
        return self.asleep | self.cut

    def delay_slots(self, kind: RoleKind, index: Array) -> Array:
        """The delay at each of these UEs or nodes."""
        slots = np.zeros(index.shape, np.int64)
        for name, held in self.delays.items():
            slots[np.isin(index, indices_of([name], kind))] = held
        return slots


NO_FAULTS = FaultState()


class Span(NamedTuple):
    kind: str
    role: str
    start: int
    end: float
    probability: float
    delay_slots: int


class FaultSchedule:
    def __init__(self, scenario: Scenario) -> None:
        self._seed = scenario.seed
        faults = [(scenario.macro if fault.role == "macro" else fault.role, fault) for fault in scenario.faults]
        self._restarts = {(role, fault.slot) for role, fault in faults if fault.kind == "restart"}
        self._restarts |= {(role, f.slot + f.slots) for role, f in faults if f.kind == "kill" and f.slots}
        self.spans = []
        for role, fault in faults:
            end = fault.slot if fault.kind == "restart" else fault.slot + (fault.slots or inf)
            if fault.kind in ("kill", "freeze"):
                end = min([end, *(slot for name, slot in self._restarts if name == role and slot > fault.slot)])
            self.spans.append(Span(fault.kind, role, fault.slot, end, fault.probability, fault.delay_slots))
        self.roles = {span.role for span in self.spans}
        self.longest_delay = max((span.delay_slots for span in self.spans if span.kind == "delay"), default=0)

    def at(self, slot: int, previous: int, draw: str | int) -> FaultState:
        """The state at `slot`, with any restart since `previous`. `draw` labels this moment's random drops."""
        if not self.spans:
            return NO_FAULTS
        active = [span for span in self.spans if span.start <= slot < span.end]
        asleep = {span.role for span in active if span.kind in ("kill", "freeze")}
        cut = {span.role for span in active if span.kind == "cut-off"}
        dropped = {
            span.role
            for span in active
            if span.kind == "drop" and derive(self._seed, "drop", span.role, draw) < span.probability * 2**63
        }
        restarted = {role for role, at in self._restarts if previous < at <= slot}
        by_length = sorted(active, key=lambda span: span.delay_slots)  # of two at one role, the longer holds
        delays = {span.role: span.delay_slots for span in by_length if span.kind == "delay"}
        return FaultState(asleep, cut | dropped, asleep | cut, restarted, delays)

    def listed(self, slots: int) -> list[dict[str, Any]]:
        """The faults that began within `slots`, for the summary."""
        return [
            {"role": s.role, "cause": s.kind, "from_slot": s.start, "to_slot": s.end if s.end < slots else None}
            for s in self.spans
            if s.start < slots
        ]


@dataclass
class Health:
    """What really went wrong in a run. The engine and the routers write it; jobs and the summary read it."""

    slot: int = 0  # at which an absence is noted
    missing: set[str] = field(default_factory=set)
    restarts: list[str] = field(default_factory=list)  # every one so far
    absences: list[dict[str, Any]] = field(default_factory=list)
    late: Counter[str] = field(default_factory=Counter)  # deadlines missed, by role
    dropped: Counter[str] = field(default_factory=Counter)  # messages refused, by cause

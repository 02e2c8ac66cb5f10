"""The faults that a scenario schedules, as the state of each role at any slot."""

from collections.abc import Set
from typing import Any, NamedTuple

from edgebed_core.scenario import Scenario
from edgebed_core.streams import derive


class Trouble(NamedTuple):
    """The roles that are not simply working."""

    asleep: Set[str] = frozenset()  # killed or frozen: they do nothing
    cut: Set[str] = frozenset()  # running, but nothing of theirs gets through
    gone: Set[str] = frozenset()  # asleep, or cut off for more than a moment: a scan does not find them
    restarted: Set[str] = frozenset()
    delays: tuple[tuple[str, int], ...] = ()

    @property
    def away(self) -> Set[str]:
        return self.asleep | self.cut


CALM = Trouble()


class Span(NamedTuple):
    kind: str
    role: str
    start: int
    end: float
    probability: float
    delay_slots: int


class Faults:
    def __init__(self, scenario: Scenario) -> None:
        self._seed, self._slots = scenario.seed, scenario.slots
        faults = [(scenario.macro if fault.role == "macro" else fault.role, fault) for fault in scenario.faults]
        self._restarts = {(role, fault.slot) for role, fault in faults if fault.kind == "restart"}
        self._restarts |= {(role, f.slot + f.slots) for role, f in faults if f.kind == "kill" and f.slots}
        self.spans = []
        for role, fault in faults:
            end = fault.slot + (0 if fault.kind == "restart" else fault.slots or float("inf"))
            if fault.kind in ("kill", "freeze"):
                end = min([end, *(slot for name, slot in self._restarts if name == role and slot > fault.slot)])
            self.spans.append(Span(fault.kind, role, fault.slot, end, fault.probability, fault.delay_slots))
        self.roles = {span.role for span in self.spans}
        self.longest_delay = max((span.delay_slots for span in self.spans if span.kind == "delay"), default=0)

    def at(self, slot: int, previous: int, draw: str | int) -> Trouble:
        """The state at `slot`, with any restart since `previous`. `draw` labels this moment's random drops."""
        active = [span for span in self.spans if span.start <= slot < span.end]
        restarted = {role for role, at in self._restarts if previous < at <= slot}
        if not (active or restarted):
            return CALM
        asleep = {span.role for span in active if span.kind in ("kill", "freeze")}
        cut = {span.role for span in active if span.kind == "cut-off"}
        dropped = {
            span.role
            for span in active
            if span.kind == "drop" and derive(self._seed, "drop", span.role, draw) < span.probability * 2**63
        }
        delays = tuple((span.role, span.delay_slots) for span in active if span.kind == "delay")
        return Trouble(asleep, cut | dropped, asleep | cut, restarted, delays)

    def listed(self, slots: int) -> list[dict[str, Any]]:
        """The faults that began within `slots`, for the summary."""
        return [
            {"role": s.role, "cause": s.kind, "from_slot": s.start, "to_slot": s.end if s.end < slots else None}
            for s in self.spans
            if s.start < slots
        ]


def numbers(roles: Set[str], kind: str) -> list[int]:
    """The indices of the roles of one kind, such as 3 for `ue-3`."""
    return [int(role[len(kind) + 1 :]) for role in roles if role.startswith(kind)]

"""A task, where it can be placed, and what comes of it. Times are model seconds from the start of the run."""

from typing import Final, NamedTuple

LOCAL: Final = "local"
GROUP: Final = "group"
Place = int | str  # a node's number, LOCAL or GROUP

SLACK_S = 1e-9  # times that differ by rounding alone are equal
WHOLE = 1 - 1e-9  # of a task's bits: its pieces add up to this much, whatever the rounding


class Task(NamedTuple):
    id: int  # counts this UE's tasks, from 0
    arrival_s: float
    bits: float
    cycles: float
    deadline_s: float  # from its arrival

    @property
    def due_s(self) -> float:
        """The moment at which it is dropped."""
        return self.arrival_s + self.deadline_s


class TaskResult(NamedTuple):
    done: bool
    latency_s: float | None  # None if it was missed
    energy_j: float
    shares: dict[Place, float]  # where it was placed


def place_name(place: Place) -> str:
    return place if isinstance(place, str) else f"node-{place}"

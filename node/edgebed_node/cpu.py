"""One node's CPU in continuous time. It never idles while work waits, and drops work at its deadline."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgebed_core.tasks.model import SLACK_S
from edgebed_node.policies import Work


@dataclass(slots=True)
class Held:
    """An upload. Its policy is shown a `Work` instead, so nothing that the policy does to that counts."""

    ue: int
    task: int
    bits: float
    cycles: float
    arrived_s: float
    due_s: float
    left: float  # cycles


class Ended(NamedTuple):
    held: Held
    time_s: float
    done: bool


class Cpu:
    def __init__(
        self, hz: float, admits: Callable[[Work], bool], shares: Callable[[Sequence[Work]], dict[Work, float]]
    ) -> None:
        self._hz, self._admits, self._shares = hz, admits, shares
        self.queue: dict[Work, Held] = {}  # oldest first
        self.computed_cycles = 0.0  # in the last `run`

    def run(self, start_s: float, end_s: float, arrivals: Iterable[Held]) -> Iterator[Ended]:
        """Go from one arrival, finish or deadline to the next, and yield what is finished, refused or dropped."""
        coming, time_s = deque(sorted(arrivals, key=lambda held: held.arrived_s)), start_s
        self.computed_cycles = 0.0
        while True:
            while coming and min(coming[0].arrived_s, end_s) <= time_s:
                yield from self._take(coming.popleft())
            for work in [work for work, held in self.queue.items() if held.due_s <= time_s + SLACK_S]:
                yield Ended(self.queue.pop(work), time_s, False)
            if time_s >= end_s:
                return
            stop_s = min(coming[0].arrived_s, end_s) if coming else end_s
            if self.queue:
                stop_s, finished = self._compute(time_s, min(stop_s, *[held.due_s for held in self.queue.values()]))
                yield from finished
            time_s = stop_s

    def _take(self, held: Held) -> Iterator[Ended]:
        work = Work(held.ue, held.bits, held.cycles, held.arrived_s, held.due_s)
        if not self._admits(work):
            yield Ended(held, held.arrived_s, False)
        elif not held.cycles:
            yield Ended(held, held.arrived_s, True)
        else:
            self.queue[work] = held

    def _compute(self, time_s: float, stop_s: float) -> tuple[float, list[Ended]]:
        """Work until `stop_s`, or until something is finished. Returns the time then, and what was finished."""
        hz = {work: share * self._hz for work, share in self._shares(list(self.queue)).items()}
        finish_s = {work: time_s + self.queue[work].left / rate for work, rate in hz.items()}
        stop_s, finished = min(stop_s, *finish_s.values()), []
        for work, rate in hz.items():
            held = self.queue[work]
            cycles = held.left if finish_s[work] <= stop_s + SLACK_S else min(rate * (stop_s - time_s), held.left)
            self.computed_cycles += cycles
            work.cycles = held.left = held.left - cycles
            if not held.left:
                finished.append(Ended(self.queue.pop(work), stop_s, True))
        return stop_s, finished

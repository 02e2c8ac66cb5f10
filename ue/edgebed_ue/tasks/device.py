"""One UE's tasks, from their arrival to their result."""

from collections.abc import Callable
from dataclasses import dataclass, field

from edgebed_core.tasks.model import LOCAL, SLACK_S, WHOLE, Place, Task, TaskResult
from edgebed_ue.tasks.queues import LocalCpu, SendQueue, TaskPart
from edgebed_ue.tasks.view import PolicySettings, View, Waiting

NEWEST = 0.2  # the weight of a node's latest result
FADING = 0.99  # of what is known of each node, with each task; so a node that was slow is tried again


@dataclass(slots=True)
class OpenTask:
    task: Task
    shares: dict[Place, float]
    returned_bits: float = 0.0
    finished_s: float = 0.0  # of the latest part
    energy_j: float = 0.0
    at_nodes: dict[int, tuple[float, float]] = field(default_factory=dict)  # when a part got there, and its cycles


class Device:
    def __init__(self, settings: PolicySettings, closed: Callable[[Task, TaskResult], None]) -> None:
        """`closed` is called for each task as it is done or missed."""
        self.settings = settings
        self.cpu, self.radio = LocalCpu(settings.cpu_hz), SendQueue()
        self.open: dict[int, OpenTask] = {}
        self.candidates: dict[int, float] = {}  # mean gains, the strongest first
        self.column: dict[int, int] = {}
        self._s_per_cycle: dict[int, float] = {}
        self._closed = closed

    def rescan(self, nodes: list[int], mean_gains: list[float]) -> None:
        self.column = {node: column for column, node in enumerate(nodes) if node >= 0}
        strongest_first = sorted(self.column, key=lambda node: -mean_gains[self.column[node]])
        self.candidates = {node: mean_gains[self.column[node]] for node in strongest_first}
        self._s_per_cycle = {node: self._s_per_cycle.get(node, 0.0) for node in self.candidates}

    def view(self, slot: int, task: Task, rate_bps: list[float]) -> View:
        """`rate_bps` is by column."""
        return View(
            self.settings,
            slot,
            self.candidates.copy(),
            {node: rate_bps[column] for node, column in self.column.items()},
            self._s_per_cycle.copy(),
            max(self.cpu.free_s(slot * self.settings.slot_s) - task.arrival_s, 0.0),
            [Waiting(part.place, part.left, part.due_s) for part in self.radio.parts.values()],
        )

    def accept(self, task: Task, shares: dict[Place, float]) -> None:
        self.open[task.id] = OpenTask(task, shares)
        self._s_per_cycle = {node: FADING * seconds for node, seconds in self._s_per_cycle.items()}
        for place, share in shares.items():
            bits, cycles = share * task.bits, share * task.cycles
            if place == LOCAL:
                self.cpu.parts.append(TaskPart(task.id, place, bits, cycles, task.arrival_s, task.due_s, cycles))
            else:
                self.radio.add(TaskPart(task.id, place, bits, cycles, task.arrival_s, task.due_s, bits))

    def carried(self, task: int, place: Place, bits: float, start_s: float, end_s: float, energy_j: float) -> None:
        if held := self.open.get(task):
            held.energy_j += energy_j
            part = self.radio.carried(task, place, bits, start_s)
            if part and isinstance(place, int):
                held.at_nodes[place] = end_s, part.cycles

    def computed(self, part: TaskPart, cycles: float, finished_s: float) -> None:
        """Its own CPU has spent these cycles. `finished_s` is NaN if the part needs more."""
        if held := self.open.get(part.task):
            held.energy_j += self.settings.capacitance * self.cpu.hz**2 * cycles
            if finished_s >= 0:
                self._finished(held, part.bits, finished_s)

    def returned(self, node: int, task: int, bits: float, cycles: float, arrived_s: float, finished_s: float) -> None:
        if held := self.open.get(task):
            held.at_nodes.pop(node, None)
            self._time_node(node, finished_s - arrived_s, cycles)
            if finished_s <= held.task.due_s + 2 * SLACK_S:
                self._finished(held, bits, finished_s)

    def expire(self, task: int) -> None:
        """Drop a task at its deadline, if it is still open."""
        if held := self.open.get(task):
            for place in held.shares:
                self.radio.parts.pop((task, place), None)
            for node, (arrived_s, cycles) in held.at_nodes.items():
                # It would have taken longer than it was given, but nobody knows how much.
                if held.task.due_s - arrived_s > cycles * self._s_per_cycle.get(node, 0.0):
                    self._time_node(node, 2 * (held.task.due_s - arrived_s), cycles)
            self._close(held, None)

    def _time_node(self, node: int, taken_s: float, cycles: float) -> None:
        if cycles and node in self._s_per_cycle:
            before = self._s_per_cycle[node] or taken_s / cycles
            self._s_per_cycle[node] = before + NEWEST * (taken_s / cycles - before)

    def _finished(self, held: OpenTask, bits: float, finished_s: float) -> None:
        held.returned_bits += bits
        held.finished_s = max(held.finished_s, finished_s)
        if held.returned_bits >= WHOLE * held.task.bits:
            self._close(held, min(held.finished_s - held.task.arrival_s, held.task.deadline_s))

    def _close(self, held: OpenTask, latency_s: float | None) -> None:
        del self.open[held.task.id]
        self._closed(held.task, TaskResult(latency_s is not None, latency_s, held.energy_j, held.shares))

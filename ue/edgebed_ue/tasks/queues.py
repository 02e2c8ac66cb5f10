"""A UE's two queues: for its own CPU, and for its radio."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import nan

from edgebed_core.tasks.model import GROUP, SLACK_S, Place


@dataclass(slots=True, eq=False)
class TaskPart:
    """The share of a task that has one place."""

    task: int
    place: Place
    bits: float
    cycles: float
    ready_s: float
    due_s: float
    left: float  # cycles on the CPU, bits on the radio


class LocalCpu:
    """First in, first out. A part is dropped at its deadline."""

    def __init__(self, hz: float) -> None:
        self.hz = hz
        self.parts: deque[TaskPart] = deque()

    def run(self, start_s: float, end_s: float) -> Iterator[tuple[TaskPart, float, float]]:
        """Yield each part that it works on, with the cycles spent and when it was finished, or NaN."""
        time_s, parts = start_s, self.parts
        while parts:
            part = parts[0]
            time_s = max(time_s, part.ready_s)
            finish_s, stop_s = time_s + part.left / self.hz, min(part.due_s, end_s)
            if finish_s <= stop_s + SLACK_S:
                yield parts.popleft(), part.left, finish_s
                time_s = finish_s
                continue
            if stop_s > time_s:
                cycles = (stop_s - time_s) * self.hz
                part.left = max(part.left - cycles, 0.0)
                yield part, cycles, nan
                time_s = stop_s
            if part.due_s > end_s + SLACK_S:
                return
            parts.popleft()

    def free_s(self, start_s: float) -> float:
        """When it will have finished or dropped all that it holds, if it goes on from `start_s`."""
        time_s = start_s
        for part in self.parts:
            if part.due_s > time_s:
                time_s = min(max(time_s, part.ready_s) + part.left / self.hz, part.due_s)
        return time_s


class SendQueue:
    """The parts that wait for the radio, oldest first, by their task and place."""

    def __init__(self) -> None:
        self.parts: dict[tuple[int, Place], TaskPart] = {}

    def add(self, part: TaskPart) -> None:
        self.parts[part.task, part.place] = part

    def carried(self, task: int, place: Place, bits: float, start_s: float) -> TaskPart | None:
        """Take off what the radio has sent. Returns the part, if that was the last of it."""
        part = self.parts.get((task, place))
        if part is None:
            return None
        if part.left == part.bits:
            part.ready_s = start_s
        part.left -= bits
        return self.parts.pop((task, place)) if part.left <= 0 else None

    def next_parts(
        self, candidates: Mapping[int, float], links: int, end_s: float, most_bits: float
    ) -> dict[Place, list[TaskPart]]:
        """What to send in a slot whose air ends at `end_s`, by place.

        The oldest part decides. If it is on the group, the group has the slot. If not, the oldest parts' nodes
        have it, up to `links` of them. No link can carry more than `most_bits`, so no more is listed.
        """
        chosen: dict[Place, list[TaskPart]] = {}
        room_bits: dict[Place, float] = {}
        for part in self.parts.values():
            place = part.place
            if part.ready_s >= end_s:
                break
            if place not in chosen:
                if place == GROUP and candidates and not chosen:
                    links, most_bits = 1, most_bits * links
                elif len(chosen) == links or place not in candidates:
                    continue
                chosen[place], room_bits[place] = [], most_bits
            if room_bits[place] > 0:
                chosen[place].append(part)
                if part.due_s >= end_s:
                    room_bits[place] -= part.left
        return chosen

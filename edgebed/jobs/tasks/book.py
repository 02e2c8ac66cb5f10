"""The record of every task, kept from what the UEs, the radio and the nodes say that they did.

A task is done when the results of all its bits are back by its deadline. Anything else is a miss, so a task that
is lost with its UE or node needs nobody to report it.
"""

from collections import defaultdict
from typing import Any, TypeVar

import numpy as np

from edgebed.jobs.tasks.arrivals import Arrivals
from edgebed_core.arrays import Array
from edgebed_core.messages import Message
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.tasks import repeated
from edgebed_core.tasks.messages import Carried, NewTask, Placed, Processed, Returned, Spent
from edgebed_core.tasks.model import SLACK_S, WHOLE

Kind = TypeVar("Kind", bound=Message)
Entries = dict[str, Array]  # columns, with a row for each task
MOST_HELD = 100_000  # tasks of a run that are over, and wait for an earlier one
STAGES = ("radio_wait_s", "upload_s", "cpu_wait_s", "compute_s")
_BLANK: dict[str, Any] = {
    **dict.fromkeys(("sent_bits", "returned_bits", "local_cycles", "node_cycles", "radio_j"), 0.0),
    "place": None,
    "first_sent_s": np.inf,
    # Of the piece that ended last:
    "finished_slot": -1,
    "finished_s": -np.inf,
    "queued_s": np.nan,  # when it reached its CPU's queue
    "compute_s": np.nan,
}


class Book:
    """Its results do not depend on how often `close` is called."""

    def __init__(self, scenario: Scenario, runs: int, arrivals: Arrivals) -> None:
        tasks, network = scenario.tasks, scenario.network
        self._slot_s, self._runs, self._capacitance = scenario.grouping.slot_s, runs, tasks.capacitance
        self._ue_hz = np.repeat([repeated(tasks.local_cpu_hz, ue) for ue in range(network.ues)], runs)
        self._node_hz = np.repeat([repeated(tasks.node_cpu_hz, node) for node in range(network.nodes + 1)], runs)
        self._noted: dict[type[Message], list[tuple[int, Any]]] = defaultdict(list)
        self.unread_rows = 0
        # Each task is held back for the longest deadline, so that all come out in order, if memory allows.
        self._held_slots = min(arrivals.longest_deadline_s / self._slot_s + 1, MOST_HELD / arrivals.tasks_per_slot) // 1
        self._counted = np.zeros(runs, np.int64)
        self._open = self._entries(*self._take(NewTask))

    def note(self, slot: int, message: Message | None) -> None:
        """A `NewTask`, `Placed`, `Spent`, `Carried`, `Processed` or `Returned`."""
        if message:
            self._noted[type(message)].append((slot, message))
            self.unread_rows += len(message)

    def close(self, slots: int, final: bool) -> Entries:
        """The tasks whose outcome the first `slots` have settled, and if `final`, the others too."""
        new = self._entries(*self._take(NewTask))
        self._open = tasks = {name: np.concatenate([self._open[name], new[name]]) for name in new}
        self._read_notes()
        done = tasks["returned_bits"] >= WHOLE * tasks["bits"]
        never_placed = np.equal(tasks["place"], None)  # type: ignore[call-overload]
        closing_slot = np.select([never_placed, done], [tasks["slot"], tasks["finished_slot"]], tasks["last_slot"])
        settled = closing_slot < slots
        outcome = np.select([~settled, done & ~never_placed], ["unfinished", "done"], "missed")
        turn = np.maximum(np.minimum(closing_slot, slots), tasks["slot"] + self._held_slots)
        ready = (turn < slots) | final
        rows = np.flatnonzero(ready)[turn[ready].argsort(kind="stable")]
        self._open = {name: values[~ready] for name, values in tasks.items()}
        return self._finish({name: values[rows] for name, values in tasks.items()} | {"outcome": outcome[rows]})

    def _take(self, kind: type[Kind]) -> tuple[Array, Kind]:
        """Each row's slot, and the rows."""
        noted = self._noted.pop(kind, None) or [(0, kind.empty())]
        slots = np.repeat([slot for slot, _ in noted], [len(message) for _, message in noted])
        return slots, kind.join([message for _, message in noted])

    def _key(self, entity: Array, number: Array) -> Array:
        return number * len(self._ue_hz) + entity

    def _entries(self, slot: Array, new: NewTask) -> Entries:
        task = np.zeros(len(new), np.int64)
        for run in range(self._runs):
            own = np.flatnonzero(new.receiver % self._runs == run)
            task[own] = self._counted[run] + np.arange(len(own))
            self._counted[run] += len(own)
        last_slot = np.ceil((new.arrival_s + new.deadline_s - SLACK_S) / self._slot_s) - 1
        return {
            "key": self._key(new.receiver, new.task),
            "task": task,
            "entity": new.receiver,
            "slot": slot,
            "last_slot": np.maximum(last_slot, slot),
            **{name: getattr(new, name) for name in ("arrival_s", "bits", "cycles", "deadline_s")},
            **{name: np.full(len(new), blank) for name, blank in _BLANK.items()},
        }

    def _about_open_tasks(self, kind: type[Kind], by_key: Array) -> tuple[Array, Array, Kind]:
        """The rows of a kind that came before their task's deadline, with that task's row and their slot."""
        slot, message = self._take(kind)
        if not len(by_key):
            return slot[:0], slot[:0], kind.empty()
        key = self._key(message.receiver, message.task)  # type: ignore[attr-defined]
        row = by_key.take(self._open["key"].searchsorted(key, sorter=by_key), mode="clip")
        keep = (self._open["key"][row] == key) & (slot <= self._open["last_slot"][row])
        return row[keep], slot[keep], message.where(keep)

    def _read_notes(self) -> None:
        tasks, by_key, self.unread_rows = self._open, self._open["key"].argsort(), 0
        row, _, placed = self._about_open_tasks(Placed, by_key)
        tasks["place"][row] = placed.place

        row, _, carried = self._about_open_tasks(Carried, by_key)
        np.add.at(tasks["sent_bits"], row, carried.bits)
        np.add.at(tasks["radio_j"], row, carried.energy_j)
        np.minimum.at(tasks["first_sent_s"], row, carried.start_s)

        row, _, processed = self._about_open_tasks(Processed, by_key)
        np.add.at(tasks["node_cycles"], row, processed.cycles)

        row, slot, spent = self._about_open_tasks(Spent, by_key)
        np.add.at(tasks["local_cycles"], row, spent.cycles)
        ended = spent.finished_s >= 0
        row, slot, spent = row[ended], slot[ended], spent.where(ended)
        compute_s = tasks["local_cycles"][row] / self._ue_hz[spent.sender]
        self._pieces_ended(row, slot, spent.part_bits, np.full(len(row), np.nan), spent.finished_s, compute_s)

        row, slot, result = self._about_open_tasks(Returned, by_key)
        in_time = result.finished_s <= tasks["arrival_s"][row] + tasks["deadline_s"][row] + 2 * SLACK_S
        row, slot, result = row[in_time], slot[in_time], result.where(in_time)
        compute_s = result.cycles / self._node_hz[result.sender]
        self._pieces_ended(row, slot, result.bits, result.arrived_s, result.finished_s, compute_s)

    def _pieces_ended(
        self, row: Array, slot: Array, bits: Array, queued_s: Array, finished_s: Array, compute_s: Array
    ) -> None:
        """`queued_s` is NaN on the UE's own CPU."""
        tasks = self._open
        np.add.at(tasks["returned_bits"], row, bits)
        np.maximum.at(tasks["finished_slot"], row, slot)
        np.maximum.at(tasks["finished_s"], row, finished_s)
        last = finished_s == tasks["finished_s"][row]
        tasks["queued_s"][row[last]], tasks["compute_s"][row[last]] = queued_s[last], compute_s[last]

    def _finish(self, tasks: Entries) -> Entries:
        """Add the latency, its stages for the piece that ended last, and the energy."""
        done, arrival_s = tasks["outcome"] == "done", tasks["arrival_s"]
        latency_s = np.where(done, np.minimum(tasks["finished_s"] - arrival_s, tasks["deadline_s"]), np.nan)
        was_sent = ~np.isnan(tasks["queued_s"])
        radio_wait_s = np.where(was_sent, tasks["first_sent_s"] - arrival_s, 0.0)
        upload_s = np.where(was_sent, tasks["queued_s"] - tasks["first_sent_s"], 0.0)
        cpu_wait_s = latency_s - radio_wait_s - upload_s - tasks["compute_s"]
        stages = zip(STAGES, (radio_wait_s, upload_s, cpu_wait_s, tasks["compute_s"]))
        cpu_j = self._capacitance * self._ue_hz[tasks["entity"]] ** 2 * tasks["local_cycles"]
        return tasks | {
            "ue": tasks["entity"] // self._runs,
            "latency_s": latency_s,
            "energy_j": tasks["radio_j"] + cpu_j,
            **{name: np.where(done, np.maximum(values, 0.0), np.nan) for name, values in stages},
        }

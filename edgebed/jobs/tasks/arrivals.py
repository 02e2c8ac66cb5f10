"""The tasks that reach each UE. They depend on the seed or the table alone, and never on a policy."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.tasks import Spread, largest
from edgebed_core.streams import ue_streams
from edgebed_core.tasks.messages import NewTask
from edgebed_core.tasks.model import SLACK_S

BLOCK = 200_000  # tasks, or counts of them, that are drawn at once


def slot_of(time_s: Array, slot_s: float) -> Array:
    return np.floor((time_s + SLACK_S) / slot_s).astype(np.int64)


def drawn(spread: float | Spread, chance: Array) -> Array:
    """A value for each `chance` from 0 to 1."""
    if not isinstance(spread, Spread):
        return np.full(len(chance), spread)
    if spread.uniform:
        low, high = spread.uniform
        return low + chance * (high - low)
    assert spread.choice
    return np.take(spread.choice, (chance * len(spread.choice)).astype(int))


class Arrivals:
    """Call `at` for each slot in turn. Each UE reads its own streams in order, whatever the blocks' length."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._tasks, self._slot_s, self._runs = scenario.tasks, scenario.grouping.slot_s, len(seeds)
        ues = scenario.network.ues
        self._counts, self._sizes = ue_streams(seeds, ues, "task arrivals"), ue_streams(seeds, ues, "task sizes")
        self._mean = np.repeat([self._tasks.rate_of(ue) * self._slot_s for ue in range(ues)], len(seeds))
        self._block_slots = int(np.clip(BLOCK / np.maximum(self._mean, 1).sum(), 1, 1024))
        self._numbered = np.zeros(len(self._mean), np.int64)
        self._block, self._starts = NewTask.empty(), [0]
        self.longest_deadline_s, self.tasks_per_slot = (
            largest(self._tasks.deadline_s),
            max(self._mean[:: len(seeds)].sum(), 1),
        )
        self._table = None
        if self._tasks.file:
            from edgebed_core.inputs.tasks import read_tasks  # it brings pandas, which is slow to import

            self._table = read_tasks(scenario)
            self._table_slot = slot_of(self._table.arrival_s, self._slot_s)
            self.longest_deadline_s = float(np.max(self._table.sizes.get("deadline_s", self.longest_deadline_s)))
            self.tasks_per_slot = max(len(self._table_slot) / (np.ptp(self._table_slot) + 1), 1)

    def at(self, slot: int) -> NewTask:
        """In the order of their arrival, then of their UEs."""
        offset = slot % self._block_slots
        if offset == 0:
            self._fill(slot)
        return self._block.take(slice(self._starts[offset], self._starts[offset + 1]))

    def _fill(self, first: int) -> None:
        block = self._from_table(first) if self._table else self._poisson(first)
        self._block = block.sorted_by(block.arrival_s)
        slots = np.arange(first, first + self._block_slots + 1)
        self._starts = slot_of(self._block.arrival_s, self._slot_s).searchsorted(slots).tolist()

    def _poisson(self, first: int) -> NewTask:
        counts = np.array([each.poisson(mean, self._block_slots) for each, mean in zip(self._counts, self._mean)])
        entity, offset = (index.ravel().repeat(counts.ravel()) for index in np.indices(counts.shape))
        return self._tasks_at(entity, (first + offset) * self._slot_s)

    def _from_table(self, first: int) -> NewTask:
        """Every run of a batch gets the table's tasks. What the table leaves out is drawn."""
        table = self._table
        assert table
        rows = np.arange(*self._table_slot.searchsorted([first, first + self._block_slots]))
        entity = (table.ue[rows, None] * self._runs + np.arange(self._runs)).ravel()
        by_entity = entity.argsort(kind="stable")
        rows = rows.repeat(self._runs)[by_entity]
        given = {name: values[rows] for name, values in table.sizes.items()}
        return self._tasks_at(entity[by_entity], table.arrival_s[rows], **given)

    def _tasks_at(self, entity: Array, arrival_s: Array, **given: Array) -> NewTask:
        """`entity` is in order."""
        count = np.bincount(entity, minlength=len(self._mean))
        chances = np.concatenate([each.random((tasks, 3)) for each, tasks in zip(self._sizes, count.tolist())])
        number = self._numbered[entity] + np.arange(len(entity)) - entity.searchsorted(entity)
        self._numbered += count
        bits = given.get("bits", drawn(self._tasks.bits, chances[:, 0]))
        cycles_per_bit = given.get("cycles_per_bit", drawn(self._tasks.cycles_per_bit, chances[:, 1]))
        deadline_s = given.get("deadline_s", drawn(self._tasks.deadline_s, chances[:, 2]))
        return NewTask(entity, entity, number, arrival_s, bits, given.get("cycles", bits * cycles_per_bit), deadline_s)

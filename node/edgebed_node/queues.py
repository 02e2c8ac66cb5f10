"""The bounded queues of a batch of nodes: what each admits, and in what order it computes."""

from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival


class Work(NamedTuple):
    """A row for each arrival that a node holds, oldest first."""

    arrival: Arrival
    queue: Array  # the node's place in the batch
    admitted_in: Array  # the count of slots that the node had served by then
    admitted_bits: Array
    left_bits: Array


def share(available: Array, wanted: Array) -> Array:
    """How much of what is wanted can be had."""
    return np.divide(available, wanted, out=np.ones_like(wanted), where=wanted > available)


class Queues:
    def __init__(self, count: int, slot_bits: float, max_slots: int) -> None:
        self._count, self._slot_bits, self._max_slots = count, slot_bits, max_slots
        self._work = Work(Arrival.empty(), np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0))
        self._served = 0

    def totals(self, queue: Array, bits: Array) -> Array:
        return np.bincount(queue, bits, self._count).astype(float)

    def backlog(self) -> Array:
        return self._by_age()[0].cumsum(0)[-1]

    def _by_age(self) -> tuple[Array, Array]:
        """The bits that wait, as `[slot of admission, queue]` with the oldest first, and each row's place in that."""
        work = self._work
        turn = work.admitted_in - work.admitted_in.min(initial=self._served)
        cell, turns = turn * self._count + work.queue, turn.max(initial=0) + 1
        return np.bincount(cell, work.left_bits, turns * self._count).astype(float).reshape(turns, -1), cell

    def admit(self, arrival: Arrival, queue: Array) -> tuple[Array, Array]:
        """Take what fits, the same share of each arrival. Returns each node's bits received and dropped."""
        received = self.totals(queue, arrival.bits)
        room = np.maximum(self._slot_bits + self._max_slots * self._slot_bits - self.backlog(), 0)
        accepted = share(room, received)
        bits = arrival.bits * accepted[queue]
        new = (queue, np.full(len(queue), self._served), bits, bits)
        columns = map(np.concatenate, zip(self._work[1:], new))
        self._work = Work(Arrival.join([self._work.arrival, arrival]), *columns)
        return received, received * (1 - accepted)

    def compute(self) -> tuple[Work, Array]:
        """Serve one slot. Returns all the work that was held, as it is now, and the bits computed of each row."""
        spent_bits = self._first_in_first_out()
        work = self._work._replace(left_bits=self._work.left_bits - spent_bits)
        waiting = work.left_bits > 0
        self._work = Work(work.arrival.take(waiting), *(column[waiting] for column in work[1:]))
        self._served += 1
        return work, spent_bits

    def _first_in_first_out(self) -> Array:
        """Work that arrived in one slot shares what older work leaves, in proportion to its size."""
        need, cell = self._by_age()
        left_over = np.subtract.accumulate(np.vstack([np.full(self._count, self._slot_bits), need[:-1]]))
        return self._work.left_bits * share(np.maximum(left_over, 0), need).take(cell)

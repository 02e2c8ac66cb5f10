"""The bounded queues of a batch of nodes."""

from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival


class Waiting(NamedTuple):
    """A row for each arrival that a node holds, oldest first."""

    arrival: Arrival
    queue: Array  # the node's place in the batch
    admitted_in: Array  # the slot
    admitted_bits: Array
    left_bits: Array


def share(available: Array, wanted: Array) -> Array:
    """How much of what is wanted can be had."""
    return np.divide(available, wanted, out=np.ones_like(wanted), where=wanted > available)


class Queues:
    def __init__(self, count: int, slot_bits: float, max_slots: int) -> None:
        self._count, self._slot_bits, self._max_slots = count, slot_bits, max_slots
        self.waiting = Waiting(Arrival.empty(), np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0))

    def totals(self, queue: Array, bits: Array) -> Array:
        return np.bincount(queue, bits, self._count).astype(float)

    def backlog(self) -> Array:
        return self._by_age()[0].cumsum(0)[-1]

    def _by_age(self) -> tuple[Array, Array]:
        """The bits that wait, as `[slot of admission, queue]` with the oldest first, and each row's place in that."""
        waiting = self.waiting
        turn = np.cumsum(np.diff(waiting.admitted_in, prepend=waiting.admitted_in[:1]) > 0)
        cell, turns = turn * self._count + waiting.queue, turn.max(initial=0) + 1
        return np.bincount(cell, waiting.left_bits, turns * self._count).astype(float).reshape(turns, -1), cell

    def admit(self, slot: int, arrival: Arrival, queue: Array, wanted_bits: Array) -> Array:
        """Take what fits of the bits that are wanted, the same share of each row, and return that."""
        room = np.maximum(self._slot_bits + self._max_slots * self._slot_bits - self.backlog(), 0)
        bits = wanted_bits * share(room, self.totals(queue, wanted_bits))[queue]
        columns = map(np.concatenate, zip(self.waiting[1:], (queue, np.full(len(queue), slot), bits, bits)))
        self.waiting = Waiting(Arrival.join([self.waiting.arrival, arrival]), *columns)
        return bits

    def first_in_first_out(self) -> Array:
        """The bits of each row to compute. One slot's work shares what older work leaves, in proportion to size."""
        need, cell = self._by_age()
        left_over = np.subtract.accumulate(np.vstack([np.full(self._count, self._slot_bits), need[:-1]]))
        return self.waiting.left_bits * share(np.maximum(left_over, 0), need).take(cell)

    def spend(self, bits: Array) -> Waiting:
        """Compute so much of each row, and let go of the finished ones. Returns all the rows as they then are."""
        held = self.waiting._replace(left_bits=self.waiting.left_bits - bits)
        unfinished = held.left_bits > 0
        self.waiting = Waiting(held.arrival.take(unfinished), *(column[unfinished] for column in held[1:]))
        return held

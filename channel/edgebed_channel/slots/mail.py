"""Feedback on its way to the UEs: delayed, reordered or lost (sections 5.1 and 6.1)."""

from collections.abc import Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.streams import Draws, ue_streams
from edgebed_core.wire.messages import Feedback

NEVER = np.iinfo(np.int64).max


class Mail:
    """A ring of recent slots, `[slot % length, entity]`. What outstays the ring is lost."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], extra_slots: int) -> None:
        self._settings = settings = scenario.feedback
        shape = (extra_slots + 3 + settings.max_slots * (settings.delay != "none"), scenario.network.ues * len(seeds))
        links = (*shape, scenario.grouping.candidates, scenario.channel.bands)
        self._slot = np.zeros(shape[0], np.int64)
        self._due = np.full(shape, NEVER)
        self._level, self._rate, self._cycles = np.zeros(links, np.uint8), np.zeros(links), np.zeros(shape)
        # The queue that holds each link's work; -1 for none.
        self._queue = np.full(links[:3], -1) if settings.delay == "capacity" else None
        sampled = settings.delay == "exponential" or settings.loss
        self._draws = Draws(ue_streams(seeds, scenario.network.ues, "feedback"), (2,)) if sampled else None

    def post(self, slot: int, level: Array, rate_bps: Array, cycles: Array, due: Array, queue: Array | None) -> None:
        """`due` is the earliest tick that can carry each entity's feedback, before any sampled delay."""
        settings, at = self._settings, slot % len(self._slot)
        if self._draws:
            wait, luck = self._draws.next().T
            lost = (due == NEVER) | (luck < settings.loss)
            if settings.delay == "exponential":
                delay = np.minimum(np.rint(-settings.mean_slots * np.log(1 - wait)), settings.max_slots)
                due = due + delay.astype(np.int64)
            due = np.where(lost, NEVER, due)
        self._slot[at], self._due[at] = slot, due
        self._level[at], self._rate[at], self._cycles[at] = level, rate_bps, cycles
        if self._queue is not None:
            self._queue[at] = queue

    def lose(self, entities: Array) -> None:
        self._due[:, entities] = NEVER

    def lose_work(self, queues: Array) -> None:
        """The nodes of these queues have forgotten the work that waits there."""
        if self._queue is not None:
            self._due[np.isin(self._queue, queues).any(2)] = NEVER

    def deliver(self, now: int, oldest: Array, deaf: Array) -> tuple[Feedback, ...]:
        """What is due, oldest first, with at most one feedback for an entity in each item.

        Feedback waits until `oldest[queue]`, each queue's oldest unfinished slot, has passed its
        own. What is due to the `deaf` entities is lost.
        """
        due = self._due <= now
        if self._queue is not None:
            self._queue[oldest[self._queue] > self._slot[:, None, None]] = -1
            due &= self._queue.max(2) < 0
        self._due[due] = NEVER
        due[:, deaf] = False
        order = self._slot.argsort(kind="stable")
        rows, at = np.nonzero(due[order].T)
        at, turn = order[at], np.arange(len(rows)) - rows.searchsorted(rows)
        layers = [(at[pick], rows[pick]) for pick in (turn == each for each in range(turn.max(initial=-1) + 1))]
        return tuple(
            Feedback(r, self._slot[a], self._level[a, r], self._rate[a, r], self._cycles[a, r]) for a, r in layers
        )

"""Compute for a batch of nodes: elastic (section 3.3), or of fixed capacity behind a bounded queue (Eq. 28, 29)."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.settings import QueueSettings
from edgebed_core.wire.messages import Answer, Work


@dataclass
class _Arrival:
    sent: int
    link: Array
    queue: Array
    bits: Array  # still to compute


class Queues:
    """First in, first out by slot. Work that arrives together shares what there is in proportion to its size."""

    def __init__(self, settings: QueueSettings, count: int) -> None:
        self._settings, self._count = settings, count
        self._waiting: deque[_Arrival] = deque()
        self._slot = -1
        self._budget = np.zeros(count)

    def serve(self, work: Work) -> Answer:
        settings = self._settings
        if settings.slot_bits is None:
            return Answer(work.slot, work.sent, work.link, work.bits * settings.cycles_per_bit)
        if work.restart:
            self._waiting.clear()
        if work.slot != self._slot:
            self._slot, self._budget = work.slot, np.full(self._count, settings.slot_bits)

        room = np.maximum(self._budget + settings.max_slots * settings.slot_bits - self._backlog(), 0)
        accepted = self._share(room, self._total(work.queue, work.bits))
        self._waiting.append(_Arrival(work.sent, work.link, work.queue, work.bits * accepted[work.queue]))

        links, computed, total = [], [], np.zeros(self._count)
        oldest = np.full(self._count, np.inf)
        for arrival in self._waiting:
            need = self._total(arrival.queue, arrival.bits)
            share = self._share(self._budget, need)
            spent = np.minimum(need, self._budget)
            self._budget -= spent
            total += spent
            done = arrival.bits * share[arrival.queue]
            links.append(arrival.link)
            computed.append(done)
            left = arrival.bits > done
            arrival.link, arrival.queue = arrival.link[left], arrival.queue[left]
            arrival.bits = (arrival.bits - done)[left]
            oldest[arrival.queue] = np.minimum(oldest[arrival.queue], arrival.sent)
        self._waiting = deque(arrival for arrival in self._waiting if len(arrival.link))
        cycles = np.concatenate(computed) * settings.cycles_per_bit
        state = np.stack([accepted, oldest, total, self._backlog()], axis=1)
        return Answer(work.slot, work.sent, np.concatenate(links), cycles, state)

    def _total(self, queue: Array, bits: Array) -> Array:
        return np.bincount(queue, bits, self._count).astype(float, copy=False)

    def _backlog(self) -> Array:
        return sum((self._total(each.queue, each.bits) for each in self._waiting), np.zeros(self._count))

    @staticmethod
    def _share(available: Array, wanted: Array) -> Array:
        return np.divide(available, wanted, out=np.ones_like(wanted), where=wanted > available)

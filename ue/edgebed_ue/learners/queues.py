"""Algorithm 4's queues: for each entity and strategy, the feedback that waits, first in and first out."""

import numpy as np

from edgebed_core.arrays import Array

FREE = -1


class StrategyQueues:
    """An entity's queues share one row of places, each marked with its strategy and its time of arrival."""

    def __init__(self, entities: int, links: tuple[int, ...]) -> None:
        self._strategy = np.full((entities, 8), FREE, np.int32)
        fields = [("arrival", np.int64), ("slot", np.int64), ("quality", float, links), ("utility", float)]
        self._waiting = np.zeros(self._strategy.shape, fields)
        self._arrivals = 0

    def push(self, entity: Array, strategy: Array, slot: Array, quality: Array, utility: Array) -> None:
        """One feedback for each of these entities."""
        place = (self._strategy[entity] == FREE).argmax(axis=1)
        if (self._strategy[entity, place] != FREE).any():
            self._strategy = np.hstack([self._strategy, np.full_like(self._strategy, FREE)])
            self._waiting = np.hstack([self._waiting, self._waiting])
            place = (self._strategy[entity] == FREE).argmax(axis=1)
        self._arrivals += 1
        self._strategy[entity, place] = strategy
        for name, values in {"arrival": self._arrivals, "slot": slot, "quality": quality, "utility": utility}.items():
            self._waiting[name][entity, place] = values

    def pop(self, strategy: Array) -> tuple[Array, Array]:
        """The entities with feedback for their `strategy[entity]`, and the oldest of each, by the fields of `push`."""
        entity, place = np.divmod(np.flatnonzero(self._strategy == strategy[:, None].astype(np.int32)), self.width)
        oldest_first = self._waiting["arrival"][entity, place].argsort(kind="stable")
        served, first = np.unique(entity[oldest_first], return_index=True)
        heads = served, place[oldest_first[first]]
        self._strategy[heads] = FREE
        return served, self._waiting[heads]

    def clear(self, entities: Array) -> None:
        self._strategy[entities] = FREE

    @property
    def width(self) -> int:
        return self._strategy.shape[1]

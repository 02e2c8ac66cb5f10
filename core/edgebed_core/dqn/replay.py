"""Experience replay."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from edgebed_core.arrays import Array


class Replay:
    """The latest transitions. Each keyword names a field of a transition and gives its NumPy type."""

    def __init__(self, capacity: int, rng: np.random.Generator, **fields: Any) -> None:
        self._capacity, self._rng = capacity, rng
        self._columns = {name: np.zeros(capacity, dtype) for name, dtype in fields.items()}
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, **transition: Any) -> None:
        for name, column in self._columns.items():
            column[self.added % self._capacity] = transition[name]
        self.added += 1

    def sample(self, count: int) -> SimpleNamespace:
        rows = self._rng.integers(len(self), size=count)
        return SimpleNamespace(**{name: column.take(rows, axis=0) for name, column in self._columns.items()})

    def state(self) -> dict[str, Array]:
        columns = {f"replay.{name}": column[: len(self)] for name, column in self._columns.items()}
        return columns | {"replay_added": np.array(self.added)}

    def restore(self, arrays: dict[str, Array]) -> None:
        for name, column in self._columns.items():
            kept = arrays[f"replay.{name}"][: self._capacity]
            column[: len(kept)] = kept
        # A memory that has grown since it was saved goes on from its first empty row.
        self.added = max(int(arrays["replay_added"]), len(kept)) if len(kept) == self._capacity else len(kept)

"""The values that roles log: their table, and a curve and a figure for each name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from edgebed.jobs.base import Columns, Result
from edgebed.jobs.statistics import finite
from edgebed_core.arrays import Array
from edgebed_core.messages import Logged, RoleKind
from edgebed_core.roles import role_name

SCHEMA = pa.schema({"slot": pa.int64(), "role": pa.string(), "name": pa.string(), "value": pa.float64()})
POINTS = 250
Entries = Sequence[tuple[int, RoleKind, Logged]]


def logged_table(entries: Entries) -> Columns:
    """Of a single run, whose entities are its UEs and nodes."""
    logged = Logged.join([message for _, _, message in entries])
    return {
        "slot": np.repeat([slot for slot, _, _ in entries], [len(message) for _, _, message in entries]),
        "role": [role_name(kind, index) for _, kind, message in entries for index in message.sender.tolist()],
        "name": logged.name,
        "value": logged.value,
    }


class LoggedCurves:
    """The mean of each name over the roles that log it, in each stretch of slots."""

    def __init__(self, slots: int, runs: int) -> None:
        self._runs, self._stride = runs, -(-slots // POINTS)
        self._sums: dict[str, Array] = {}  # [(total, count), run, point]

    def add(self, entries: Entries) -> None:
        for slot, _, logged in entries:
            point = min(slot // self._stride, POINTS - 1)
            for run, name, value in zip((logged.sender % self._runs).tolist(), logged.name, logged.value.tolist()):
                if name not in self._sums:
                    self._sums[name] = np.zeros((2, self._runs, POINTS))
                self._sums[name][0, run, point] += value
                self._sums[name][1, run, point] += 1

    def result(self, run: int) -> Result:
        """The figure of a name is its mean over the last fifth of its curve."""
        figures: dict[str, Any] = {}
        curves: dict[str, Any] = {}
        for name, sums in sorted(self._sums.items()):
            points = np.flatnonzero(sums[1, run])
            if len(points):
                total, count = sums[:, run, points]
                last = max(1, len(points) // 5)
                figures[name] = finite(total[-last:].sum() / count[-last:].sum())
                curves[name] = {"slot": (points * self._stride).tolist(), "value": finite(total / count)}
        return Result({"metrics": figures}, {"metrics": curves})

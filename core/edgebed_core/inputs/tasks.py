"""A table of tasks: when each reaches which UE, and what else is known of it."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs.formats import File
from edgebed_core.inputs.labels import read_labels
from edgebed_core.inputs.tables import Table, first_known
from edgebed_core.inputs.times import seconds, time_columns
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import MAX_ENTITIES

_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0}
_BITS = {"bits": 1.0, "bit": 1.0, "kbit": 1e3, "kbits": 1e3, "mbit": 1e6, "mbits": 1e6, "bytes": 8.0}
_BITS |= {"kbytes": 8e3, "mbytes": 8e6, "kib": 8.0 * 2**10, "mib": 8.0 * 2**20}
_CYCLES = {"cycles": 1.0, "megacycles": 1e6, "mcycles": 1e6, "gigacycles": 1e9, "gcycles": 1e9}


def _spelled(words: tuple[str, ...], units: dict[str, float]) -> dict[str, float]:
    return {word + unit: factor for word in words for unit, factor in units.items()}


# For each of our columns, its plain names with their worth in our unit.
_NAMES = {
    "time": _spelled(("arrival", "arrivaltime", "release", "releasetime", "time", "t"), _SECONDS),
    "bits": _spelled(("", "size", "tasksize", "data", "datasize", "input", "inputsize"), _BITS),
    "cycles": _spelled(("", "cpu", "work", "workload"), _CYCLES),
    "cycles_per_bit": {"cyclesperbit": 1.0, "cyclesbit": 1.0, "density": 1.0},
    "deadline_s": _spelled(("deadline", "relativedeadline", "maxlatency", "maxdelay"), _SECONDS),
    "ue": _spelled(("ue", "user", "device", "client", "vehicle"), {"": 1.0, "id": 1.0, "name": 1.0}),
}
_LIKE = {"bits": "size|byte|bit", "cycles": "cycle|workload", "deadline_s": "deadline"}
_CLOCK_TIME_S = 1e7  # a later first arrival is a time of day or of the calendar, and not one of the run
NEEDS = "arrival_s and ue"


class TaskTable(NamedTuple):
    """In the order of arrival."""

    arrival_s: Array
    ue: Array
    by_name: bool  # the UEs were numbered in the order of their names
    sizes: dict[str, Array]  # those of bits, cycles, cycles_per_bit and deadline_s that it has


def read_tasks(scenario: Scenario) -> TaskTable:
    assert scenario.tasks.file
    return _read(File.at(scenario.tasks.file), scenario.grouping.slot_s)


@lru_cache(1)
def _read(file: File, slot_s: float) -> TaskTable:
    def pick(names: list[str]) -> dict[str, str] | None:
        found = time_columns(names) | first_known(names, {ours: list(known) for ours, known in _NAMES.items()})
        if not {"time", "ue"} <= found.keys():
            return None
        for ours, pattern in _LIKE.items():
            unread = [name for name in names if re.search(pattern, name) and name not in found.values()]
            if unread and ours not in found and not (ours == "cycles" and "cycles_per_bit" in found):
                raise BadInput(f"{file.path}: the unit of the column {unread[0]} is not clear; name it {ours}")
        return found

    table = Table(file.path, pick, NEEDS)
    arrival_s, (ue, by_name) = _arrival_s(table, slot_s), _ues(table)
    order = arrival_s.argsort(kind="stable")
    given = [name for name in ("bits", "cycles", "cycles_per_bit", "deadline_s") if name in table.names]
    return TaskTable(arrival_s[order], ue[order], by_name, {name: _sizes(table, name)[order] for name in given})


def _arrival_s(table: Table, slot_s: float) -> Array:
    """Seconds and slots count from the start of the run. Dates and Unix times count from the first task."""
    name, cells = table.names["time"], table.series("time")
    unit_s = slot_s if name == "slot" else _NAMES["time"].get(name)
    if unit_s and cells.dtype.kind not in "Mm" and not re.search(r"\d[-:/]\d|\.\d+\.", str(cells.iloc[0])):
        time_s = table.numbers("time") * unit_s
        table.require((time_s >= 0) & (time_s < np.inf), "time", "a number that is not negative")
        if time_s.min() < _CLOCK_TIME_S:
            return time_s
        if unit_s != 1:
            return time_s - time_s.min()
    return seconds(table, slot_s)


def _ues(table: Table) -> tuple[Array, bool]:
    """Numbers, or names such as ue-3, are UEs' own. Other names are numbered from 0 in their natural order."""
    labels = read_labels(table, "ue", numbers=True)
    numbered = [re.fullmatch(r"(?:ue-)?(\d{1,9})", name) for name in labels.names]
    numbers = [int(match[1]) for match in numbered if match]
    if len(numbers) == len(numbered) and max(numbers) < MAX_ENTITIES:
        return np.array(numbers)[labels.place], False
    return labels.place, True


def _sizes(table: Table, column: str) -> Array:
    values = table.numbers(column) * _NAMES[column][table.names[column]]
    table.require((values >= 1e-40) & (values <= 1e30), column, "a number above 0")
    return values

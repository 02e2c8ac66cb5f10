"""Names for a sweep's keys, values and columns, in words that are fit for a paper."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from edgebed.report.jobs import JOBS, headlines_of
from edgebed.report.words import Curve, Measure, listed

KEYS = {
    "slots": "Number of slots",
    "network.ues": "Number of UEs",
    "network.nodes": "Number of nodes",
    "network.area_m": "Side of the area",
    "network.speed_mps": "UE speed",
    "channel.bands": "Number of bands",
    "channel.reuse": "Reuse factor",
    "channel.rician_k": "Rician factor",
    "channel.correlation": "Fading correlation",
    "grouping.awake": "Chance of waking in a slot",
    "feedback.delay": "Feedback delay",
    "feedback.loss": "Chance of losing feedback",
    "feedback.mean_slots": "Mean feedback delay",
    "feedback.max_slots": "Longest feedback delay",
    "feedback.noise_db": "Feedback noise",
    "feedback.step_db": "Feedback step",
    "feedback.capacity_hz": "Node capacity",
    "messages.bytes_per_slot": "Bytes a slot toward each neighbour",
    "messages.delay_slots": "Message delay",
    "messages.loss": "Chance of losing a message",
    "offloading.clients": "Number of clients",
}
UNITS = {"m": "m", "s": "s", "hz": "Hz", "w": "W", "j": "J", "db": "dB", "dbm": "dBm", "mps": "m/s", "bps": "bit/s"}
UNITS |= {"slots": "slots", "bits": "bits"}
ACRONYMS = {"ue": "UE", "ues": "UEs", "cpu": "CPU"}


def measures() -> dict[str, Measure]:
    known = {
        "slots_per_s": Measure("Speed", "slots/s", better=1),
        "messages.bytes": Measure("Messages sent", "bytes", better=-1),
    }
    for job in JOBS:
        known |= headlines_of(job).MEASURES
    return known


def curves() -> dict[str, Curve]:
    return {name: curve for job in JOBS for name, curve in headlines_of(job).CURVES.items()}


def algorithm_keys() -> list[str]:
    return [headlines_of(job).ALGORITHM for job in JOBS]


def measure_of(key: str) -> Measure:
    """For a column or a scenario's key. One that is not listed is named from its last part, with its unit."""
    if known := measures().get(key):
        return known
    words = key.rpartition(".")[2].split("_")
    unit = UNITS[words.pop()] if len(words) > 1 and words[-1] in UNITS else ""
    name = " ".join(ACRONYMS.get(word, word) for word in words)
    return Measure(KEYS.get(key, name[:1].upper() + name[1:]), unit)


def in_a_sentence(name: str) -> str:
    return name if name[:2].isupper() else name[:1].lower() + name[1:]


def title_of(table: pd.DataFrame, axes: Sequence[str]) -> str:
    if not axes:
        return "One scenario, seed by seed"
    first, *others = (measure_of(key).name for key in axes)
    if others:
        return f"{first} by {listed([*map(in_a_sentence, others)])}"
    values = list(table[axes[0]].unique())
    if axes[0] in algorithm_keys():
        return listed([value_name(each, values) for each in values], 4)
    return f"The effect of {in_a_sentence(first)}"


def value_name(value: Any, others: Sequence[Any] = ()) -> str:
    """A file's name has as much of its path as tells it from the `others`."""
    if pd.isna(value):
        return "unset"
    if pd.api.types.is_bool(value):
        return str(value).lower()
    if not isinstance(value, str):
        large = abs(value) >= 1e6
        return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "") if large else f"{value:.10g}"
    path = PurePath(value)
    if not path.suffix[1:2].isalpha() or value.startswith(("[", "{")):
        return value
    rivals = [PurePath(each).parts for each in others if isinstance(each, str) and each != value]
    for depth in range(1, len(path.parts)):
        if all(rival[-depth:] != path.parts[-depth:] for rival in rivals):
            return "/".join(path.parts[-depth:])
    return value


class Names:
    """The names of the values on a table's axes."""

    def __init__(self, table: pd.DataFrame, axes: Sequence[str]) -> None:
        self._values = {key: list(table[key].unique()) for key in axes}

    def value(self, key: str, value: Any) -> str:
        return value_name(value, self._values[key])

    def point(self, point: dict[str, Any]) -> str:
        """Such as `courteous, group size 3`."""
        return ", ".join(self._phrase(key, value) for key, value in point.items()) or "all runs"

    def _phrase(self, key: str, value: Any) -> str:
        text, measure = self.value(key, value), measure_of(key)
        if isinstance(value, str):
            return text
        if measure.name.startswith("Number of "):
            things = measure.name.removeprefix("Number of ")
            return f"1 {things.removesuffix('s')}" if value == 1 else f"{text} {things}"
        return f"{in_a_sentence(measure.name)} {text} {measure.unit}".strip()


def points(table: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The rows for each combination of `keys`, in the order of the table."""
    if not keys:
        yield {}, table
        return
    for values, rows in table.groupby(list(keys), sort=False, dropna=False):
        yield dict(zip(keys, values)), rows

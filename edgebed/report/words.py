"""How figures, roles and faults are put into words, in the terminal and on the pages alike."""

import math
from dataclasses import dataclass
from typing import Any

Data = dict[str, Any]


@dataclass(frozen=True)
class Headline:
    """The terminal prints `figure` and `words` as one line. A page sets the figure large, above its `meaning`."""

    label: str
    words: str
    figure: str = ""
    meaning: str = ""

    @property
    def line(self) -> str:
        return f"{self.figure} {self.words}".strip()


@dataclass(frozen=True)
class Measure:
    """A column of a sweep's table. One with the unit `%` is stored as a share of 1."""

    name: str
    unit: str = ""
    meaning: str = ""
    better: int = 0  # 1 if more is better, -1 if less is
    headline: bool = False  # in the table of means and the paired comparison
    plotted: bool = False  # drawn unless the sweep file lists its own figures

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def scale(self) -> float:
        return 100.0 if self.unit == "%" else 1.0


@dataclass(frozen=True)
class Curve:
    """A curve that a sweep averages over seeds: `x` and `y` are keys of a run's curves, below those in `under`."""

    title: str
    x: str
    y: str
    x_label: str
    y_label: str
    under: tuple[str, ...] = ()
    plotted: bool = False


def number(value: float | None, unit: str = "") -> str:
    if value is None or math.isnan(value):
        return "unknown"
    return f"{value:,.0f}{unit}" if abs(value) >= 1000 else f"{value:.4g}{unit}"


def count(how_many: int, noun: str) -> str:
    return f"1 {noun}" if how_many == 1 else f"{how_many:,} {noun}s"


def listed(names: list[str], most: int = 12) -> str:
    """`a, b and c`."""
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def role_name(role: str, summary: Data) -> str:
    return "macro station" if role == f"node-{summary['nodes']}" else role


def incidents(summary: Data) -> list[Data]:
    """Every scripted fault and real absence, once each, in order of time."""
    real = [each for each in summary["missing"] if each not in summary["faults"]]
    return sorted(summary["faults"] + real, key=lambda each: each["from_slot"])

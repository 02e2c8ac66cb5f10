"""Faults on plots, and labels that keep clear of each other."""

import numpy as np
from matplotlib.axes import Axes

from edgebed.report.style import ALARM
from edgebed.report.words import Data, incidents, role_name
from edgebed_core.arrays import Array

LABEL_SPACING = 0.05  # of the time axis
# Where a label may go from its point, best first: the corners, then the sides.
_DIRECTIONS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1.3, 0), (-1.3, 0), (0, 1.4), (0, -1.4)])


def mark_faults(axes: Axes, summary: Data, scale: float = 1.0, faults: list[Data] | None = None) -> None:
    """Draw a line at each fault's slot, times `scale`. Faults too close for a label each share one."""
    faults = incidents(summary) if faults is None else faults
    if not faults:
        return
    full_height = axes.get_xaxis_transform()
    starts = [each["from_slot"] * scale for each in faults]
    axes.vlines(starts, 0, 1, ALARM, ":", linewidth=0.9, transform=full_height, label="fault")
    spans = {(each["from_slot"], each["to_slot"] - each["from_slot"]) for each in faults if each["to_slot"]}
    bars = [(start * scale, length * scale) for start, length in sorted(spans)]
    axes.broken_barh(bars, (0, 1), color=ALARM, alpha=0.07, linewidth=0, transform=full_height)

    spacing = LABEL_SPACING * np.ptp(axes.get_xlim())
    labels: dict[float, list[str]] = {}
    at = -np.inf
    for start, each in zip(starts, faults):
        if start - at > spacing:
            at = start
        labels.setdefault(at, []).append(f"{role_name(each['role'], summary)}: {each['cause']}")
    for at, names in labels.items():
        text = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
        axes.text(
            at, 0.02, text, transform=full_height, rotation=90, fontsize=7, color=ALARM, ha="right", bbox=backing
        ).set_in_layout(False)


def place_labels(points: Array, half_sizes: Array, marker: float) -> Array:
    """The centre of each point's label, clear of all markers and earlier labels; NaN where there is no room.

    `points[point, xy]`, the labels' `half_sizes[point, xy]` and the markers' radius are in one unit.
    """
    centres, halves = points, np.full(points.shape, marker)
    placed = np.full(points.shape, np.nan)
    for index, (point, half) in enumerate(zip(points, half_sizes)):
        options = point + np.concatenate([_DIRECTIONS * (half + gap) for gap in (marker * 0.8, marker * 2)])
        touches = (np.abs(options[:, None] - centres) < half + halves).all(2)
        touches[:, index] = False
        if len(free := np.flatnonzero(~touches.any(1))):
            placed[index] = options[free[0]]
            centres, halves = np.vstack([centres, placed[index]]), np.vstack([halves, half])
    return placed

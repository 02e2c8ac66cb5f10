"""The map of a run: its last moment for a paper, and every snapshot for templates/network.js to slide through."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from edgebed.report.marks import place_labels
from edgebed.report.parts import Plot
from edgebed.report.style import ALARM, FAINT, INK, legend, new_axes
from edgebed.report.words import Data, incidents
from edgebed_core.arrays import Array

LABELLED = 100  # UEs and nodes up to which the map numbers them
NODE, NODE_TEXT = "#EE7733", "#8A4513"
# Shares of the map's side
MARKER, DIGIT, LINE = 0.013, 0.019, 0.028


def network_plot(summary: Data, node_m: list[list[float]], snapshots: list[Data], hue: str) -> Plot:
    """The snapshots are as `edgebed.jobs.grouping.snapshots` takes them."""
    trails_m = [trail for each in snapshots for trail in each["trails_m"]]
    everywhere = np.concatenate([node_m, *(each["ue_m"] for each in snapshots), *trails_m])
    side_m = 1.14 * np.ptp(everywhere, axis=0).max() or 1.0
    low_m = (everywhere.min(0) + everywhere.max(0) - side_m) / 2
    network = {
        "node_m": node_m,
        "low_m": low_m.tolist(),
        "side_m": side_m,
        "hue": hue,
        "snapshots": [
            each | {"faults": _faults(summary, each), "label_m": _labels(each["ue_m"], node_m, side_m)}
            for each in snapshots
        ],
    }
    caption = "Lines join each UE to the nodes that it used most in the slots shown."
    if trails_m:
        caption += " A dotted trail is the way that it came in them."
    if summary["backend"] == "trace":
        caption += " The gains are a trace's: unless files give the positions, those drawn mean nothing."
    if "clocks" in summary:
        caption += " The links are real: unless files give the positions, those drawn mean nothing."
    return Plot("map", "Each UE's group", caption, _last_moment(network), network)


def window(snapshot: Data) -> str:
    return f"slots {snapshot['from_slot']:,} to {snapshot['to_slot'] - 1:,}"


def _faults(summary: Data, snapshot: Data) -> list[Data]:
    """Those that touch the snapshot's slots. `gone` says that the role is still missing at their end."""
    found = []
    for each in incidents(summary):
        end = np.inf if each["to_slot"] is None else each["to_slot"]
        touches = each["from_slot"] < snapshot["to_slot"] and max(end - 1, each["from_slot"]) >= snapshot["from_slot"]
        if touches and each["role"].startswith(("ue-", "node-")):
            gone = each in summary["missing"] and end >= snapshot["to_slot"]
            found.append({"role": each["role"], "cause": each["cause"], "gone": bool(gone)})
    return found


def _labels(ue_m: list[list[float]], node_m: list[list[float]], side_m: float) -> list[list[float] | None]:
    """Where the number of each UE, then each node, goes. The macro station's star needs none."""
    if len(ue_m) + len(node_m) > LABELLED:
        return []
    numbers = [*range(len(ue_m)), *range(len(node_m))]
    half_sizes = side_m / 2 * np.array([(DIGIT * len(str(number)), LINE) for number in numbers])
    placed = place_labels(np.array(ue_m + node_m), half_sizes, MARKER * side_m)[:-1]
    return [None if np.isnan(point).any() else point.round(2).tolist() for point in placed]


def _last_moment(network: Data) -> Axes:
    last, hue = network["snapshots"][-1], network["hue"]
    ue_m, node_m = np.array(last["ue_m"]), np.array(network["node_m"])
    size = 1.0 if last["label_m"] else 0.3
    axes = new_axes("East (m)", "North (m)", (4.6, 4.8))
    lines = [(ue_m[ue], node_m[node]) for ue, node in last["links"]]
    axes.add_collection(LineCollection(lines, colors=hue, linewidths=size, alpha=0.45))
    axes.add_collection(LineCollection(last["trails_m"], colors=FAINT, linewidths=0.9, linestyles=":"))

    def mark(points_m: Array, label: str, **style: Any) -> None:
        if len(points_m):
            axes.scatter(points_m[:, 0], points_m[:, 1], label=label, zorder=3, **style)

    def where(gone: bool) -> Array:
        roles = [each["role"].split("-") for each in last["faults"] if each["gone"] == gone]
        return np.array([(ue_m if kind == "ue" else node_m)[int(index)] for kind, index in roles])

    mark(node_m[:-1], "node", s=34 * size, marker="^", color=NODE, linewidths=0)
    mark(node_m[-1:], "macro station", s=90, marker="*", color=INK, linewidths=0)
    mark(ue_m, "UE", s=22 * size, color=hue, linewidths=0)
    mark(where(gone=True), "missing", s=70, marker="x", color=ALARM)
    mark(where(gone=False), "fault", s=110, facecolors="none", edgecolors=ALARM)
    for index, point in enumerate(last["label_m"]):
        if point:
            number, tone = (index, hue) if index < len(ue_m) else (index - len(ue_m), NODE_TEXT)
            axes.annotate(str(number), point, fontsize=7, color=tone, ha="center", va="center").set_in_layout(False)
    (west_m, south_m), side_m = network["low_m"], network["side_m"]
    axes.set(xlim=(west_m, west_m + side_m), ylim=(south_m, south_m + side_m), aspect="equal")
    axes.set_title(window(last).capitalize(), fontsize=8, loc="right")
    axes.grid(False)
    legend(axes)
    return axes

"""The figures of one run, drawn from its summary and overview."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from edgebed.report.style import ALARM, FAINT, INK, colour, legend, new_axes

Data = dict[str, Any]
LABELLED = 60  # UEs and nodes up to which the map numbers them


def figures(summary: Data, overview: Data) -> Iterator[tuple[str, str, Axes]]:
    """Each figure with its file name and title."""
    curves = overview["curves"]
    if summary["grouping"] and summary["slots"]:
        yield "map", "Each UE's group", _map(summary, overview)
        yield "learning", "Learning against the oracle", _learning(summary, curves)
        yield "regret", "Regret", _regret(summary, curves)
        yield "load", "Node load", _load(summary, overview)
    if offloading := summary["offloading"]:
        if curves["episodes"]["episode"]:
            yield "training", "The controller's training", _training(summary, overview)
        if offloading["delay_s"] is not None:
            yield "delay", "Offloading delay", _delay(offloading)
    if summary["federated"] and any(curves["training"].values()):
        yield "accuracy", "Federated training", _accuracy(curves["training"])


def _map(summary: Data, overview: Data) -> Axes:
    ue_m, node_m = np.array(overview["ue_m"]), np.array(overview["node_m"])
    few = len(ue_m) + len(node_m) <= LABELLED
    axes = new_axes("East (m)", "North (m)", (5.2, 4.8) if few else (10.4, 7.4))
    hue, links = colour(summary["grouping"]["learner"]), [(ue_m[ue], node_m[node]) for ue, node in overview["links"]]
    axes.add_collection(
        LineCollection(links, colors=hue, linewidths=1 if few else 0.4, alpha=0.6 if few else 0.35, label="link")
    )
    axes.scatter(ue_m[:, 0], ue_m[:, 1], s=22 if few else 5, color=hue, linewidths=0, zorder=2, label="UE")
    axes.scatter(
        node_m[:-1, 0],
        node_m[:-1, 1],
        s=34 if few else 24,
        marker="^",
        color="#EE7733",
        edgecolors=INK,
        linewidths=0.4,
        zorder=3,
        label="node",
    )
    axes.scatter(node_m[-1, 0], node_m[-1, 1], s=110, marker="*", color=INK, zorder=3, label="macro station")
    gone = [
        int(each["role"][5:])
        for each in summary["missing"]
        if each["role"].startswith("node") and each["to_slot"] is None
    ]
    if gone:
        axes.scatter(node_m[gone, 0], node_m[gone, 1], s=90, marker="x", color=ALARM, zorder=4, label="missing")
    for points, tone in ((ue_m, hue), (node_m[:-1], "#8A4513")) if few else ():
        for number, point in enumerate(points):
            axes.annotate(
                str(number), point, (3, 3), textcoords="offset points", fontsize=6.5, color=tone
            ).set_in_layout(False)
    axes.set_aspect("equal", "datalim")
    axes.grid(False)
    legend(axes, 5)
    return axes


def _mark_faults(axes: Axes, summary: Data, scale: float = 1.0, roles: tuple[str, ...] | None = None) -> None:
    """Draw each fault and absence at its slot, times `scale`."""
    events = defaultdict(list)
    for each in summary["faults"] + [each for each in summary["missing"] if each not in summary["faults"]]:
        if roles is None or each["role"] in roles:
            events[each["from_slot"], each["to_slot"]].append(f"{each['role']}: {each['cause']}")
    for (start, end), names in list(events.items())[:40]:
        axes.axvline(start * scale, color=ALARM, linewidth=0.8, linestyle=":")
        if end:
            axes.axvspan(start * scale, end * scale, color=ALARM, alpha=0.08, linewidth=0)
        text = names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")
        axes.text(
            start * scale,
            0.02,
            text,
            transform=axes.get_xaxis_transform(),
            rotation=90,
            fontsize=7,
            color=ALARM,
            ha="right",
            va="bottom",
        )


def _learning(summary: Data, curves: Data) -> Axes:
    axes, name = new_axes("Time (slots)", "Sum utility (per slot)"), summary["grouping"]["learner"]
    if curves["oracle"]:
        axes.plot(
            curves["slot"],
            np.array(curves["oracle"], float),
            color=INK,
            linewidth=1,
            linestyle="--",
            label="oracle (full CSI)",
        )
    axes.plot(curves["slot"], np.array(curves["utility"], float), color=colour(name), label=name)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    _mark_faults(axes, summary)
    legend(axes)
    return axes


def _regret(summary: Data, curves: Data) -> Axes:
    axes = new_axes("Time (slots)", "Mean regret of a UE (utility per slot)")
    axes.axhline(0, color=FAINT, linewidth=1)
    axes.plot(curves["slot"], np.array(curves["regret"], float), color=colour(summary["grouping"]["learner"]))
    _mark_faults(axes, summary)
    return axes


def _load(summary: Data, overview: Data) -> Axes:
    axes, load = new_axes("Node (the last is the macro station)", "Load (Mbit/s)"), np.array(overview["load_bps"]) / 1e6
    axes.vlines(
        np.arange(len(load)), 0, load, colour(summary["grouping"]["learner"]), linewidth=min(20, 220 / len(load))
    )
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes


def _delay_label(offloading: Data) -> str:
    return "Delay of the slowest client (s)" if offloading["objective"] == "max" else "Sum of the clients' delays (s)"


def _training(summary: Data, overview: Data) -> Axes:
    offloading, episodes = summary["offloading"], overview["curves"]["episodes"]
    axes = new_axes("Training (episodes)", _delay_label(offloading))
    axes.plot(
        episodes["episode"],
        episodes["delay_s"],
        color=colour(offloading["policy"]),
        linewidth=1,
        label=offloading["policy"],
    )
    for name, delay_s in offloading["baselines_s"].items():
        if name != "exact" and delay_s is not None:
            axes.axhline(delay_s, color=colour(name), linewidth=1.2, label=name)
    if offloading["optimum_s"] is not None:
        axes.axhline(offloading["optimum_s"], color=INK, linewidth=1, linestyle="--", label="optimum")
    axes.set_ylim(bottom=0)
    scripted: Data = summary | {"missing": []}  # a real absence has a slot, but no episode
    _mark_faults(axes, scripted, overview["episodes_per_slot"], tuple(overview["round_roles"]))
    legend(axes)
    return axes


def _delay(offloading: Data) -> Axes:
    bound = "bound" in (offloading["optimum_kind"] or "")
    delays = offloading["baselines_s"] | {
        offloading["policy"]: offloading["delay_s"],
        "lower bound" if bound else "optimum": offloading["optimum_s"],
    }
    names = sorted((name for name in delays if delays[name] is not None), key=lambda name: -delays[name])
    axes = new_axes(_delay_label(offloading), "")
    hues = [FAINT if name in ("optimum", "lower bound") else colour(name) for name in names]
    axes.bar_label(axes.barh(names, [delays[name] for name in names], 0.6, color=hues), fmt="%.4g", padding=3)
    axes.margins(x=0.12)
    axes.grid(False)
    return axes


def _accuracy(training: Data) -> Axes:
    axes = new_axes("Model time (s)", "Test accuracy (%)")
    for name, rows in training.items():
        points = [(row["time_s"], 100 * row["accuracy"]) for row in rows if row["accuracy"] is not None]
        if points:
            axes.plot(*zip(*points), color=colour(name), marker=".", markersize=4, linewidth=1.2, label=name)
    axes.axhline(90, color=FAINT, linewidth=1, zorder=0)
    legend(axes)
    return axes

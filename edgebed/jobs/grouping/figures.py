"""Grouping's plots and tables for one run."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from edgebed.jobs.grouping.headlines import CURVES
from edgebed.report.marks import mark_faults
from edgebed.report.network import NODE, network_plot, window
from edgebed.report.parts import Cell, Plot, Table
from edgebed.report.style import ALARM, FAINT, INK, colour, legend, legend_name, new_axes
from edgebed.report.words import Data, incidents, number
from edgebed.runs.folder import Run

NAMED_BARS = 20


def figures(run: Run) -> Iterator[Plot | Table]:
    summary, overview = run.summary, run.overview
    if not summary["slots"]:
        return
    hue, snapshots = colour(summary["grouping"]["learner"]), overview["snapshots"]
    yield network_plot(summary, overview["node_m"], snapshots, hue)
    yield _ue_table(summary, snapshots[-1])
    yield _learning(summary, overview["curves"], hue)
    yield _ue_plot(summary, hue)
    if any(value is not None for value in overview["curves"]["regret"]):
        yield _regret(summary, overview["curves"], hue)
    yield _load(summary, snapshots[-1])


def _utilities(grouping: Data) -> tuple[np.ndarray, np.ndarray]:
    return np.array(grouping["ue_utility"], float), np.array(grouping["oracle_ue_utility"], float)


def _ue_table(summary: Data, last: Data) -> Table:
    nodes, faults = defaultdict(list), defaultdict(list)
    for ue, node in sorted(last["links"]):
        nodes[ue].append("macro" if node == summary["nodes"] else str(node))
    for each in incidents(summary):
        faults[each["role"]].append(each["cause"])
    rows: list[list[str | Cell]] = []
    for ue, (utility, oracle) in enumerate(zip(*_utilities(summary["grouping"]))):
        note = ", ".join(dict.fromkeys(faults[f"ue-{ue}"]))
        name = Cell(f"{ue} (worst)", "bad", note) if ue == summary["grouping"]["worst_ue"] else Cell(str(ue), note=note)
        values = ["-" if np.isnan(value) else number(value) for value in (utility, oracle)]
        share = f"{utility / oracle:.0%}" if oracle > 0 else "-"
        rows.append([name, *values, share, ", ".join(nodes[ue]) or "none"])
    caption = f"Mean utility in a slot while present, and what the oracle gives that UE. Nodes are for {window(last)}."
    return Table("Each UE", caption, ("UE", "Utility", "Oracle", "Share", "Nodes"), rows, range(1, 4), by_ue=True)


def _ue_plot(summary: Data, hue: str) -> Plot:
    (utility, oracle), name = _utilities(summary["grouping"]), legend_name(summary["grouping"]["learner"])
    order = [ue for ue in np.argsort(utility) if not np.isnan(utility[ue])]
    rank, few = np.arange(len(order)), len(order) <= NAMED_BARS
    axes = new_axes("UE, from worst to best" if few else "UEs, ranked from worst to best", "Mean utility (per slot)")
    if few:
        axes.bar(rank, utility[order], 0.7, color=hue, label=name)
        axes.set_xticks(rank, [str(ue) for ue in order], fontsize=8)
    else:
        axes.plot(rank, utility[order], color=hue, zorder=3, label=name)
    if not np.isnan(oracle).all():
        axes.plot(rank, oracle[order], "o", color=INK, ms=4 if few else 2.5, mfc="white", mew=0.7, label="oracle")
    legend(axes)
    return Plot("ues", "Who gains and who loses", "A UE below its circle gets less than the oracle gives it.", axes)


def _learning(summary: Data, curves: Data, hue: str) -> Plot:
    axes = new_axes(CURVES["learning"].x_label, CURVES["learning"].y_label)
    if curves["oracle"]:
        axes.plot(curves["slot"], np.array(curves["oracle"], float), "--", color=INK, linewidth=0.9, label="oracle")
    utility = np.array(curves["utility"], float)
    axes.plot(curves["slot"], utility, color=hue, linewidth=1.3, label=legend_name(summary["grouping"]["learner"]))
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    mark_faults(axes, summary)
    legend(axes)
    title = "Learning against the oracle" if curves["oracle"] else "Learning"
    return Plot("learning", title, "All UEs together. Each point is the mean since the one before.", axes)


def _regret(summary: Data, curves: Data, hue: str) -> Plot:
    axes = new_axes(CURVES["regret"].x_label, CURVES["regret"].y_label)
    axes.axhline(0, color=FAINT, linewidth=1)
    axes.plot(curves["slot"], np.array(curves["regret"], float), color=hue, linewidth=1.3)
    mark_faults(axes, summary)
    return Plot("regret", "Regret", "Averaged from the start. For a no-regret learner it tends to 0 or below.", axes)


def _load(summary: Data, last: Data) -> Plot:
    axes = new_axes(f"Node, over {window(last)}", "Load (Mbit/s)")
    load, macro = np.array(last["load_bps"]) / 1e6, summary["nodes"]
    axes.vlines(range(macro + 1), 0, load, [NODE] * macro + [INK], linewidth=min(20, 180 / len(load)))
    roles = [each["role"] for each in summary["missing"] if each["to_slot"] is None]
    if gone := [int(role.removeprefix("node-")) for role in roles if role.startswith("node-")]:
        axes.plot(gone, load[gone], "x", color=ALARM, clip_on=False, label="missing")
        legend(axes)
    spaced = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(0, max(macro, 1))
    ticks = [int(tick) for tick in spaced if 0 <= tick < 0.88 * macro and tick == int(tick)]
    axes.set_xticks([*ticks, macro], [*map(str, ticks), "macro"])
    axes.set_ylim(bottom=0)
    return Plot("load", "Node load", "The mean rate at which each node received work.", axes)

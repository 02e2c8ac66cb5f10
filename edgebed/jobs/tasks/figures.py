"""The plots and tables of one run of tasks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgebed.jobs.tasks.headlines import percent
from edgebed.report.marks import mark_faults
from edgebed.report.network import network_plot
from edgebed.report.parts import Cell, Plot, Table
from edgebed.report.style import ALARM, colour, legend, legend_name, new_axes, row_axes
from edgebed.report.words import Data, number
from edgebed.runs.folder import Run

STAGES = {
    "radio_wait_s": ("waiting for the radio", "#BBCCEE"),
    "upload_s": ("upload", "#0077BB"),
    "cpu_wait_s": ("waiting for a CPU", "#F6C9A8"),
    "compute_s": ("computing", "#EE7733"),
}


def figures(run: Run) -> Iterator[Plot | Table]:
    summary, overview = run.summary, run.overview
    tasks, curves = summary["tasks"], overview["curves"]
    if not summary["slots"]:
        return
    # The run's own policy is first, and is not shown again as a baseline.
    policies = {tasks["policy"]: tasks} | tasks["baselines"]
    hues = {name: colour(name) for name in policies}
    if tasks["miss_ratio"] is not None:
        yield _distribution({tasks["policy"]: curves["latency"]} | curves["baseline_latency"], hues)
        yield _stages(policies)
        yield _policy_table(policies)
    plot = network_plot(summary, overview["node_m"], overview["snapshots"], hues[tasks["policy"]])
    caption = "Lines join each UE to the nodes that it sent most to in the slots shown."
    yield replace(plot, title="Where tasks were sent", caption=caption)
    yield _ue_table(curves["ues"])
    if tasks["miss_ratio"] is not None:
        yield _misses(summary, curves["misses"], run.scenario.grouping.slot_s, hues[tasks["policy"]])


def _distribution(curves: Data, hues: dict[str, str]) -> Plot:
    axes = new_axes("Latency (s)", "Tasks done within it (%)")
    longest_s = max((curve["latency_s"][-1] for curve in curves.values() if curve["latency_s"]), default=1.0)
    for rank, (name, curve) in enumerate(curves.items()):
        latency_s, share = curve["latency_s"] or [0.0], curve["share"] or [0.0]
        points = [*latency_s, 1.05 * longest_s], 100 * np.array([*share, share[-1]])
        width, layer = (1.2, 2) if rank else (2.0, 3)
        axes.plot(*points, color=hues[name], linewidth=width, zorder=layer, label=legend_name(name))
    axes.set(xlim=(0, 1.05 * longest_s or 1.0), ylim=(0, 102))
    legend(axes)
    caption = "Every policy meets the same tasks, fading and faults. A curve ends below 100% by the share it missed."
    return Plot("latency", "Latency", caption, axes)


def _stages(policies: Data) -> Plot:
    axes = row_axes("Mean time of a task that was done (s)", list(policies), 0.42)
    rows, left_s = range(len(policies)), np.zeros(len(policies))
    for stage, (label, hue) in STAGES.items():
        spent_s = np.array([each["stages"][stage] or 0.0 for each in policies.values()])
        bars = axes.barh(rows, spent_s, 0.6, left_s, color=hue, label=label)
        left_s = left_s + spent_s
    labels = [f"{percent(each['miss_ratio'])} missed" for each in policies.values()]
    axes.bar_label(bars, labels, padding=3, color=ALARM, fontsize=8)
    axes.set_xlim(0, 1.38 * left_s.max() or 1.0)
    legend(axes)
    caption = "Of a task in several parts, it shows the part that ended last. A shared CPU counts as waiting."
    return Plot("time-spent", "Where the time went", caption, axes)


def _seconds(value: float | None) -> str:
    return "-" if value is None else number(value)


def _policy_table(policies: Data) -> Table:
    header = ("Policy", "Missed", "Mean (s)", "95% (s)", "With misses (s)", "Energy (J)")
    keys = ("mean_latency_s", "p95_latency_s", "penalised_latency_s", "energy_per_task_j")
    rows = [
        [name, percent(each["miss_ratio"]), *(_seconds(each[key]) for key in keys)] for name, each in policies.items()
    ]
    caption = (
        "The mean and the 95th percentile are over the tasks that were done. "
        "The next column counts each missed task at its deadline. Energy is per task."
    )
    return Table("Beside the baselines", caption, header, rows, range(1, 6))


def _misses(summary: Data, curve: Data, slot_s: float, hue: str) -> Plot:
    axes = new_axes("Time of arrival (s)", "Tasks missed (%)")
    missed, name = 100 * np.array(curve["miss_ratio"], float), legend_name(summary["tasks"]["policy"])
    axes.plot(curve["time_s"], missed, color=hue, linewidth=1.3, marker=".", markersize=3, label=name)
    axes.set(xlim=(0, summary["slots"] * slot_s), ylim=(0, max(1.0, 1.1 * missed.max())))
    mark_faults(axes, summary, slot_s)
    legend(axes)
    return Plot("misses", "Misses through the run", "Each point covers the tasks that arrived around then.", axes)


def _ue_table(ues: Data) -> Table:
    most = max(share or 0.0 for share in ues["miss_ratio"])
    worst = ues["miss_ratio"].index(most) if most else None
    rows = [
        [
            Cell(f"{ue} (worst)", "bad") if ue == worst else str(ue),
            "-" if share is None else percent(share),
            _seconds(mean_s),
        ]
        for ue, (share, mean_s) in enumerate(zip(ues["miss_ratio"], ues["latency_s"]))
    ]
    caption = "The mean latency is over the tasks that were done."
    return Table("Each UE", caption, ("UE", "Missed", "Latency (s)"), rows, range(1, 3), by_ue=True)

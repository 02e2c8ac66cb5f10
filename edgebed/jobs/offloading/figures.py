"""Offloading's plots and tables for one run."""

from collections.abc import Iterator

from matplotlib.ticker import MaxNLocator

from edgebed.report.marks import mark_faults
from edgebed.report.parts import Plot, Table
from edgebed.report.style import FAINT, INK, colour, legend, legend_name, new_axes, row_axes
from edgebed.report.words import Data, number
from edgebed.runs.folder import Run


def figures(run: Run) -> Iterator[Plot | Table]:
    summary, overview = run.summary, run.overview
    if overview["curves"]["episodes"]["episode"]:
        yield _training(summary, overview)
    if summary["offloading"]["delay_s"] is not None:
        yield _delay(summary["offloading"])
    if summary["federated"] and any(overview["curves"]["training"].values()):
        yield accuracy_plot(overview["curves"]["training"])
    if overview["decision"]:
        yield _decision(overview["decision"])


def _delay_label(offloading: Data) -> str:
    return "Delay of the slowest client (s)" if offloading["objective"] == "max" else "Sum of the clients' delays (s)"


def _optimum_name(offloading: Data) -> str:
    return "lower bound" if "bound" in (offloading["optimum_kind"] or "") else "optimum"


def _training(summary: Data, overview: Data) -> Plot:
    offloading, episodes = summary["offloading"], overview["curves"]["episodes"]
    policy = offloading["policy"]
    axes = new_axes("Training (episodes)", _delay_label(offloading))
    axes.plot(episodes["episode"], episodes["delay_s"], color=colour(policy), linewidth=1, label=legend_name(policy))
    for name, delay_s in offloading["baselines_s"].items():
        if name != "exact" and delay_s is not None:
            axes.axhline(delay_s, color=colour(name), linewidth=1.2, label=name)
    if offloading["optimum_s"] is not None:
        axes.axhline(offloading["optimum_s"], color=INK, linewidth=1, linestyle="--", label=_optimum_name(offloading))
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    # Only scripted faults: a real absence has a slot, but no episode.
    faults = [each for each in summary["faults"] if each["role"] in overview["round_roles"]]
    mark_faults(axes, summary, overview["episodes_per_slot"], faults)
    legend(axes)
    caption = "The mean of each training episode. The level lines are from the evaluation rounds."
    return Plot("training", "The controller's training", caption, axes)


def _delay(offloading: Data) -> Plot:
    optimum = _optimum_name(offloading)
    delays = offloading["baselines_s"] | {offloading["policy"]: offloading["delay_s"], optimum: offloading["optimum_s"]}
    names = sorted((name for name in delays if delays[name] is not None), key=delays.get)
    axes = row_axes(_delay_label(offloading), names, 0.36)
    hues = [FAINT if name == optimum else colour(name) for name in names]
    bars = axes.barh(range(len(names)), [delays[name] for name in names], 0.6, color=hues)
    axes.bar_label(bars, fmt=number, padding=3)
    axes.margins(x=0.16)
    return Plot("delay", "Offloading delay", "Every policy meets the same evaluation rounds. Less is better.", axes)


def accuracy_plot(training: Data) -> Plot:
    axes = new_axes("Model time (s)", "Test accuracy (%)")
    for name, rows in training.items():
        points = [(row["time_s"], 100 * row["accuracy"]) for row in rows if row["accuracy"] is not None]
        if points:
            axes.plot(*zip(*points), color=colour(name), marker=".", markersize=4, linewidth=1.2, label=name)
    axes.axhline(90, color=FAINT, linewidth=1, zorder=0)
    legend(axes)
    return Plot("accuracy", "Federated training", "Model time counts from the first round.", axes)


def _decision(clients: list[Data]) -> Table:
    header = ("Client", "Trains", "Band (units)", "CPU (units)", "Delay (s)", "Battery (J)", "Outcome")
    rows = [
        (
            str(client["client"]),
            "at the server" if client["offloaded"] else "locally",
            *(number(client[key]) for key in ("bandwidth_units", "cpu_units", "delay_s", "battery_j")),
            client["outcome"],
        )
        for client in clients
    ]
    caption = "In {phase} episode {episode}, round {round}.".format(**clients[0])
    return Table("The controller's latest decision", caption, header, rows, range(2, 6))

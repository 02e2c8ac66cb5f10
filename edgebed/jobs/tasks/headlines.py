"""The figures of tasks in words."""

from collections.abc import Iterator

from edgebed.report.words import Curve, Data, Headline, Measure, count, number

TITLE = "Tasks"
ALGORITHM = "tasks.policy"

MISSED = "The share that was dropped at its deadline or lost, of the tasks that were done or missed."
LATENCY = "From arrival to result, over the tasks that were done. Read it with the share that was missed."
PENALISED = "The mean latency, with each missed task counted at its deadline."
ENERGY = "What the UEs spent on computing and on the air, missed tasks included."
WORST = "The miss ratio of the UE that missed most."
MEASURES = {
    "tasks.miss_ratio": Measure("Tasks missed", "%", MISSED, better=-1, headline=True, plotted=True),
    "tasks.mean_latency_s": Measure("Latency of done tasks", "s", LATENCY, better=-1, headline=True, plotted=True),
    "tasks.p95_latency_s": Measure("95th percentile of done tasks", "s", LATENCY, better=-1),
    "tasks.penalised_latency_s": Measure("Latency with misses", "s", PENALISED, better=-1, headline=True),
    "tasks.energy_per_task_j": Measure("Energy", "J per task", ENERGY, better=-1, headline=True, plotted=True),
    "tasks.energy_j": Measure("Energy in all", "J", ENERGY, better=-1),
    "tasks.worst_ue_miss_ratio": Measure("Worst UE's misses", "%", WORST, better=-1),
}
CURVES = {
    "misses": Curve(
        "Misses", "time_s", "miss_ratio", "Time of arrival (s)", "Share of tasks missed", ("misses",), True
    ),
}


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{100 * share:.3g}%"


def outcome(figures: Data) -> str:
    """A latency never stands without its misses."""
    latency = "none done" if figures["mean_latency_s"] is None else number(figures["mean_latency_s"], " s")
    return f"{percent(figures['miss_ratio'])} missed, {latency}"


def headlines(summary: Data) -> Iterator[Headline]:
    if not summary["slots"]:
        return
    tasks = summary["tasks"]
    tally = f"{tasks['done']:,} done, {tasks['missed']:,} missed, {tasks['unfinished']:,} unfinished"
    if tasks["miss_ratio"] is None:
        yield Headline("Tasks", f"{tally}: {tasks['miss_ratio_note']}")
        return
    yield Headline("Missed", f"with {tasks['policy']} ({tally})", percent(tasks["miss_ratio"]), MISSED)
    if tasks["done"]:
        words = f"over the {count(tasks['done'], 'task')} done; 95% within {number(tasks['p95_latency_s'], ' s')}"
        yield Headline("Latency", words, number(tasks["mean_latency_s"], " s"), LATENCY)
    yield Headline("Energy", "a task", number(tasks["energy_per_task_j"], " J"), ENERGY)
    yield Headline("Placed", ", ".join(f"{percent(share)} {kind}" for kind, share in tasks["places"].items()))
    if others := {name: each for name, each in tasks["baselines"].items() if name != tasks["policy"]}:
        yield Headline("Baselines", "; ".join(f"{name} {outcome(each)}" for name, each in others.items()))
    elif tasks["baselines_note"] and summary["status"] != "interrupted":
        yield Headline("Baselines", tasks["baselines_note"])
    if tasks["unmeasured_share"]:
        yield Headline(
            "Unmeasured", f"{percent(tasks['unmeasured_share'])} of the links in use; they delivered nothing"
        )

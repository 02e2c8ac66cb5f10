"""A summary in words, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import Any

Lines = Iterator[tuple[str, str]]
_MISHAPS = {
    "sat_out": "sat out",
    "late": "late",
    "away": "away",
    "uncontrolled_rounds": "rounds without the controller",
}


def number(value: float | None, unit: str = "") -> str:
    if value is None:
        return "unknown"
    return f"{value:,.0f}{unit}" if abs(value) >= 1000 else f"{value:.4g}{unit}"


def span(absence: dict[str, Any]) -> str:
    end = "on" if absence["to_slot"] is None else f"to {absence['to_slot']}"
    return f"{absence['role']} from slot {absence['from_slot']} {end} ({absence['cause']})"


def headlines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = dict(_health(summary))
    if summary["grouping"] and summary["slots"]:
        lines.update(_grouping(summary, summary["grouping"]))
    if summary["offloading"] and summary["offloading"]["delay_s"] is not None:
        lines.update(_offloading(summary["offloading"]))
    if summary["federated"] and summary["federated"]["accuracy"] is not None:
        lines.update(_federated(summary["federated"]))
    return list(lines.items())


def _health(summary: dict[str, Any]) -> Lines:
    yield "Status", summary["status"] + (f": {summary['error']}" if summary["error"] else "")
    if missing := summary["missing"]:
        more = f"; and {len(missing) - 10} more" if len(missing) > 10 else ""
        yield "Missing", "; ".join(map(span, missing[:10])) + more
    if summary["dropped"]:
        yield "Dropped", ", ".join(f"{count} {kind}" for kind, count in summary["dropped"].items())
    if summary["backend"] == "gnuradio":
        yield "Radio", "GNU Radio, as a software channel"


def _grouping(summary: dict[str, Any], grouping: dict[str, Any]) -> Lines:
    learner = grouping["learner"] + " (privileged: it sees other UEs)" * grouping["privileged"]
    size = f"{summary['ues']} UEs, {summary['nodes']} nodes, {summary['slots']:,} slots"
    yield "Grouping", f"{learner}; {size} at {number(summary['slots_per_s'])} a second"
    share = grouping["oracle_note"] or f"{grouping['oracle_share']:.1%} of the oracle"
    yield "Utility", f"{number(grouping['sum_utility'])} a slot; {share}"
    worst = number(grouping["worst_ue_utility"])
    yield "Fairness", f"Jain's index {number(grouping['jain_index'])}; the worst UE gets {worst} a slot"
    yield "Regret", f"{number(grouping['regret'])} a slot for the mean UE"
    if grouping["unmeasured_share"]:
        yield "Unmeasured", f"{grouping['unmeasured_share']:.1%} of the UEs' slots, left out of the figures"
    if "sent_bits" in grouping:
        kinds = ("sent", "computed", "dropped", "queued")
        yield "Bits", ", ".join(f"{number(grouping[f'{kind}_bits'])} {kind}" for kind in kinds)


def _offloading(offloading: dict[str, Any]) -> Lines:
    delay = number(offloading["delay_s"], " s")
    yield "Offloading", f"{offloading['policy']}; {delay} a round ({offloading['objective']} over clients)"
    if offloading["optimum_kind"]:
        yield "Optimum", f"{number(offloading['optimum_s'], ' s')} ({offloading['optimum_kind']})"
        yield "Baselines", ", ".join(f"{name} {number(each, ' s')}" for name, each in offloading["baselines_s"].items())
    if mishaps := [f"{offloading[key]} {words}" for key, words in _MISHAPS.items() if offloading[key]]:
        yield "Clients", ", ".join(mishaps)


def _federated(federated: dict[str, Any]) -> Lines:
    yield "Accuracy", f"{federated['accuracy']:.1%} on the test set"
    times = federated["time_to_90_s"].items()
    yield "Time to 90%", ", ".join(f"{name} {'never' if each is None else number(each, ' s')}" for name, each in times)
    if rejected := dict.fromkeys(f"client {each['client']} ({each['reason']})" for each in federated["rejected"]):
        yield "Left out", ", ".join(rejected)

"""A summary in words, for the terminal and the report alike."""

from typing import Any


def number(value: float | None, unit: str = "") -> str:
    if value is None:
        return "unknown"
    return f"{value:,.0f}{unit}" if abs(value) >= 1000 else f"{value:.4g}{unit}"


def span(absence: dict[str, Any]) -> str:
    end = "on" if absence["to_slot"] is None else f"to {absence['to_slot']}"
    return f"{absence['role']} from slot {absence['from_slot']} {end} ({absence['cause']})"


def headlines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("Status", summary["status"] + (f": {summary['error']}" if summary["error"] else ""))]
    if summary["missing"]:
        more = f"; and {len(summary['missing']) - 10} more" if len(summary["missing"]) > 10 else ""
        lines.append(("Missing", "; ".join(map(span, summary["missing"][:10])) + more))
    if summary["dropped"]:
        lines.append(("Dropped", ", ".join(f"{count} {kind}" for kind, count in summary["dropped"].items())))
    if summary["backend"] == "gnuradio":
        lines.append(("Radio", "GNU Radio, as a software channel"))
    if (grouping := summary["grouping"]) and summary["slots"]:
        learner = grouping["learner"] + " (privileged: it sees other UEs)" * grouping["privileged"]
        share = grouping["oracle_note"] or f"{grouping['oracle_share']:.1%} of the oracle"
        lines += [
            (
                "Grouping",
                f"{learner}; {summary['ues']} UEs, {summary['nodes']} nodes, {summary['slots']:,} slots at {number(summary['slots_per_s'])} a second",
            ),
            ("Utility", f"{number(grouping['sum_utility'])} a slot; {share}"),
            (
                "Fairness",
                f"Jain's index {number(grouping['jain_index'])}; the worst UE gets {number(grouping['worst_ue_utility'])} a slot",
            ),
            ("Regret", f"{number(grouping['regret'])} a slot for the mean UE"),
        ]
        if grouping["unmeasured_share"]:
            lines.append(
                ("Unmeasured", f"{grouping['unmeasured_share']:.1%} of the UEs' slots, left out of the figures")
            )
        if "sent_bits" in grouping:
            lines.append(
                (
                    "Bits",
                    ", ".join(
                        f"{number(grouping[f'{kind}_bits'])} {kind}"
                        for kind in ("sent", "computed", "dropped", "queued")
                    ),
                )
            )
    if (offloading := summary["offloading"]) and offloading["delay_s"] is not None:
        lines.append(
            (
                "Offloading",
                f"{offloading['policy']}; {number(offloading['delay_s'], ' s')} a round ({offloading['objective']} over clients)",
            )
        )
        if offloading["optimum_kind"]:
            lines.append(("Optimum", f"{number(offloading['optimum_s'], ' s')} ({offloading['optimum_kind']})"))
            lines.append(
                (
                    "Baselines",
                    ", ".join(f"{name} {number(each, ' s')}" for name, each in offloading["baselines_s"].items()),
                )
            )
        mishaps = {
            "sat_out": "sat out",
            "late": "late",
            "away": "away",
            "uncontrolled_rounds": "rounds without the controller",
        }
        if any(offloading[key] for key in mishaps):
            lines.append(
                (
                    "Clients",
                    ", ".join(f"{offloading[key]} {words}" for key, words in mishaps.items() if offloading[key]),
                )
            )
    if (federated := summary["federated"]) and federated["accuracy"] is not None:
        times = (
            f"{name} {'never' if each is None else number(each, ' s')}"
            for name, each in federated["time_to_90_s"].items()
        )
        lines += [("Accuracy", f"{federated['accuracy']:.1%} on the test set"), ("Time to 90%", ", ".join(times))]
        if rejected := dict.fromkeys(f"client {each['client']} ({each['reason']})" for each in federated["rejected"]):
            lines.append(("Left out", ", ".join(rejected)))
    return lines

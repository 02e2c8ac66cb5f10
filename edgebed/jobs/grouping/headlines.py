"""Grouping's figures in words."""

from collections.abc import Iterator

from edgebed.report.words import Curve, Data, Headline, Measure, count, number

TITLE = "Grouping"
ALGORITHM = "grouping.learner"

UTILITY = "Utility is the worth of the CPU cycles that a UE gets, less the cost of its energy."
ORACLE = "The oracle is selfish play with every channel known, so a learner can pass 100%."
JAIN = "Jain's index of the UEs' mean utilities is 1 if all get the same, and 1/n if one of n gets everything."
WORST = "The UE with the least mean utility while it was present."
REGRET = (
    "Regret is what a UE would have gained by keeping to its best single strategy. It is negative if it did better."
)

MEASURES = {
    "grouping.oracle_share": Measure("Share of the oracle", "%", ORACLE, better=1, headline=True, plotted=True),
    "grouping.sum_utility": Measure("Sum utility", "per slot", UTILITY, better=1, headline=True, plotted=True),
    "grouping.jain_index": Measure("Jain's index", "", JAIN, better=1, headline=True, plotted=True),
    "grouping.worst_ue_utility": Measure("Worst UE's utility", "per slot", WORST, better=1, headline=True),
    "grouping.regret": Measure("Mean regret", "per slot", REGRET, better=-1),
    "grouping.regret_share": Measure("Regret over utility", "%", REGRET, better=-1),
    "grouping.settling_slots": Measure("Time to settle", "slots", better=-1),
    "grouping.cycles": Measure("Work received", "cycles per slot", better=1),
    "grouping.energy_j": Measure("Energy", "J per slot", better=-1),
}
CURVES = {
    "learning": Curve("Learning", "slot", "utility", "Time (slots)", "Sum utility (per slot)", plotted=True),
    "regret": Curve("Regret", "slot", "regret", "Time (slots)", "Mean regret of a UE (per slot)"),
}


def headlines(summary: Data) -> Iterator[Headline]:
    if not summary["slots"]:
        return
    grouping = summary["grouping"]
    learner = grouping["learner"]
    if grouping["privileged"]:
        learner += " (privileged: it sees other UEs)"
    size = f"{count(summary['ues'], 'UE')}, {count(summary['nodes'], 'node')}, {count(summary['slots'], 'slot')}"
    yield Headline(TITLE, f"{learner}; {size} at {number(summary['slots_per_s'])} a second")
    yield _utility(grouping)
    yield from _fairness(grouping)
    if grouping["regret"] is None:
        yield Headline("Regret", _why(grouping, "regret_note"), "unknown", REGRET)
    else:
        words = _noted("a slot for the mean UE", grouping.get("regret_note"))
        yield Headline("Regret", words, number(grouping["regret"]), REGRET)
    if unsettled := grouping.get("oracle_unsettled_share"):
        yield Headline("Oracle", f"its best responses did not settle in {unsettled:.1%} of the slots")
    if grouping["unmeasured_share"]:
        yield Headline("Unmeasured", f"{grouping['unmeasured_share']:.1%} of the UEs' slots, left out of the figures")
    if "sent_bits" in grouping:
        kinds = ("sent", "computed", "dropped", "queued")
        yield Headline("Bits", ", ".join(f"{number(grouping[f'{kind}_bits'])} {kind}" for kind in kinds))


def _why(grouping: Data, key: str) -> str:
    return f"({grouping.get(key) or 'nothing was measured'})"


def _noted(words: str, note: str | None) -> str:
    return f"{words}; {note}" if note else words


def _utility(grouping: Data) -> Headline:
    total, note = number(grouping["sum_utility"]), grouping["oracle_note"]
    if grouping["oracle_share"] is None:
        return Headline("Utility", _noted("a slot", note), total, UTILITY)
    words = _noted(f"of the oracle: {total} a slot against {number(grouping['oracle_sum_utility'])}", note)
    return Headline("Utility", words, f"{grouping['oracle_share']:.1%}", f"{UTILITY} {ORACLE}")


def _fairness(grouping: Data) -> Iterator[Headline]:
    if grouping["jain_index"] is None:
        yield Headline("Fairness", _why(grouping, "fairness_note"), "unknown", JAIN)
    else:
        words = "by Jain's index"
        if grouping["oracle_jain_index"] is not None:
            words += f"; the oracle has {grouping['oracle_jain_index']:.3f}"
        yield Headline("Fairness", _noted(words, grouping.get("fairness_note")), f"{grouping['jain_index']:.3f}", JAIN)
    if grouping["worst_ue_utility"] is not None:
        words = f"gets {number(grouping['worst_ue_utility'])} a slot"
        if grouping["oracle_worst_ue_utility"] is not None:
            words += f"; the oracle's worst gets {number(grouping['oracle_worst_ue_utility'])}"
        yield Headline("Worst UE", words, f"UE {grouping['worst_ue']}", WORST)

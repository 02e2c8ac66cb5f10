"""Information: what reached each role, and whether all that reached a UE was its own."""

from typing import Any

import numpy as np

from edgebed.audit.claim import Claim, claim
from edgebed.audit.records import Columns, Records
from edgebed.runs.folder import Run
from edgebed_core.wire.codec import encode
from edgebed_core.wire.messages import Work


def information(run: Run, records: Records, links: Columns, tick_bytes: int | None) -> Claim:
    scenario, slots = run.scenario, run.summary["slots"]
    ues, nodes = scenario.network.ues, scenario.network.nodes + 1
    width = scenario.grouping.candidates * scenario.channel.bands
    if tick_bytes is None:
        tick_bytes = sum(len(encode(tick)) for ue in range(ues) for tick in records.messages(ue))
    used = links["power_w"] > 0
    works = len(np.unique(links["slot"][used] * nodes + links["node"][used]))
    works = slots * nodes if scenario.feedback.delay == "capacity" else works
    empty: Any = np.zeros(0)
    work_bytes = works * len(encode(Work(slots, slots, empty, empty, empty))) + 24 * int(used.sum())
    a_slot = {
        "ue": {"Tick": tick_bytes / (slots * ues)},
        "node": {"Work": work_bytes / (slots * nodes)},
        "central solver": {"gains": 8 * len(links["slot"]) / slots},
    }
    scan_bytes, feedback_bytes = (
        len(table["slot"]) * size / (slots * ues)
        for table, size in ((records.scans, 16 * scenario.grouping.candidates), (records.feedback, 9 * width + 8))
    )
    evidence = [
        f"a UE received {a_slot['ue']['Tick']:.0f} bytes a slot, in Tick: {feedback_bytes:.0f} of its own rates "
        f"and cycles, {scan_bytes:.2g} of its own signal strengths, and the rest framing",
        f"a node received {a_slot['node']['Work']:.0f} bytes a slot, in Work: the bits sent to it",
        f"a central solver would need {a_slot['central solver']['gains']:,.0f} bytes of true gains "
        f"before every slot, from all {ues} UEs",
        *round_traffic(run),
    ]
    figures = {"bytes_a_slot": a_slot, "bytes_a_round": run.overview["round_bytes"]}
    if scenario.privileged:
        sees = "every UE's true fading" if scenario.learner_of(0) == "full-csi" else "its neighbours' strategies"
        return claim(
            "fail", f"{scenario.learner_of(0)} is privileged: each UE is also shown {sees}", *evidence, **figures
        )
    if stray := _stray_feedback(records, links, ues):
        return claim("fail", stray, *evidence, **figures)
    own = (
        f"all {len(records.feedback['slot']):,} feedbacks matched the receiving UE's own action and rates; "
        "no field holds fading or names another UE"
    )
    return claim("pass", own, *evidence, **figures)


def round_traffic(run: Run) -> list[str]:
    return [
        f"{'a' if role == 'client' else 'the'} {role} received, in bytes a round of evaluation: "
        + ", ".join(f"{kind} {size:,.0f}" for kind, size in kinds.items())
        for role, kinds in run.overview["round_bytes"].items()
    ]


def _stray_feedback(records: Records, links: Columns, ues: int) -> str | None:
    """Compare each feedback with what its receiver did and got in that slot."""
    ticks, feedback = records.ticks, records.feedback
    if not len(feedback["slot"]):
        return None
    about, acted = feedback["for_slot"] * ues + feedback["ue"], ticks["slot"] * ues + ticks["ue"]
    at = acted.searchsorted(about).clip(max=len(acted) - 1)
    total_bps = np.bincount(links["slot"] * ues + links["ue"], links["rate_bps"], about.max() + 1)[about]
    told_bps = np.where(feedback["level"], feedback["rate_bps"], 0).sum(1)
    wrong = (
        (acted[at] != about)
        | (feedback["for_slot"] >= feedback["slot"])
        | (ticks["level"][at] != feedback["level"]).any(1)
    )
    wrong |= ~np.isclose(told_bps, total_bps, equal_nan=True)
    if not wrong.any():
        return None
    first = wrong.argmax()
    return f"ue-{feedback['ue'][first]} got feedback in slot {feedback['slot'][first]} that is not its own"

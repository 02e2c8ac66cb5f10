"""The messages of a format-1 folder, as a journal. It kept the UEs' alone, with rates in the place of qualities."""

import numpy as np

from edgebed.audit.records import Records, read_columns
from edgebed.audit.solo import Rows
from edgebed.runs.folder import Run
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.link import shannon_sinr
from edgebed_core.messages import Message, Scan


def migrate_journal(run: Run) -> Records:
    """Each slot becomes one step of the UEs."""
    ticks, scans, feedback = (read_columns(run, f"messages/{name}") for name in ("ticks", "scans", "feedback"))
    grouping, channel, slots = run.scenario.grouping, run.scenario.channel, run.summary["slots"]
    shape = (-1, grouping.candidates, channel.bands)

    awake = np.zeros((slots, run.scenario.network.ues), bool)
    awake[ticks["slot"], ticks["ue"]] = True
    restarted, answered = ticks["restart"], ticks["answered"]
    asleep_slot, asleep_ue = np.nonzero(~awake)
    states = {
        "asleep": (asleep_slot, asleep_ue),
        "restarted": (ticks["slot"][restarted], ticks["ue"][restarted]),
        "unanswered": (ticks["slot"][~answered], ticks["ue"][~answered]),
    }

    level = feedback["level"].reshape(shape)
    sent_w = np.where(level > 0, level * (grouping.budget_of(0) / grouping.power_levels), grouping.pilot_power_w)
    quality = shannon_sinr(feedback["rate_bps"].reshape(shape) / channel.bandwidth_hz) / sent_w
    ue = feedback["ue"]
    received: dict[type[Message], Rows] = {
        Scan: Rows(scans["slot"], Scan(scans["ue"], scans["ue"], scans["node"], scans["mean_gain"])),
        Feedback: Rows(feedback["slot"], Feedback(ue, ue, feedback["for_slot"], level, quality, feedback["cycles"])),
    }
    transmit = Rows(ticks["slot"], Transmit(ticks["ue"], ticks["ue"], ticks["level"].reshape(shape))).take(answered)
    received = {kind: rows for kind, rows in received.items() if len(rows.step)}
    return Records(
        np.arange(slots), np.full(slots, "ue"), np.zeros(slots, bool), states, received, {Transmit: transmit}
    )

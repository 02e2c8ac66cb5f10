"""What is kept of each slot beside the tasks, and the tables of the job."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from edgebed.jobs.base import Columns
from edgebed.jobs.tasks.book import STAGES
from edgebed_channel.air import Reception
from edgebed_channel.recorder import grid, schema
from edgebed_channel.scans import Candidates
from edgebed_core.arrays import Array

LOAD_FIELDS = ("received_cycles", "computed_cycles", "dropped_cycles", "queued_cycles")
TASKS = schema(
    "task ue",
    "arrival_s bits cycles deadline_s",
    place=pa.string(),
    latency_s=pa.float64(),
    energy_j=pa.float64(),
    outcome=pa.string(),
    **dict.fromkeys((*STAGES, "sent_bits", "local_cycles", "node_cycles"), pa.float64()),
)
LINKS = schema("slot ue node band", "power_w rate_bps gain mean_gain")
NODES = schema("slot node", " ".join(LOAD_FIELDS))


class SlotRecord(NamedTuple):
    slot: int
    candidates: Candidates
    power_w: Array  # [entity, candidate, band]
    reception: Reception
    load: Array  # [node entity, each of LOAD_FIELDS]
    present: Array
    ue_m: Array


def links_table(records: Sequence[SlotRecord]) -> Columns:
    node, power_w = np.array([each.candidates.node for each in records]), np.array([each.power_w for each in records])
    unknown = np.full(power_w.shape[1:], np.nan)
    return grid(
        node >= 0,
        slot=np.array([each.slot for each in records])[:, None, None, None],
        ue=np.arange(node.shape[1])[:, None, None],
        node=node[..., None],
        band=np.arange(power_w.shape[3]),
        power_w=power_w,
        rate_bps=np.array([each.reception.rate_bps for each in records]),
        gain=np.array([unknown if each.reception.gain is None else each.reception.gain for each in records]),
        mean_gain=np.array([each.candidates.mean_gain for each in records])[..., None],
    )


def nodes_table(records: Sequence[SlotRecord]) -> Columns:
    load = np.array([each.load for each in records])
    columns = {name: load[:, :, at] for at, name in enumerate(LOAD_FIELDS)}
    return grid(None, slot=np.array([each.slot for each in records])[:, None], node=np.arange(load.shape[1]), **columns)

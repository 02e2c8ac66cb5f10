"""Who sent to whom, at moments through a run, for the report's map."""

from typing import Any

import numpy as np

from edgebed.jobs.grouping.snapshots import Snapshots


class TaskSnapshots(Snapshots):
    """It is given the slot records of this job."""

    def _take(self) -> dict[str, Any]:
        records: list[Any] = list(self._recent)
        bps = np.zeros((len(records[-1].ue_m), self._nodes))
        for record in records:
            node = record.candidates.node
            ue, column = np.nonzero(node >= 0)
            bps[ue, node[ue, column]] += np.nansum(record.reception.rate_bps[ue, column], 1) / len(records)
        most_used = (-bps).argsort(1, kind="stable")[:, : self._game.sizes[-1]]
        return {
            "from_slot": records[0].slot,
            "to_slot": records[-1].slot + 1,
            "ue_m": records[-1].ue_m.round(2).tolist(),
            "trails_m": [],
            "links": [[ue, node] for ue, nodes in enumerate(most_used.tolist()) for node in nodes if bps[ue, node]],
            "load_bps": bps.sum(0).round().tolist(),
            "utility": None,
        }

"""Cut the channel's whole arrays into the part that each UE or node may see."""

from collections.abc import Iterator

import numpy as np

from edgebed_channel.slots.rows import Row
from edgebed_core.arrays import Array, Rows
from edgebed_core.wire.messages import Feedback, Scan, Tick, Work


def tick_for(row: Row, rows: Rows, restart: bool) -> Tick:
    """The tick of the entities `rows`, renumbered from 0."""
    scan = None
    if row.scanned is not None and row.scanned[rows].any():
        scan = Scan(row.scan.node[rows], row.scan.mean_gain[rows])
    feedback = []
    for item in row.tick.feedback:
        if item.rows is None:
            feedback.append(Feedback(None, None, item.level[rows], item.rate_bps[rows], item.cycles[rows]))
            continue
        pick: Rows
        if isinstance(rows, slice):
            pick = slice(*item.rows.searchsorted((rows.start, rows.stop)))
            own = item.rows[pick] - rows.start
        else:
            own = rows.searchsorted(item.rows)
            pick = rows.take(own, mode="clip") == item.rows
            own = own[pick]
        if len(own):
            assert item.slot is not None
            feedback.append(Feedback(own, item.slot[pick], item.level[pick], item.rate_bps[pick], item.cycles[pick]))
    return Tick(row.tick.slot, scan, tuple(feedback), restart)


def work_by_node(work: Work, runs: int, nodes: int) -> Iterator[tuple[int, Array, Array, Array]]:
    """Each node with its links, their queues numbered from 0, and their bits."""
    node, queue = np.divmod(work.queue, runs)
    order = node.argsort(kind="stable")
    link, queue, bits = work.link[order], queue[order], work.bits[order]
    start = 0
    for index, end in enumerate(np.bincount(node, minlength=nodes).cumsum().tolist()):
        yield index, link[start:end], queue[start:end], bits[start:end]
        start = end

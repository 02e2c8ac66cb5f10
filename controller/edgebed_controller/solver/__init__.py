"""Exact answers for one round, with no thought of the next."""

import numpy as np

from edgebed_controller.problem import Allocation, Round, even_shares
from edgebed_controller.solver.least_max import least_max
from edgebed_controller.solver.least_sum import least_sum
from edgebed_core.arrays import Array


def solve(round: Round) -> Allocation:
    """The best allocation. Under `max`, a client offloads only if the optimum needs it to."""
    return _allocate(round, round.online, round.unaided_s, round.deadline_s)


def split(round: Round, offload: Array) -> Allocation:
    """The best split of the band and CPU among the clients flagged in `offload`.

    If they outnumber the units, those that would be slowest alone get them.
    """
    settings = round.settings
    if not offload.any():
        return Allocation.all_local(len(offload))
    able = offload & (round.uploads_s[:, -1] < np.inf)
    able[np.lexsort((-round.unaided_s, ~able))[min(settings.bandwidth_units, settings.cpu_units) :]] = False
    # Staying local is made worse than any way of offloading.
    barred_s = 2 * float((round.upload_s + round.server_s)[able].sum()) + 1
    return _allocate(round, able, np.full(len(able), barred_s), barred_s)


def _allocate(round: Round, among: Array, local_s: Array, hopeless_s: float) -> Allocation:
    settings, units = round.settings, np.zeros((2, len(among)), int)
    if not among.any():
        return Allocation(*units.tolist())
    task = round.uploads_s[among], round.server_s[among], local_s[among], settings.cpu_units
    found = least_max(*task, hopeless_s) if settings.objective == "max" else None
    # If someone misses the deadline whatever we do, the max says nothing of the rest, so serve them by the sum.
    units[:, among] = least_sum(*task) if found is None else found
    if len(offloaders := np.flatnonzero(units[0])):
        for given, total in zip(units, (settings.bandwidth_units, settings.cpu_units)):
            given[offloaders] += even_shares(total - given.sum(), len(offloaders))
    return Allocation(*units.tolist())

"""The allocation with the least maximum delay: bisect on the delay, and test each by a knapsack."""

import numpy as np

from edgebed_core.arrays import Array

_ROUNDING = 1 + 1e-12


def least_max(uploads_s: Array, server_s: Array, local_s: Array, cpu_units: int, limit_s: float) -> Array | None:
    """`[(band, cpu), client]`, or None if the maximum cannot be brought below `limit_s`."""
    everyone = np.arange(len(local_s))
    best = np.zeros((2, len(local_s)), int)
    low_s = float(np.minimum(local_s, uploads_s[:, -1] + server_s / cpu_units).max())
    high_s = min(limit_s, float(local_s.max()))
    while low_s * _ROUNDING**2 < high_s:
        trial_s = (low_s * high_s) ** 0.5 or high_s / 2
        slow = local_s > trial_s
        with np.errstate(divide="ignore", invalid="ignore"):
            spare_s = trial_s * _ROUNDING - uploads_s[slow]
            # The CPU units that each slow client needs, for each share of the band.
            needed = np.where(spare_s > 0, np.maximum(np.ceil(server_s[slow, None] / spare_s), 1), np.inf)
            needed = np.minimum(needed, cpu_units + 1)
            found = _knapsack(needed, cpu_units)
            if found is None:  # nothing changes until someone needs a unit less, or can stay local
                next_s = uploads_s[slow] + server_s[slow, None] / (needed - 1)
                low_s = max(trial_s, min(float(np.nanmin(next_s)), float(local_s[slow].min())))
                continue
        best[:] = 0
        best[:, slow] = found
        high_s = float(np.where(slow, uploads_s[everyone, best[0]] + server_s / np.maximum(best[1], 1), local_s).max())
    return best if high_s < limit_s else None


def _knapsack(needed: Array, cpu_units: int) -> Array | None:
    """Shares of the band that fit, and whose CPU needs `needed[client, share]` fit too."""
    possible = needed <= cpu_units
    least = possible.argmax(1)
    slack = needed.shape[1] - 1 - least.sum()
    if slack < 0 or needed[:, -1].sum() > cpu_units:
        return None
    worthwhile = possible.copy()
    worthwhile[:, 1:] &= needed[:, 1:] < needed[:, :-1]
    # table[s]: the least CPU for the clients so far, with at most s of the slack. The last cell catches overdrafts.
    table = np.append(np.zeros(slack + 1), np.inf)
    budgets, steps = np.arange(slack + 1), []
    for need, first, options in zip(needed, least.tolist(), worthwhile):
        extra = options[first : first + slack + 1].nonzero()[0]
        totals = table.take(np.maximum(budgets - extra[:, None], -1))
        totals += need.take(extra + first)[:, None]
        totals.min(0, out=table[:-1])
        if table[slack] > cpu_units:
            return None
        steps.append((extra, totals))
    for client, (extra, totals) in reversed(list(enumerate(steps))):
        taken = extra[totals[:, slack].argmin()]
        least[client] += taken
        slack -= taken
    return np.array([least, needed[np.arange(len(least)), least]], int)

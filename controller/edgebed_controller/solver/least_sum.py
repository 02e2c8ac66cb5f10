"""The allocation with the least sum of delays: a dynamic programme over both budgets, pruned by prices.

Any prices on the two kinds of unit give a lower bound. An option that is worse at those prices
by more than the gap between the bound and a known allocation cannot be in the optimum, which
leaves the programme a few options for each client.
"""

import numpy as np

from edgebed_core.arrays import Array


def least_sum(uploads_s: Array, server_s: Array, local_s: Array, cpu_units: int) -> Array:
    """`[(band, cpu), client]`."""
    computes_s = np.full((len(local_s), cpu_units + 1), np.inf)
    computes_s[:, 1:] = server_s[:, None] / np.arange(1, cpu_units + 1)
    band_price, cpu_price, bound_s = _prices(uploads_s, computes_s, local_s)
    band_s = uploads_s + band_price * np.arange(uploads_s.shape[1])
    cpu_s = computes_s + cpu_price * np.arange(cpu_units + 1)
    least_s = np.minimum(local_s, band_s.min(1) + cpu_s.min(1))
    band_excess, cpu_excess = band_s + (cpu_s.min(1) - least_s)[:, None], cpu_s + (band_s.min(1) - least_s)[:, None]
    gap_s = 1e-3 * least_s.mean() + 1e-300
    while True:
        total_s, units = _programme(
            np.where(band_excess <= gap_s, uploads_s, np.inf),
            np.where(cpu_excess <= gap_s, computes_s, np.inf),
            np.where(local_s - least_s <= gap_s, local_s, np.inf),
        )
        if total_s - bound_s <= gap_s:
            return units
        gap_s = min(5 * gap_s, (total_s - bound_s) * (1 + 1e-9))


def _prices(uploads_s: Array, computes_s: Array, local_s: Array) -> tuple[float, float, float]:
    """Prices that make the bound tight, by zooming in on a logarithmic grid, and that bound."""
    centres = np.full(2, np.log(local_s.max() + 1e-300) - 7)
    for width in 8 * 0.4 ** np.arange(7):
        grids = np.exp(centres[:, None] + width * np.linspace(-1, 1, 7))
        band_s, cpu_s = (
            (times + grid[:, None, None] * np.arange(times.shape[1])).min(2)
            for times, grid in zip((uploads_s, computes_s), grids)
        )
        bounds = np.minimum(local_s, band_s[:, None] + cpu_s).sum(2)
        bounds -= grids[0, :, None] * (uploads_s.shape[1] - 1) + grids[1] * (computes_s.shape[1] - 1)
        row, column = np.unravel_index(bounds.argmax(), bounds.shape)
        centres = np.log([grids[0, row], grids[1, column]])
    return grids[0, row], grids[1, column], bounds[row, column]


def _programme(uploads_s: Array, computes_s: Array, local_s: Array) -> tuple[float, Array]:
    """The best allocation from the finite options. The total is infinite if they cannot fit."""
    open_band, open_cpu = uploads_s < np.inf, computes_s < np.inf
    # What a client must get in any case is taken out first, which keeps the table small.
    units = np.array([open_band.argmax(1), open_cpu.argmax(1)]) * (local_s == np.inf)
    band, cpu = np.array([uploads_s.shape[1], computes_s.shape[1]]) - 1 - units.sum(1)
    if min(band, cpu) < 0:
        return np.inf, units
    table, steps = np.zeros((band + 1, cpu + 1)), []
    for client, (least_band, least_cpu) in enumerate(units.T.tolist()):
        upload_s, compute_s = uploads_s[client, least_band:][: band + 1], computes_s[client, least_cpu:][: cpu + 1]
        steps.append((table, upload_s, compute_s))
        table = np.minimum(table + local_s[client], _spend(_spend(table, upload_s).T, compute_s).T)
    total_s = float(table[band, cpu])
    for client, (before, upload_s, compute_s) in reversed(list(enumerate(steps))) if total_s < np.inf else ():
        bands, cpus = (np.flatnonzero(times < np.inf) for times in (upload_s[: band + 1], compute_s[: cpu + 1]))
        options = before[np.ix_(band - bands, cpu - cpus)] + upload_s[bands, None] + compute_s[cpus]
        if options.min(initial=np.inf) < before[band, cpu] + local_s[client]:
            row, column = np.unravel_index(options.argmin(), options.shape)
            units[:, client] += bands[row], cpus[column]
            band, cpu = band - bands[row], cpu - cpus[column]
    return total_s, units


def _spend(table: Array, times_s: Array) -> Array:
    """The min-plus convolution of `table`'s first axis with `times_s`."""
    after = np.full_like(table, np.inf)
    for units in np.flatnonzero(times_s < np.inf).tolist():
        np.minimum(after[units:], table[: len(table) - units] + times_s[units], out=after[units:])
    return after

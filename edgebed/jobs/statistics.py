"""Figures that more than one job needs."""

from typing import Any

import numpy as np

from edgebed_core.arrays import Array

SMALL_LOSSES = 0.05  # of the gains


def finite(value: Any) -> Any:
    """A number or array for JSON, with None for NaN."""
    return np.where(np.isfinite(value), np.asarray(value, float), None).tolist()  # type: ignore[call-overload]


def jain_index(each: Array) -> float | None:
    """From 1/n, if one has it all, to 1. None if there is nothing to share, or more than small losses among it."""
    gains, losses = each[each > 0].sum(), -each[each < 0].sum()
    if not gains or losses > SMALL_LOSSES * gains:
        return None
    return float(each.sum() ** 2 / (len(each) * (each * each).sum()))

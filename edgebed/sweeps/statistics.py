"""Means and paired differences over seeds, with 95% Student intervals."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from edgebed.report.words import number


def interval(values: Any) -> Any:
    """Half the width of the 95% Student interval of the mean, down the rows. NaN for a single value."""
    return stdtrit(values.count() - 1, 0.975) * values.sem()


@dataclass(frozen=True)
class Estimate:
    mean: float
    half: float  # of the interval's width
    seeds: int

    @classmethod
    def of(cls, values: pd.Series) -> "Estimate":
        values = values.dropna().astype(float)
        return cls(float(values.mean()), float(interval(values)), len(values))

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
        if abs(self.mean) > self.half:
            return 1 if self.mean > 0 else -1
        return 0

    def text(self, scale: float = 1.0, signed: bool = False) -> str:
        """The interval to two significant digits, and the mean to the same place."""
        if not self.seeds:
            return "-"
        mean, half = self.mean * scale, self.half * scale
        plus = "+" if signed and mean > 0 else ""
        if math.isnan(half):
            return plus + number(mean)
        if half <= 1e-9 * abs(mean):
            return f"{plus}{number(mean)} ± 0"
        places = max(0, 1 - math.floor(math.log10(half)))
        return f"{plus}{mean:,.{places}f} ± {half:,.{places}f}"


def by_seed(rows: pd.DataFrame, figure: str) -> pd.Series:
    """NaN for a run that failed, or whose figure is null."""
    return rows.set_index("seed").reindex(columns=[figure])[figure].astype(float)


def paired(rows: pd.DataFrame, baseline: pd.DataFrame, figure: str) -> Estimate:
    """The difference on each seed that both have, so that what the layout adds to both cancels."""
    return Estimate.of(by_seed(rows, figure) - by_seed(baseline, figure))


def verdict(difference: Estimate, better: int) -> str:
    """`better` is 1 if more is better, -1 if less is, and 0 if neither."""
    if difference.seeds < 2:
        return "too few seeds"
    if not difference.sign:
        return "no clear difference"
    if not better:
        return "higher" if difference.sign > 0 else "lower"
    return "better" if difference.sign == better else "worse"

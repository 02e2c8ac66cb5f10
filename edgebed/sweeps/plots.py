"""A sweep's figures: means over the seeds, with 95% intervals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from edgebed.report.parts import Plot
from edgebed.report.style import INK, OTHERS, legend, legend_name, new_axes, palette, row_axes
from edgebed.report.words import Curve, Data
from edgebed.sweeps.labels import Names, algorithm_keys, measure_of, points
from edgebed.sweeps.statistics import Estimate, interval

MARKERS = "osD^vP*X<>h"
# Solid, dashed, dotted, then one or two dashes with ever more dots
DASHES: list[tuple[float, ...]] = [(), (4, 1.5), (1, 1.2), (8, 2), (1, 3)]
DASHES += [(*(4, 1) * dashes, *(1, 1) * dots) for dots in (1, 2, 3, 4) for dashes in (1, 2)]
MOST_TICKS = 10
MOST_BANDS = 6  # past which they only blur the lines
DODGE_PT, MOST_DODGE_PT = 3.0, 26.0  # between two series, and across them all


@dataclass
class Series:
    label: str
    rows: pd.DataFrame
    colour: str
    variant: int  # how many before it have its colour

    @property
    def line(self) -> dict[str, Any]:
        dashes = DASHES[self.variant % len(DASHES)]
        return {"label": legend_name(self.label), "color": self.colour, "dashes": dashes, "linewidth": 1.2}


def series_of(table: pd.DataFrame, keys: list[str], names: Names) -> Iterator[Series]:
    """A learner or policy keeps its colour, and its variants differ by dashes. Otherwise colours go in turn."""
    varied = [key for key in algorithm_keys() if key in table and table[key].nunique() > 1]
    groups = list(points(table, keys))
    owners = [str(rows[varied[0]].iloc[0]) for _, rows in groups] if varied else []
    if owners and max(Counter(owners).values()) <= len(DASHES):
        colours = list(map(palette(owners).__getitem__, owners))
    else:
        colours = [colour for colour, _ in zip(cycle(OTHERS), groups)]
    seen: Counter[str] = Counter()
    for (point, rows), colour in zip(groups, colours):
        yield Series(names.point(point), rows, colour, seen[colour])
        seen[colour] += 1


def x_key(table: pd.DataFrame, keys: list[str]) -> str | None:
    """The numeric axis with the most values."""
    numeric = [key for key in keys if table[key].dtype.kind in "if" and table[key].notna().all()]
    return max((key for key in numeric if table[key].nunique() > 1), key=lambda k: table[k].nunique(), default=None)


def figure_plot(table: pd.DataFrame, keys: list[str], names: Names, figure: str) -> Plot:
    measure = measure_of(figure)
    if x := x_key(table, keys):
        axes = _lines(table, x, list(series_of(table, [key for key in keys if key != x], names)), figure)
        how = "Means with 95% intervals; series are set slightly apart."
    else:
        axes = _rows(list(series_of(table, keys, names)), figure)
        how = "Means with 95% intervals; each faint dot is a seed."
    return Plot(figure, measure.name, f"{measure.meaning} {how}".strip(), axes)


def _rows(series: list[Series], figure: str) -> Axes:
    measure = measure_of(figure)
    axes = row_axes(measure.label, [each.label for each in series], 0.4 if len(series) <= 6 else 0.24)
    for row, each in enumerate(series):
        values = each.rows[figure].astype(float) * measure.scale
        mean = Estimate.of(values)
        axes.plot(values, np.full(len(values), row + 0.24), ".", color=each.colour, alpha=0.3, markeredgewidth=0)
        axes.errorbar(mean.mean, row, xerr=np.nan_to_num(mean.half), fmt="o", ms=5, color=each.colour, capsize=2.5)
    _shorten_large(axes.xaxis)
    return axes


def _lines(table: pd.DataFrame, x: str, series: list[Series], figure: str) -> Axes:
    measure = measure_of(figure)
    axes = new_axes(measure_of(x).label, measure.label)
    _scale_x(axes, np.sort(table[x].unique()))
    step_pt = min(DODGE_PT, MOST_DODGE_PT / len(series), 120 / table[x].nunique() / len(series))
    for index, each in enumerate(series):
        values = (each.rows[figure].astype(float) * measure.scale).groupby(each.rows[x])
        mean, half = values.mean(), interval(values).fillna(0)
        # The shift is on paper alone, so that intervals do not hide each other and the data stay true.
        shift_inches = (index - (len(series) - 1) / 2) * step_pt / 72
        shifted = axes.transData + ScaledTranslation(shift_inches, 0, axes.figure.dpi_scale_trans)
        marker = MARKERS[index % len(MARKERS)]
        axes.plot(mean.index, mean, marker=marker, markersize=3.8, transform=shifted, **each.line)
        axes.vlines(mean.index, mean - half, mean + half, each.colour, linewidth=0.8, transform=shifted)
        ends = np.column_stack([np.tile(mean.index, 2), np.concatenate([mean - half, mean + half])])
        axes.update_datalim(ends)
    axes.margins(x=0.08)
    axes.autoscale_view()
    _shorten_large(axes.yaxis)
    if len(series) > 1:
        legend(axes)
    return axes


def _scale_x(axes: Axes, values: np.ndarray) -> None:
    """Ticks stand at the values that were run, if there is room, and at whole numbers if those are."""
    logarithmic = values[0] > 0 and values[-1] >= 50 * values[0]
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    places = np.log(values) if logarithmic else values
    if np.diff(places).min() >= np.ptp(places) / MOST_TICKS:
        axes.set_xticks(values)
    elif not logarithmic:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=bool((values % 1 == 0).all()), steps=[1, 2, 5, 10]))
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    axes.xaxis.set_major_formatter(EngFormatter() if np.abs(values).max() >= 1e5 else plain)


def _shorten_large(axis: Axis) -> None:
    if np.abs(axis.get_view_interval()).max() >= 1e6:
        axis.set_major_formatter(EngFormatter())


def curve_plot(series: list[Series], curves: list[Data], name: str, curve: Curve) -> Plot | None:
    """`curves` has those of each row of the table."""

    def of_run(row: int) -> pd.Series:
        found = curves[row]
        for key in curve.under:
            found = found.get(key) or {}
        return pd.Series(found.get(curve.y) or [], found.get(curve.x) or [], float)

    axes = new_axes(curve.x_label, curve.y_label)
    for each in series:
        values = pd.DataFrame([of_run(row) for row in each.rows.index]).sort_index(axis=1)
        if not values.empty:
            mean, half = values.mean(), np.nan_to_num(interval(values))
            axes.plot(mean.index, mean, **each.line)
            if len(series) <= MOST_BANDS:
                axes.fill_between(mean.index, mean - half, mean + half, color=each.colour, alpha=0.1, linewidth=0)
    if not axes.lines:
        return None
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    _shorten_large(axes.yaxis)
    if len(series) > 1:
        legend(axes)
    caption = "Means over the seeds, with 95% bands." if len(series) <= MOST_BANDS else "Means over the seeds."
    return Plot(name, curve.title, caption, axes)


def fairness_plot(series: list[Series], with_oracle: bool, name: str = "fairness", title: str = "Fairness") -> Plot:
    """The series' rows are those of ues.parquet. The oracle is drawn only where they all share one."""
    axes = new_axes("A UE's mean utility (per slot)", "UEs with at most this (%)")

    def distribution(values: pd.Series, **style: Any) -> None:
        if values.count():
            shares = np.linspace(0, 1, min(values.count(), 400) + 1)
            utility = np.quantile(values.dropna(), shares, method="inverted_cdf")
            axes.step(utility, 100 * shares, where="post", **style)

    for each in series:
        distribution(each.rows["utility"], **each.line)
    if with_oracle:
        fullest = max(series, key=lambda each: len(each.rows))
        distribution(fullest.rows["oracle_utility"], color=INK, linewidth=0.9, dashes=(4, 2), label="oracle")
    axes.set_ylim(0, 101)
    _shorten_large(axes.xaxis)
    legend(axes)
    caption = "Every UE of every seed. Further right is better, and the foot of a curve shows who is starved."
    return Plot(name, title, caption, axes)

"""A sweep's figures: means over the seeds, with 95% intervals."""

import re
from collections import Counter
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from edgebed.report.page import document, gallery
from edgebed.report.page import table as html_table
from edgebed.report.style import OTHERS, colour, legend, new_axes, rendered, styled
from edgebed.sweeps.plan import Plan
from edgebed.sweeps.results import interval, means
from edgebed_core.files import write_bytes

LABELS = {
    "grouping.oracle_share": "Relative utility (the oracle's is 1)",
    "grouping.sum_utility": "Sum utility (per slot)",
    "grouping.jain_index": "Jain's index (1 is equal)",
    "grouping.worst_ue_utility": "Worst UE's utility (per slot)",
    "grouping.cycles": "Work received (cycles per slot)",
    "grouping.energy_j": "Energy (J per slot)",
    "offloading.delay_s": "Delay of a round (s)",
    "federated.accuracy": "Test accuracy (share)",
    "slots_per_s": "Speed (slots/s)",
}
CURVES = {  # name: the keys of x and y, and their labels
    "learning": ("slot", "utility", "Time (slots)", "Sum utility (per slot)"),
    "regret": ("slot", "regret", "Time (slots)", "Mean regret of a UE (utility per slot)"),
    "training": ("episode", "delay_s", "Training (episodes)", "Delay of a round (s)"),
}
DEFAULT = (
    "grouping.oracle_share",
    "grouping.sum_utility",
    "grouping.jain_index",
    "offloading.delay_s",
    "learning",
    "training",
)
UNITS = {
    "m": "m",
    "s": "s",
    "hz": "Hz",
    "w": "W",
    "j": "J",
    "db": "dB",
    "dbm": "dBm",
    "mps": "m/s",
    "slots": "slots",
    "bits": "bits",
}
DASHES, MARKERS = ("-", "--", ":", "-."), "osD^vP*X"
MOST_LINES = 16


def _axis_label(key: str) -> str:
    unit = UNITS.get(key.rpartition("_")[2])
    return f"{key} ({unit})" if unit else key


def _groups(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    for values, rows in table.groupby(keys, sort=False, dropna=False) if keys else [((), table)]:
        words = (
            value.rpartition("/")[2] if isinstance(value, str) else f"{key.rpartition('.')[2]} {value}"
            for key, value in zip(keys, values)
        )
        yield ", ".join(words), rows


def _series(table: pd.DataFrame, keys: list[str], job: str) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each line's rows and style. A learner or policy keeps its colour, and its variants differ by dashes."""
    owner = "offloading.policy" if job == "offloading" else "grouping.learner"
    by_owner = owner in table and (table[owner].nunique() > 1 or not keys)
    seen: Counter[str] = Counter()
    for at, (label, rows) in enumerate(list(_groups(table, keys))[:MOST_LINES]):
        hue = colour(str(rows[owner].iloc[0])) if by_owner and rows[owner].nunique() == 1 else OTHERS[at % len(OTHERS)]
        yield rows, {"label": label or None, "color": hue, "linestyle": DASHES[seen[hue] % len(DASHES)]}
        seen[hue] += 1


def _figure(plan: Plan, table: pd.DataFrame, figure: str) -> Axes:
    label, job = LABELS.get(figure, _axis_label(figure)), figure.partition(".")[0]
    numeric = [key for key in plan.axes if table[key].dtype.kind in "if" and table[key].nunique() > 1]
    if not numeric:
        bars = list(_series(table, plan.axes, job))
        axes = new_axes(label, "", (5.2, 1 + 0.3 * len(bars)))
        for at, (rows, style) in enumerate(bars):
            axes.barh(
                -at,
                rows[figure].mean(),
                0.65,
                xerr=np.nan_to_num(interval(rows[figure])),
                color=style["color"],
                ecolor="#555555",
                capsize=2,
            )
        axes.set_yticks(-np.arange(len(bars)), [style["label"] or "" for _, style in bars])
        axes.grid(False)
        axes.grid(axis="x")
        return axes
    x = max(numeric, key=lambda key: table[key].nunique())
    axes = new_axes(_axis_label(x), label)
    for at, (rows, style) in enumerate(_series(table, [key for key in plan.axes if key != x], job)):
        values = rows.groupby(x)[figure]
        mean = values.mean()
        axes.errorbar(
            mean.index,
            mean,
            np.nan_to_num(interval(values)),
            marker=MARKERS[at % len(MARKERS)],
            markersize=4,
            capsize=2,
            linewidth=1.2,
            **style,
        )
    if table[figure].abs().max() >= 1e6:  # the default puts its exponent where the legend is
        axes.yaxis.set_major_formatter(EngFormatter())
    if table[x].min() > 0 and table[x].max() >= 50 * table[x].min():
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter())
    if len(plan.axes) > 1:
        legend(axes, 2)
    return axes


def _curve(plan: Plan, table: pd.DataFrame, curves: list[dict[str, Any]], name: str) -> Axes | None:
    x, y, x_label, y_label = CURVES[name]
    curves = [each.get("episodes", {}) if name == "training" else each for each in curves]
    table = table[[bool(curves[row].get(x)) for row in table.index]]
    if table.empty or len(plan.points) > MOST_LINES:
        return None
    axes = new_axes(x_label, y_label)
    for rows, style in _series(table, plan.axes, "offloading" if name == "training" else "grouping"):
        values = pd.DataFrame([pd.Series(curves[row][y], curves[row][x], float) for row in rows.index])
        mean, half = values.mean(), np.nan_to_num(interval(values))
        axes.plot(mean.index, mean, linewidth=1.1, **style)
        axes.fill_between(mean.index, mean - half, mean + half, color=style["color"], alpha=0.12, linewidth=0)
    if plan.axes:
        legend(axes, 2)
    return axes


def write_plots(plan: Plan, table: pd.DataFrame, curves: list[dict[str, Any]], out: Path) -> None:
    done, drawn = table[table["status"] != "failed"], []
    (out / "figures").mkdir(exist_ok=True)
    with styled():
        for name in plan.table.figures or DEFAULT:
            axes = (
                _curve(plan, done, curves, name)
                if name in CURVES
                else _figure(plan, done, name)
                if name in done
                else None
            )
            for kind in ("svg", "pdf") if axes else ():
                assert axes
                write_bytes(
                    out / "figures" / f"{re.sub(r'[^a-z0-9_-]+', '-', name)}.{kind}", picture := rendered(axes, kind)
                )
                drawn += [(LABELS.get(name, name.capitalize()).partition(" (")[0], picture)] * (kind == "svg")
    header, rows = means(plan.axes, table)
    note = f"<p>Means over {len(plan.seeds)} seeds, with 95% intervals.</p>"
    page = f"<h1>{escape(plan.table.title)}</h1>{note}{gallery(drawn)}{html_table(rows, header)}"
    write_bytes(out / "report.html", document(plan.table.title, page).encode())

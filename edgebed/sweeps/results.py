"""A sweep's tidy table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from edgebed.report.headlines import number
from edgebed.sweeps.plan import Plan, Point, flattened
from edgebed_core.files import replacing
from edgebed_core.scenario.text import toml_value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with replacing(path) as draft:
        table.map(inert).rename(columns=inert).to_csv(draft, index=False)


def write_results(plan: Plan, outcome_of: Callable[[Point, int], Any], out: Path, plots: bool) -> pd.DataFrame:
    """The table is saved before anything is drawn."""
    rows: list[dict[str, Any]] = []
    curves: list[dict[str, Any]] = []
    for point in plan.points:
        for seed in plan.seeds:
            outcome = outcome_of(point, seed)
            summary, curve = ({"status": "failed", "error": outcome}, {}) if isinstance(outcome, str) else outcome
            figures = {
                key: value for key, value in flattened(summary) if value is not None and not isinstance(value, list)
            }
            start = point.columns | {"seed": seed, "status": None, "error": None}
            rows.append(start | figures | point.columns)
            curves.append(curve if len(plan.points) <= 24 else {})
    for key in {key for point in plan.points for key in point.columns}:
        kinds = {float if type(row.get(key)) is int else type(row.get(key)) for row in rows} - {type(None)}
        if len(kinds) > 1 or kinds - {float, str, bool}:  # a column has one type
            for row in (row for row in rows if not isinstance(row.get(key), str | None)):
                row[key] = toml_value(row[key])
    table = pd.DataFrame(rows).drop(columns="format", errors="ignore")
    with replacing(out / "results.parquet") as draft:
        table.to_parquet(draft)
    write_csv(table, out / "results.csv")
    if plots:
        from edgebed.sweeps.plots import write_plots

        write_plots(plan, table, curves, out)
    return table


def interval(values: Any) -> Any:
    """Half the width of the 95% Student interval of the mean, down the rows. NaN for a single value."""
    from scipy.special import stdtrit

    return stdtrit(values.count() - 1, 0.975) * values.sem()


HEADLINE = (
    "grouping.oracle_share",
    "grouping.sum_utility",
    "grouping.jain_index",
    "grouping.worst_ue_utility",
    "offloading.delay_s",
    "federated.accuracy",
)


def means(axes: list[str], table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each point with its headline figures as mean and interval."""

    def cell(values: pd.Series) -> str:
        spread = f" ± {number(float(f'{interval(values):.2g}'))}" if len(values) > 1 else ""
        return number(values.mean()) + spread if len(values) else ""

    shown, rows = [name for name in HEADLINE if name in table], []
    for values, runs in table.groupby(axes, sort=False, dropna=False) if axes else [((), table)]:
        done = runs[runs["status"] != "failed"]
        cells = [cell(done[name].dropna()) for name in shown]
        rows.append([*(str(value).rpartition("/")[2] for value in values), str(len(done)), *cells])
    return [*axes, "runs", *(name.partition(".")[2] for name in shown)], rows

"""A sweep's tidy tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from edgebed.sweeps.labels import Names, measure_of, measures, points
from edgebed.sweeps.plan import Plan, Point, flattened
from edgebed.sweeps.statistics import Estimate, by_seed
from edgebed_core.files import replacing
from edgebed_core.scenario.text import toml_value

MOST_CURVES = 40  # points, past which no plot of a curve for each could be read
EACH_UE = {"utility": "grouping.ue_utility", "oracle_utility": "grouping.oracle_ue_utility"}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with replacing(path) as draft:
        table.map(inert).rename(columns=inert).to_csv(draft, index=False)


def write_results(plan: Plan, outcome_of: Callable[[Point, int], Any], out: Path, plots: bool) -> pd.DataFrame:
    """The tables are saved before anything is drawn. The points' columns come first, then `seed`."""
    varied = dict.fromkeys(key for point in plan.points for key in point.columns)
    rows, curves, each_ue = [], [], []
    for point in plan.points:
        for seed in plan.seeds:
            outcome = outcome_of(point, seed)
            if isinstance(outcome, str):
                refused = plan.table.challenge and point.error
                outcome = {"status": "refused" if refused else "failed", "error": outcome}, {}
            summary = {key: value for key, value in flattened(outcome[0]) if value is not None}
            figures = {key: value for key, value in summary.items() if not isinstance(value, list)}
            rows.append(varied | {"seed": seed, "status": None, "error": None} | figures | point.columns)
            curves.append(outcome[1] if len(plan.points) <= MOST_CURVES else {})
            each_ue.append({name: summary[key] for name, key in EACH_UE.items() if key in summary})
    for key in varied:
        _give_one_type(rows, key)
    table = pd.DataFrame(rows).drop(columns="format", errors="ignore")
    ues = _ue_table(table[[*varied, "seed"]], each_ue)
    for name, saved in (("results", table), ("ues", ues)):
        with replacing(out / f"{name}.parquet") as draft:
            saved.to_parquet(draft)
    write_csv(table, out / "results.csv")
    if plots and plan.table.challenge:
        from edgebed.sweeps.challenge.page import write_challenge_page

        write_challenge_page(plan, table, ues, out)
    elif plots:
        from edgebed.sweeps.page import write_page

        write_page(plan, table, ues, curves, out)
    return table


def _give_one_type(rows: list[dict[str, Any]], key: str) -> None:
    """Parquet needs it. Lists, tables and mixtures become TOML text."""
    kinds = {float if type(row[key]) is int else type(row[key]) for row in rows} - {type(None)}
    if len(kinds) > 1 or kinds - {float, str, bool}:
        for row in rows:
            if not isinstance(row[key], str | None):
                row[key] = toml_value(row[key])


def _ue_table(runs: pd.DataFrame, each_ue: list[dict[str, list[float | None]]]) -> pd.DataFrame:
    """A row for each UE of each run."""
    rows = [
        (run, ue, *(lists[name][ue] if name in lists else None for name in EACH_UE))
        for run, lists in enumerate(each_ue)
        for ue in range(len(lists.get("utility", [])))
    ]
    ues = pd.DataFrame(rows, columns=["run", "ue", *EACH_UE]).astype({"run": int, "ue": int})
    ues = ues.astype(dict.fromkeys(EACH_UE, float))
    return pd.concat([runs.iloc[ues.pop("run")].reset_index(drop=True), ues], axis=1)


def finished(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["error"].isna()]


def axes_of(table: pd.DataFrame, known: Sequence[str] = ()) -> list[str]:
    """The columns that tell the points apart. The keys that a named case sets add nothing to its name."""
    axes, distinct = list(known), len(table[list(known)].drop_duplicates()) if known else 1
    for key in table.columns[: table.columns.get_loc("seed")]:
        if key not in axes and (with_it := len(table[[*axes, key]].drop_duplicates())) > distinct:
            axes, distinct = [*axes, key], with_it
    return axes


def headline_figures(table: pd.DataFrame) -> list[str]:
    return [name for name, measure in measures().items() if measure.headline and name in table]


def means(table: pd.DataFrame, axes: list[str]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each point with its headline figures as mean and interval."""
    shown, names, lines = {name: measure_of(name) for name in headline_figures(table)}, Names(table, axes), []
    for point, rows in points(table, axes):
        done = len(finished(rows))
        line = [names.value(key, value) for key, value in point.items()]
        line.append(str(done) if done == len(rows) else f"{done} of {len(rows)}")
        for name, measure in shown.items():
            estimate = Estimate.of(by_seed(rows, name))
            fewer = f" ({estimate.seeds} of them)" if 0 < estimate.seeds < done else ""
            line.append(estimate.text(measure.scale) + fewer)
        lines.append(line)
    return [*(measure_of(key).label for key in axes), "Runs", *(each.label for each in shown.values())], lines

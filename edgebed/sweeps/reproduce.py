"""Run the papers' experiments, and set each published figure beside ours."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from edgebed.runs.claim import gathering
from edgebed.sweeps.plan import EXPERIMENTS, Published, flattened, make_plan
from edgebed.sweeps.results import write_csv
from edgebed.sweeps.runner import run_plan
from edgebed_core.errors import RunFailed
from edgebed_core.files import write_bytes
from edgebed_core.scenario.whole import find

QUICK = {"slots": 100, "offloading.episodes": 15}
LEARNER, OURS = "grouping.learner", ("fictitious", "courteous")


def measure(published: Published, table: pd.DataFrame, where: dict[str, Any]) -> float:
    for key, value in flattened(where):
        table = table[table[key] == value]
    if published.figure not in table or not table[published.figure].count():
        return float("nan")
    if published.take in ("mean", "ms-a-slot"):
        mean = table[published.figure].mean()
        return mean if published.take == "mean" else 1000 / mean
    curve = table.groupby(published.over)[published.figure].mean()
    if published.take == "last-over-first":
        return curve.iloc[-1] / curve.iloc[0]
    if published.take == "knee":  # the last value that keeps nine tenths of the first
        return curve.index[curve >= 0.9 * curve.iloc[0]].max()
    return curve.idxmax() if published.take == "best" else curve.idxmin()


def compare(name: str, published: Published, table: pd.DataFrame, quick: bool) -> dict[str, Any]:
    def figure(where: dict[str, Any]) -> float:
        return measure(published, table, where) / (
            measure(published, table, published.against) if published.against else 1
        )

    where = dict(flattened(published.where))
    found = figure(where)
    near = abs(found - published.value) <= published.within
    holds = found < published.value if published.holds_if == "below" else near
    row = {"experiment": name, "claim": published.claim, "published": published.value, "edgebed": found}
    row |= {learner: figure(where | {LEARNER: learner}) if LEARNER in where else float("nan") for learner in OURS}
    verdict = "too short to say" if quick else "yes" if holds else "no"
    return row | {"reproduced": verdict, "why": published.why if verdict == "no" else ""}


def reproduce(
    names: Sequence[str], out: Path, quick: bool = False, cluster: str | None = None, overwrite: bool = False
) -> pd.DataFrame:
    """Each experiment gets a folder in `out`, with a copy of its sweep file."""
    paths = [find(name, [EXPERIMENTS], "experiment") for name in names] or sorted(EXPERIMENTS.glob("*.toml"))
    rows = []
    with gathering(out, "comparison.csv"):
        for path in paths:
            plan = make_plan(path, {}, QUICK if quick else {}, {"seeds": 2 if quick else None}, "inline")
            print(f"{path.stem}: {plan.table.title or path}", file=sys.stderr)
            table = run_plan(plan, out / path.stem, "inline", None, cluster, overwrite, plots=True, progress=True)
            write_bytes(out / path.stem / "sweep.toml", path.read_bytes())
            if (failed := table["error"].dropna()).size:
                raise RunFailed(f"{path.stem}: {len(failed)} runs failed; the first: {failed.iloc[0]}")
            rows += [compare(path.stem, published, table, quick) for published in plan.table.published]
            write_csv(pd.DataFrame(rows), out / "comparison.csv")
    return pd.DataFrame(rows)

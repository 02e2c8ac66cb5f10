"""Commands that make many runs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgebed.cli.options import Engine, Overwrite, Settings, Source, app, overrides, print_rows, stdout_kept_clean
from edgebed_core.errors import BadInput, RunFailed

if TYPE_CHECKING:
    import pandas as pd

Results = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the results. The same command resumes in it.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", min=1, max=1024, help="Processes; one a core if not given.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]


@app.command()
def sweep(
    out: Results,
    source: Source = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2", help="A key's values; may be repeated.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="How many, from the scenario's own.  [default: 5]")
    ] = None,
    settings: Settings = None,
    cluster: Cluster = None,
    engine: Engine = "inline",
    workers: Workers = None,
    batch: Annotated[int | None, typer.Option(metavar="N", help="The most seeds that share a run.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run every combination of some keys, over seeds."""
    from edgebed.sweeps.plan import make_plan
    from edgebed_core.scenario.keys import parse_values, split_assignment

    axes: dict[str, list[Any]] = {}
    for key, values in map(split_assignment, vary or []):
        axes.setdefault(key, []).extend(parse_values(values))
    with stdout_kept_clean():
        plan = make_plan(source, axes, overrides(settings), {"seeds": seeds, "batch": batch}, engine)
        from edgebed.sweeps.runner import run_plan

        table = run_plan(plan, out, engine, workers, cluster, overwrite, plots=True, progress=True)
    if plan.table.challenge:
        return _print_challenge(table, out)
    from edgebed.sweeps.results import axes_of, means

    header, rows = means(table, axes_of(table, plan.axes))
    print_rows([header, *rows])
    _finish(table, out)


def _finish(table: "pd.DataFrame", out: Path) -> None:
    print(f"Results: {out / 'results.csv'}\nReport:  {out / 'report.html'}")
    if (errors := table.loc[table["status"] == "failed", "error"]).size:
        tried = (table["status"] != "refused").sum()
        raise RunFailed(f"{len(errors)} of {tried} runs failed; the first: {errors.iloc[0]}")


def _print_challenge(table: "pd.DataFrame", out: Path) -> None:
    findings = json.loads((out / "challenge.json").read_bytes())
    for found in findings.values():
        for rows in found["tables"]:
            print_rows(rows)
            print()
        for name, condition in found["conditions"].items():
            if condition["outcome"] == "refused":
                print(f"{name} is refused: {condition['reason']}")
        print(*found["summary"], sep="\n")
    _finish(table, out)
    if failed := [name for name, found in findings.items() if found["audit"] == "fail"]:
        raise RunFailed(f"{' and '.join(failed)} failed the audit")


@app.command()
def challenge(
    learner: Annotated[str, typer.Argument(metavar="LEARNER", help="A name or file.py:Class; with tasks, a policy.")],
    out: Results,
    source: Source = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LEARNER", help="What it must beat.  [default: no-regret; with tasks, greedy]")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many, from the scenario's own.  [default: 10]")
    ] = None,
    settings: Settings = None,
    cluster: Cluster = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Find where a learner breaks, once the papers' assumptions are taken away."""
    from edgebed.sweeps.challenge.start import challenge as run_challenge

    with stdout_kept_clean():
        table = run_challenge(
            learner,
            source,
            out=out,
            baseline=baseline,
            seeds=seeds,
            overrides=overrides(settings),
            workers=workers,
            cluster=cluster,
            overwrite=overwrite,
            progress=True,
        )
    _print_challenge(table, out)


@app.command()
def compare(
    folder: Annotated[Path, typer.Argument(metavar="SWEEP", help="A sweep's folder.")],
    baseline: Annotated[str, typer.Option(metavar="KEY=VALUE", help="What the other points are compared with.")],
    figures: Annotated[
        list[str] | None,
        typer.Option("--figure", metavar="COLUMN", help="In place of the usual ones; may be repeated."),
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX table.")] = False,
) -> None:
    """Print a sweep's paired differences from a baseline, with 95% intervals."""
    chosen = overrides([baseline])
    from edgebed.sweeps.compare import Comparison

    comparison = Comparison(folder, chosen, figures or ())
    if latex:
        print(comparison.latex())
    else:
        print_rows(comparison.lines())


@app.command()
def reproduce(
    out: Results,
    experiments: Annotated[
        list[str] | None, typer.Argument(metavar="[EXPERIMENT]...", help="All, if none is named.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Short runs on two seeds: a check that it works.")] = False,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the papers' experiments, beside their published figures."""
    from edgebed.report.words import number
    from edgebed.sweeps.reproduce import reproduce as run_experiments

    table = run_experiments(experiments or [], out, quick, cluster, overwrite)
    shown = table.drop(columns="why", errors="ignore")
    cells = shown.map(lambda cell: cell if isinstance(cell, str) else number(cell) if cell == cell else "")
    print_rows([list(shown.columns), *cells.to_numpy().tolist()])
    for row in table.itertuples():
        if row.why:
            print(f"\n{row.claim}: {row.why}")
    print(f"\nResults: {out / 'comparison.csv'}")


@app.command()
def check(
    kind: Annotated[str, typer.Argument(metavar="learner|task-policy|radio")],
    plugin: Annotated[
        str, typer.Argument(metavar="PLUGIN", help="file.py:Class, or any other name that a scenario takes.")
    ],
    settings: Settings = None,
) -> None:
    """Check that a plug-in keeps to its interface."""
    if kind not in ("learner", "task-policy", "radio"):
        raise BadInput(f"it checks a learner, a task-policy or a radio, not {kind!r}")
    from edgebed.conformance import check_learner, check_radio, check_task_policy

    checks = {"learner": check_learner, "task-policy": check_task_policy, "radio": check_radio}
    with stdout_kept_clean():
        results = checks[kind](plugin, overrides(settings))
    print_rows([("FAIL" if problem else "ok", name, problem or "") for name, problem in results.items()])
    raise typer.Exit(any(results.values()))

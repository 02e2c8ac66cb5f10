"""Commands that make many runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgebed.cli.options import Engine, Overwrite, Settings, Source, app, overrides, print_rows, stdout_kept_clean
from edgebed_core.errors import BadInput, RunFailed

Results = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the results. The same command resumes in it.")
]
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
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1024, help="Processes; one a core if not given.")
    ] = None,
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
    from edgebed.sweeps.results import axes_of, means

    header, rows = means(table, axes_of(table, plan.axes))
    print_rows([header, *rows])
    print(f"Results: {out / 'results.csv'}\nReport:  {out / 'report.html'}")
    if (errors := table["error"].dropna()).size:
        raise RunFailed(f"{len(errors)} of {len(table)} runs failed; the first: {errors.iloc[0]}")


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
    from edgebed.report.headlines import number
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
    kind: Annotated[str, typer.Argument(metavar="learner|radio")],
    plugin: Annotated[
        str, typer.Argument(metavar="PLUGIN", help="file.py:Class, or any other name that a scenario takes.")
    ],
    settings: Settings = None,
) -> None:
    """Check that a plug-in keeps to its interface."""
    if kind not in ("learner", "radio"):
        raise BadInput(f"it checks a learner or a radio, not {kind!r}")
    from edgebed.conformance import check_learner, check_radio

    with stdout_kept_clean():
        results = (check_learner if kind == "learner" else check_radio)(plugin, overrides(settings))
    print_rows([("FAIL" if problem else "ok", name, problem or "") for name, problem in results.items()])
    raise typer.Exit(any(results.values()))

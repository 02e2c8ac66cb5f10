"""Commands that make or read one run."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from edgebed.cli.options import (
    Engine,
    Folder,
    Json,
    Out,
    Overwrite,
    Settings,
    Source,
    app,
    load,
    print_run,
    stdout_kept_clean,
)
from edgebed_core.errors import BadInput


@app.command()
def run(
    source: Source = None,
    settings: Settings = None,
    engine: Engine = "processes",
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers start the roles.")
    ] = None,
    place: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=WORKER", help="With --cluster; may be repeated.")
    ] = None,
) -> None:
    """Run a scenario, and write its tables and report."""
    scenario, workers = load(source, settings), {}
    for text in place or []:
        role, _, worker = text.partition("=")
        if not (role and worker):
            raise BadInput(f"--place {text!r} should have the form ROLE=WORKER")
        workers[role] = worker
    from edgebed import api

    with stdout_kept_clean():
        done = api.run(
            scenario, engine=engine, out=out, overwrite=overwrite, progress=True, cluster=cluster, place=workers
        )
    print_run(done, as_json)


@app.command()
def scenario(source: Source = None, settings: Settings = None) -> None:
    """Print the whole scenario as commented TOML."""
    given = load(source, settings)
    from edgebed.runs.settle import settle

    print((given if given.network.counts == "poisson" else settle(given)).to_toml(), end="")


@app.command()
def report(
    folder: Folder, pdf: Annotated[bool, typer.Option("--pdf", help="Save the figures as PDF too.")] = False
) -> None:
    """Write report.html again."""
    from edgebed.runs.folder import Run

    opened = Run(folder)
    from edgebed.report.page import write_report

    write_report(opened, ("svg", "pdf") if pdf else ("svg",))
    print(folder / "report.html")


@app.command()
def watch(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback; 0 is any free one.")] = 0,
    in_container: Annotated[bool, typer.Option("--in-container", hidden=True)] = False,
) -> None:
    """Serve a live page for a run, or the newest in a folder, once there is one."""
    if folder.is_file():
        raise BadInput(f"{folder} is not a folder")
    from edgebed.report.watch import LivePage

    with LivePage(folder, port, "0.0.0.0" if in_container else "127.0.0.1") as page, suppress(KeyboardInterrupt):
        print(page.url, flush=True)
        page.serve_forever()


@app.command()
def audit(
    folder: Folder,
    as_json: Json = False,
    trust: Annotated[bool, typer.Option("--trust", help="Replay the run's plug-ins, which runs their code.")] = False,
) -> None:
    """Check the claims of decentralization; exit 1 if one fails."""
    from edgebed.runs.folder import Run

    opened = Run(folder)
    from edgebed.audit.verdicts import audit_run
    from edgebed.runs.locks import reading

    with reading(folder), stdout_kept_clean():
        result = audit_run(opened, trust)
        _keep_audit(folder, result)
    if as_json:
        print(json.dumps(result, indent=2))
    for name, claim in () if as_json else result["claims"].items():
        gaps = [f"not checked: {line}" for line in claim["not_checked"]]
        print(f"{name.capitalize()}: {claim['verdict'].upper()}", *claim["evidence"], *gaps, sep="\n  ")
    if result["verdict"] == "unchecked":
        raise BadInput(
            next(each["evidence"][0] for each in result["claims"].values() if each["verdict"] == "unchecked")
        )
    raise typer.Exit(result["verdict"] == "fail")


def _keep_audit(folder: Path, result: dict[str, object]) -> None:
    from edgebed.report.page import write_report
    from edgebed.runs.folder import Run
    from edgebed_core.files import write_json

    try:
        write_json(folder / "audit.json", result)
    except OSError as error:
        print(f"edgebed: the audit was not saved in {folder}: {error.strerror}", file=sys.stderr)
    else:
        write_report(Run(folder))

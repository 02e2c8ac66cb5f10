"""Run a scenario."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edgebed.cluster.placing import check_places
from edgebed.progress import progress_bars
from edgebed.runs.claim import claim, reserve
from edgebed.runs.folder import Run
from edgebed.runs.prepare import as_scenario, prepare
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.plugins import fresh_plugins
from edgebed_core.scenario import Scenario


def run(
    scenario: Scenario | str | Path | None = None,
    overrides: dict[str, Any] | None = None,
    *,
    engine: str = "processes",
    out: str | Path | None = None,
    overwrite: bool = False,
    report: bool = True,
    progress: bool = False,
    cluster: str | None = None,
    place: Mapping[str, str] | None = None,
) -> Run:
    """Run a `Scenario`, a TOML file or a built-in name, with dotted keys set by `overrides`.

    The folder is `out`, or a new one in `./runs`. With the address of a Dask scheduler as `cluster`, its workers start
    the roles, and `place` says which worker gets which role. Raises `BadInput` or `RunFailed`.
    """
    if place and not cluster:
        raise BadInput("--place needs --cluster")
    if cluster and engine == "inline":
        raise BadInput("--cluster starts a process for each role, so it does not go with --engine inline")
    with fresh_plugins():
        scenario = prepare(as_scenario(scenario, overrides), engine)
    placed = check_places(scenario, place or {})
    with (
        reserve(scenario, out, overwrite) as reserved,
        reporting(report, progress) as claimed,
        progress_bars(progress) as show,
    ):
        if cluster:
            from edgebed.cluster.launch import run_on_cluster

            run_on_cluster(scenario, reserved, cluster, placed, claimed, show)
        elif engine == "inline":
            from edgebed.engines.inline import run_inline

            with fresh_plugins():
                run_inline(scenario, [scenario.seed], lambda: claimed(claim(reserved)), show)
        else:
            from edgebed.engines.processes import run_processes

            run_processes(scenario, [scenario.seed], reserved, claimed, show)
    return Run(reserved.folder)


@contextmanager
def reporting(report: bool, announce: bool) -> Iterator[Callable[[Path], Path]]:
    """Yield a function to call with the run's folder. However the run ends, the folder then gets its report."""
    folders: list[Path] = []

    def claimed(folder: Path) -> Path:
        if announce:
            print(f"Running in {folder}", file=sys.stderr)
        folders.append(folder)
        return folder

    def write() -> None:
        if report and folders:
            from edgebed.report.page import write_report

            write_report(Run(folders[0]))

    try:
        yield claimed
    except (BadInput, RunFailed, KeyboardInterrupt):
        with suppress(BadInput, RunFailed):  # the first failure is the one to tell
            write()
        raise
    write()

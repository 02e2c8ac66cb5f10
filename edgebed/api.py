"""Run a scenario."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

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
) -> Run:
    """Run a `Scenario`, a TOML file or a built-in name, with dotted keys set by `overrides`.

    The folder is `out`, or a new one in `./runs`. Raises `BadInput` or `RunFailed`.
    """
    with fresh_plugins():
        scenario = prepare(as_scenario(scenario, overrides), engine)
    with (
        reserve(scenario, out, overwrite) as place,
        reporting(report, progress) as claimed,
        progress_bars(progress) as show,
    ):
        if engine == "inline":
            from edgebed.engines.inline import run_inline

            with fresh_plugins():
                run_inline(scenario, [scenario.seed], lambda: claimed(claim(place)), show)
        else:
            from edgebed.engines.processes import run_processes

            run_processes(scenario, [scenario.seed], place, claimed, show)
    return Run(place.folder)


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

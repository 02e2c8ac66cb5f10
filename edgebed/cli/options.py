"""The application, and the options and output that its commands share."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgebed.logs import show_logs

if TYPE_CHECKING:
    from edgebed.runs.folder import Run
    from edgebed_core.scenario import Scenario

app = typer.Typer(
    help="A mobile-edge-computing testbed. Exit status: 0 done, 1 failed, 2 bad input.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback(invoke_without_command=True)
def _for_all_commands(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="With any command: log each step and traceback.")] = False,
) -> None:
    show_logs(verbose)
    if version:
        from importlib import metadata

        print(metadata.version("edgebed"))
        raise typer.Exit


Source = Annotated[str | None, typer.Argument(metavar="[SCENARIO]", help="A TOML file or a built-in name.")]
Folder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a key; may be repeated.")]
Engine = Annotated[str, typer.Option(metavar="processes|inline", help="A process for each role, or all in one.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder; a new one in ./runs if not given.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what the folder holds.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Keys = Annotated[Path | None, typer.Option(metavar="DIR", help="A folder that `edgebed keys` made.")]


def overrides(settings: list[str] | None) -> dict[str, Any]:
    from edgebed_core.scenario.keys import parse_value, split_assignment

    return {key: parse_value(value) for key, value in map(split_assignment, settings or [])}


def load(source: str | None, settings: list[str] | None) -> "Scenario":
    from edgebed_core.scenario import Scenario

    return Scenario.load(source, overrides(settings))


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Send whatever plug-ins and libraries print to standard error."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


def print_run(run: "Run", as_json: bool) -> None:
    from edgebed.report.headlines import headlines

    if as_json:
        print(json.dumps(run.summary, indent=2))
    else:
        print_rows([*headlines(run.summary), ("Report", str(run.path / "report.html"))])

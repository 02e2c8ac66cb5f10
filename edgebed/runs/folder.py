"""Claim a folder for a run, and open one that a run has written. Opening runs no code that it names."""

import json
import shutil
import time
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebed_core.errors import BadInput
from edgebed_core.files import write_bytes, write_json
from edgebed_core.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
_TABLES = ("slots", "links", "nodes", "rounds")
_OURS = (
    *("scenario.toml", "summary.json", "overview.json", "processes.json", "audit.json", "report.html"),
    *("checkpoint.safetensors", "model.safetensors", "inputs", "messages", "figures"),
    *(f"{name}.parquet" for name in _TABLES),
)


def input_files(scenario: Scenario) -> list[Path]:
    found: dict[str, None] = {}
    scenario.with_files(lambda _, path: found.setdefault(path) or path)
    return list(map(Path, found))


def check_free(scenario: Scenario, out: str | None, overwrite: bool) -> None:
    if out is None:
        return
    folder = Path(out)
    taken = [name for name in _OURS if (folder / name).exists()]
    if taken and not {"scenario.toml", "summary.json"} <= set(taken):
        raise BadInput(f"{folder} already holds {taken[0]}, which a run would replace; choose another folder")
    if taken and not overwrite:
        raise BadInput(f"{folder} already holds a run; choose another folder, or pass --overwrite")
    for path in input_files(scenario):
        if any(path.resolve().is_relative_to((folder / name).resolve()) for name in taken):
            raise BadInput(f"overwriting {folder} would delete {path}, which this run reads; choose another folder")


def claim(scenario: Scenario, out: str | None, overwrite: bool = False) -> Path:
    """Make the folder, with the scenario and a copy of each file that it names. With no `out`, a new one in ./runs."""
    check_free(scenario, out, overwrite)
    try:
        folder = Path(out) if out is not None else _new_folder(Path("runs"))
        folder.mkdir(parents=True, exist_ok=True)
        for path in (folder / name for name in _OURS if overwrite):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        (folder / "scenario.toml").touch(exist_ok=False)  # of two runs that race for a folder, one gets it
        copies: dict[str, str] = {}
        for path in input_files(scenario):
            name = f"inputs/{path.name}"
            copies[str(path)] = name = f"inputs/{len(copies)}-{path.name}" if name in copies.values() else name
            (folder / "inputs").mkdir(exist_ok=True)
            shutil.copytree(path, folder / name) if path.is_dir() else shutil.copyfile(path, folder / name)
        write_bytes(folder / "scenario.toml", scenario.with_files(lambda _, path: copies[path]).to_toml().encode())
    except OSError as error:
        raise BadInput(f"cannot write a run in {out or 'runs'}: {error.strerror or error}") from None
    return folder


def _new_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    name = time.strftime("%Y%m%d-%H%M%S")
    for attempt in count(1):
        folder = parent / (name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def mark_ended(folder: Path, error: str) -> None:
    """Close the books for a channel that could not."""
    if (folder / "summary.json").exists():
        run = Run(folder)
        write_json(folder / "summary.json", run.summary | {"status": "failed", "error": error})
        write_json(folder / "overview.json", run.overview | {"running": False}, None)


class Run:
    """A run folder. The tables are pandas DataFrames, read when first used."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.summary = self.read_json("summary.json")
        if self.summary.get("format") != FORMAT:
            found = self.summary.get("format")
            raise BadInput(f"{self.path} has format {found}, and this edgebed reads format {FORMAT}; upgrade edgebed")

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, status={self.summary['status']!r})"

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise BadInput(f"{self.path} is not a run folder: cannot read {name} ({error})") from None

    @cached_property
    def scenario(self) -> Scenario:
        return Scenario.load(self.path / "scenario.toml")

    @cached_property
    def overview(self) -> dict[str, Any]:
        return self.read_json("overview.json")

    def table(self, name: str) -> "pd.DataFrame":
        """A table, without any rows that a killed run wrote past its last whole slot."""
        import pandas as pd

        path = self.path / f"{name}.parquet"
        if not path.exists():
            needs = 'feedback.delay = "capacity"' if name == "nodes" else "record.links = true"
            raise BadInput(f"{self.path} has no {name} table; a run writes it with {needs}")
        try:
            return pd.read_parquet(path, filters=None if name == "rounds" else [("slot", "<", self.summary["slots"])])
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot read {path}: {error}") from None

    @cached_property
    def slots(self) -> "pd.DataFrame":
        return self.table("slots")

    @cached_property
    def links(self) -> "pd.DataFrame":
        return self.table("links")

    @cached_property
    def nodes(self) -> "pd.DataFrame":
        return self.table("nodes")

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        return self.table("rounds")


def load_run(path: str | Path) -> Run:
    return Run(path)

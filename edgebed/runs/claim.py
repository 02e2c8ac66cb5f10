"""Take a folder for a run, in two steps: reserve it before anything starts, and clear it once the run can begin."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from edgebed.runs.bundle import pack
from edgebed.runs.locks import admit_readers, alone_in
from edgebed_core.errors import BadInput
from edgebed_core.files import Manifest, NotOurs, files_under, replacing, write_bytes, write_json
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.lifecycle import SECTIONS, checkpoint_in

# A user's file of one of these names is refused at the start, and not when the run comes to write it.
_TABLES = ("slots", "starts", "links", "nodes", "rounds", "tasks", "traffic", "metrics", "positions", "federated")
_WANTED = (
    *("scenario.toml", "inputs.json", "summary.json", "overview.json", "processes.json", "audit.json", "report.html"),
    *("checkpoint.safetensors", "model.safetensors", "messages/**/*.parquet"),
    *(checkpoint_in(Path(), section).as_posix() for section in SECTIONS),
    *(f"{name}.parquet" for name in _TABLES),
)


class Place(NamedTuple):
    """A reserved folder, and what is to be put in it. It is plain data, so the channel's process can claim it."""

    folder: str
    lock: int
    scenario_toml: str
    sources: dict[str, str]
    digests: dict[str, dict[str, str]]


@contextmanager
def reserve(scenario: Scenario, out: str | Path | None, overwrite: bool) -> Iterator[Place]:
    """Lock the folder and check that the run may have it, changing nothing. With no `out`, a new one in ./runs."""
    folder = Path(out) if out is not None else _new_folder(Path("runs"))
    try:
        with alone_in(folder) as lock:
            ours = set(Manifest(folder).files())
            if folder / "sweep.json" in ours:
                raise BadInput(f"{folder} holds a sweep; choose another folder for the run")
            refuse_foreign(folder, _WANTED, ours)
            if ours and not overwrite:
                raise BadInput(f"{folder} already holds a run; choose another folder, or pass --overwrite")
            bundle = pack(scenario, taken=lambda place: bool(_foreign(folder / place, ours)))
            doomed = {path.resolve() for path in ours}
            for path in bundle.files.values():
                if path.resolve() in doomed:
                    raise BadInput(
                        f"overwriting {folder} would delete {path}, which this run reads; choose another folder"
                    )
            sources = {place: str(path) for place, path in bundle.files.items()}
            yield Place(str(folder), lock, bundle.scenario().to_toml(), sources, bundle.digests())
    finally:
        if out is None and not any(folder.iterdir()):
            folder.rmdir()


def _foreign(path: Path, ours: set[Path]) -> Path | None:
    """A file of the user's at `path`, or in it."""
    return next((each for each in files_under(path) if each not in ours and os.path.lexists(each)), None)


def refuse_foreign(folder: Path, patterns: tuple[str, ...], ours: set[Path]) -> None:
    for pattern in patterns:
        for path in folder.glob(pattern):
            if foreign := _foreign(path, ours):
                raise NotOurs(foreign)


def claim(place: Place) -> Path:
    """Remove what an earlier run wrote, and put in the scenario with a copy of each file that it needs."""
    folder = Path(place.folder)
    try:
        Manifest(folder).clear()
        for name, source in place.sources.items():
            with replacing(folder / name) as draft:
                shutil.copyfile(source, draft)
                if os.access(source, os.X_OK):
                    draft.chmod(draft.stat().st_mode | 0o100)
        if place.digests:
            write_json(folder / "inputs.json", place.digests)
        write_bytes(folder / "scenario.toml", place.scenario_toml.encode())
    except OSError as error:
        raise BadInput(f"cannot write a run in {folder}: {error.strerror or error}") from None
    admit_readers(place.lock)
    return folder


@contextmanager
def gathering(folder: Path, *wanted: str) -> Iterator[None]:
    """Lock a folder that holds sweeps or runs in folders of their own, and the `wanted` files about them."""
    with alone_in(folder) as lock:
        manifest = Manifest(folder)
        refuse_foreign(folder, wanted, set(manifest.files()))
        if not manifest.path.exists():
            manifest.begin()
        admit_readers(lock)
        yield


def _new_folder(parent: Path) -> Path:
    name = time.strftime("%Y%m%d-%H%M%S")
    for attempt in count(1):
        folder = parent / (name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if folder.exists():
                continue
            raise BadInput(f"cannot write a run in {parent}: {error.strerror}") from None
        break
    return folder

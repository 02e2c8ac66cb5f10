"""Folders of format 1 have no manifest. Give them one, with exactly the names that edgebed 0.1 wrote."""

import csv
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgebed_core.files import MANIFEST, Manifest, files_under
from edgebed_core.scenario.keys import named_files

_TABLES = ("slots", "links", "nodes", "rounds", "messages/ticks", "messages/scans", "messages/feedback")
_PART = "[0-9]" * 8 + ".parquet"


def adopt(folder: Path) -> None:
    if (folder / MANIFEST).exists():
        return
    found = [*_of_a_run(folder), *_of_a_sweep(folder), *_of_a_reproduction(folder)]
    if files := [path for path in found if path.is_file()]:
        Manifest(folder).begin(files)


def _json(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _starts(path: Path, pattern: bytes) -> list[Path]:
    with suppress(OSError), path.open("rb") as file:
        if re.match(pattern, file.read(2000), re.DOTALL):
            return [path]
    return []


def _pages(folder: Path, figures: list[str]) -> Iterator[Path]:
    yield from _starts(folder / "report.html", rb'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">')
    for name in figures:
        yield from _starts(folder / "figures" / f"{name}.svg", rb"<\?xml.*Matplotlib")
        yield from _starts(folder / "figures" / f"{name}.pdf", rb"%PDF-1.4\n%\xac\xdc")  # as Matplotlib begins


def _of_a_run(folder: Path) -> Iterator[Path]:
    summary = _json(folder / "summary.json")
    if not (summary.get("format") == 1 and {"status", "engine", "versions"} <= summary.keys()):
        return
    yield from (folder / name for name in ("summary.json", "scenario.toml", "overview.json", ".reserve"))
    for name, key in (("processes.json", "pids"), ("audit.json", "claims")):
        if key in _json(folder / name):
            yield folder / name
    for name, job in (("checkpoint.safetensors", "offloading"), ("model.safetensors", "federated")):
        if summary.get(job):
            yield folder / name
    for table in _TABLES:
        yield from (folder / f"{table}.parquet").glob(_PART)
    yield from _pages(folder, ["map", "learning", "regret", "load", "training", "delay", "accuracy"])
    with suppress(OSError, ValueError):
        tables = tomllib.loads((folder / "scenario.toml").read_text(encoding="utf-8"))
        for key, name in named_files(tables):
            if re.fullmatch(r"inputs/(?!\.+$)[^/]+", name) and not key.endswith(".options"):
                yield from files_under(folder / name)


def _of_a_sweep(folder: Path) -> Iterator[Path]:
    listed = _json(folder / "sweep.json")
    if listed.get("format") != 1 or "runs" not in listed:
        return
    yield from (folder / name for name in ("sweep.json", "results.csv", "results.parquet"))
    yield from (path for path in folder.glob("points/*.json") if re.fullmatch(r"[0-9a-f]{16}-\d+", path.stem))
    if (folder.parent / "comparison.csv").exists():
        yield folder / "sweep.toml"
    columns = []
    with suppress(OSError, ValueError), (folder / "results.csv").open(encoding="utf-8") as file:
        columns = [re.sub("[^a-z0-9_-]+", "-", name) for name in next(csv.reader(file), [])]
    yield from _pages(folder, ["learning", "regret", "training", *columns])


def _of_a_reproduction(folder: Path) -> list[Path]:
    return _starts(folder / "comparison.csv", b"experiment,claim,published,edgebed,")

"""A sweep's finished runs, each under the fingerprint of all that made it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgebed.runs.bundle import digest
from edgebed.runs.claim import refuse_foreign
from edgebed.sweeps.fingerprint import are_unchanged, source_digest
from edgebed.sweeps.plan import Plan, Point
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.files import Manifest, write_json

FORMAT = 2
_WANTED = ("sweep.json", "results.csv", "results.parquet", "ues.parquet", "report.html")


class Store:
    def __init__(self, plan: Plan, out: Path, overwrite: bool) -> None:
        """A sweep may resume or extend the one in `out`. With `overwrite` it starts afresh. `out` must be locked."""
        self._plan, self._out = plan, out
        self._errors: dict[tuple[str, int], str] = {}
        self._began = {point.name: _digests(point) for point in plan.points}
        files = [self._file(point.name, seed) for point in plan.points if point.scenario for seed in plan.seeds]
        manifest = Manifest(out)
        ours = set(manifest.files())
        if out / "scenario.toml" in ours:
            raise BadInput(f"{out} holds a run; choose another folder for the sweep")
        refuse_foreign(out, _WANTED, ours)
        finished = {path for path in ours if path.parent == out / "points"}
        if finished - set(files) and not overwrite:
            raise BadInput(
                f"{out} holds a sweep with other settings, files or code; choose another folder, or pass --overwrite"
            )
        if overwrite or not ours:
            manifest.clear()
        write_json(out / "sweep.json", {"format": FORMAT, "runs": [path.name for path in files]}, None)

    def _file(self, name: str, seed: int) -> Path:
        return self._out / "points" / f"{name}-{seed}.json"

    def has(self, name: str, seed: int) -> bool:
        try:
            return are_unchanged(json.loads(self._file(name, seed).read_bytes())["read"])
        except (FileNotFoundError, ValueError):
            return False

    def keep(self, name: str, outcomes: Mapping[int, Any]) -> None:
        """Runs read their code and files when they start, so an edit since the plan was made may be in them."""
        edited = [path for path, sha in self._began[name].items() if not are_unchanged({path: sha})]
        if source_digest() != self._plan.source:
            edited.append("edgebed's own code")
        if edited:
            raise RunFailed(f"{edited[0]} changed during the sweep; undo that to resume, or pass --overwrite")
        for seed, outcome in outcomes.items():
            if isinstance(outcome, str):
                self._errors[name, seed] = outcome
            else:
                write_json(self._file(name, seed), outcome, None)

    def outcome_of(self, point: Point, seed: int) -> Any:
        """The summary and the curves, or the text of the error."""
        if error := point.error or self._errors.get((point.name, seed)):
            return error
        stored = json.loads(self._file(point.name, seed).read_bytes())
        return [stored["summary"], stored["curves"]]


def _digests(point: Point) -> dict[str, str]:
    """Without the files in `options`, which the plug-in itself may write to."""
    if not (bundle := point.bundle):
        return {}
    places = (place for key, places in bundle.places.items() if not key.endswith(".options") for place in places)
    return {str(bundle.files[place]): digest(bundle.files[place]) for place in places}

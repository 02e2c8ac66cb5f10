"""Open a folder that a run has written. Opening runs no code that it names."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebed.runs.bundle import pack
from edgebed_core.errors import BadInput
from edgebed_core.files import write_json
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.keys import named_files
from edgebed_core.scenario.lifecycle import checkpoint_in

if TYPE_CHECKING:
    import pandas as pd

    from edgebed_core.states import State

FORMAT = 2


def input_files(scenario: Scenario) -> list[Path]:
    """The files that the scenario names."""
    return list(dict.fromkeys(Path(path) for _, path in named_files(scenario.model_dump(exclude_unset=True))))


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
        if self.summary.get("format") not in range(1, FORMAT + 1):
            found = self.summary.get("format")
            raise BadInput(f"{self.path} has format {found}, and this edgebed reads up to {FORMAT}; upgrade edgebed")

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

    def input_digests(self, *keys: str) -> dict[Path, str]:
        """The copies of the code and files that these scenario keys named, each with its SHA-256 when the run began.

        A folder of format 1 kept no digests.
        """
        kept = self.read_json("inputs.json") if (self.path / "inputs.json").exists() else {}
        return {self.path.absolute() / place: sha for key in keys for place, sha in kept.get(key, {}).items()}

    def inputs(self, *keys: str) -> list[Path]:
        """All the code and files behind these keys, such as `grouping.learner` and `grouping.options`."""
        bundle = pack(self.scenario)
        in_use = [bundle.files[place] for key in keys for place in bundle.places.get(key, [])]
        return list(dict.fromkeys([*in_use, *self.input_digests(*keys)]))

    def states(self, section: str) -> "dict[str, State]":
        """The arrays that each role last saved, for the learner or policy of "grouping", "tasks" or "node"."""
        from edgebed_core.checkpoints import Checkpoint

        return Checkpoint.read(checkpoint_in(self.path, section), section).states

    def table(self, name: str) -> "pd.DataFrame":
        """A table, without any rows that a killed run wrote past its last whole slot."""
        import pandas as pd
        import pyarrow.parquet as pq

        path = self.path / f"{name}.parquet"
        if not path.exists():
            conditions = {
                "nodes": 'feedback.delay = "capacity"',
                "positions": "UEs that move",
                "tasks": "tasks.enabled",
            }
            needs = conditions.get(name, "record.links = true")
            raise BadInput(f"{self.path} has no {name} table; a run writes it with {needs}")
        try:
            of_rounds = name == "metrics" or name.startswith("messages/offloading/")
            of_rounds |= name == "positions" and self.scenario.jobs == ["offloading"]
            by_slot = "slot" in pq.ParquetDataset(path).schema.names and not of_rounds
            return pd.read_parquet(path, filters=[("slot", "<", self.summary["slots"])] if by_slot else None)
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
    def tasks(self) -> "pd.DataFrame":
        return self.table("tasks").sort_values("task", ignore_index=True)

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        return self.table("rounds")


def load_run(path: str | Path) -> Run:
    return Run(path)

"""The keys that every section with a learner or policy has, to train it, save it and evaluate it."""

from pathlib import Path

from edgebed_core.scenario.base import setting

SECTIONS = ("grouping", "tasks", "node")
TRAINING = setting(True, "false: act on what has been learned, and learn no more")
CHECKPOINT = setting(None, "the folder of a run, or its checkpoint file, whose saved states to start from")
SAVE_SLOTS = setting(None, "between two saves of state; if unset, a tenth of the slots so far, from 10 to 1000", ge=1)


def checkpoint_in(run_folder: Path, section: str) -> Path:
    return run_folder / "checkpoints" / f"{section}.safetensors"

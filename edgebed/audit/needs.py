"""Replay again with what an honest role lacked: a folder to write in, or a module of its author's."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from edgebed.audit.isolation import View
from edgebed.audit.replay import Outcome, Trial, run_trials

ATTEMPTS = 12
# How torch and pandas say that a folder is missing, and how Arrow says that a file is.
_FOLDER = re.compile(r"Parent directory (.+) does not exist|non-existent directory: '(.+?)'")
_FILE = re.compile(r"local file '(.+?)'")


def run_provided(trials: Sequence[Trial], preload: Sequence[str]) -> list[Outcome]:
    """Each trial's view gains what it lacked. That is never a file of data, so a cheat gains nothing."""
    outcomes = dict.fromkeys(range(len(trials)), Outcome())
    again = list(outcomes)
    for _ in range(ATTEMPTS):
        if again:
            outcomes.update(zip(again, run_trials([trials[at] for at in again], preload)))
            again = [at for at in again if _provide(trials[at].view, outcomes[at])]
    return list(outcomes.values())


def _provide(view: View, outcome: Outcome) -> bool:
    """Whether the view gained anything."""
    files = [path for path in module_files(outcome.missing_module) if path not in view.files]
    folders = [path for path in _missing_folder(outcome) if path not in view.folders]
    view.files += files
    view.folders += folders
    return bool(files or folders)


def _missing_folder(outcome: Outcome) -> list[Path]:
    if found := _FOLDER.search(outcome.error or ""):
        return [Path(found[1] or found[2])]
    if outcome.missing_file is None:
        return []
    found = _FILE.search(outcome.missing_file)
    folder = Path(found[1] if found else outcome.missing_file).parent
    return [folder] if folder.name else []


def module_files(module: str | None) -> list[Path]:
    """The code of the top-level module or package that holds `module`. Nothing is imported."""
    spec = module and find_spec(module.partition(".")[0])
    if not spec:
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.has_location and spec.origin else []
    folders = map(Path, spec.submodule_search_locations)
    return [path for folder in folders for ending in ("py", "so") for path in folder.rglob(f"*.{ending}")]

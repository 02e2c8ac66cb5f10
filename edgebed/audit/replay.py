"""Run trials, each in an isolated process of its own.

A trial is a function that yields what a role does, step by step. This module is also the program that runs them:
it forks once for each, before any plug-in is imported, and never holds the recorded answers.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from edgebed.audit import chance, fences
from edgebed.audit.isolation import Isolation, View, isolate, libraries
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.plugins import fresh_plugins

# Once one trial has imported any of these, the next are forked with it.
SLOW_LIBRARIES = ("torch", "sklearn.base", "scipy.stats", "pandas")


class Trial(NamedTuple):
    play: Callable[[], Iterator[Any]]  # must pickle
    view: View
    step_s: int  # the longest that a step may take


@dataclass
class Outcome:
    actions: list[Any] = field(default_factory=list)
    isolation: Isolation | None = None
    libraries: list[str] = field(default_factory=list)  # the slow ones that it imported
    error: str | None = None
    died: bool = False  # so that its actions are lost
    missing_file: str | None = None  # these three say what the error was about
    missing_module: str | None = None
    refused: str | None = None


def run_trials(trials: Sequence[Trial], preload: Sequence[str], hash_seed: int | None = None) -> list[Outcome]:
    """Run them in one fresh interpreter, which imports the modules `preload` for all to share."""
    from edgebed.engines.processes import ONE_THREAD, cores

    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    if hash_seed is not None:
        environment["PYTHONHASHSEED"] = str(hash_seed)
    with tempfile.TemporaryDirectory(prefix="edgebed-audit-") as name:
        folders = [Path(name, f"{at:06}").resolve() for at in range(len(trials))]
        for folder, trial in zip(folders, trials):
            folder.mkdir()
            (folder / "trial").write_bytes(pickle.dumps(trial))
        command = [sys.executable, "-P", "-m", "edgebed.audit.replay", name, str(cores()), *preload]
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
        ) as program:
            try:
                complaint = program.communicate()[1].decode(errors="replace").strip()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(program.pid, signal.SIGKILL)
        if program.returncode:
            raise RunFailed(f"the audit's replays could not run: {complaint.splitlines()[-1] if complaint else ''}")
        return [_read_outcome(folder) for folder in folders]


def _read_outcome(folder: Path) -> Outcome:
    try:
        return Outcome(**pickle.loads((folder / "outcome").read_bytes()))
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return Outcome(error="it died, or gave no answer in time", died=True)


def _run_here(folder: Path, shown: list[Path]) -> None:
    with open(folder / "outcome", "wb") as result, open(os.devnull, "wb") as nowhere:
        trial: Trial = pickle.loads((folder / "trial").read_bytes())
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
        (folder / "scratch").mkdir()
        outcome = Outcome(isolation=isolate(trial.view, shown, folder / "scratch"))
        chance.stir()
        try:
            signal.alarm(trial.step_s)
            with fresh_plugins():
                for action in trial.play():
                    outcome.actions.append(action)
                    signal.alarm(trial.step_s)
        except (Exception, SystemExit) as error:
            _note(error, outcome)
        outcome.refused = outcome.refused or next(iter(fences.refused_writes), None)
        outcome.libraries = [name for name in SLOW_LIBRARIES if name in sys.modules]
        pickle.dump(vars(outcome), result)


def _note(error: BaseException, outcome: Outcome) -> None:
    outcome.error = str(error) if isinstance(error, BadInput | RunFailed) else describe(error)
    while error.__cause__ and isinstance(error, BadInput | RunFailed):
        error = error.__cause__
    if isinstance(error, ModuleNotFoundError):
        outcome.missing_module = error.name
    elif isinstance(error, FileNotFoundError):
        outcome.missing_file = os.fsdecode(error.filename or str(error))
    elif "Permission denied" in str(error) or "Read-only file system" in str(error):
        outcome.refused = str(error)


def main(parent: str, at_once: str, *preload: str) -> None:
    sys.dont_write_bytecode = True
    for module in preload:
        import_module(module)
    shown, running = libraries(), dict[int, Path]()
    for folder in sorted(Path(parent).resolve().iterdir()):
        if len(running) >= int(at_once):
            for module in _read_outcome(running.pop(os.wait()[0])).libraries:
                import_module(module)
        if not (child := os.fork()):
            try:
                _run_here(folder, shown)
            finally:
                os._exit(0)
        running[child] = folder
    for _ in running:
        os.wait()


if __name__ == "__main__":
    import_module("edgebed.audit.replay").main(*sys.argv[1:])  # by its own name, under which trials were pickled

"""The processes engine, as the launcher sees it."""

import json
import logging
import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from edgebed.logs import VERBOSE, is_verbose
from edgebed.runs.claim import Place
from edgebed.runs.folder import mark_ended
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.scenario import Scenario

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# macOS kills a forked child that is the first to use a system class, as a role that imports torch can be.
FORK_ON_MACOS = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"}
WIND_UP_S = 10.0  # for an interrupted channel to finish its records
log = logging.getLogger(__name__)


class Elsewhere(NamedTuple):
    """The roles run on other hosts, and only the channel here."""

    bind: str
    keys: str
    workers: dict[str, str]  # by role
    given_up: str  # a file that appears if some role will never join


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_python(module: str, *arguments: str, **options: Any) -> subprocess.Popen[str]:
    """One of our modules as a program, with one BLAS thread, and without the working folder on its path."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    environment = os.environ | ONE_THREAD | FORK_ON_MACOS
    if is_verbose():
        environment[VERBOSE] = "1"
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, text=True, start_new_session=True, **options
    )


@contextmanager
def watched(parent: subprocess.Popen[str]) -> Iterator[None]:
    """Deadlines rest on the roles' parent, so it is thawed if frozen. No role long outlives it, or this block."""
    over = threading.Event()

    def kill_all() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(parent.pid, signal.SIGKILL)

    def watch() -> None:
        while parent.poll() is None:
            parent.send_signal(signal.SIGCONT)
            time.sleep(1)
        if not over.wait(WIND_UP_S):
            kill_all()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        kill_all()
        parent.wait()


def run_processes(
    scenario: Scenario,
    seeds: Sequence[int],
    place: Place | None,
    on_folder: Callable[[Path], Any],
    progress: Callable[[str, int, int], None],
    elsewhere: Elsewhere | None = None,
    on_listening: Callable[[str], None] = lambda endpoint: None,
) -> list[Any]:
    """With no `place` there is no folder. Returns each seed's summary and curves."""
    from edgebed_core.wire.transport import socket_folder

    sockets = socket_folder(f"edgebed-{secrets.token_hex(8)}")
    job = {
        "sockets": str(sockets),
        "scenario": scenario.model_dump(mode="json", exclude_unset=True),
        "seeds": list(seeds),
        "place": place,
        "elsewhere": elsewhere,
        "path": sys.path,
    }
    reading, writing = os.pipe()
    kept_open = [writing, place.lock] if place else [writing]  # the folder stays locked if the launcher is killed
    nursery = start_python("edgebed.engines.nursery", str(writing), pass_fds=kept_open, stdout=2)
    os.close(writing)
    log.debug("process %d supervises the run", nursery.pid)
    assert nursery.stdin
    heard: dict[str, Any] = {}

    def listen() -> None:
        for line in news:
            item = json.loads(line) if line.endswith("\n") else {}
            heard.update(item)
            if "progress" in item:
                progress(*item["progress"])
            elif "folder" in item:
                on_folder(Path(item["folder"]))
            elif "listening" in item:
                on_listening(item["listening"])

    with open(reading) as news, ExitStack() as afterwards:
        afterwards.callback(shutil.rmtree, sockets, ignore_errors=True)
        afterwards.enter_context(watched(nursery))
        try:
            print(json.dumps(job), file=nursery.stdin, flush=True)
            listen()
        finally:
            with suppress(BrokenPipeError):
                nursery.stdin.close()
            listen()
    if "results" in heard:
        return heard["results"]
    if "interrupted" in heard:
        raise KeyboardInterrupt
    if "error" in heard:
        raise (BadInput if heard["bad_input"] else RunFailed)(heard["error"])
    if "folder" in heard:
        mark_ended(Path(heard["folder"]), "the channel died or froze")
    raise RunFailed("the channel died or froze")

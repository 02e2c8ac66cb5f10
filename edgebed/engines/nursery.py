"""The parent of a run's processes: it imports once, forks each role, and sees that none outlives the run.

It is a program of its own, because multiprocessing's spawn and forkserver would import the
user's script again. The launcher writes the job to its standard input and keeps that open; when
it closes, for whatever reason, the run is interrupted. News goes back on a second pipe.
"""

import gc
import json
import logging
import os
import select
import shutil
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from edgebed.engines.processes import WIND_UP_S, Elsewhere
from edgebed.engines.roles import play_role, preload
from edgebed.logs import VERBOSE, show_logs
from edgebed.runs.claim import Place, claim
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.files import write_json
from edgebed_core.scenario import Scenario
from edgebed_core.wire.peer import ChannelLost

log = logging.getLogger("edgebed.engines.nursery")


def _show_in_ps(name: str) -> None:
    """On macOS, setting its title kills a forked process."""
    if sys.platform == "linux":
        from setproctitle import setproctitle

        setproctitle(f"edgebed {name}")


def fork(name: str, work: Callable[[], None]) -> int:
    if pid := os.fork():
        log.debug("%s is process %d", name, pid)
        return pid
    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _show_in_ps(name)
        work()
        status = 0
    except (BadInput, RunFailed, KeyboardInterrupt):
        log.debug("%s ends", name, exc_info=True)  # the channel tells the user
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


def channel(job: dict[str, Any], scenario: Scenario, endpoint: str, pids: dict[str, int], news: int) -> None:
    parent = os.getppid()
    elsewhere = job["elsewhere"] and Elsewhere(*job["elsewhere"])
    keys = Path(elsewhere.keys) if elsewhere else None

    def listening(bound: str) -> None:
        nonlocal endpoint
        endpoint = bound
        tell(listening=bound)

    def tell(**item: Any) -> None:
        with suppress(BrokenPipeError), open(news, "w", closefd=False) as pipe:
            print(json.dumps(item), file=pipe)

    def progress(*state: Any) -> None:
        if os.getppid() != parent:
            raise KeyboardInterrupt
        os.kill(parent, signal.SIGCONT)  # the launcher does this too, but may be gone
        if select.select([], [news], [], 0)[1]:  # a suspended launcher must not hold up the run
            tell(progress=state)

    def claim_folder() -> Path | None:
        if job["place"] is None:
            return None
        folder = claim(Place(*job["place"]))
        processes = {"endpoint": endpoint, "pids": pids | {"channel": os.getpid()}}
        write_json(folder / "processes.json", processes | {"workers": elsewhere.workers} if elsewhere else processes)
        tell(folder=str(folder))
        return folder

    def exited(role: str) -> bool:
        if elsewhere:
            return os.path.exists(elsewhere.given_up)
        try:
            os.kill(pids[role], 0)
        except ProcessLookupError:
            return True
        return False

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from edgebed.engines.channel import run_channel

        tell(results=run_channel(scenario, job["seeds"], claim_folder, progress, endpoint, keys, exited, listening))
    except KeyboardInterrupt:
        tell(interrupted=True)
    except Exception as error:
        known = isinstance(error, BadInput | RunFailed)
        tell(error=str(error) if known else f"channel: {describe(error)}", bad_input=isinstance(error, BadInput))
        raise
    finally:
        shutil.rmtree(job["sockets"], ignore_errors=True)
        if os.getppid() != parent:
            end_group(Path(job["sockets"]))
        os.kill(parent, signal.SIGCONT)


def end_group(sockets: Path) -> None:
    """End this process and all that the run started."""
    shutil.rmtree(sockets, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def supervise(channel_pid: int, patience_s: float) -> None:
    """Return when the channel has ended, has been frozen too long, or has had its time after the launcher left."""
    deadline = thaw_by = inf
    while monotonic() < min(deadline, thaw_by):
        if deadline < inf:
            sleep(0.02)
        elif select.select([0], [], [], 0.05)[0]:
            os.kill(channel_pid, signal.SIGTERM)
            os.kill(channel_pid, signal.SIGCONT)
            deadline = monotonic() + WIND_UP_S
        while (change := os.waitpid(-1, os.WNOHANG | os.WUNTRACED | os.WCONTINUED))[0]:
            pid, status = change
            if pid == channel_pid:
                if os.WIFEXITED(status) or os.WIFSIGNALED(status):
                    return
                thaw_by = monotonic() + patience_s if os.WIFSTOPPED(status) else inf


def main() -> None:
    job, news = json.loads(sys.stdin.readline()), int(sys.argv[1])
    sys.path[:] = job["path"]
    show_logs(VERBOSE in os.environ)
    scenario = Scenario.model_validate(job["scenario"])
    preload(scenario)
    gc.freeze()  # so that the collector does not copy the pages that the children share

    def role(name: str) -> None:
        os.close(news)
        try:
            play_role(name, endpoint, None, scenario.clock.join_s)
        except ChannelLost:
            if os.getppid() != parent:  # nobody else may be left to do it
                end_group(sockets)
            raise

    parent, sockets = os.getpid(), Path(job["sockets"])
    sockets.mkdir(0o700)
    endpoint, roles, pids = f"ipc://{sockets}/air", scenario.roles, {}
    if job["elsewhere"]:
        endpoint, roles = Elsewhere(*job["elsewhere"]).bind, []
    try:
        for name in roles:
            pids[name] = fork(name, partial(role, name))
        pids["channel"] = fork("channel", partial(channel, job, scenario, endpoint, pids, news))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        supervise(pids["channel"], scenario.clock.reply_s)
    finally:
        for pid in pids.values():
            with suppress(ChildProcessError):  # reaped already, and its id may be another's by now
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        end_group(sockets)


if __name__ == "__main__":
    main()

"""A Dask worker's share of a run. Run as a program, this is the parent of that worker's roles.

The worker keeps the program's standard input open. When it closes, even because the worker was killed, the roles
are ended and their files removed.
"""

import gc
import json
import os
import select
import shutil
import socket
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from edgebed.engines.nursery import end_group, fork
from edgebed.engines.processes import start_python, watched
from edgebed.engines.roles import play_role, preload
from edgebed.runs.bundle import unpack
from edgebed_core.errors import RunFailed
from edgebed_core.scenario import Scenario

REACH_S = 10.0


class Share(NamedTuple):
    roles: list[str]
    endpoint: str  # the channel's
    address: str  # this worker's host, where its nodes take datagrams
    tables: dict[str, Any]  # as in a `Bundle`
    renamed: dict[str, str]


def host_roles(share: Share, files: dict[str, bytes], stop_event: str) -> None:
    """The Dask task. It ends when its roles have, or when it is told to stop them."""
    from distributed import Event, secede

    secede()  # it only waits, so it need not hold one of the worker's threads
    _check_reach(share.endpoint)
    folder = tempfile.mkdtemp(prefix="edgebed-")
    try:
        unpack(files, Path(folder))
        with start_python(__name__, stdout=2) as parent, watched(parent):
            print(json.dumps([sys.path, folder, share], default=str), file=parent.stdin, flush=True)
            stop = Event(stop_event)
            while parent.poll() is None and not stop.wait(timeout=0.5):
                pass
        if parent.returncode > 0:  # when all goes well, it kills itself with its process group
            raise RunFailed("it could not start its roles; its log says why")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _check_reach(endpoint: str) -> None:
    channel = urlsplit(endpoint)
    try:
        socket.create_connection((channel.hostname, channel.port or 0), REACH_S).close()
    except OSError as error:
        raise RunFailed(
            f"it cannot reach the channel at {endpoint} ({error}); run the command on a machine that it can reach"
        ) from None


def main() -> None:
    path, name, fields = json.loads(sys.stdin.readline())
    folder, share = Path(name), Share(*fields)
    sys.path[:] = [*path, str(folder / "inputs")]
    os.environ["EDGEBED_ADDRESS"] = share.address
    scenario = Scenario.build(share.tables, folder)
    preload(scenario)
    gc.freeze()  # so that the collector does not copy the pages that the children share
    renamed = {name: str(folder / place) for name, place in share.renamed.items()}
    try:
        for role in share.roles:
            fork(role, partial(play_role, role, share.endpoint, folder / "keys" / role, scenario.clock.join_s, renamed))
        with suppress(ChildProcessError):  # no role is left
            while not select.select([0], [], [], 0.05)[0]:
                os.waitpid(-1, os.WNOHANG)
    finally:
        end_group(folder)


if __name__ == "__main__":
    main()

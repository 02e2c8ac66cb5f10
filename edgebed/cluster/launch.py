"""One run on a Dask cluster: the channel here, beside the run folder, and the roles on the workers.

Dask only starts and stops the roles, and carries their keys and files. They then talk to the channel as on any
other hosts.
"""

import logging
import secrets
import socket
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from edgebed.cluster.client import connect, workers_of
from edgebed.cluster.host import Share, host_roles
from edgebed.cluster.placing import place_roles
from edgebed.engines.processes import Elsewhere, run_processes
from edgebed.runs.bundle import pack
from edgebed.runs.claim import Place
from edgebed.runs.folder import mark_ended
from edgebed_core.errors import RunFailed, describe
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.lifecycle import SECTIONS
from edgebed_core.wire.transport import make_keys

CLEAN_UP_S = 10.0
_NO_SCHEDULER = "lost the Dask scheduler, and the roles with it"
log = logging.getLogger(__name__)


def run_on_cluster(
    scenario: Scenario,
    place: Place,
    address: str,
    placed: Mapping[str, str],
    on_folder: Callable[[Path], Any],
    progress: Callable[[str, int, int], None],
) -> None:
    with connect(address) as client, tempfile.TemporaryDirectory(prefix="edgebed-keys-") as keys:
        roles = _Roles(client, scenario, placed, Path(keys))
        folders: list[Path] = []

        def claimed(folder: Path) -> None:
            folders.append(folder)
            on_folder(folder)

        def watched(*state: Any) -> None:
            if client.status != "running":
                raise RunFailed(_NO_SCHEDULER)
            progress(*state)

        try:
            run_processes(scenario, [scenario.seed], place, claimed, watched, roles.elsewhere, roles.start)
        except RunFailed as error:
            reason = (roles.trouble or str(error)) if client.status == "running" else _NO_SCHEDULER
            if folders:
                mark_ended(folders[0], reason)
            raise RunFailed(reason) from error
        finally:
            roles.stop()


class _Roles:
    """A Dask task on each worker, which lasts as long as that worker's roles."""

    def __init__(self, client: Any, scenario: Scenario, placed: Mapping[str, str], keys: Path) -> None:
        self._client, self._scenario, self._keys = client, scenario, keys
        self._workers = workers_of(client)
        self._addresses = place_roles(scenario.roles, placed, self._workers)
        # Our own address as each worker sees it. They differ only if the workers are on several of our networks.
        self._ours = {each: _own_address_toward(self._workers[each]["host"]) for each in set(self._addresses.values())}
        self._stop_event = f"edgebed-stop-{secrets.token_hex(8)}"
        self._tasks: list[Any] = []
        self.trouble: str | None = None
        make_keys(keys, scenario.roles)
        host, *others = set(self._ours.values())
        bind = f"tcp://{'*' if others else host}:*"
        self.elsewhere = Elsewhere(bind, str(keys / "channel"), self._addresses, str(keys / "given-up"))

    def start(self, endpoint: str) -> None:
        bundle, port = pack(self._scenario), endpoint.rpartition(":")[2]
        # The channel hands each role its own state.
        states = {place for section in SECTIONS for place in bundle.places.get(f"{section}.checkpoint", [])}
        inputs = {place: data for place, data in bundle.contents().items() if place not in states}
        for worker, ours in self._ours.items():
            roles = [role for role, address in self._addresses.items() if address == worker]
            key_files = (path for role in roles for path in (self._keys / role).iterdir())
            keys = {f"keys/{path.relative_to(self._keys)}": path.read_bytes() for path in key_files}
            share = Share(roles, f"tcp://{ours}:{port}", self._workers[worker]["host"], bundle.tables, bundle.renamed)
            log.debug("%s starts %s", worker, ", ".join(roles))
            work = partial(host_roles, share, inputs | keys, self._stop_event)
            # The other roles wait for these, so they go ahead of whatever the worker has queued.
            name = f"edgebed-roles-{secrets.token_hex(8)}"
            task = self._client.submit(work, key=name, workers=[worker], priority=1)
            task.add_done_callback(partial(self._ended, worker))
            self._tasks.append(task)

    def _ended(self, worker: str, task: Any) -> None:
        if task.status == "error":
            error = task.exception()
            self.trouble = f"the Dask worker {worker}: {error if isinstance(error, RunFailed) else describe(error)}"
            with suppress(FileNotFoundError):
                Path(self.elsewhere.given_up).touch()

    def stop(self) -> None:
        """Wait for the workers that are still there to clean up. Any other's roles end when they miss the channel."""
        from distributed import Event, wait

        with suppress(Exception):  # whatever has become of the cluster, the run's own outcome is the one to tell
            if self._client.status == "running":
                Event(self._stop_event, self._client).set()
                living = workers_of(self._client)
                wait([task for task, worker in zip(self._tasks, self._ours) if worker in living], timeout=CLEAN_UP_S)


def _own_address_toward(host: str) -> str:
    """Ask the routing table. Connecting a datagram socket sends nothing."""
    try:
        family, kind, _, _, target = socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)
            ours = probe.getsockname()[0]
    except OSError as error:
        raise RunFailed(
            f"this machine has no route to the Dask worker on {host} ({error.strerror}); "
            "run the command on the scheduler's machine"
        ) from None
    return f"[{ours}]" if family == socket.AF_INET6 else ours

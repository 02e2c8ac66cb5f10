"""Keep a run folder up to date while the run goes on."""

import hashlib
import platform
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgebed.jobs import logged
from edgebed.jobs.base import Job, Result
from edgebed.jobs.grouping.tables import LINKS, SLOTS
from edgebed.runs import alive, positions
from edgebed_channel.journal import Journal
from edgebed_channel.radios.base import Radio
from edgebed_channel.recorder import Recorder, table_of
from edgebed_core.files import as_json, write_bytes
from edgebed_core.wire import codec

RESERVE_BYTES = 500_000  # given back when the disk fills, so that the summary can say so
ROLE_PACKAGES = ("edgebed_core", "edgebed_ue", "edgebed_node", "edgebed_controller")


def _source_digest(package: str) -> str:
    files = sorted(Path(str(resources.files(package))).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


@cache
def versions() -> dict[str, Any]:
    libraries = {name: version(name) for name in ("edgebed", "numpy", "torch", "pyzmq", "msgpack", "pydantic")}
    code = {package: _source_digest(package) for package in ROLE_PACKAGES}
    return libraries | {"python": platform.python_version(), "protocol": codec.VERSION, "code": code}


class Writer:
    """A thread writes the files in order while the slots go on. The summary is last, so it never claims too much."""

    def __init__(self, folder: Path, radio: Radio, jobs: Sequence[Job]) -> None:
        self._folder, self._radio, self._jobs = folder, radio, jobs
        self._recorder, self._thread = Recorder(folder), ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._saved: dict[str, bytes] = {}
        from edgebed.jobs.offloading.job import ROUNDS  # its yardsticks run on an engine, which imports this module

        # Scripts can open these tables in any run, whichever jobs it had.
        schemas = {"slots": SLOTS, "rounds": ROUNDS, "metrics": logged.SCHEMA}
        if radio.scenario.record.links:
            schemas["links"] = LINKS
        self._positions = positions.Positions(radio.scenario) if radio.world.moves else None
        if self._positions:
            schemas["positions"] = positions.SCHEMA
        for job in jobs:
            schemas |= job.schemas
            if radio.scenario.record.links:
                job.router.journal = Journal(job.clock)
        for name, schema in schemas.items():
            self._recorder.create(name, schema)
        write_bytes(folder / alive.HELD, bytes(RESERVE_BYTES))
        self._held = alive.hold(folder)

    def commit(self, result: Result, entries: logged.Entries, running: bool) -> None:
        """Write what the jobs have analysed, then the overview and summary, from which the pages are drawn."""
        tables = {"metrics": table_of(logged.logged_table(entries), logged.SCHEMA)} if entries else {}
        if self._positions:
            tables["positions"] = self._positions.until(self._jobs[0].slots_reached)
        files: dict[str, bytes] = {}
        for job in self._jobs:
            tables |= {name: table_of(columns, job.schemas[name]) for name, columns in job.tables().items()}
            if job.router.journal:
                tables |= {f"messages/{job.name}/{name}": each for name, each in job.router.journal.take().items()}
            files |= {name: data for name, data in job.files().items() if data and data is not self._saved.get(name)}
        self._saved |= files
        files["overview.json"] = as_json(self._overview(result, running), None)
        files["summary.json"] = as_json(result.summary | {"versions": versions()})
        writes = [partial(self._recorder.append, name, table) for name, table in tables.items()]
        writes += [partial(write_bytes, self._folder / name, data) for name, data in files.items()]
        self.wait()
        self._writing = self._thread.submit(_do_all, writes)

    def _overview(self, result: Result, running: bool) -> dict[str, Any]:
        world = self._radio.world
        overview = {
            "running": running,
            "updated": time.time(),
            "roles": self._radio.scenario.roles,
            "progress": [job.progress() for job in self._jobs],
            "ue_m": world.ue_m.round(2).tolist(),
            "node_m": world.node_m[0].round(2).tolist(),
            "curves": result.curves,
        }
        for job in self._jobs:
            overview |= job.overview()
        return overview

    def wait(self) -> None:
        """Raise any error of the last commit. After one, nothing more is written."""
        if self._writing:
            self._writing.result()

    def close(self) -> None:
        self._thread.shutdown()
        self._held.close()
        (self._folder / alive.HELD).unlink(missing_ok=True)


def _do_all(writes: Sequence[Callable[[], Any]]) -> None:
    for write in writes:
        write()

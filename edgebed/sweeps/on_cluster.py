"""Run a sweep's tasks on a Dask cluster."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from edgebed.cluster.client import WORKERS_S, workers_of
from edgebed.runs.bundle import Bundle, unpack
from edgebed.sweeps.workers import Outcomes, Task, Worker
from edgebed_core.errors import RunFailed, describe
from edgebed_core.scenario import Scenario

POLL_S = 0.2
_RESUME = "finished runs are kept, so run the same command again to resume"


def _with_files(task: Task, tables: dict[str, Any], contents: dict[str, bytes]) -> list[Any]:
    """On a cluster's worker: lay out the files, and run the task on them."""
    with tempfile.TemporaryDirectory(prefix="edgebed-") as folder, closing(Worker(Path(folder, "inputs"))) as worker:
        unpack(contents, Path(folder))
        scenario = Scenario.build(tables, Path(folder)).model_dump(mode="json", exclude_unset=True)
        outcomes = worker.perform(task | {"scenario": scenario})
    return [outcome if isinstance(outcome, str) else outcome | {"read": {}} for outcome in outcomes]


def on_cluster(tasks: list[Task], bundles: Mapping[str, Bundle], client: Any) -> Outcomes:
    @cache
    def sent(path: Path) -> Any:
        """As a task, and not as scattered data, so that it outlives a worker."""
        return client.submit(partial(bytes, path.read_bytes()), pure=False)

    def submit(task: Task) -> Any:
        bundle = bundles[task["name"]]
        contents = {place: sent(path) for place, path in bundle.files.items()}
        return client.submit(partial(_with_files, task, bundle.tables), contents, pure=False)

    try:
        yield from _as_they_finish({submit(task): task for task in tasks}, client)
    except Exception as error:  # Dask has many ways to say that its connection has closed
        if isinstance(error, OSError | CancelledError) or client.status != "running":
            raise RunFailed(f"lost the Dask scheduler; {_RESUME}") from error
        raise


def _as_they_finish(pending: dict[Any, Task], client: Any) -> Outcomes:
    staffed = monotonic()
    while pending:
        if client.status != "running":
            raise ConnectionError
        done = [future for future in pending if future.done()]
        if done or workers_of(client):
            staffed = monotonic()
        if monotonic() - staffed > WORKERS_S:
            raise RunFailed(f"the cluster has no workers left; {_RESUME}")
        for future in done:
            task = pending.pop(future)
            if future.status == "error":
                yield task, [f"on the cluster: {describe(future.exception())}"] * len(task["seeds"])
            else:
                yield task, future.result()
        sleep(POLL_S)

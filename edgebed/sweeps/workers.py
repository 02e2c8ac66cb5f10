"""Run a sweep's tasks in worker processes, here or on a Dask cluster. Run as a program, this is the worker."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from asyncio import CancelledError
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from edgebed.engines.processes import run_processes, start_python
from edgebed.runs.folder import input_files
from edgebed.runs.settle import settle
from edgebed.sweeps.plan import files_under
from edgebed_core.errors import BadInput, RunFailed, describe, require
from edgebed_core.scenario import Scenario

# A task holds "scenario", "seeds" and "engine". For each seed, its outcome is [summary, curves] or the error's text.
Task = dict[str, Any]
Outcomes = Generator[tuple[Task, list[Any]], None, None]
CONNECT_S = 20


def perform(task: Task) -> list[Any]:
    from edgebed.engines.inline import run_inline

    seeds = task["seeds"]
    try:
        scenario = settle(Scenario.model_validate(task["scenario"] | {"seed": seeds[0]}))
        if task["engine"] == "inline":
            return run_inline(scenario, seeds, lambda: None, lambda *_: None)
        return run_processes(scenario, seeds, None, lambda _: None, lambda *_: None)
    except Exception as error:
        if len(seeds) > 1:  # find out which seeds fail
            return [outcome for seed in seeds for outcome in perform(task | {"seeds": [seed]})]
        return [str(error) if isinstance(error, BadInput | RunFailed) else describe(error)]


class Worker:
    """A process of its own, so that a task that crashes takes no other with it."""

    def __init__(self) -> None:
        self._process: Any = None
        self._closed = False

    def perform(self, task: Task) -> list[Any]:
        if self._closed:
            return []
        self._process = self._process or start_python(__name__, stdout=subprocess.PIPE)
        process: Any = self._process
        with suppress(BrokenPipeError, ValueError):
            print(json.dumps([sys.path, task]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())
        self._stop()
        return [f"its worker died with status {process.returncode}"] * len(task["seeds"])

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()

    def close(self) -> None:
        self._closed = True
        self._stop()


def on_this_host(tasks: list[Task], count: int) -> Outcomes:
    workers = [Worker() for _ in range(count)]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(task: Task) -> tuple[Task, list[Any]]:
        worker = idle.get()
        try:
            return task, worker.perform(task)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as threads:
        try:
            yield from (future.result() for future in as_completed([threads.submit(run, task) for task in tasks]))
        finally:
            for worker in workers:
                worker.close()


def _with_files(task: Task, files: dict[str, dict[str, bytes]]) -> list[Any]:
    """On a cluster's worker: lay out the files that the scenario names, and run the task beside them."""
    with tempfile.TemporaryDirectory(prefix="edgebed-") as folder, closing(Worker()) as worker:
        places = {path: Path(folder, str(at), Path(path).name) for at, path in enumerate(files)}
        for path, contents in files.items():
            for name, data in contents.items():
                (places[path] / name).parent.mkdir(parents=True, exist_ok=True)
                (places[path] / name).write_bytes(data)
        scenario = Scenario.model_validate(task["scenario"]).with_files(lambda _, path: str(places[path]))
        return worker.perform(task | {"scenario": scenario.model_dump(mode="json", exclude_unset=True)})


def connect(address: str) -> Any:
    require("distributed", "cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_S)
        client.wait_for_workers(1, timeout=3 * CONNECT_S)
    except (OSError, ValueError) as error:
        raise BadInput(f"no Dask scheduler with a worker answers at {address}: {error}") from None
    return client


def on_cluster(tasks: list[Task], client: Any) -> Outcomes:
    from distributed import wait

    read: dict[Path, dict[str, bytes]] = {}
    pending = {}
    for task in tasks:
        paths = input_files(Scenario.model_validate(task["scenario"]))
        for path in set(paths) - read.keys():
            read[path] = {str(each.relative_to(path)): each.read_bytes() for each in files_under(path)}
        pending[client.submit(partial(_with_files, task, {str(path): read[path] for path in paths}), pure=False)] = task
    while pending:
        try:
            done = wait(list(pending), timeout=3 * CONNECT_S, return_when="FIRST_COMPLETED").done
        except TimeoutError:
            if client.status != "running" or not client.nthreads():
                raise RunFailed("the cluster has no workers left; run the same command again to resume") from None
            continue
        for future in done:
            task = pending.pop(future)
            try:
                outcomes = future.result()
            except (Exception, CancelledError) as error:
                outcomes = [f"on the cluster: {describe(error)}"] * len(task["seeds"])
            yield task, outcomes


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a plug-in may print
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        os._exit(0)  # the sweep has gone, perhaps in the middle of a task

    threading.Thread(target=listen, daemon=True).start()
    while True:
        sys.path[:], task = json.loads(lines.get())
        print(json.dumps(perform(task)), file=answers, flush=True)


if __name__ == "__main__":
    main()

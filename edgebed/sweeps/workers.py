"""Run a sweep's tasks in worker processes. Run as a program, this is the worker."""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgebed.engines.processes import run_processes, start_python
from edgebed.logs import VERBOSE, show_logs
from edgebed.runs.settle import settle
from edgebed.sweeps.fingerprint import OpenedFiles
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.plugins import fresh_plugins
from edgebed_core.scenario import Scenario

# A task holds "name", "scenario", "seeds", "engine" and its "declared" files. For each seed, its outcome is the
# error's text, or holds "summary", "curves" and "read": the digest of each other file that the run read.
Task = dict[str, Any]
Outcomes = Generator[tuple[Task, list[Any]], None, None]


def perform(task: Task, opened: OpenedFiles) -> list[Any]:
    from edgebed.engines.inline import run_inline

    seeds = task["seeds"]
    try:
        scenario = Scenario.model_validate(task["scenario"] | {"seed": seeds[0]})
        if scenario.network.counts == "poisson":  # the plan has settled all that does not depend on the seed
            scenario = settle(scenario)
        opened.clear()
        if task["engine"] == "inline":
            with fresh_plugins():
                results = run_inline(scenario, seeds, lambda: None, lambda *_: None)
        else:
            results = run_processes(scenario, seeds, None, lambda _: None, lambda *_: None)
        read = opened.digests(but=set(map(Path, task["declared"])))
        return [{"summary": summary, "curves": curves, "read": read} for summary, curves in results]
    except Exception as error:
        if len(seeds) > 1:  # find out which seeds fail
            return [outcome for seed in seeds for outcome in perform(task | {"seeds": [seed]}, opened)]
        return [str(error) if isinstance(error, BadInput | RunFailed) else describe(error)]


class Worker:
    """A process of its own, so that a task that crashes takes no other with it."""

    def __init__(self, *folders: Path) -> None:
        """It imports from `folders` too."""
        self._path = [*sys.path, *map(str, folders)]
        self._process: Any = None
        self._closed = False

    def perform(self, task: Task) -> list[Any]:
        if self._closed:
            return []
        self._process = self._process or start_python(__name__, stdout=subprocess.PIPE)
        process: Any = self._process
        with suppress(BrokenPipeError, ValueError):
            print(json.dumps([self._path, task]), file=process.stdin, flush=True)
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


def main() -> None:
    show_logs(VERBOSE in os.environ)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a plug-in may print
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        os._exit(0)  # the sweep has gone, perhaps in the middle of a task

    threading.Thread(target=listen, daemon=True).start()
    opened = OpenedFiles()
    while True:
        sys.path[:], task = json.loads(lines.get())
        print(json.dumps(perform(task, opened)), file=answers, flush=True)


if __name__ == "__main__":
    main()

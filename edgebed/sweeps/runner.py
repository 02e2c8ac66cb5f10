"""Run a sweep, keeping each finished run so that a later call resumes."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebed.cluster.client import connect
from edgebed.engines.processes import cores
from edgebed.progress import progress_bars
from edgebed.runs.locks import admit_readers, alone_in
from edgebed.sweeps.on_cluster import on_cluster
from edgebed.sweeps.plan import Plan, Point, make_plan
from edgebed.sweeps.store import Store
from edgebed.sweeps.workers import Task, on_this_host
from edgebed_core.errors import RunFailed
from edgebed_core.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

BATCH = 64
BATCH_VALUES = 600_000  # strategies or link values in a batch, past which caches lose what batching gains
log = logging.getLogger(__name__)


def sweep(
    scenario: Scenario | str | Path | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    *,
    out: str | Path,
    seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    engine: str = "inline",
    workers: int | None = None,
    batch: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    plots: bool = True,
    progress: bool = False,
) -> "pd.DataFrame":
    """Run every combination in `vary` on each seed, and return the table that is saved in `out`."""
    plan = make_plan(scenario, vary or {}, overrides or {}, {"seeds": seeds, "batch": batch}, engine)
    return run_plan(plan, Path(out), engine, workers, cluster, overwrite, plots, progress)


def run_plan(
    plan: Plan,
    out: Path,
    engine: str,
    workers: int | None,
    cluster: str | None,
    overwrite: bool,
    plots: bool,
    progress: bool,
) -> "pd.DataFrame":
    try:
        with alone_in(out) as lock:
            with ExitStack() as stack:
                client = stack.enter_context(connect(cluster)) if cluster else None
                store = Store(plan, out, overwrite)
                admit_readers(lock)
                _run_the_rest(plan, store, engine, workers, client, progress)

            from edgebed.sweeps.results import write_results

            return write_results(plan, store.outcome_of, out, plots)
    except OSError as error:
        raise RunFailed(f"cannot write in {out}: {error.strerror or error}; finished runs are kept") from error


def _run_the_rest(plan: Plan, store: Store, engine: str, workers: int | None, client: Any, progress: bool) -> None:
    points = {point.name: point for point in plan.points if point.scenario}
    todo = {name: [seed for seed in plan.seeds if not store.has(name, seed)] for name in points}
    total, left = len(points) * len(plan.seeds), sum(map(len, todo.values()))
    if client:
        workers = sum(client.nthreads().values())
    workers = workers or (cores() if engine == "inline" else 1)
    size = plan.table.batch or _batch_size(left, workers)
    tasks = [task for name in todo for task in _tasks(points[name], todo[name], size, not plan.table.batch, engine)]
    log.debug("%d of %d runs are left, in %d tasks for %d workers", left, total, len(tasks), workers)
    bundles = {name: point.bundle for name, point in points.items() if point.bundle}
    finished = on_cluster(tasks, bundles, client) if client else on_this_host(tasks, workers)
    with progress_bars(progress) as show, closing(finished):
        show("runs", total - left, total)
        for task, outcomes in finished:
            store.keep(task["name"], dict(zip(task["seeds"], outcomes)))
            left -= len(outcomes)
            show("runs", total - left, total)


def _batch_size(runs: int, workers: int) -> int:
    """About four tasks a worker, so that they end together, but no batch under 8 while there are runs for one."""
    if workers == 1:
        return min(BATCH, runs)
    share = ceil(runs / workers)
    return min(BATCH, max(min(8, share), ceil(share / 4)))


def _tasks(point: Point, seeds: list[int], size: int, fit: bool, engine: str) -> list[Task]:
    scenario = point.scenario
    assert scenario and point.bundle
    if fit:
        grouping, bands = scenario.grouping, scenario.channel.bands
        each = (
            grouping.candidates * bands * grouping.power_levels
            + grouping.strategy_count(bands) * scenario.lists_strategies
        )
        size = min(size, max(1, BATCH_VALUES // (scenario.network.ues * each)))
    pieces = ceil(len(seeds) / size) if seeds and point.batches else len(seeds)
    task = {
        "name": point.name,
        "scenario": scenario.model_dump(mode="json", exclude_unset=True),
        "engine": engine,
        "declared": [str(path) for path in point.bundle.files.values()],
    }
    return [task | {"seeds": seeds[at::pieces]} for at in range(pieces)]

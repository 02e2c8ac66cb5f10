"""Run a sweep, keeping each finished run so that a later call resumes."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebed.engines.processes import cores
from edgebed.progress import progress_bars
from edgebed.sweeps.plan import Plan, Point, make_plan
from edgebed.sweeps.workers import Task, connect, on_cluster, on_this_host
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.files import write_json
from edgebed_core.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

BATCH = 64
BATCH_VALUES = 600_000  # strategies or link values in a batch, past which caches lose what batching gains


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
    points = {point.name: point for point in plan.points if point.scenario}
    files = {(name, seed): out / "points" / f"{name}-{seed}.json" for name in points for seed in plan.seeds}
    errors: dict[tuple[str, int], str] = {}
    try:
        with ExitStack() as stack:
            client = cluster and stack.enter_context(connect(cluster))
            _claim(out, [path.name for path in files.values()], overwrite)
            count = sum(client.nthreads().values()) if client else workers or (cores() if engine == "inline" else 1)
            todo = {name: [seed for seed in plan.seeds if not files[name, seed].exists()] for name in points}
            left = sum(map(len, todo.values()))
            size = plan.table.batch or min(
                BATCH, left if count == 1 else max(min(8, -(-left // count)), -(-left // (4 * count)))
            )
            tasks = [
                task
                for name, seeds in todo.items()
                for task in _tasks(points[name], seeds, size, not plan.table.batch, engine)
            ]
            show = stack.enter_context(progress_bars(progress))
            show("runs", len(files) - left, len(files))
            for task, outcomes in stack.enter_context(
                closing(on_cluster(tasks, client) if client else on_this_host(tasks, count))
            ):
                for seed, outcome in zip(task["seeds"], outcomes):
                    if isinstance(outcome, str):
                        errors[task["name"], seed] = outcome
                    else:
                        write_json(files[task["name"], seed], outcome, None)
                left -= len(outcomes)
                show("runs", len(files) - left, len(files))

        from edgebed.sweeps.results import write_results

        def outcome_of(point: Point, seed: int) -> Any:
            return point.error or errors.get((point.name, seed)) or json.loads(files[point.name, seed].read_bytes())

        return write_results(plan, outcome_of, out, plots)
    except OSError as error:
        raise RunFailed(f"cannot write in {out}: {error.strerror or error}; finished runs are kept") from error


def _claim(out: Path, names: list[str], overwrite: bool) -> None:
    """A sweep may resume or extend the one in `out`. To put another in its table's place takes `overwrite`."""
    listed = out / "sweep.json"
    if (out / "summary.json").exists():
        raise BadInput(f"{out} holds a run; choose another folder for the sweep")
    if not overwrite and not listed.exists() and (taken := [*out.glob("results.*"), *out.glob("report.html")]):
        raise BadInput(f"{out} already holds {taken[0].name}; choose another folder, or pass --overwrite")
    before = json.loads(listed.read_bytes())["runs"] if listed.exists() and not overwrite else []
    if any((out / "points" / name).exists() for name in set(before) - set(names)):
        raise BadInput(f"{out} holds a sweep with other settings or files; choose another folder, or pass --overwrite")
    (out / "points").mkdir(parents=True, exist_ok=True)
    write_json(listed, {"format": 1, "runs": names}, None)


def _tasks(point: Point, seeds: list[int], size: int, fit: bool, engine: str) -> list[Task]:
    scenario = point.scenario
    assert scenario
    if fit:
        grouping, bands = scenario.grouping, scenario.channel.bands
        each = (
            grouping.candidates * bands * grouping.power_levels
            + grouping.strategy_count(bands) * scenario.lists_strategies
        )
        size = min(size, max(1, BATCH_VALUES // (scenario.network.ues * each)))
    pieces = -(-len(seeds) // (size if point.batches else 1)) if seeds else 0
    settings = scenario.model_dump(mode="json", exclude_unset=True)
    return [
        {"name": point.name, "scenario": settings, "seeds": seeds[at::pieces], "engine": engine} for at in range(pieces)
    ]

"""What a sweep is to run: a scenario, the keys that vary, and the seeds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from edgebed.runs.bundle import Bundle, pack
from edgebed.runs.prepare import check_engine, check_parts
from edgebed.runs.settle import settle
from edgebed.sweeps.fingerprint import fingerprint, source_digest
from edgebed_core.errors import BadInput
from edgebed_core.plugins import fresh_plugins
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section, plain_key
from edgebed_core.scenario.keys import PLUGIN_KEYS, all_keys, dotted, explain
from edgebed_core.scenario.whole import BUILT_IN, find, read_toml

MAX_RUNS = 100_000
EXPERIMENTS = Path(__file__).parent / "experiments"


class Published(Section):
    """A paper's claim, and how to get the same figure from the results."""

    claim: str
    value: float
    figure: str
    where: dict[str, Any] = Field(default_factory=dict)
    take: Literal["mean", "best", "least", "last-over-first", "knee", "ms-a-slot"] = "mean"
    over: str | None = None
    against: dict[str, Any] | None = None  # divide by the same figure of these rows
    within: float = 0.0
    holds_if: Literal["near", "below"] = "near"
    why: str = ""  # shown if it does not hold


class SweepTable(Section):
    """The `[sweep]` table of a sweep file."""

    title: str | None = None  # made from the axes if unset
    seeds: int = Field(5, ge=1, le=MAX_RUNS)
    batch: int | None = Field(None, ge=1, le=1024)
    vary: dict[str, Any] = Field(default_factory=dict)
    figures: list[str] | None = None
    published: list[Published] = Field(default_factory=list)
    baseline: dict[str, Any] = Field(default_factory=dict)  # the key and value that the page compares with
    challenge: bool = False  # audit the first point, and write the page of a challenge


class _File(Section):
    sweep: SweepTable


@dataclass
class Point:
    columns: dict[str, Any]
    scenario: Scenario | None
    error: str | None = None
    name: str = ""  # a hash of all that decides its results, but for the seed
    bundle: Bundle | None = None
    batched_learners: bool = False  # every learner is written to keep its entities apart

    @property
    def batches(self) -> bool:
        """Whether several seeds can share one run of it. They would share the state of a plug-in's class and module."""
        scenario = self.scenario
        assert scenario and self.bundle
        plugins = self.bundle.places.keys() & PLUGIN_KEYS
        if self.batched_learners:
            plugins -= {"grouping.learner", "grouping.defector"}
        return not (
            plugins
            or scenario.offloading.enabled
            or scenario.network.counts == "poisson"
            or not scenario.channel.emulated
            or any(fault.kind == "drop" for fault in scenario.faults)
        )


@dataclass
class Plan:
    table: SweepTable
    axes: list[str]
    points: list[Point]
    seeds: list[int]
    source: str = ""  # the digest of edgebed's own code


def flattened(table: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from flattened(value, f"{above}{key}.") if isinstance(value, dict) else [(f"{above}{key}", value)]


@fresh_plugins()
def make_plan(
    source: Scenario | str | Path | None,
    vary: Mapping[str, Sequence[Any]],
    overrides: Mapping[str, Any],
    choices: Mapping[str, Any],
    engine: str,
) -> Plan:
    """`choices` are keys of the `[sweep]` table, which take the place of the file's."""
    if isinstance(source, Scenario):
        given, folder = source.model_dump(exclude_unset=True), Path.cwd()
    else:
        path = find(source or "default", [BUILT_IN, EXPERIMENTS], "scenario")
        given, folder = {plain_key(key): value for key, value in read_toml(path).items()}, path.parent
    try:
        table = _File.model_validate({"sweep": given.pop("sweep", {})}).sweep
        table = _File.model_validate(
            {"sweep": table.model_dump() | {k: v for k, v in choices.items() if v is not None}}
        ).sweep
    except ValidationError as error:
        raise BadInput(explain(error, _File)) from None
    overrides = {dotted(key): value for key, value in overrides.items()}
    in_file = {dotted(key): values for key, values in flattened(table.vary) if dotted(key) not in overrides}
    vary = {dotted(key): list(values) for key, values in vary.items()}
    axes = in_file | vary
    for key, values in axes.items():
        if key == "seed":
            raise BadInput(
                "seeds are not varied by key; give their number with --seeds, and the first with --set seed=N"
            )
        if not (isinstance(values, list) and values):
            raise BadInput(f"sweep.vary: {key} needs a list of values")
    if (runs := prod(map(len, axes.values())) * table.seeds) > MAX_RUNS:
        raise BadInput(f"this sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}")

    known, points, code = set(all_keys(Scenario)), {}, source_digest()
    classes: list[Any] = []
    for values in product(*axes.values()):
        columns: dict[str, Any] = {}
        from_file: dict[str, Any] = {}
        typed = dict(overrides)
        for key, value in zip(axes, values):
            # An axis that is no key holds cases: tables of keys that change together, each with an optional name.
            case = dict(flattened(value)) if key not in known and isinstance(value, dict) else {key: value}
            columns |= {key: case.pop("name", next(iter(case.values()), None))} | case
            (typed if key in vary else from_file).update(case)
        columns = {key: _shown(value, classes) for key, value in columns.items()}
        points[repr(columns)] = _point(columns, partial(Scenario.build, given, folder, typed, from_file), engine, code)
    if not (usable := [point.scenario for point in points.values() if point.scenario]):
        raise BadInput(next(iter(points.values())).error)
    seeds = list(range(usable[0].seed, usable[0].seed + table.seeds))
    return Plan(table, list(axes), list(points.values()), seeds, code)


def _shown(value: Any, classes: list[Any]) -> Any:
    """A class goes by its name, with a number if an earlier one in `classes` has that name too."""
    if isinstance(value, list):
        return [_shown(item, classes) for item in value]
    if isinstance(value, Path):
        return str(value)
    if not callable(value):
        return value
    if value not in classes:
        classes.append(value)
    names = [getattr(each, "__name__", type(each).__name__) for each in classes[: classes.index(value) + 1]]
    number = names.count(names[-1])
    return names[-1] if number == 1 else f"{names[-1]}-{number}"


def _point(columns: dict[str, Any], build: Callable[[], Scenario], engine: str, source: str) -> Point:
    try:
        scenario = build()
        from edgebed.jobs.lifecycle import as_compared  # late, so that a wrong key is refused quickly

        scenario = as_compared(scenario, columns)
        settled = settle(scenario)
        check_engine(settled, engine)
        check_parts(settled)
        scenario = scenario if scenario.network.counts == "poisson" else settled
        bundle = pack(scenario)
        from edgebed_ue.learners import is_batched

        batched = scenario.grouping.enabled and all(map(is_batched, scenario.grouping.learners))
        return Point(columns, scenario, None, fingerprint(bundle, engine, source), bundle, batched)
    except BadInput as error:
        return Point(columns, None, str(error))

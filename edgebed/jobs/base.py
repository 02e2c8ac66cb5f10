"""What a job is to a session and an engine.

A job named `x` is the package `edgebed.jobs.x`. Its `parts.py` says who plays which role, in
`parts(scenario, seeds)`, and refuses what cannot run, in `check(scenario)`. Its `job.py`
names a subclass of `Job` as `JOB`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from edgebed_channel.faults import FaultSchedule, Health
from edgebed_channel.radios.base import Radio
from edgebed_channel.router import Permit, Router
from edgebed_channel.steps import Play
from edgebed_core.arrays import Array
from edgebed_core.messages import Message, RoleKind
from edgebed_core.roles import Part

Columns = Mapping[str, Array | Sequence[Any]]


@dataclass
class Setup:
    """What the jobs of a run share."""

    radio: Radio  # with the scenario, the seeds and the world
    health: Health = field(default_factory=Health)
    running: set[str] = field(default_factory=set)  # the jobs that have not finished


class Result(NamedTuple):
    """Of one run: keys for `summary.json`, and the curves that figures are drawn from."""

    summary: dict[str, Any]
    curves: dict[str, Any]


class Job:
    """The session calls `analyse` twice a second, between two slots or rounds of the first job.

    If the run has a folder, and so a single seed, it then calls `results`, `tables`, `files` and `overview`.
    """

    name: ClassVar[str]
    clock: ClassVar[str] = "slot"  # what its roles' `now` counts

    def __init__(self, setup: Setup, parts: Sequence[Part], permits: Mapping[type[Message], Permit]) -> None:
        self.setup, self.parts = setup, parts
        self.scenario, self.seeds = setup.radio.scenario, setup.radio.seeds
        self.schedule = FaultSchedule(self.scenario)
        network = self.scenario.network
        counts: dict[RoleKind, int] = {"ue": network.ues, "node": network.nodes + 1, "controller": 1}
        self.router = Router(permits, counts, len(self.seeds), setup.health)
        self.schemas: dict[str, pa.Schema] = {}  # of its tables
        self.slot = 0  # no later step belongs to an earlier slot
        self.slots = 0  # that have been analysed, if it plays slots

    def play(self) -> Play:
        """The job's phases, with a `Pause` after each slot or round."""
        raise NotImplementedError

    @property
    def slots_reached(self) -> int:
        """How many of the scenario's slots it has met the faults of."""
        return self.slots

    @property
    def finished(self) -> bool:
        """Whether it has done all that it had to, though slots may be left."""
        return False

    @property
    def full(self) -> bool:
        """Whether it holds so much that `analyse` should not wait."""
        return False

    def analyse(self, final: bool) -> None:
        """Take what has been played since the last call into the figures."""

    def discard_records(self) -> None:
        """In place of `analyse`, for a caller that wants no figures."""
        if self.full:
            self.analyse(final=False)

    def tables(self) -> Mapping[str, Columns]:
        """The rows of what was last analysed. NaN is written as null."""
        return {}

    def files(self) -> Mapping[str, bytes]:
        """Other files for the run's folder, by name. One is written again when its bytes are another object."""
        return {}

    def measure(self) -> None:
        """Play the yardsticks that need the whole run, once the roles have gone."""

    def results(self) -> list[Result]:
        """One for each seed, however far the job has come."""
        raise NotImplementedError

    def overview(self) -> dict[str, Any]:
        """Keys for `overview.json`."""
        return {}

    def progress(self) -> tuple[str, int, int]:
        """What it counts, how many are done, and the total."""
        raise NotImplementedError

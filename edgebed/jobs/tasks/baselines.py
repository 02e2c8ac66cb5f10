"""Fixed policies, played after a run on its arrivals, faults, fading and movement."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from edgebed.engines.inline import InlineEngine
from edgebed.jobs.base import Result, Setup
from edgebed.jobs.tasks.parts import parts
from edgebed_channel.radios import open_radio
from edgebed_core.scenario import Scenario

FIGURES = (
    "miss_ratio",
    "mean_latency_s",
    "p95_latency_s",
    "penalised_latency_s",
    "energy_j",
    "energy_per_task_j",
    "stages",
)


def why_none(setup: Setup) -> str | None:
    health = setup.health
    if not setup.radio.scenario.channel.emulated:
        return "there are no baselines: this radio backend cannot play the same channel again"
    if health.absences or health.late or health.restarts:
        return "there are no baselines: roles failed or were late by accident, which a baseline would not meet"
    return None


def play(job_class: Any, scenario: Scenario, seeds: Sequence[int], policy: str) -> list[Result]:
    """What a run of the scenario with this policy at every UE would give."""
    tasks = scenario.tasks.model_copy(update={"policy": policy, "baselines": [], "options": {}, "checkpoint": None})
    clock = scenario.clock.model_copy(update={"mode": "lockstep"})
    scenario = scenario.model_copy(update={"tasks": tasks, "clock": clock})
    with closing(open_radio(scenario, seeds)) as radio:
        job = job_class(Setup(radio), parts(scenario, seeds))
        with closing(InlineEngine([job])) as engine:
            for _ in engine.play():
                if job.full:
                    job.router.take_logged()
                    job.analyse(final=False)
        job.analyse(final=True)
        return job.results()

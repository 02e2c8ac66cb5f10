"""Refuse what cannot run, before anything starts."""

import os
from pathlib import Path
from typing import Any

from edgebed.runs.settle import defaults_for_ends, settle
from edgebed_core.ends import ends_of
from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario

ENGINES = ("processes", "inline")
MAX_PROCESSES = 1000


def check_engine(scenario: Scenario, engine: str) -> None:
    if engine not in ENGINES:
        raise BadInput(f"the engine is {' or '.join(ENGINES)}, not {engine!r}")
    if scenario.privileged and engine != "inline":
        raise BadInput(
            f"{scenario.learner_of(0)} is privileged: it sees other UEs, so it runs only with --engine inline"
        )
    if engine == "inline" and scenario.clock.mode == "real-time" and scenario.grouping.enabled:
        raise BadInput("inline, a slow role holds up all others, so a real-time clock needs --engine processes")
    if engine == "processes" and len(scenario.roles) > MAX_PROCESSES:
        raise BadInput(
            f"this needs {len(scenario.roles)} processes, and the limit is {MAX_PROCESSES}; use --engine inline"
        )


def check_parts(scenario: Scenario) -> None:
    """Load the plug-ins and data that the roles will need. This runs the user's code."""
    from edgebed.jobs.registry import check_jobs

    check_jobs(scenario)


def prepare(scenario: Scenario, engine: str) -> Scenario:
    scenario = settle(scenario)
    if ends := ends_of(scenario.channel.backend):  # settling runs no plug-in, so it could not tell
        scenario = scenario.replace(defaults_for_ends(scenario, ends.power_control))
    check_engine(scenario, engine)
    check_parts(scenario)
    return scenario


def as_scenario(source: Scenario | str | os.PathLike[str] | None, overrides: dict[str, Any] | None) -> Scenario:
    if isinstance(source, Scenario):
        return source.replace(overrides or {})
    return Scenario.load(source if source is None or isinstance(source, str) else Path(source), overrides)

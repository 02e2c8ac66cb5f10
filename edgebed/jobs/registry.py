"""The jobs of a scenario. Each is imported only when it is run."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario

if TYPE_CHECKING:
    from edgebed.jobs.base import Job, Setup


def job_parts(scenario: Scenario, seeds: Sequence[int]) -> dict[str, list[Part]]:
    return {name: import_module(f"edgebed.jobs.{name}.parts").parts(scenario, seeds) for name in scenario.jobs}


def check_jobs(scenario: Scenario) -> None:
    """Load the plug-ins and data that the roles will need. This runs the user's code."""
    for name in scenario.jobs:
        import_module(f"edgebed.jobs.{name}.parts").check(scenario)


def make_jobs(setup: "Setup") -> list["Job"]:
    parts = job_parts(setup.radio.scenario, setup.radio.seeds)
    setup.running.update(parts)
    return [import_module(f"edgebed.jobs.{name}.job").JOB(setup, own) for name, own in parts.items()]

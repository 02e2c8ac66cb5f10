"""The jobs of a scenario. Each is imported only when it is run."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from edgebed_core.ends import ends_of
from edgebed_core.errors import BadInput
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario

if TYPE_CHECKING:
    from edgebed.jobs.base import Job, Setup


def job_parts(scenario: Scenario, seeds: Sequence[int]) -> dict[str, list[Part]]:
    return {name: import_module(f"edgebed.jobs.{name}.parts").parts(scenario, seeds) for name in scenario.jobs}


def _real(scenario: Scenario, name: str) -> ModuleType | None:
    """On a radio in two ends, the job that plays slots is the one in its package's `real.py`."""
    if name == "offloading" or not ends_of(scenario.channel.backend):
        return None
    if not find_spec(f"edgebed.jobs.{name}.real"):
        raise BadInput(f"the {name} job needs a radio that lives in the channel, and this one is in two ends")
    return import_module(f"edgebed.jobs.{name}.real")


def hosted_parts(scenario: Scenario, seeds: Sequence[int]) -> dict[str, list[Part]]:
    """What an engine builds: the roles themselves, or each inside a station that holds its end of the radio."""
    parts = job_parts(scenario, seeds)
    for name in parts:
        if real := _real(scenario, name):
            parts[name] = real.stations(scenario, seeds, parts[name])
    return parts


def check_jobs(scenario: Scenario) -> None:
    """Load the plug-ins and data that the roles will need. This runs the user's code."""
    from edgebed.jobs.lifecycle import check_life_cycles
    from edgebed.jobs.stations import check_ends

    check_ends(scenario)
    for name in scenario.jobs:
        _real(scenario, name)
        import_module(f"edgebed.jobs.{name}.parts").check(scenario)
    check_life_cycles(scenario)


def make_jobs(setup: "Setup") -> list["Job"]:
    scenario = setup.radio.scenario
    parts = hosted_parts(scenario, setup.radio.seeds)
    setup.running.update(parts)
    modules = {name: _real(scenario, name) or import_module(f"edgebed.jobs.{name}.job") for name in parts}
    return [modules[name].JOB(setup, own) for name, own in parts.items()]

"""The channel as a process, which the other roles join."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from edgebed.engines.remote_engine import RemoteEngine
from edgebed.engines.roles import describe_role
from edgebed.engines.session import Progress, Session
from edgebed.jobs.base import Job, Result
from edgebed.jobs.registry import hosted_parts
from edgebed_channel.faults import Health
from edgebed_channel.hub import Hub
from edgebed_channel.radios import open_radio
from edgebed_core.scenario import Scenario


def run_channel(
    scenario: Scenario,
    seeds: Sequence[int],
    claim_folder: Callable[[], Path | None],
    progress: Progress,
    endpoint: str,
    keys: Path | None = None,
    exited: Callable[[str], bool] = lambda role: False,
    listening: Callable[[str], None] = lambda endpoint: None,
) -> list[Result]:
    def start(jobs: Sequence[Job]) -> RemoteEngine:
        hub.gather(exited)
        return RemoteEngine(jobs, hub, health)

    health, settings = Health(), partial(describe_role, hosted_parts(scenario, seeds), seeds)
    with (
        closing(Hub(endpoint, keys, scenario.roles, scenario.clock, settings, health)) as hub,
        closing(open_radio(scenario, seeds)) as radio,
    ):
        listening(hub.endpoint)
        return Session(radio, "processes", progress, health).run(start, claim_folder)

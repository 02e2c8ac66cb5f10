"""The channel as a process, which the other roles join."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from edgebed.engines.session import Progress, Result, Session
from edgebed_channel.hub import Hub
from edgebed_channel.radios import open_radio
from edgebed_channel.remote_crew import RemoteCrew
from edgebed_core.scenario import Scenario
from edgebed_core.settings import settings_for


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
    def settings(role: str) -> str:
        return settings_for(scenario, seeds, role).model_dump_json()

    def start() -> RemoteCrew:
        hub.gather(exited)
        return RemoteCrew(hub, scenario, len(seeds), session.faults, session.rounds)

    with (
        closing(Hub(endpoint, keys, scenario.roles, scenario.clock, settings)) as hub,
        closing(open_radio(scenario, seeds)) as radio,
    ):
        listening(hub.endpoint)
        session = Session(radio, "processes", progress)
        return session.run(start, claim_folder)

"""The inline engine."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from edgebed.engines.inline_crew import InlineCrew
from edgebed.engines.privileged import privileged_learner
from edgebed.engines.session import Progress, Result, Session
from edgebed_channel.radios import open_radio
from edgebed_core.scenario import Scenario
from edgebed_ue.learners import make_learner


def run_inline(
    scenario: Scenario, seeds: Sequence[int], claim_folder: Callable[[], Path | None], progress: Progress
) -> list[Result]:
    learner = privileged_learner(scenario, seeds) if scenario.privileged else make_learner
    with closing(open_radio(scenario, seeds)) as radio:
        session = Session(radio, "inline", progress)
        return session.run(lambda: InlineCrew(scenario, seeds, session.rounds, learner), claim_folder)

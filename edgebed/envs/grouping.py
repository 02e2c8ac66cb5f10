"""The grouping game as environments: many worlds as arrays, or one for PettingZoo."""

from pathlib import Path
from typing import Any, ClassVar

from gymnasium import spaces

from edgebed.engines.inline import InlineEngine
from edgebed.envs.worlds import Infos, OneWorld, Worlds
from edgebed.jobs.base import Setup
from edgebed.jobs.grouping.job import GroupingJob
from edgebed.jobs.grouping.parts import node_parts
from edgebed.runs.prepare import as_scenario
from edgebed.runs.settle import settle
from edgebed_channel.radios.base import Radio
from edgebed_channel.steps import Replies, Step, resume
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.messages import Transmit
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_ue.grouping import GroupingUe
from edgebed_ue.learners.agents import LIMIT, Encoder, observation_size
from edgebed_ue.learners.base import Learner

# The agents choose from a list of strategies, so they get the limits of a learner that does.
_AGENTS_ONLY = {
    "grouping": {"learner": "no-regret", "defector": None, "training": True, "checkpoint": None},
    "tasks": {"enabled": False, "checkpoint": None},
    "offloading.enabled": False,
    "federated.enabled": False,
}


class _Agents(GroupingUe):
    def make_learner(self) -> Learner:
        return Encoder(self.settings, self.members.seeds, self.ues)


class GroupingWorlds(Worlds):
    """A UE's action is a row of `strategies[action, candidate, band]`, in power levels."""

    def __init__(
        self, scenario: Scenario | str | Path | None = None, overrides: dict[str, Any] | None = None, worlds: int = 64
    ) -> None:
        super().__init__(settle(as_scenario(scenario, (overrides or {}) | _AGENTS_ONLY)), worlds)
        if len(set(self.scenario.grouping.budgets_w)) > 1:
            raise BadInput("an environment's agents share one game, so give one grouping.max_power_w")
        self._game = game = Game.of(self.scenario)
        self.strategies = Listing(game).level
        self.observation_space = spaces.Box(0, LIMIT, (observation_size(game),))
        self.action_space = spaces.Discrete(len(self.strategies))

    def _begin(self, radio: Radio) -> tuple[Array, Infos]:
        agents = Part("ue", _Agents, self._game, range(self.ues))
        self._job = job = GroupingJob(Setup(radio), [agents, *node_parts(radio.scenario)])
        job.router.permits[Transmit] = job.router.permits[Transmit]._replace(check=None)  # the encoder's are legal
        self._engine = InlineEngine([job])
        self._encoder: Encoder = self._engine.hosts[job.name, "ue"][0].role.learner  # type: ignore[attr-defined]
        observations, _, infos = self._open_slot()
        return observations, infos

    def _open_slot(self) -> tuple[Array, Array, Infos]:
        """Play a slot as far as the UEs' choice."""
        job, encoder = self._job, self._encoder
        self._play = job.play_slot(job.slot, job.begin_slot(job.slot))
        self._engine.carry_out(job, next(self._play))
        return *encoder.observe(), {"candidates": encoder.node} if encoder.rescanned else {}

    def _advance(self, actions: Array) -> tuple[Array, Array, bool, Infos]:
        job = self._job
        replies = Replies([Transmit(job.entities, job.entities, self._encoder.play(actions))])
        while isinstance(step := resume(self._play, replies), Step):
            replies = self._engine.carry_out(job, step)
        job.slot += 1
        job.discard_records()
        job.router.take_logged()
        observations, rewards, infos = self._open_slot()
        return observations, rewards, job.slot >= self.scenario.slots, infos


class GroupingEnv(OneWorld):
    metadata: ClassVar = {"name": "edgebed_grouping_v0", "render_modes": []}

    def __init__(self, scenario: Scenario | str | Path | None = None, overrides: dict[str, Any] | None = None) -> None:
        world = GroupingWorlds(scenario, overrides, worlds=1)
        super().__init__(world)
        self.strategies = world.strategies

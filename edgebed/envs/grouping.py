"""The grouping game as a PettingZoo parallel environment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from edgebed.engines.inline import InlineEngine
from edgebed.jobs.base import Setup
from edgebed.jobs.grouping.job import GroupingJob
from edgebed.jobs.grouping.parts import node_parts
from edgebed.runs.prepare import as_scenario
from edgebed.runs.settle import settle
from edgebed_channel.radios import open_radio
from edgebed_channel.radios.base import Radio
from edgebed_channel.steps import Replies, Step, resume
from edgebed_core.arrays import Array
from edgebed_core.ends import ends_of
from edgebed_core.errors import BadInput
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.messages import Transmit
from edgebed_core.link import shannon
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_ue.grouping import GroupingUe
from edgebed_ue.learners.base import Learner, Observation

LIMIT = 30.0  # of an observation's entries


class _Senses(Learner):
    """Sits where a learner would, so the agents know exactly what one does."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self.seen = np.zeros((len(seeds), 3, game.candidates, game.bands), np.float32)
        self.reward = np.zeros(len(seeds))
        self.rescanned = False

    def _efficiency(self, quality: Array) -> Array:
        return np.minimum(shannon(quality * self.game.max_power_w), LIMIT)

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        self.seen.swapaxes(1, 2)[changed] = 0
        self.seen[:, 0] = self._efficiency(self.mean_gain / self.game.noise_w)[:, :, None]
        self.rescanned = True
        return changed

    def learn(self, seen: Observation) -> None:
        efficiency, utility = self._efficiency(seen.quality), seen.utility
        if np.isnan(seen.quality).any():
            efficiency, utility = (
                np.where(np.isnan(efficiency), self.seen[seen.rows, 1], efficiency),
                np.nan_to_num(utility),
            )
        self.seen[seen.rows, 1], self.seen[seen.rows, 2] = efficiency, seen.level / self.game.power_levels
        self.reward[seen.rows] += utility

    def choose(self, slot: int, awake: Array) -> Array:
        self.awake = awake
        return self.level


class _Agents(GroupingUe):
    def make_learner(self) -> Learner:
        return _Senses(self.settings, self.members.seeds, self.ues)


class GroupingEnv(ParallelEnv):
    """Each UE is an agent, whose action is a row of `strategies[action, candidate, band]`, in power levels."""

    metadata: ClassVar = {"name": "edgebed_grouping_v0", "render_modes": []}
    render_mode = None

    def __init__(self, scenario: Scenario | str | Path | None = None, overrides: dict[str, Any] | None = None) -> None:
        # The agents choose from a list of strategies, so they get the limits of a learner that does.
        own = {"offloading.enabled": False, "federated.enabled": False, "grouping.learner": "no-regret"}
        self._scenario = scenario = settle(as_scenario(scenario, (overrides or {}) | own))
        if ends_of(scenario.channel.backend):
            raise BadInput("GroupingEnv needs a radio that lives in the channel; train there, and run on the real one")
        if len(set(scenario.grouping.budgets_w)) > 1:
            raise BadInput("GroupingEnv's agents share one game, so give one grouping.max_power_w")
        if any(fault.role.startswith("ue") for fault in scenario.faults):
            raise BadInput("GroupingEnv takes faults of nodes only; use network.visits for UEs that come and go")
        game = Game.of(scenario)
        self.strategies = Listing(game).level
        self.possible_agents = [f"ue_{ue}" for ue in range(scenario.network.ues)]
        self.agents: list[str] = []
        shape = (3 * game.candidates * game.bands,)
        self.observation_spaces = {agent: spaces.Box(0, LIMIT, shape) for agent in self.possible_agents}
        self.action_spaces = {agent: spaces.Discrete(len(self.strategies)) for agent in self.possible_agents}
        self._seed = scenario.seed - 1
        self._radio: Radio | None = None

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Start the run with this seed; with none, the next seed."""
        self.close()
        self._seed = self._seed + 1 if seed is None else int(seed)
        scenario = self._scenario.replace({"seed": self._seed})

        self._radio = open_radio(scenario, [self._seed])
        agents = Part("ue", _Agents, Game.of(scenario), range(scenario.network.ues))
        self._job = job = GroupingJob(Setup(self._radio), [agents, *node_parts(scenario)])
        # Power for a missing candidate is not sent, and what is left need not be a whole group.
        job.router.permits[Transmit] = job.router.permits[Transmit]._replace(check=None)
        self._engine = InlineEngine([job])
        self._senses: _Senses = self._engine.hosts[job.name, "ue"][0].role.learner  # type: ignore[attr-defined]
        self.agents = list(self.possible_agents)
        return self._observe()

    def _observe(self) -> tuple[dict[str, Array], dict[str, Any]]:
        senses = self._senses
        senses.reward[:], senses.rescanned = 0, False
        self._play = self._job.play_slot(self._job.slot, self._job.begin_slot(self._job.slot))
        self._engine.carry_out(self._job, next(self._play))
        infos: dict[str, Any] = {agent: {} for agent in self.agents}
        if senses.rescanned:
            infos = {agent: {"candidates": nodes} for agent, nodes in zip(self.agents, senses.node.tolist())}
        return dict(zip(self.agents, senses.seen.reshape(len(self.agents), -1).copy())), infos

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        agents, chosen = self.agents, [actions[agent] for agent in self.agents]
        if not agents or min(chosen) < 0 or max(chosen) >= len(self.strategies):
            raise BadInput(f"an action is from 0 to {len(self.strategies) - 1}" if agents else "call reset first")
        senses, job = self._senses, self._job
        level = self.strategies.take(chosen, 0) * senses.usable[:, :, None]
        senses.level = np.where(senses.awake[:, None, None], level, senses.level)
        replies = Replies([Transmit(job.entities, job.entities, senses.level)])
        while isinstance(step := resume(self._play, replies), Step):
            replies = self._engine.carry_out(job, step)
        job.slot += 1
        job.discard_records()
        observations, infos = self._observe()
        if over := job.slot >= self._scenario.slots:
            self.agents = []
        rewards = dict(zip(agents, self._senses.reward.tolist()))
        return observations, rewards, dict.fromkeys(agents, False), dict.fromkeys(agents, over), infos

    def close(self) -> None:
        if self._radio:
            self._radio.close()
            self._radio = None

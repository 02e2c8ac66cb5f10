"""The grouping game as a PettingZoo parallel environment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from edgebed.engines.inline_crew import InlineCrew
from edgebed.runs.prepare import as_scenario
from edgebed.runs.settle import settle
from edgebed_channel.faults import Faults
from edgebed_channel.radios import open_radio
from edgebed_channel.radios.base import Radio
from edgebed_channel.slots.air import Air
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.scenario import Scenario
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
        return np.minimum(np.log2(1 + quality * self.game.max_power_w), LIMIT)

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


class GroupingEnv(ParallelEnv):
    """Each UE is an agent, whose action is a row of `strategies[action, candidate, band]`, in power levels."""

    metadata: ClassVar = {"name": "edgebed_grouping_v0", "render_modes": []}
    render_mode = None

    def __init__(self, scenario: Scenario | str | Path | None = None, overrides: dict[str, Any] | None = None) -> None:
        # The agents choose from a list of strategies, so they get the limits of a learner that does.
        own = {"offloading.enabled": False, "federated.enabled": False, "grouping.learner": "no-regret"}
        self._scenario = scenario = settle(as_scenario(scenario, (overrides or {}) | own))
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

        def senses(*arguments: Any) -> _Senses:
            self._senses = _Senses(*arguments)
            return self._senses

        self._radio, self._crew = open_radio(scenario, [self._seed]), InlineCrew(scenario, [self._seed], learner=senses)
        self._air = Air(self._radio, self._crew, Faults(scenario))
        self.agents = list(self.possible_agents)
        return self._observe()

    def _observe(self) -> tuple[dict[str, Array], dict[str, Any]]:
        senses = self._senses
        senses.reward[:], senses.rescanned = 0, False
        self._row = self._air.open()
        self._crew.transmit(self._row)
        infos: dict[str, Any] = {agent: {} for agent in self.agents}
        if senses.rescanned:
            infos = {agent: {"candidates": nodes} for agent, nodes in zip(self.agents, senses.node.tolist())}
        return dict(zip(self.agents, senses.seen.reshape(len(self.agents), -1).copy())), infos

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        agents, chosen = self.agents, [actions[agent] for agent in self.agents]
        if not agents or min(chosen) < 0 or max(chosen) >= len(self.strategies):
            raise BadInput(f"an action is from 0 to {len(self.strategies) - 1}" if agents else "call reset first")
        self._air.close(self._row, self.strategies.take(chosen, 0) * self._senses.usable[:, :, None], [])
        self._air.take_block(final=False)
        observations, infos = self._observe()
        if over := self._air.slot >= self._scenario.slots:
            self.agents = []
        rewards = dict(zip(agents, self._senses.reward.tolist()))
        return observations, rewards, dict.fromkeys(agents, False), dict.fromkeys(agents, over), infos

    def close(self) -> None:
        if self._radio:
            self._radio.close()
            self._radio = None

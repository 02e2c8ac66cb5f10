"""Offloading as a Gymnasium environment, in which the agent is the controller."""

from math import isnan
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces

from edgebed.engines.inline import InlineEngine
from edgebed.jobs.base import Setup
from edgebed.jobs.offloading.conditions import Conditions
from edgebed.jobs.offloading.parts import parts
from edgebed.jobs.offloading.rounds import CONTROLLER, Rounds
from edgebed.runs.prepare import as_scenario
from edgebed.runs.settle import settle
from edgebed_channel.radios import open_radio
from edgebed_channel.steps import Pause, Replies, resume
from edgebed_controller.agents import AgentView
from edgebed_controller.moves import scaled_reward
from edgebed_controller.problem import Round
from edgebed_controller.role import grant_for
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.offloading.costs import objective_s
from edgebed_core.offloading.messages import Decide, Status
from edgebed_core.scenario import Scenario


class OffloadingEnv(gymnasium.Env[Array, Any]):
    """A step is a round. The scenario's seed fixes the layout; `reset`'s seed picks the episode's draws."""

    def __init__(
        self,
        scenario: Scenario | str | Path | None = None,
        overrides: dict[str, Any] | None = None,
        actions: str = "moves",
    ) -> None:
        own = {"grouping.enabled": False, "offloading.enabled": True, "offloading.policy": "exact", "faults": []}
        self._scenario = scenario = settle(as_scenario(scenario, (overrides or {}) | own))
        self._view, self._flags = AgentView(scenario.offloading, actions), actions == "flags"
        self._radio = open_radio(scenario, [scenario.seed])
        self._conditions = Conditions(self._radio)
        self._round: Round | None = None
        clients = scenario.offloading.clients
        self.observation_space = spaces.Box(-3, max(3, 2 * clients), (self._view.size,))
        self.action_space = spaces.MultiBinary(clients) if self._flags else spaces.Discrete(self._view.move_count)

    def _play_on(self, replies: Replies | None) -> Round | None:
        """Play the other roles until the controller must decide. None at the end of the episode."""
        while request := resume(self._episode, replies):
            if isinstance(request, Pause):
                replies = None
            elif request.kind == CONTROLLER:
                return Round(self._scenario.offloading, request.inbox[Decide], request.inbox.get(Status))
            else:
                replies = self._engine.carry_out(self._rounds, request)
        return None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        players = parts(self._scenario, self._radio.seeds, timed_tasks=self._conditions.tasks)
        self._rounds = Rounds(Setup(self._radio), players, self._conditions)
        self._rounds.restarted.discard(CONTROLLER)  # the agent has no policy to be built
        self._engine = InlineEngine([self._rounds])
        self._episode = self._rounds.episode("train", int(self.np_random.integers(2**62)))
        self._view.reset()
        self._round = self._play_on(None)
        return self._view.observe(self._open_round()), {}

    def _open_round(self) -> Round:
        if self._round is None:
            raise BadInput("call reset first")
        return self._round

    def action_masks(self) -> Array:
        """Which actions are allowed now, in the layout of sb3-contrib's `MaskablePPO`."""
        return self._view.allowed(self._open_round())

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        round = self._open_round()
        self._round = self._play_on(Replies([grant_for(self._view.choice(action, round), round)]))
        rows, over = self._rounds.latest, self._round is None
        if self._round:
            observation = self._view.observe(self._round)
        else:
            observation = self._view.observe(round, [None if isnan(row.battery_j) else row.battery_j for row in rows])
        reward = scaled_reward(round, [None if row.outcome == "away" else row.delay_s for row in rows])
        info = {"delay_s": objective_s(round.settings, [row.delay_s for row in rows])}
        # An episode's end is terminal only where the state holds the rounds left.
        return observation, reward, over and self._flags, over and not self._flags, info

    def close(self) -> None:
        self._radio.close()

"""Offloading as a Gymnasium environment, in which the agent is the controller."""

from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces

from edgebed.engines.inline_rounds import InlineRounds
from edgebed.runs.prepare import as_scenario
from edgebed.runs.settle import settle
from edgebed_channel.radios import open_radio
from edgebed_channel.rounds import CONTROLLER, Rounds
from edgebed_controller.agents import AgentView
from edgebed_controller.moves import scaled_reward
from edgebed_controller.problem import Round
from edgebed_controller.role import decision_from
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.offloading.costs import objective_s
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
        self._radio, self._roles = open_radio(scenario, [scenario.seed]), InlineRounds(scenario)
        clients = scenario.offloading.clients
        self.observation_space = spaces.Box(-3, max(3, 2 * clients), (self._view.size,))
        self.action_space = spaces.MultiBinary(clients) if self._flags else spaces.Discrete(self._view.move_count)

    def _to_controller(self) -> Any:
        """Play on to the next message for the controller; None at the end of the episode."""
        while self._roles.asked is not None and CONTROLLER not in self._roles.asked:
            self._roles.step()
        return self._roles.asked and self._roles.asked[CONTROLLER]

    def _observe(self) -> Array:
        self._round = Round(self._scenario.offloading, self._to_controller())
        return self._view.observe(self._round)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        rounds = Rounds(self._scenario, self._radio.uplink_bps)
        rounds.controller_is_new = False
        self._roles.start(rounds.episode("train", int(self.np_random.integers(2**62))))
        self._view.reset()
        return self._observe(), {}

    def action_masks(self) -> Array:
        """Which actions are allowed now, in the layout of sb3-contrib's `MaskablePPO`."""
        return self._view.allowed(self._round)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._roles.asked is None:
            raise BadInput("call reset first")
        round = self._round
        self._roles.step(
            {CONTROLLER: decision_from(self._view.choice(action, round), round, self._to_controller().round)}
        )
        outcome = self._to_controller()
        self._roles.step({})
        over = self._to_controller() is None
        observation = self._view.observe(round, outcome.battery_j) if over else self._observe()
        info = {"delay_s": objective_s(round.settings, [each for each in outcome.delay_s if each is not None])}
        # An episode's end is terminal only where the state holds the rounds left.
        return observation, scaled_reward(round, outcome.delay_s), over and self._flags, over and not self._flags, info

    def close(self) -> None:
        self._radio.close()

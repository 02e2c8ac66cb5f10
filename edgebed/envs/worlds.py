"""What the environments of UEs share: many worlds stepped as arrays, and PettingZoo's view of a single one."""

from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from edgebed_channel.radios import open_radio
from edgebed_channel.radios.base import Radio
from edgebed_core.arrays import Array
from edgebed_core.ends import ends_of
from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario

MAX_AGENTS = 100_000  # in all the worlds
Infos = dict[str, Array]


class Worlds:
    """Independent runs of a scenario, stepped together. Every array starts with `[world, ue]`.

    A subclass works in entities, `ue * worlds + world`.
    """

    observation_space: spaces.Space[Any]  # of one agent, as is the next
    action_space: spaces.Discrete

    def __init__(self, scenario: Scenario, worlds: int) -> None:
        self.scenario, self.worlds, self.ues = scenario, worlds, scenario.network.ues
        if not (isinstance(worlds, int | np.integer) and 1 <= worlds <= MAX_AGENTS // self.ues):
            raise BadInput(f"with {self.ues} UEs, worlds is from 1 to {MAX_AGENTS // self.ues:,}, not {worlds!r}")
        if ends_of(scenario.channel.backend):
            raise BadInput("an environment needs a radio in the channel; train there, and run on the real one")
        if worlds > 1 and not scenario.channel.emulated:
            raise BadInput(f"the backend {scenario.channel.backend} holds one world at a time")
        if any(fault.role.startswith("ue") for fault in scenario.faults):
            raise BadInput("an environment takes faults of nodes only; use network.visits for UEs that come and go")
        if worlds > 1 and any(fault.kind == "drop" for fault in scenario.faults):
            raise BadInput("a drop in faults is drawn from one seed, so it needs worlds = 1")
        self.seeds = range(scenario.seed, scenario.seed)  # of the worlds, since the last reset
        self._radio: Radio | None = None
        self._over = True

    def _begin(self, radio: Radio) -> tuple[Array, Infos]:
        """Start the runs of `radio.scenario` and `radio.seeds`, and return the first observations."""
        raise NotImplementedError

    def _advance(self, actions: Array) -> tuple[Array, Array, bool, Infos]:
        """Returns the observations, the rewards, and whether the runs are over."""
        raise NotImplementedError

    def reset(self, seed: int | None = None) -> tuple[Array, Infos]:
        """Start the runs with the seeds from this one on; with none, the next seeds."""
        self.close()
        first = self.seeds.stop if seed is None else int(seed)
        self.seeds = range(first, first + self.worlds)
        self._radio = open_radio(self.scenario.replace({"seed": first}), list(self.seeds))
        observations, infos = self._begin(self._radio)
        self._over = False
        return self._by_world(observations), {name: self._by_world(each) for name, each in infos.items()}

    def step(self, actions: Any) -> tuple[Array, Array, bool, Infos]:
        """Returns the observations, the rewards, whether the runs are over, and the infos. All end together."""
        actions, count = np.asarray(actions), self.action_space.n
        if self._over:
            raise BadInput("call reset first")
        if actions.shape != (self.worlds, self.ues):
            raise BadInput(f"actions must be [world, ue], of shape {self.worlds, self.ues}, not {actions.shape}")
        if actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= count:
            raise BadInput(f"an action is from 0 to {count - 1}, and a whole number")
        observations, rewards, self._over, infos = self._advance(actions.T.ravel())
        infos = {name: self._by_world(each) for name, each in infos.items()}
        return self._by_world(observations), self._by_world(rewards), self._over, infos

    def _by_world(self, values: Array) -> Array:
        return values.reshape(self.ues, self.worlds, *values.shape[1:]).swapaxes(0, 1).copy()

    def close(self) -> None:
        if self._radio:
            self._radio.close()
        self._radio, self._over = None, True


class OneWorld(ParallelEnv):
    """Each UE is an agent, named `ue_0` and on."""

    metadata: ClassVar[dict[str, Any]]
    render_mode = None

    def __init__(self, world: Worlds) -> None:
        self._world = world
        self.possible_agents = [f"ue_{ue}" for ue in range(world.ues)]
        self.agents: list[str] = []
        # Each agent's spaces have their own random generators.
        self.observation_spaces = {agent: deepcopy(world.observation_space) for agent in self.possible_agents}
        self.action_spaces = {agent: deepcopy(world.action_space) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Start the run with this seed; with none, the next seed."""
        observations, infos = self._world.reset(seed)
        self.agents = list(self.possible_agents)
        return dict(zip(self.agents, observations[0])), self._infos(infos)

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        agents = self.agents
        observations, rewards, over, infos = self._world.step([[actions[agent] for agent in agents]])
        if over:
            self.agents = []
        seen, earned = dict(zip(agents, observations[0])), dict(zip(agents, rewards[0].tolist()))
        return seen, earned, dict.fromkeys(agents, False), dict.fromkeys(agents, over), self._infos(infos)

    def _infos(self, infos: Infos) -> dict[str, Any]:
        own: dict[str, Any] = {agent: {} for agent in self.possible_agents}
        for name, values in infos.items():
            for info, value in zip(own.values(), values[0].tolist()):
                info[name] = value
        return own

    def close(self) -> None:
        self._world.close()

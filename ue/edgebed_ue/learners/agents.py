"""The grouping game as observations, actions and rewards: in the environments, and on a UE."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.generators import callers_generators_kept
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.link import shannon
from edgebed_core.notes import letters_of
from edgebed_ue.learners.base import Learner, Observation
from edgebed_ue.learners.plugin import PluginLearner

LIMIT = 30.0  # of an observation's entries
BLOCKS = 3  # of an observation: signal strength, latest feedback, and the power used then


def observation_size(game: Game) -> int:
    return BLOCKS * game.candidates * game.bands


class Encoder(Learner):
    """Sits where a learner would, so agents know exactly what one does. After each `act`: `observe`, then `play`."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self.strategies = Listing(game).level
        self.rescanned = False  # since the last `play`
        self._seen = np.zeros((len(seeds), BLOCKS, game.candidates, game.bands), np.float32)
        self._reward = np.zeros(len(seeds))

    def _efficiency(self, quality: Array) -> Array:
        return np.minimum(shannon(quality * self.game.max_power_w), LIMIT)

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        self._seen.swapaxes(1, 2)[changed] = 0
        self._seen[:, 0] = self._efficiency(self.mean_gain / self.game.noise_w)[:, :, None]
        self.rescanned = True
        return changed

    def learn(self, seen: Observation) -> None:
        efficiency = self._efficiency(seen.quality)
        self._seen[seen.rows, 1] = np.where(np.isnan(efficiency), self._seen[seen.rows, 1], efficiency)
        self._seen[seen.rows, 2] = seen.level / self.game.power_levels
        self._reward[seen.rows] += np.where(np.isnan(seen.utility), 0.0, seen.utility)

    def choose(self, slot: int, awake: Array) -> Array:
        self._awake = awake
        return self.level

    def observe(self) -> tuple[Array, Array]:
        """Each entity's observation, and the utility in the feedback that has come since the last `play`."""
        return self._seen.reshape(len(self._seen), -1).copy(), self._reward.copy()

    def play(self, actions: Array) -> Array:
        """The levels that these rows of `strategies` put on the air. An entity that sleeps repeats its last."""
        level = self.strategies.take(actions, 0) * self.usable[:, :, None]
        self.level = np.where(self._awake[:, None, None], level, self.level)
        self._reward[:], self.rescanned = 0, False
        return self.level


class GroupingAgent:
    """A learner for one UE that sees and acts as an agent of `GroupingEnv` does. Subclass it, and implement `act`."""

    lists_strategies = True

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self.game, self.rng = game, rng
        self.observation_size, self.actions = observation_size(game), game.strategy_count(game.bands)

    @cached_property
    def strategies(self) -> Array:
        """The power levels of each `[action, candidate, band]`."""
        return Listing(self.game).level

    def act(self, observation: Array) -> int:
        raise NotImplementedError

    def learn(self, observation: Array, action: int, reward: float, next_observation: Array) -> None:
        """Called before each `act` but the first, unless `grouping.training` is false."""


class AgentLearner(PluginLearner):
    """Runs a `GroupingAgent` for each entity. As in the environment, it is asked in every slot, awake or not."""

    def __init__(self, kind: Any, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(kind, game, seeds, ues)
        self._encoder = Encoder(game, seeds, ues)
        self._last: list[tuple[Array, int] | None] = [None] * len(seeds)

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        self._encoder.rescan(node, mean_gain)
        return super().rescan(node, mean_gain)

    def learn(self, seen: Observation) -> None:
        self._encoder.learn(seen)

    def act(self, slot: int) -> Array:
        self._slot = slot
        self._encoder.act(slot)
        observations, rewards = self._encoder.observe()
        turns = zip(self.entities.tolist(), observations, rewards.tolist())
        with callers_generators_kept():
            actions = [self.call(entity, self._ask, entity, *seen) for entity, *seen in turns]
        return self._encoder.play(np.array(actions))

    def _ask(self, entity: int, observation: Array, reward: float) -> int:
        agent, count = self.plugins[entity], len(self._encoder.strategies)
        for sender, data in self._letters[entity]:
            agent.receive(sender, data)
        self._letters[entity].clear()
        if self.game.training and (last := self._last[entity]):
            agent.learn(*last, reward, observation.copy())
        action = operator.index(agent.act(observation.copy()))
        if not 0 <= action < count:
            raise ValueError(f"an action is from 0 to {count - 1}, not {action}")
        self._last[entity] = observation, action
        if self._writes and self._candidates[entity]:
            self._written += letters_of(entity, agent.send(self._slot))
        return action

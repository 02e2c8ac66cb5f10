"""Run a user's learner: a plain class for one UE, or a subclass of `Learner` for a batch."""

import copy
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed, describe
from edgebed_core.generators import OwnGenerators, callers_generators_kept
from edgebed_core.grouping.game import Game
from edgebed_core.hosting import own_settings
from edgebed_core.notes import Letter, letters_of
from edgebed_core.plugins import load_plugin
from edgebed_core.roles import Log
from edgebed_core.states import State, as_arrays, keeps_state
from edgebed_ue.learners.base import Learner, Observation

Link = tuple[int, int]  # (node, band)


@dataclass(frozen=True)
class LinkFeedback:
    """What a plug-in's `learn` is given."""

    slot: int
    action: dict[Link, int]
    quality: dict[Link, float]  # SINR for each watt, of every candidate link that was measured
    utility: float | None


def plugin_learner(game: Game, seeds: Sequence[int], ues: Sequence[int]) -> Learner:
    from edgebed_ue.learners.agents import AgentLearner, GroupingAgent  # they build on this module

    kind = load_plugin(game.learner, "learners")
    if isinstance(kind, type) and issubclass(kind, GroupingAgent):
        return AgentLearner(kind, game, seeds, ues)
    if isinstance(kind, type) and issubclass(kind, Learner):
        return BatchedPlugin(kind, game, seeds, ues)
    return PluginLearner(kind, game, seeds, ues)


def illegal(ue: int, slot: int, action: Any, problem: str) -> RunFailed:
    return RunFailed(f"ue-{ue}, slot {slot}: illegal action {repr(action)[:200]}: {problem}")


class PluginLearner(Learner):
    """One instance of the user's class for each entity. In each slot it has one turn, to read, learn, act and write."""

    def __init__(self, kind: Any, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._slot = 0
        self._generators = [OwnGenerators(seed) for seed in seeds]
        self._unread: list[list[LinkFeedback]] = [[] for _ in seeds]
        self._links: list[list[Link]] = [[] for _ in seeds]  # of each [candidate, band], flattened
        self._candidates: list[dict[int, float]] = [{} for _ in seeds]
        self._letters: list[list[tuple[str, bytes]]] = [[] for _ in seeds]
        self._written: list[Letter] = []
        games = [own_settings(game, f"ue-{ue}", self.neighbours[at], Log(at, self.logged)) for at, ue in enumerate(ues)]
        with callers_generators_kept():
            self.plugins = [self.call(at, kind, games[at], rng) for at, rng in enumerate(self.streams)]
        self._reads, self._writes = hasattr(self.plugins[0], "receive"), hasattr(self.plugins[0], "send")

    def call(self, entity: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run the user's code for one entity. Use within `callers_generators_kept`."""
        try:
            with self._generators[entity]:
                return function(*arguments)
        except (Exception, SystemExit) as error:
            raise RunFailed(f"ue-{self.ues[entity]}, slot {self._slot}: {describe(error)}") from error

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        for entity, (nodes, gains) in enumerate(zip(node.tolist(), mean_gain.tolist())):
            self._links[entity] = [(each, band) for each in nodes for band in range(self.game.bands)]
            strongest_first = sorted(zip(nodes, gains), key=operator.itemgetter(1), reverse=True)
            self._candidates[entity] = {each: gain for each, gain in strongest_first if each >= 0}
        return super().rescan(node, mean_gain)

    def learn(self, seen: Observation) -> None:
        entities = self.entities[seen.rows].tolist()
        shape = (len(entities), self.game.candidates * self.game.bands)
        levels, qualities = seen.level.reshape(shape).tolist(), seen.quality.reshape(shape).tolist()
        for entity, slot, level, quality, utility in zip(
            entities, seen.slot.tolist(), levels, qualities, seen.utility.tolist()
        ):
            action, measured = {}, {}
            for link, given, value in zip(self._links[entity], level, quality):
                if link[0] < 0:
                    continue
                if given:
                    action[link] = given
                if not isnan(value):
                    measured[link] = value
            if measured:
                self._unread[entity].append(LinkFeedback(slot, action, measured, None if isnan(utility) else utility))

    def choose(self, slot: int, awake: Array) -> Array:
        self._slot = slot
        level, actions = np.zeros(self.level.shape, np.uint8), {}
        with callers_generators_kept():
            for entity, is_awake in enumerate(awake.tolist()):
                acts = is_awake and bool(self._candidates[entity])
                actions[entity] = self.call(entity, self._turn, entity, acts)
                if acts and (problem := self._fill(level[entity], self.node[entity].tolist(), actions[entity])):
                    raise illegal(self.ues[entity], slot, actions[entity], problem)
        for entity, rule in np.argwhere(self.rules.broken(level) & awake[:, None]).tolist():
            raise illegal(self.ues[entity], slot, actions[entity], self.rules.names[rule])
        return level

    def _turn(self, entity: int, acts: bool) -> Any:
        plugin, unread = self.plugins[entity], self._unread[entity]
        for sender, data in self._letters[entity]:
            plugin.receive(sender, data)
        self._letters[entity].clear()
        for feedback in unread:
            plugin.learn(feedback)
        unread.clear()
        action = plugin.act(self._slot, self._candidates[entity].copy()) if acts else None
        if self._writes and self._candidates[entity]:
            self._written += letters_of(entity, plugin.send(self._slot))
        return action

    def receive(self, letters: Iterable[Letter]) -> None:
        if self._reads:
            for entity, sender, data in letters:
                self._letters[entity].append((sender, data))

    def send(self, slot: int) -> list[Letter]:
        written, self._written = self._written, []
        return written

    def state(self, entity: int) -> State | None:
        if not keeps_state(plugin := self.plugins[entity]):
            return None
        with callers_generators_kept():
            return self.call(entity, lambda: as_arrays(plugin.state()))

    def restore(self, entity: int, arrays: State) -> None:
        with callers_generators_kept():
            self.call(entity, self.plugins[entity].restore, arrays)

    def close(self) -> None:
        with callers_generators_kept():
            for entity, plugin in enumerate(self.plugins):
                if hasattr(plugin, "close"):
                    self.call(entity, plugin.close)

    def _fill(self, level: Array, nodes: list[int], action: Any) -> str | None:
        """Write the action into `level[candidate, band]`, or say why it cannot be written."""
        try:
            for link, given in action.items():
                node, band = map(operator.index, link if isinstance(link, tuple) else (link, 0))
                if node < 0 or node not in nodes:
                    return f"node {node} is not one of its candidates"
                if not 0 <= band < self.game.bands:
                    return f"there is no band {band}"
                if not 1 <= operator.index(given) <= self.game.power_levels:
                    return f"a power level must be from 1 to {self.game.power_levels}"
                level[nodes.index(node), band] = given
        except (AttributeError, TypeError, ValueError):
            return "act must return {node: level} or {(node, band): level}, in whole numbers"
        return None


class BatchedPlugin(Learner):
    """A user's subclass of `Learner`, with its errors named and its actions checked.

    It gets copies, so that it cannot change what the run records.
    """

    def __init__(self, kind: type[Learner], game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._slot = 0
        self._generators = OwnGenerators(seeds[0])
        self.plugin = self.call(kind, copy.deepcopy(game), seeds, ues)
        self.neighbours, self.logged = self.plugin.neighbours, self.plugin.logged

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with callers_generators_kept(), self._generators:
                return function(*arguments)
        except (Exception, SystemExit) as error:
            raise RunFailed(f"the batch of ue-{self.ues[0]}, slot {self._slot}: {describe(error)}") from error

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        self.call(self.plugin.rescan, node.copy(), mean_gain.copy())
        return super().rescan(node, mean_gain)

    def learn(self, seen: Observation) -> None:
        self.call(self.plugin.learn, copy.deepcopy(seen))

    def receive(self, letters: Iterable[Letter]) -> None:
        self.call(self.plugin.receive, letters)

    def send(self, slot: int) -> list[Letter]:
        if type(self.plugin).send is Learner.send:
            return []
        return self.call(lambda: [letters_of(row, {name: data})[0] for row, name, data in self.plugin.send(slot)])

    def state(self, entity: int) -> State | None:
        return self.call(lambda: as_arrays(self.plugin.state(entity))) if keeps_state(self.plugin) else None

    def restore(self, entity: int, arrays: State) -> None:
        self.call(self.plugin.restore, entity, arrays)

    def close(self) -> None:
        self.call(self.plugin.close)

    def act(self, slot: int) -> Array:
        self._slot = slot
        level = self.call(self._checked_action)
        out_of_range = ((level < 0) | (level > self.game.power_levels)).any(axis=(1, 2))
        for entity in np.flatnonzero(out_of_range).tolist():
            problem = f"a power level must be from 0 to {self.game.power_levels}"
            raise illegal(self.ues[entity], slot, level[entity].tolist(), problem)
        for entity, rule in np.argwhere(self.rules.broken(level)).tolist():
            raise illegal(self.ues[entity], slot, level[entity].tolist(), self.rules.names[rule])
        self.level = level.astype(np.uint8)
        return self.level

    def _checked_action(self) -> Array:
        level = np.asarray(self.plugin.act(self._slot))
        if level.shape != self.level.shape or not np.issubdtype(level.dtype, np.integer):
            raise TypeError(f"choose must return whole numbers as [entity, candidate, band], here {self.level.shape}")
        return level

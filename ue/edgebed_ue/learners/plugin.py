"""Run a user's plain one-UE learner as a batched one."""

import copy
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed, describe
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.plugins import load_plugin
from edgebed_core.wire.messages import Scan
from edgebed_ue.learners.base import Learner, Observation

Link = tuple[int, int]  # (node, band)


@dataclass(frozen=True)
class LinkFeedback:
    """What a plug-in's `learn` is given."""

    slot: int
    action: dict[Link, int]
    quality: dict[Link, float]  # SINR for each watt, of every candidate link that was measured
    utility: float | None


class PluginLearner(Learner):
    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._slot = 0
        kind = load_plugin(game.learner, "learners")
        self._own = [self._call(at, kind, copy.deepcopy(game), rng) for at, rng in enumerate(self.streams)]

    def _call(self, entity: int, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise RunFailed(f"ue-{self.ues[entity]}, slot {self._slot}: {describe(error)}") from error

    def rescan(self, scan: Scan) -> Array:
        self._rules = Rules(self.game, scan.node >= 0)
        return super().rescan(scan)

    def learn(self, seen: Observation) -> None:
        entities = self.entities[seen.rows].tolist()
        slots = np.broadcast_to(seen.slot, len(entities)).tolist()
        for entity, slot, level, quality, utility in zip(
            entities, slots, seen.level.tolist(), seen.quality.tolist(), seen.utility.tolist()
        ):
            action, measured = {}, {}
            for node, levels, qualities in zip(self.node[entity].tolist(), level, quality):
                for band, (given, value) in enumerate(zip(levels, qualities) if node >= 0 else ()):
                    if given:
                        action[node, band] = given
                    if value == value:
                        measured[node, band] = value
            if measured:
                feedback = LinkFeedback(slot, action, measured, utility if utility == utility else None)
                self._call(entity, lambda own, feedback: own.learn(feedback), self._own[entity], feedback)

    def act(self, slot: int) -> Array:
        self._slot = slot
        level, actions = np.zeros(self.level.shape, np.intp), {}
        for entity, (nodes, gains) in enumerate(zip(self.node.tolist(), self.mean_gain.tolist())):
            candidates = {node: gain for node, gain in sorted(zip(nodes, gains), key=lambda x: -x[1]) if node >= 0}
            if candidates:
                actions[entity] = self._call(
                    entity, lambda own, *given: own.act(*given), self._own[entity], slot, candidates
                )
                if problem := self._fill(level[entity], nodes, actions[entity]):
                    raise self._illegal(entity, actions[entity], problem)
        for rule, entity in np.argwhere(self._rules.broken(level)).tolist():
            raise self._illegal(entity, actions[entity], self._rules.names[rule])
        return level.astype(np.uint8)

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

    def _illegal(self, entity: int, action: Any, problem: str) -> RunFailed:
        return RunFailed(f"ue-{self.ues[entity]}, slot {self._slot}: illegal action {repr(action)[:200]}: {problem}")

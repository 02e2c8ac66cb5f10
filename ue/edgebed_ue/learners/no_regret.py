"""The grouping paper's Algorithms 2, 3 and 4, each built on the one before."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.streams import Draws
from edgebed_ue.learners.base import Learner, Observation
from edgebed_ue.learners.queues import StrategyQueues

Links = tuple[tuple[int, int, int], ...]  # a strategy as (node, band, level) of each link


def exploration(game: Game, age: Array) -> Array:
    """Epsilon: the chance of a uniform strategy in a UE's `age`-th slot."""
    return game.exploration_scale * age ** (-1 / game.exploration_players)


def learned_utility(game: Game, before: Any, utility: Any, plays: Any) -> Any:
    """Eq. 19, for a strategy that has now been played `plays` times."""
    return before + (game.learning_offset + plays) ** -game.learning_exponent * (utility - before)


def better_set(learned: Array, strategy: Array) -> Array:
    """Eq. 18 and 20: the `[row, strategy]` whose learned utility is above that of the row's own."""
    return learned > learned[np.arange(len(strategy)), strategy][:, None]


def discounted(game: Game, before: Array, newest: Array) -> Array:
    """Eq. 22 divided by alpha, which cancels in Eq. 23."""
    return (1 - game.regret_weight) * before + newest


def pick(weight: Array, draw: Array, otherwise: Array) -> Array:
    """A strategy in proportion to `weight[row, strategy]` (Eq. 23), or `otherwise` where no strategy has any."""
    cumulative = weight.cumsum(axis=1)
    total = cumulative[:, -1]
    return np.where(total > 0, (cumulative > (draw * total)[:, None]).argmax(axis=1), otherwise)


class BetterResponse(Learner):
    """Algorithm 2: explore, stay by inertia, or move to a strategy whose learned utility is higher."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self.listing = Listing(game)
        self.strategy = np.zeros(len(seeds), np.intp)
        self.learned = np.zeros((len(seeds), len(self.listing)))  # [entity, strategy]
        self.plays = np.zeros_like(self.learned)
        self.legal = np.zeros(self.learned.shape, bool)
        self._present: Array = np.zeros(len(seeds), bool)
        self._age = np.zeros(len(seeds))  # slots spent in the network
        self._draws = Draws(self.streams, (2,))
        self._strategies_aside: dict[int, dict[Links, tuple[float, float]]] = defaultdict(dict)

    def learn(self, seen: Observation) -> None:
        seen = seen.with_utility(self.entities)
        self.learn_utility(seen)
        self.learn_regret(seen)

    def learn_utility(self, seen: Observation) -> None:
        """The paper's primary learning."""
        cells = self.entities[seen.rows] * len(self.listing) + self.listing.index(seen.level)  # in the flattened tables
        plays = self.plays.take(cells) + 1
        self.plays.put(cells, plays)
        self.learned.put(cells, learned_utility(self.game, self.learned.take(cells), seen.utility, plays))

    def learn_regret(self, seen: Observation) -> None:
        """The paper's secondary learning, which Algorithm 2 lacks."""

    def choose(self, slot: int, awake: Array) -> Array:
        self._age += self._present
        epsilon = exploration(self.game, np.maximum(self._age, 1))
        mode, draw = self._draws.next().T
        explores = self.adrift | (awake & (mode < epsilon))
        responds = awake & (mode >= epsilon + (1 - epsilon) * self.game.inertia)

        # Most entities have nothing better, so only those that may move are weighed.
        better = better_set(self.learned_now(), self.strategy) & self.legal
        (rows,) = (responds & ~explores & better.any(axis=1)).nonzero()
        if len(rows):
            self.strategy[rows] = pick(self.weights(rows, better.take(rows, axis=0)), draw[rows], self.strategy[rows])
        (rows,) = explores.nonzero()
        if len(rows):
            self.strategy[rows] = pick(self.legal.take(rows, axis=0), draw[rows], self.strategy[rows])
        return self.listing.level.take(self.strategy, axis=0)

    def learned_now(self) -> Array:
        """The learned utility of each `[entity, strategy]`, in the situation that the entity is in."""
        return self.learned

    def weights(self, rows: Array, better: Array) -> Array:
        """How likely each `[row, strategy]` is to be moved to."""
        return better

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        before = self.node
        changed = super().rescan(node, mean_gain)
        self._present = self.usable.max(axis=1)
        self.legal = self.listing.legal(self.usable)
        self.adrift = self.adrift | ~self.legal[self.entities, self.strategy]
        if added := len(self.listing) - self.learned.shape[1]:
            self.learned, self.plays = (np.pad(table, ((0, 0), (0, added))) for table in (self.learned, self.plays))
        for entity in np.flatnonzero(changed.any(axis=1)).tolist():
            self._put_strategies_aside(entity, before[entity], changed[entity])
            self._restore_strategies(entity)
        return changed

    def _put_strategies_aside(self, entity: int, node: Array, changed: Array) -> None:
        """Keep what was learned of the strategies that have lost a node."""
        learned, plays = self.learned[entity], self.plays[entity]
        for strategy in np.flatnonzero((self.listing.uses @ changed) & (plays > 0)):
            level = self.listing.level[strategy]
            links = sorted((int(node[at]), int(band), int(level[at, band])) for at, band in np.argwhere(level))
            self._strategies_aside[entity][tuple(links)] = learned[strategy], plays[strategy]
            learned[strategy] = plays[strategy] = 0

    def _restore_strategies(self, entity: int) -> None:
        """Bring back those whose nodes are all candidates again."""
        aside = self._strategies_aside[entity]
        column = {node: at for at, node in enumerate(self.node[entity].tolist())}
        for links in list(aside):
            if all(node in column for node, _, _ in links):
                level = np.zeros_like(self.level[entity])
                for node, band, given in links:
                    level[column[node], band] = given
                (strategy,) = self.listing.index(level)
                self.learned[entity, strategy], self.plays[entity, strategy] = aside.pop(links)


class NoRegret(BetterResponse):
    """Algorithm 3: of the better strategies, move to one in proportion to its regret."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        # Eq. 22 is linear and utility is a sum over links, so a strategy's regret is the sum of
        # its links' discounted values less the discounted utility.
        self._link_values = np.zeros((*self.level.shape, game.power_levels + 1))
        self._earned = np.zeros(len(seeds))

    def link_state(self) -> list[Array]:
        return [self._link_values]

    def learn_regret(self, seen: Observation) -> None:
        """A link that was not measured stays as it was."""
        game, rows = self.game, seen.rows
        before, newest = self._link_values[rows], game.link_values(seen.quality)
        self._link_values[rows] = np.where(np.isnan(newest), before, discounted(game, before, newest))
        self._earned[rows] = discounted(game, self._earned[rows], seen.utility)

    def weights(self, rows: Array, better: Array) -> Array:
        regret = self.listing.worth(self._link_values.take(rows, axis=0)) - self._earned[rows, None]
        return np.maximum(regret, 0.0) * better


class QueuedNoRegret(NoRegret):
    """Algorithm 4: feedback waits in a queue for its strategy, and Algorithm 3 steps only when it has some."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._queues = StrategyQueues(len(seeds), self.level.shape[1:])

    def learn(self, seen: Observation) -> None:
        seen = seen.with_utility(self.entities)
        strategies = self.listing.index(seen.level)
        self._queues.push(self.entities[seen.rows], strategies, seen.slot, seen.quality, seen.utility)

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        self._queues.clear(np.flatnonzero(changed.any(axis=1)))  # its columns no longer mean the same nodes
        return changed

    def choose(self, slot: int, awake: Array) -> Array:
        rows, heads = self._queues.pop(self.strategy)
        super().learn(Observation(rows, heads["slot"], self.level[rows], heads["quality"], heads["utility"]))
        has_feedback = np.zeros(len(awake), bool)
        has_feedback[rows] = True
        return super().choose(slot, awake & has_feedback)

"""The grouping paper's Algorithms 2, 3 and 4, each built on the one before."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgebed_core.arrays import ALL, ONE, ZERO, Array, running_sum
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.streams import Draws
from edgebed_core.wire.messages import Scan
from edgebed_ue.learners.base import Learner, Observation

Links = tuple[tuple[int, int, int], ...]  # (node, band, level)


def sample(weight: Array, draw: Array) -> tuple[Array, Array]:
    """A strategy for each entity in proportion to `weight[strategy, entity]`, and whether it had any weight."""
    cumulative = running_sum(weight)
    above = cumulative > draw * cumulative[-1]
    return above.argmax(0), above[-1]


class BetterResponse(Learner):
    """Algorithm 2: explore, stay by inertia, or move to a strategy whose learned utility is higher."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self.listing = Listing(game)
        self.value = np.zeros((len(self.listing), len(seeds)))
        self.plays = np.zeros_like(self.value)
        self.strategy = np.zeros(len(seeds), np.intp)
        self._cell = self.entities  # of each entity's strategy, in the flattened tables
        self._legal: Array | None = None  # None: everything listed
        self._adrift: Array | None = None  # entities whose strategy has lost a node
        self._absent: Array | None = None
        self._age: Array | float = 0.0
        self._offset, self._exponent = np.array(game.learning_offset), np.array(-game.learning_exponent)
        self._count = np.array(len(seeds))
        self._draws = Draws(self.streams, (2,))
        self._set_aside: dict[int, dict[Links, tuple[float, float]]] = defaultdict(dict)

    def learn(self, seen: Observation) -> None:
        """Eq. 19."""
        cell, utility = self._cell, seen.utility
        if seen.rows is not ALL or not isinstance(seen.slot, int) or seen.gaps:
            known = ~np.isnan(utility)
            cell = self.listing.index(seen.level[known]) * self._count + self.entities[seen.rows][known]
            utility = utility[known]
        plays, value = self.plays.take(cell) + ONE, self.value.take(cell)
        value += self.step_size(plays) * (utility - value)
        self.plays.put(cell, plays)
        self.value.put(cell, value)

    def step_size(self, plays: Array | float) -> Array:
        return np.power(plays + self._offset, self._exponent)

    def better(self) -> Array:
        """`[strategy, entity]`: Eq. 18, 20."""
        return self.value > self.value.take(self._cell)

    def weights(self, better: Array) -> Array:
        """How likely each `[strategy, entity]` is to be moved to."""
        return better.astype(float)

    def act(self, slot: int, free: Array | None = None) -> Array:
        """Entities that are not `free` repeat their strategy."""
        game, strategy = self.game, self.strategy
        self._age = self._age + (1.0 if self._absent is None else np.where(self._absent, 1e-9, 1.0))
        exploring = game.exploration_scale * self._age ** (-1 / game.exploration_players)
        draws = self._draws.next()
        mode, draw = draws[:, 0], draws[:, 1]
        explore, move = mode < exploring, mode >= exploring + (1 - exploring) * game.inertia
        if free is not None:
            explore &= free
            move &= free
        if self._adrift is not None:
            explore |= self._adrift
            self._adrift = None

        better = self.better()
        if self._legal is not None:
            better &= self._legal
        if better.item(better.argmax()):  # a UE alone in its process often has nothing better
            chosen, able = sample(self.weights(better), draw)
            np.putmask(strategy, move & able, chosen)
        if explore.item(explore.argmax()):
            uniform = draw * len(better) if self._legal is None else sample(self._legal.astype(float), draw)[0]
            np.putmask(strategy, explore, uniform.astype(np.intp))
        self._cell = strategy * self._count + self.entities
        return self.listing.level.take(strategy, 0)

    def rescan(self, scan: Scan) -> Array:
        before = self.node
        changed = super().rescan(scan)
        legal = self.listing.legal(self.usable)
        self._legal = None if legal.all() else legal
        if grown := len(legal) - len(self.value):
            self.value, self.plays = (np.pad(table, ((0, grown), (0, 0))) for table in (self.value, self.plays))
        for entity in np.flatnonzero(changed.any(1)).tolist():
            self._carry_over(entity, before[entity], changed[entity])
        self._adrift = (self.listing.uses[self.strategy] & changed).any(1) | ~legal[self.strategy, self.entities]
        absent: Any = ~self.usable.any(1)
        self._absent = absent if absent.any() else None
        return changed

    def _carry_over(self, entity: int, before: Array, changed: Array) -> None:
        """Put aside the values of strategies that lost a node, and restore those whose nodes are all back."""
        aside, value, plays = self._set_aside[entity], self.value[:, entity], self.plays[:, entity]
        for strategy in np.flatnonzero((self.listing.uses @ changed) & (plays > 0)):
            level = self.listing.level[strategy]
            links = sorted((int(before[at]), int(band), int(level[at, band])) for at, band in np.argwhere(level))
            aside[tuple(links)] = value[strategy], plays[strategy]
            value[strategy] = plays[strategy] = 0
        column = {node: at for at, node in enumerate(self.node[entity].tolist())}
        for kept in [links for links in aside if all(link[0] in column for link in links)]:
            level = np.zeros_like(self.level[:1])
            for node, band, given in kept:
                level[0, column[node], band] = given
            strategy = self.listing.index(level)[0]
            value[strategy], plays[strategy] = aside.pop(kept)


class NoRegret(BetterResponse):
    """Algorithm 3: of the better strategies, move to one in proportion to its regret."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        # Eq. 22 is linear and utility is a sum over links, so a strategy's regret is the sum of
        # its links' discounted values less the discounted utility. The factor alpha cancels in Eq. 23.
        self._links = np.zeros((game.power_levels, game.candidates, game.bands, len(seeds)))
        self._earned = np.zeros(len(seeds))
        self._memory = np.array(1 - game.regret_weight)

    def link_state(self) -> list[Array]:
        return [self._links]

    def learn(self, seen: Observation) -> None:
        super().learn(seen)
        values, rows = self.game.link_values(seen.quality, self.listing.top_level), seen.rows
        links, earned = self._links[: len(values)], self._earned
        if rows is ALL and not seen.gaps:
            links *= self._memory
            links += values
            self._earned = earned * self._memory + seen.utility
            return
        values += links[..., rows] * self._memory
        utility = earned[rows] * self._memory + seen.utility
        links[..., rows] = np.where(np.isnan(values + utility), links[..., rows], values)
        earned[rows] = np.where(np.isnan(utility), earned[rows], utility)

    def weights(self, better: Array) -> Array:
        """Eq. 23, over the better set."""
        regret = self.listing.totals(self._links)
        regret -= self._earned
        np.maximum(regret, ZERO, out=regret)
        regret *= better.astype(float)
        return regret


class QueuedNoRegret(NoRegret):
    """Algorithm 4: feedback waits in a queue for its strategy, and Algorithm 3 steps only when it has some."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._queues: list[dict[int, deque[tuple[Array, float]]]] = [defaultdict(deque) for _ in seeds]

    def learn(self, seen: Observation) -> None:
        known = ~np.isnan(seen.utility)
        entities, strategies = self.entities[seen.rows][known].tolist(), self.listing.index(seen.level[known]).tolist()
        for entity, strategy, quality, utility in zip(entities, strategies, seen.quality[known], seen.utility[known]):
            self._queues[entity][strategy].append((quality.copy(), utility))

    def rescan(self, scan: Scan) -> Array:
        changed = super().rescan(scan)
        for entity in np.flatnonzero(changed.any(1)):
            self._queues[entity].clear()  # its columns no longer mean the same nodes
        return changed

    def act(self, slot: int, free: Array | None = None) -> Array:
        heads = [queues.get(strategy) for queues, strategy in zip(self._queues, self.strategy.tolist())]
        if ready := [queue.popleft() for queue in heads if queue]:
            free = np.array([queue is not None for queue in heads])
            rows = np.flatnonzero(free)
            for row in rows.tolist():
                if not heads[row]:
                    del self._queues[row][self.strategy[row]]
            quality, utility = map(np.array, zip(*ready))
            level = self.listing.level[self.strategy[rows]]
            super().learn(Observation(rows, rows, level, quality, utility, bool(np.isnan(quality).any())))
        return super().act(slot, np.zeros(len(heads), bool) if free is None else free)

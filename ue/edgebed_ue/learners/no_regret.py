"""The grouping paper's Algorithms 2, 3 and 4, each built on the one before."""

from collections import defaultdict, deque
from collections.abc import Sequence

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


class Dice:
    """For each slot: who explores, who responds, and a uniform draw with which to pick a strategy.

    These depend on nothing learned, so they are worked out a block ahead. A UE's clock runs only
    while it is in the network.
    """

    def __init__(self, game: Game, streams: Sequence[np.random.Generator]) -> None:
        self._game, self._draws = game, Draws(streams, (2,))
        self._block = np.zeros((0, len(streams), 2))
        self._age, self._present = np.zeros(len(streams)), np.ones(len(streams), bool)
        self._rolls: list[tuple[bool, Array, Array, Array]] = []  # the next is last

    def set_present(self, present: Array) -> None:
        if (present != self._present).any():
            self._age -= len(self._rolls) * self._present
            self._present = present
            self._roll(self._block[len(self._block) - len(self._rolls) :])

    def _roll(self, block: Array) -> None:
        game, self._block = self._game, block
        ages = self._age + np.arange(1, len(block) + 1)[:, None] * self._present
        self._age += len(block) * self._present
        exploring = game.exploration_scale * np.maximum(ages, 1) ** (-1 / game.exploration_players)
        mode, draw = np.moveaxis(block, 2, 0).copy()
        explore, respond = mode < exploring, mode >= exploring + (1 - exploring) * game.inertia
        self._rolls = list(zip(explore.any(1).tolist(), explore, respond, draw))[::-1]

    def next(self) -> tuple[bool, Array, Array, Array]:
        """The first item says whether anyone explores."""
        if not self._rolls:
            self._roll(self._draws.block())
        return self._rolls.pop()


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
        self._offset, self._exponent = np.array(game.learning_offset), np.array(-game.learning_exponent)
        self._count = np.array(len(seeds))
        self._dice = Dice(game, self.streams)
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
        strategy = self.strategy
        anyone_explores, explore, move, draw = self._dice.next()
        if free is not None:
            explore, move = explore & free, move & free
        if self._adrift is not None:
            anyone_explores, explore, self._adrift = True, explore | self._adrift, None

        better = self.better()
        if self._legal is not None:
            better &= self._legal
        if better.item(better.argmax()):  # a UE alone in its process often has nothing better
            chosen, able = sample(self.weights(better), draw)
            np.putmask(strategy, move & able, chosen)
        if anyone_explores:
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
        lost_a_node: Array = (self.listing.uses[self.strategy] & changed).max(1)
        self._adrift = lost_a_node | ~legal[self.strategy, self.entities]
        self._dice.set_present(self.usable.max(1))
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

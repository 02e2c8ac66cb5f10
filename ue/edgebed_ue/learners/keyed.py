"""Learned utilities that depend on a UE's situation as well as on its strategy."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_ue.learners.base import Observation
from edgebed_ue.learners.no_regret import NoRegret, learned_utility

REMEMBERED = 5000  # situations for each UE; the least recently met goes first


class Known(NamedTuple):
    """Of one situation, by strategy."""

    utility: dict[int, float]
    plays: dict[int, int]


NOTHING = Known({}, {})


class KeyedUtilities:
    """Eq. 19 for each entity, situation and strategy. What has never been played is worth 0."""

    def __init__(self, game: Game, entities: int) -> None:
        self._game = game
        self._tables: list[OrderedDict[Hashable, Known]] = [OrderedDict() for _ in range(entities)]

    def update(self, entity: int, situation: Hashable, strategy: int, utility: float) -> None:
        table = self._tables[entity]
        table[situation] = known = table.pop(situation, None) or Known({}, {})
        known.plays[strategy] = plays = known.plays.get(strategy, 0) + 1
        known.utility[strategy] = learned_utility(self._game, known.utility.get(strategy, 0.0), utility, plays)
        if len(table) > REMEMBERED:
            table.popitem(last=False)

    def learned(self, situations: Sequence[Hashable], strategies: int) -> Array:
        """`[entity, strategy]`, with each entity in its situation."""
        known = [table.get(situation, NOTHING).utility for table, situation in zip(self._tables, situations)]
        entity = np.arange(len(known)).repeat(list(map(len, known)))
        strategy = np.fromiter(chain.from_iterable(known), int)
        learned = np.zeros((len(known), strategies))
        learned[entity, strategy] = np.fromiter(chain.from_iterable(map(dict.values, known)), float)
        return learned

    def forget(self, entities: Array) -> None:
        for entity in entities:
            self._tables[entity].clear()


def quantised_information(game: Game, quality: Array) -> Array:
    """I on each link, as the whole steps of `information_step_db` in its SINR at full power. Unmeasured is NaN."""
    with np.errstate(divide="ignore"):
        return np.floor(10 * np.log10(quality * game.max_power_w) / game.information_step_db)


class KeyedNoRegret(NoRegret):
    """Algorithm 3 with Eq. 20 as printed: utility is learned for each strategy and aggregated information I."""

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._utilities = KeyedUtilities(game, len(seeds))
        self._information: list[Hashable] = [None] * len(seeds)  # in each entity's latest feedback

    def learn_utility(self, seen: Observation) -> None:
        entities, strategies = self.entities[seen.rows].tolist(), self.listing.index(seen.level).tolist()
        information = np.fmin(quantised_information(self.game, seen.quality), np.inf)  # NaN has many spellings in bytes
        for entity, steps, strategy, utility in zip(entities, information, strategies, seen.utility.tolist()):
            self._information[entity] = steps.tobytes()
            self._utilities.update(entity, self._information[entity], strategy, utility)

    def learned_now(self) -> Array:
        return self._utilities.learned(self._information, len(self.listing))

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        self._utilities.forget(np.flatnonzero(changed.any(axis=1)))
        return changed

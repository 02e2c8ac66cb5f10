"""Learned utilities that depend on a UE's situation as well as on its strategy."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_ue.learners.base import Observation
from edgebed_ue.learners.no_regret import NoRegret, learned_utility

REMEMBERED = 5000  # situations for each UE; the least recently met goes first


class KeyedUtilities:
    """Eq. 19 for each entity, situation and strategy. What has never been played is worth 0."""

    def __init__(self, game: Game, entities: int) -> None:
        self._game = game
        # For each entity: {situation: {strategy: (learned utility, plays)}}
        self._tables: list[OrderedDict[Hashable, dict[int, tuple[float, int]]]] = [
            OrderedDict() for _ in range(entities)
        ]

    def update(self, entity: int, situation: Hashable, strategy: int, utility: float) -> None:
        table = self._tables[entity]
        known = table.setdefault(situation, {})
        table.move_to_end(situation)
        before, plays = known.get(strategy, (0.0, 0))
        known[strategy] = learned_utility(self._game, before, utility, plays + 1), plays + 1
        if len(table) > REMEMBERED:
            table.popitem(last=False)

    def learned(self, situations: Sequence[Hashable], strategies: int) -> Array:
        """`[entity, strategy]`, with each entity in its situation."""
        learned = np.zeros((len(situations), strategies))
        for entity, situation in enumerate(situations):
            for strategy, (utility, _) in self._tables[entity].get(situation, {}).items():
                learned[entity, strategy] = utility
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

    def learn(self, seen: Observation) -> None:
        known = ~np.isnan(seen.utility)
        entities = self.entities[seen.rows][known].tolist()
        strategies = self.listing.index(seen.level[known]).tolist()
        information = np.nan_to_num(quantised_information(self.game, seen.quality[known]), nan=np.inf)
        for entity, steps, strategy, utility in zip(entities, information, strategies, seen.utility[known].tolist()):
            self._information[entity] = steps.tobytes()
            self._utilities.update(entity, self._information[entity], strategy, utility)
        self.learn_regret(seen)

    def learned_now(self) -> Array:
        return self._utilities.learned(self._information, len(self.listing))

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        self._utilities.forget(np.flatnonzero(changed.any(axis=1)))
        return changed

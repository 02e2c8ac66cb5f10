"""The best strategy for given link values, by dynamic programming, without listing strategies."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game

TABLE_CELLS = 250_000  # entities are planned in pieces whose tables stay this small


class Planner:
    """A knapsack over the candidates, whose state is (links chosen, power levels spent)."""

    def __init__(self, game: Game) -> None:
        self._game = game
        budget, largest = game.power_levels, game.sizes[-1]
        states = [(0, 0)] + [(size, spent) for size in range(1, largest + 1) for spent in range(size, budget + 1)]
        index = {state: at for at, state in enumerate(states)}
        impossible = len(states)

        # [level, state]: the state before a candidate was given that level. Level 0 skips the candidate.
        self._before = np.full((budget + 1, len(states) + 1), impossible)
        self._before[0] = np.arange(len(states) + 1)
        for (size, spent), at in index.items():
            for level in range(1, budget + 1):
                self._before[level, at] = index.get((size - 1, spent - level), impossible)
        self._size = np.array([size for size, _ in states] + [-1])[:, None]
        self._piece = max(1, TABLE_CELLS // (game.candidates * self._before.size))

    def best(self, values: Array, usable: Array, size: Array | None = None) -> Array:
        """The best legal `level[entity, candidate, band]`, or the best with `size[entity]` links.

        `values[entity, candidate, band, level]` is what each link yields, and
        `usable[entity, candidate]` says which candidates exist.
        """
        fewest, most = self._game.size_range(usable) if size is None else (size, size)
        chosen = np.empty(usable.shape, np.uint8)
        for start in range(0, len(values), self._piece):
            piece = slice(start, start + self._piece)
            chosen[piece] = self._knapsack(values[piece], usable[piece], fewest[piece], most[piece])

        entity, candidate = chosen.nonzero()
        given = chosen[entity, candidate]
        level = np.zeros(values.shape[:3], np.uint8)
        level[entity, candidate, values[entity, candidate, :, given].argmax(axis=1)] = given
        return level

    def _knapsack(self, values: Array, usable: Array, fewest: Array, most: Array) -> Array:
        """The level of each `[entity, candidate]`."""
        # The tables have the entity last: NumPy is several times faster along the one long axis.
        on_best_band = values.transpose(2, 1, 3, 0).copy().max(axis=0)  # [candidate, level, entity]
        yields = np.where(usable.T[:, None], on_best_band, -np.inf)
        yields[:, 0] = 0
        everyone = np.arange(len(fewest))
        best = np.full((len(self._size), len(everyone)), -np.inf)  # [state, entity], over the candidates so far
        best[0] = 0
        reached = []
        for by_level in yields:
            reached.append(best.take(self._before, axis=0) + by_level[:, None])  # [level, state, entity]
            best = reached[-1].max(axis=0)

        state = np.where((self._size >= fewest) & (self._size <= most), best, -np.inf).argmax(axis=0)
        chosen = []
        for ways in reversed(reached):
            chosen.append(ways.transpose(1, 2, 0)[state, everyone].argmax(axis=1))
            state = self._before[chosen[-1], state]
        return np.array(chosen[::-1]).T


def worth(values: Array, level: Array) -> Array:
    """What the strategies `level[..., candidate, band]` yield under `values[..., candidate, band, level]`."""
    links = values.take(np.arange(0, values.size, values.shape[-1]).reshape(level.shape) + level)
    return np.where(level > 0, links, 0.0).sum(axis=(-2, -1))

"""The best strategy for given link values, by dynamic programming, without listing strategies."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


class Planner:
    """A knapsack over the candidates, whose state is (links chosen, power levels spent)."""

    def __init__(self, game: Game) -> None:
        self._game = game
        levels, largest = game.power_levels, game.sizes[-1]
        states = [(0, 0)] + [(size, spent) for size in range(1, largest + 1) for spent in range(size, levels + 1)]
        index = {state: at for at, state in enumerate(states)}
        nowhere = len(states)
        self._size = np.array([size for size, _ in states] + [-1])[:, None]
        # The state before a candidate was given each level; level 0 skips the candidate.
        self._before = np.array(
            [
                [index.get((size - (level > 0), spent - level), nowhere) for size, spent in states] + [nowhere]
                for level in range(levels + 1)
            ]
        )

    def best(self, value: Array, usable: Array, size: Array | None = None) -> Array:
        """The best legal `level[entity, candidate, band]`, or the best with `size[entity]` links.

        `value[level - 1, candidate, band, entity]` is what each link yields, and
        `usable[entity, candidate]` says which candidates exist.
        """
        fewest, most = self._game.size_range(usable) if size is None else (size, size)
        piece = max(1, 1_000_000 // (self._before.size + usable.shape[1] * len(self._size)))
        parts = [slice(at, at + piece) for at in range(0, len(usable), piece)]
        return np.concatenate([self._plan(value[..., at], usable[at], fewest[at], most[at]) for at in parts])

    def _plan(self, value: Array, usable: Array, fewest: Array, most: Array) -> Array:
        levels, candidates, bands, entities = value.shape
        option = np.zeros((candidates, levels + 1, entities))
        option[:, 1:] = np.where(usable.T, value.max(2), -np.inf).transpose(1, 0, 2)
        tables = [np.full((len(self._size), entities), -np.inf)]
        tables[0][0] = 0.0
        for each in option:
            reached = tables[-1].take(self._before, 0)
            reached += each[:, None]
            tables.append(reached.max(0))

        state = np.where((self._size >= fewest) & (self._size <= most), tables.pop(), -np.inf).argmax(0)
        everyone = np.arange(entities)
        chosen = np.empty((entities, candidates), np.uint8)
        for candidate in reversed(range(candidates)):
            before = self._before.take(state, 1)
            chosen[:, candidate] = given = (tables[candidate][before, everyone] + option[candidate]).argmax(0)
            state = before[given, everyone]
        if bands == 1:
            return chosen[:, :, None]
        band = value[np.maximum(chosen, 1) - 1, np.arange(candidates), :, everyone[:, None]].argmax(2)
        return chosen[:, :, None] * (band[:, :, None] == np.arange(bands))


def worth(value: Array, level: Array) -> Array:
    """What each entity's strategy `level[entity, candidate, band]` yields under `value`."""
    entities, candidates, bands = level.shape
    entity, link = np.nonzero(level.reshape(entities, -1))
    links = value.reshape(-1, candidates * bands, entities)[level.reshape(entities, -1)[entity, link] - 1, link, entity]
    return np.bincount(entity, links, entities)

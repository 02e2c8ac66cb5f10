"""Every strategy as a row of a table, for the learners that keep a number for each."""

from collections.abc import Iterable
from itertools import combinations, product

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


class Listing:
    """The strategies of a full candidate set, and after them any smaller groups that short sets need."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._sizes: set[int] = set()
        self.level = np.zeros((0, game.candidates, game.bands), np.uint8)
        self._weights = np.random.default_rng(0).integers(1 << 56, size=game.candidates * game.bands)
        self._add(game.sizes)

    def __len__(self) -> int:
        return len(self.level)

    def _add(self, sizes: Iterable[int]) -> None:
        game = self._game
        for size in sizes:
            self._sizes.add(size)
            # A choice of `size` cuts among the levels is a split of at most all of them.
            splits = [np.diff((0, *cuts)) for cuts in combinations(range(1, game.power_levels + 1), size)]
            groups = list(product(combinations(range(game.candidates), size), product(range(game.bands), repeat=size)))
            block = np.zeros((len(groups), len(splits), game.candidates, game.bands), np.uint8)
            for rows, (nodes, bands) in zip(block, groups):
                rows[:, list(nodes), list(bands)] = splits
            self.level = np.concatenate([self.level, block.reshape(-1, game.candidates, game.bands)])

        flat = self.level.reshape(len(self), -1).astype(np.intp)
        self.uses: Array = self.level.max(2) > 0
        self.size = self.uses.sum(1)
        self.top_level = int(flat.max())
        link = np.argsort(flat == 0, axis=1, kind="stable")[:, : game.sizes[-1]]
        given = np.take_along_axis(flat, link, 1)
        self._terms = list((np.maximum(given - 1, 0) * flat.shape[1] + link).T.copy())
        self._real = None if given.all() else (given.T > 0)[:, :, None]
        codes = flat @ self._weights
        self._by_code = codes.argsort()
        self._codes = codes[self._by_code]

    def legal(self, usable: Array) -> Array:
        """`[strategy, entity]`: what each entity may play. Lists more strategies if a short set needs them."""
        fewest, most = self._game.size_range(usable)
        if missing := set(most.tolist()) - self._sizes:
            self._add(sorted(missing))
        size = self.size[:, None]
        return ~(self.uses @ ~usable.T) & (size >= fewest) & (size <= most)

    def totals(self, value: Array) -> Array:
        """`[strategy, entity]`: the sum of `value[level - 1, candidate, band, entity]` over each strategy's links."""
        value = value.reshape(-1, value.shape[-1])
        parts = [value.take(term, 0) for term in self._terms]
        if self._real is not None:  # a smaller group has fewer terms
            parts = list(map(np.multiply, parts, self._real))
        total = parts[0]
        for part in parts[1:]:
            total += part
        return total

    def index(self, level: Array) -> Array:
        """The row of each legal `level[entity, candidate, band]`."""
        return self._by_code[self._codes.searchsorted(level.reshape(-1, len(self._weights)) @ self._weights)]

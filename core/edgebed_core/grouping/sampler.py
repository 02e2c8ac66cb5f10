"""Draw strategies uniformly without listing them."""

from math import comb

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


class Sampler:
    def __init__(self, game: Game) -> None:
        self._game, largest = game, game.sizes[-1]
        self.draws = game.candidates + game.power_levels + largest * (game.bands > 1) + 1  # uniforms for each entity
        # Row n: the cumulative share of strategies of each size, for a UE with n candidates.
        shares = np.zeros((game.candidates + 1, largest + 1))
        for count, row in enumerate(shares):
            for size in {min(size, count) for size in game.sizes}:
                row[size] = comb(count, size) * game.bands**size * comb(game.power_levels, size)
        shares = shares.cumsum(1)
        self._size_shares = shares / shares[:, -1:]

    def strategies(self, draws: Array, usable: Array) -> Array:
        """`level[entity, candidate, band]`, from `draws[entity, self.draws]`."""
        game = self._game
        count, levels, largest = game.candidates, game.power_levels, game.sizes[-1]
        taken = self._size_shares[usable.sum(1), :-1] <= draws[:, -1:]
        columns = (draws[:, :count] - usable).argsort(1, kind="stable")[:, :largest]
        # The gaps between random cuts among the levels are a uniform split of at most all of them.
        cuts = np.where(taken, draws[:, count : count + levels].argsort(1, kind="stable")[:, :largest] + 1, levels + 1)
        cuts.sort(1, kind="stable")
        cuts[:, 1:] -= cuts[:, :-1].copy()
        bands = (draws[:, count + levels : -1] * game.bands).astype(np.intp) if game.bands > 1 else 0
        level = np.zeros((len(draws), count, game.bands), np.uint8)
        level[np.arange(len(draws))[:, None], columns, bands] = cuts * taken
        return level

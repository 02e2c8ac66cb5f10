"""Draw strategies uniformly without listing them."""

from math import comb

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


class Sampler:
    def __init__(self, game: Game) -> None:
        self._game, largest = game, game.sizes[-1]
        band_draws = largest if game.bands > 1 else 0
        self.draws = game.candidates + game.power_levels + band_draws + 1  # uniform numbers for each entity
        # Row n: the cumulative share of strategies of each size, for a UE with n candidates.
        counts = np.zeros((game.candidates + 1, largest + 1))
        for candidates, row in enumerate(counts):
            for size in {min(size, candidates) for size in game.sizes}:
                row[size] = comb(candidates, size) * game.bands**size * comb(game.power_levels, size)
        counts = counts.cumsum(axis=1)
        self._size_shares = counts / counts[:, -1:]

    def strategies(self, draws: Array, usable: Array) -> Array:
        """`level[entity, candidate, band]`, from `draws[entity, self.draws]`."""
        game, largest = self._game, self._game.sizes[-1]
        for_nodes, for_cuts, for_bands, for_size = np.split(
            draws, [game.candidates, game.candidates + game.power_levels, -1], axis=1
        )
        # Arrays are [entity, link]. Sorting uniform numbers shuffles their positions.
        taken = self._size_shares[usable.sum(axis=1), :-1] <= for_size
        candidate = np.where(usable, for_nodes, 1 + for_nodes).argsort(axis=1, kind="stable")[:, :largest]
        band = (for_bands * game.bands).astype(np.intp) if game.bands > 1 else 0
        # The gaps between random cuts among the levels are a uniform split of at most all of them.
        cuts = for_cuts.argsort(axis=1, kind="stable")[:, :largest] + 1
        cuts = np.sort(np.where(taken, cuts, game.power_levels + 1), axis=1)
        level = np.zeros((len(draws), game.candidates, game.bands), np.uint8)
        level[np.arange(len(draws))[:, None], candidate, band] = np.where(taken, np.diff(cuts, prepend=0), 0)
        return level

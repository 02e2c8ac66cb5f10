"""Every strategy as a row of a table, for the learners that keep a number for each."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


class Links(NamedTuple):
    """The links of every strategy, as `[link, strategy]`. Unused links, at level 0, pad a small group."""

    candidate: Array
    band: Array
    level: Array


def strategies_of_size(game: Game, size: int) -> Array:
    """`level[strategy, candidate, band]` of every strategy with this many links."""
    # The gaps between `size` cuts among the levels are a split of at most all of them.
    splits = [np.diff((0, *cuts)) for cuts in combinations(range(1, game.power_levels + 1), size)]
    groups = list(product(combinations(range(game.candidates), size), product(range(game.bands), repeat=size)))
    level = np.zeros((len(groups), len(splits), game.candidates, game.bands), np.uint8)
    for of_group, (candidates, bands) in zip(level, groups):
        of_group[:, list(candidates), list(bands)] = splits
    return level.reshape(-1, game.candidates, game.bands)


class Listing:
    """The strategies of a full candidate set, and after them any smaller groups that short sets need."""

    def __init__(self, game: Game) -> None:
        self._game, self._sizes = game, list(game.sizes)
        # A strategy's fingerprint is its levels times these. Two strategies share one with a chance of 2^-56.
        self._fingerprint_weights = np.random.default_rng(0).integers(2**56, size=game.candidates * game.bands)
        self._list()

    def __len__(self) -> int:
        return len(self.level)

    def _list(self) -> None:
        game = self._game
        self.level = np.concatenate([strategies_of_size(game, size) for size in self._sizes])
        self.uses = self.level.max(axis=2) > 0  # [strategy, candidate]
        self.size = self.uses.sum(axis=1)

        by_link = self.level.reshape(len(self), -1)
        link = np.argsort(by_link == 0, axis=1, kind="stable")[:, : game.sizes[-1]]
        candidate, band = np.divmod(link.T, game.bands)
        self.links = Links(candidate, band, level=np.take_along_axis(by_link, link, axis=1).T)
        values_shape = (game.candidates, game.bands, game.power_levels + 1)
        self._terms = np.ravel_multi_index(self.links, values_shape)  # in an entity's flattened link values

        fingerprints = self._fingerprint(self.level)
        self._by_fingerprint = fingerprints.argsort()
        self._fingerprints = fingerprints[self._by_fingerprint]

    def _fingerprint(self, level: Array) -> Array:
        return level.reshape(-1, len(self._fingerprint_weights)) @ self._fingerprint_weights

    def legal(self, usable: Array) -> Array:
        """`[entity, strategy]`: what each entity may play. Lists more strategies if a short set needs them."""
        fewest, most = self._game.size_range(usable)
        if missing := set(most.tolist()) - set(self._sizes):
            self._sizes += sorted(missing)
            self._list()
        uses_a_missing_node = ~usable @ self.uses.T
        return ~uses_a_missing_node & (self.size >= fewest[:, None]) & (self.size <= most[:, None])

    def worth(self, values: Array) -> Array:
        """`[entity, strategy]`: the sum of `values[entity, candidate, band, level]` over each strategy's links."""
        by_term = values.reshape(len(values), -1).T.copy()
        return by_term.take(self._terms, axis=0).sum(axis=0).T

    def index(self, level: Array) -> Array:
        """The row of each legal `level[entity, candidate, band]`."""
        return self._by_fingerprint[self._fingerprints.searchsorted(self._fingerprint(level))]

"""Under frequency reuse, a UE's own links on one colour and band disturb each other."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


def without_own_interference(game: Game, node: Array, level: Array, quality: Array) -> Array:
    """The quality that each `[row, candidate, band]` would have had if the UE's other links had been silent.

    What a UE sends to others reaches a node through the same gain g as its signal, so 1 / quality
    is (noise + others) / g + that power. Where an error in the report leaves nothing, the quality is unknown.
    """
    assert game.reuse
    colour, power_w = node % game.reuse, game.power_w[level]
    siblings = (colour[:, :, None] == colour[:, None, :]) & ~np.eye(game.candidates, dtype=bool)
    own_w = (siblings[..., None] * power_w[:, None]).sum(axis=2)
    rest = 1 - quality * own_w  # the share of the noise and interference that is not the UE's own
    return quality / np.where(rest > 0, rest, np.nan)


def one_link_for_each_colour(game: Game, node: Array, values: Array) -> Array:
    """Link values `[row, candidate, band, level]` in which only the best links that do not disturb each other earn.

    The others cost their energy, so they are used only to fill the group, and at the lowest power.
    """
    assert game.reuse
    rows, colour = np.arange(len(node)), node % game.reuse
    even_share = game.power_levels // game.sizes[-1]
    open_links = np.where(node[:, :, None] >= 0, values[..., even_share], -np.inf)
    earns = np.zeros(open_links.shape, bool)
    for _ in range(game.sizes[-1]):
        candidate, band = np.divmod(open_links.reshape(len(rows), -1).argmax(axis=1), game.bands)
        earns[rows, candidate, band] |= open_links[rows, candidate, band] > -np.inf
        row, sibling = np.nonzero(colour == colour[rows, candidate, None])
        open_links[row, sibling, band[row]] = -np.inf
        open_links[rows, candidate] = -np.inf
    return np.where(earns[..., None], values, np.minimum(values, -game.watt_cost * game.power_w))

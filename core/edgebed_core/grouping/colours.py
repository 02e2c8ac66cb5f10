"""Under frequency reuse, a UE's own links on one colour and band disturb each other."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game


def siblings(game: Game, node: Array) -> Array:
    """`[row, candidate, candidate]`: the pairs of a UE's candidates that have one colour."""
    assert game.reuse
    colour = node % game.reuse
    return (colour[:, :, None] == colour[:, None, :]) & ~np.eye(game.candidates, dtype=bool)


def sent_to_siblings_w(game: Game, node: Array, power_w: Array) -> Array:
    """For each `[row, candidate, band]`, what the UE sends on that colour and band to its other nodes."""
    return (siblings(game, node)[..., None] * power_w[:, None]).sum(axis=2)


def without_own_interference(game: Game, node: Array, level: Array, quality: Array) -> Array:
    """The quality that each `[row, candidate, band]` would have had if the UE's other links had been silent.

    What a UE sends to others reaches a node through the same gain g as its signal, so 1 / quality
    is (noise + others) / g + that power. Where an error in the report leaves nothing, the quality is unknown.
    """
    own_w = sent_to_siblings_w(game, node, game.power_w[level])
    rest = 1 - quality * own_w  # the share of the noise and interference that is not the UE's own
    return quality / np.where(rest > 0, rest, np.nan)


def undisturbed_links(game: Game, node: Array, values: Array) -> Array:
    """A full group's worth of `[row, candidate, band]` that do not disturb each other, taken greedily by value."""
    assert game.reuse
    rows, colour = np.arange(len(node)), node % game.reuse
    even_share = game.power_levels // game.sizes[-1]
    open_links = np.where(node[:, :, None] >= 0, values[..., even_share], -np.inf)
    taken = np.zeros(open_links.shape, bool)
    for _ in range(game.sizes[-1]):
        candidate, band = np.divmod(open_links.reshape(len(rows), -1).argmax(axis=1), game.bands)
        taken[rows, candidate, band] |= open_links[rows, candidate, band] > -np.inf
        row, sibling = np.nonzero(colour == colour[rows, candidate, None])
        open_links[row, sibling, band[row]] = -np.inf
        open_links[rows, candidate] = -np.inf
    return taken

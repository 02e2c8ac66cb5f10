"""The quality of each link, given what everyone sends: its SINR for each watt (Li et al., Eq. 9 and 34).

A game is one slot of one run. Arrays are `[game, ue, candidate, band]`, or `[..., candidate, band]`
where `receiver` already tells the games apart.
"""

import numpy as np

from edgebed_core.arrays import Array


def receivers(node: Array, game: Array, nodes: int, bands: int) -> Array:
    """A number for the game, node and band of each link. Node -1 gets numbers that no real node has."""
    return (game[..., None] * (nodes + 2) + node + 1)[..., None] * bands + np.arange(bands)


def link_quality(gain: Array, power_w: Array, receiver: Array, noise_w: Array | float) -> Array:
    """UEs that use the same band of a node interfere. `noise_w` may hold `reuse_interference_w` too."""
    received_w = power_w * gain
    total_w = np.bincount(receiver.ravel(), received_w.ravel()).take(receiver)
    return gain / (total_w - received_w + noise_w)


def reuse_interference_w(node: Array, power_w: Array, cross_gain: Array, reuse: int) -> Array:
    """What each link's node hears of all that is sent to other nodes of its colour, the UE's own links included.

    `node` is `[game, ue, candidate]`, and `cross_gain[game, ue, node, band]` is to every node.
    """
    every_node = np.arange(cross_gain.shape[2])
    heard_w = np.zeros_like(cross_gain)
    for column in range(node.shape[2]):
        target = node[:, :, column, None]
        disturbed = (target % reuse == every_node % reuse) & (target != every_node)
        heard_w += disturbed[..., None] * power_w[:, :, column, None]
    at_node_w = (heard_w * cross_gain).cumsum(1)[:, -1]  # cumsum adds in one order, however games are batched
    return at_node_w[np.arange(len(node))[:, None, None], node]

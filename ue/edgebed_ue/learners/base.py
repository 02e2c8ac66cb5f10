"""What a learner is given and must return."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array, Rows
from edgebed_core.grouping.game import Game
from edgebed_core.streams import stream
from edgebed_core.wire.messages import Scan


class Observation(NamedTuple):
    """One feedback for each entity in `rows`."""

    rows: Rows
    slot: Array | int  # an int: the slot just ended
    level: Array  # [row, candidate, band]
    quality: Array  # [row, candidate, band]: the paper's I
    utility: Array
    gaps: bool  # some quality or utility is NaN, meaning unknown


class Learner:
    """Decides for a batch of entities, each a UE in a run, of which none can affect another.

    State arrays have the entity on their last axis, where NumPy's loops are longest.
    """

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        self.game, self.ues = game, ues
        self.streams = [stream(seed) for seed in seeds]
        self.entities = np.arange(len(seeds))
        self.node = np.full((len(seeds), game.candidates), -1)
        self.mean_gain = np.zeros(self.node.shape)
        self.usable = self.node >= 0
        self.level = np.zeros((*self.node.shape, game.bands), np.uint8)
        self._remembered: dict[tuple[int, int], list[Array]] = {}

    def rescan(self, scan: Scan) -> Array:
        """Take new candidates, and return which `[entity, candidate]` changed. A node that stays keeps its column."""
        changed = scan.node != self.node
        if state := self.link_state():
            for entity, column in zip(*np.nonzero(changed & self.usable)):
                self._remembered[entity, self.node[entity, column]] = [a[..., column, :, entity].copy() for a in state]
            for entity, column in zip(*np.nonzero(changed)):
                known = self._remembered.pop((entity, scan.node[entity, column]), None)
                for at, array in enumerate(state):
                    array[..., column, :, entity] = known[at] if known else 0
        self.node, self.mean_gain, self.usable = scan.node, scan.mean_gain, scan.node >= 0
        return changed

    def link_state(self) -> list[Array]:
        """Arrays `[..., candidate, band, entity]` that are put aside when a node leaves and restored on its return."""
        return []

    def learn(self, seen: Observation) -> None:
        """Take in feedback, which may be late, out of order or never come."""

    def act(self, slot: int) -> Array:
        """The power level on each `[entity, candidate, band]`. The array must not be changed afterwards."""
        return self.level

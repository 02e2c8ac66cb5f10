"""What a learner is given and must return."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array, Rows
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.notes import Letter
from edgebed_core.roles import Entry, Log
from edgebed_core.streams import Draws, stream


class Observation(NamedTuple):
    """One feedback for each entity in `rows`."""

    rows: Rows  # an index into the entities: `slice(None)` or an array, with no entity twice
    slot: Array  # [row]: the slot that it is about
    level: Array  # [row, candidate, band]: what was played in that slot
    quality: Array  # [row, candidate, band]: SINR for each watt; NaN if unmeasured, 0 if the node was silent
    utility: Array  # [row]: NaN if unknown

    def with_utility(self, entities: Array) -> "Observation":
        """The rows whose utility is known. `entities` are the learner's."""
        unknown = np.isnan(self.utility)
        if not np.count_nonzero(unknown):
            return self
        return Observation(*(column[~unknown] for column in (entities[self.rows], *self[1:])))


class Learner:
    """Decides for a batch of entities, each a UE in a run, of which none may affect another.

    A subclass writes `choose`, and usually `learn`. In each slot, `learn` is called for any feedback,
    then `rescan` in the first slot and if any candidates have changed, and then `act`. Letters come before all
    that, and go after it. One that has `state(entity)` and `restore(entity, arrays)` is saved.
    """

    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        self.game, self.ues = game, ues
        self.streams = [stream(seed) for seed in seeds]  # a random generator for each entity
        self.entities = np.arange(len(seeds))
        self.node = np.full((len(seeds), game.candidates), -1)  # -1 where there is no candidate
        self.mean_gain = np.zeros(self.node.shape)
        self.usable = self.node >= 0
        self.level = np.zeros((*self.node.shape, game.bands), np.uint8)  # the latest action
        self.adrift = np.zeros(len(seeds), bool)  # a scan has just ruled out that action
        self.neighbours: list[list[str]] = [[] for _ in seeds]  # by name; the UE keeps these lists up to date
        self.logged: list[Entry] = []
        self._wakings = Draws([stream(seed, "awake") for seed in seeds], ()) if game.awake < 1 else None
        self._put_aside: dict[tuple[int, int], list[Array]] = {}

    def learn(self, seen: Observation) -> None:
        """Take in feedback, which may be late, out of order or never come."""

    def choose(self, slot: int, awake: Array) -> Array:
        """A new array of the power level on each `[entity, candidate, band]`. Only the `awake` entities' count."""
        return self.level

    def receive(self, letters: Iterable[Letter]) -> None:
        """Take in what neighbours have sent, each as (entity, sender, bytes)."""

    def send(self, slot: int) -> Iterable[Letter]:
        """What to send to neighbours, each as (entity, receiver, bytes)."""
        return ()

    def close(self) -> None:
        """Release whatever it holds."""

    def log(self, entity: int, /, **values: float) -> None:
        """Send one entity's numbers to `metrics.parquet`."""
        Log(entity, self.logged)(**values)

    def link_state(self) -> list[Array]:
        """Arrays `[entity, candidate, ...]` that are put aside when a node leaves, and restored on its return."""
        return []

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        """Take new candidates, and return which `[entity, candidate]` changed. A node that stays keeps its column."""
        changed = node != self.node
        state = self.link_state()
        for entity, column in np.argwhere(changed & self.usable).tolist():
            self._put_aside[entity, self.node[entity, column]] = [array[entity, column].copy() for array in state]
        for array in state:
            array[changed] = 0
        for entity, column in np.argwhere(changed).tolist():
            for array, known in zip(state, self._put_aside.pop((entity, node[entity, column]), ())):
                array[entity, column] = known

        self.node, self.mean_gain, self.usable = node, mean_gain, node >= 0
        self.rules = Rules(self.game, self.usable)
        lost_a_node = (changed & self.level.any(axis=2)).any(axis=1)
        now_illegal = changed.any(axis=1) & self.rules.broken(self.level).any(axis=1)
        self.adrift = self.adrift | lost_a_node | now_illegal
        return changed

    def act(self, slot: int) -> Array:
        """This slot's action. An entity that sleeps repeats its last, unless that has been ruled out."""
        awake = np.ones(len(self.entities), bool)
        if self._wakings:
            awake = self.adrift | (self._wakings.next() < self.game.awake)
        level = self.choose(slot, awake)
        if np.shape(level) != self.level.shape:
            raise TypeError(f"choose must return an array [entity, candidate, band], here of shape {self.level.shape}")
        self.level = np.where(awake[:, None, None], level, self.level)
        self.adrift = np.zeros(len(awake), bool)
        return self.level

"""Where UEs and nodes are, and who is present, as time passes. It knows nothing of radios."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.streams import Draws, ue_streams

if TYPE_CHECKING:
    from edgebed_core.inputs.layout import Layout


def _from_files(scenario: Scenario) -> "Layout | None":
    if not scenario.network.has_files:
        return None
    from edgebed_core.inputs.layout import read_layout  # it brings pandas, which is slow to import

    return read_layout(scenario)


def ues_move(scenario: Scenario) -> bool:
    given = _from_files(scenario)
    return bool(scenario.network.speed_mps or (given and given.tracks))


class World:
    """`ue_m[entity, xy]`, `node_m[run, node, xy]`, `present[entity]` and `speed_mps[entity]` in the current slot.

    The last node is the macro station, at the centre. Arrays are replaced, never changed, and `present` is
    replaced only when someone joins or leaves, so they can be kept and compared by identity.
    """

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self.seeds, self._slot_s = seeds, scenario.grouping.slot_s
        self._network = network = scenario.network
        runs, ues, nodes = len(seeds), network.ues, network.nodes
        self.given = given = _from_files(scenario)
        self.tracks = given.tracks if given else None
        self.low_m, self.high_m = _bounds(given.points_m if given else np.empty((0, 2)), network.area_m)

        def place(from_file: Array | None, count: int, purpose: str) -> Array:
            if from_file is not None:
                return np.repeat(from_file, runs, 0)
            return np.array([self._anywhere(each) for each in ue_streams(seeds, count, purpose)]).reshape(-1, 2)

        self.slot = 0
        self.run = np.tile(np.arange(runs), ues)
        self.node_m = np.empty((runs, nodes + 1, 2))
        sites_m = place(given.node_m if given else None, nodes, "node position")
        self.node_m[:, :-1] = sites_m.reshape(nodes, runs, 2).transpose(1, 0, 2)
        self.node_m[:, -1] = (self.low_m + self.high_m) / 2

        self.moves = bool(network.speed_mps or self.tracks)
        self.ue_m = place(given.ue_m if given else None, ues, "ue position")
        self.speed_mps = np.full(ues * runs, network.speed_mps)
        self._on_track = np.ones(ues, bool)
        if self.tracks:
            self._follow_tracks()
        if network.speed_mps:
            self._walks = ue_streams(seeds, ues, "waypoints")
            self._waypoint_m = np.array([self._anywhere(each) for each in self._walks])

        self.present = self._staying = np.ones(ues * runs, bool)
        if network.mean_present_slots:
            self._stay_draws = Draws(ue_streams(seeds, ues, "presence"), ())
            self._come_and_go()
        self._update_presence()

    @property
    def time_s(self) -> float:
        return self.slot * self._slot_s

    def advance(self, slot: int) -> None:
        """Move on to `slot`. An earlier slot changes nothing."""
        if slot <= self.slot:
            return
        network, steps, self.slot = self._network, slot - self.slot, slot
        if self.tracks:
            self._follow_tracks()
        if network.speed_mps:
            for _ in range(steps):
                self._walk()
        if network.mean_present_slots:
            for _ in range(steps):
                self._come_and_go()
        if network.mean_present_slots or network.visits or self.tracks:
            self._update_presence()

    def _anywhere(self, rng: np.random.Generator) -> Array:
        return self.low_m + rng.random(2) * (self.high_m - self.low_m)

    def _follow_tracks(self) -> None:
        assert self.tracks
        ue_m, speed_mps, self._on_track = self.tracks.at(self.time_s)
        self.ue_m, self.speed_mps = ue_m.repeat(len(self.seeds), 0), speed_mps.repeat(len(self.seeds))

    def _walk(self) -> None:
        """One slot of the random waypoint model. A UE that arrives sets off again in the next slot."""
        step_m = self._network.speed_mps * self._slot_s
        ahead = self._waypoint_m - self.ue_m
        distance_m = np.hypot(*ahead.T)
        self.ue_m = self.ue_m + ahead * (step_m / np.maximum(distance_m, step_m))[:, None]
        for entity in np.flatnonzero(distance_m <= step_m):
            self._waypoint_m[entity] = self._anywhere(self._walks[entity])

    def _come_and_go(self) -> None:
        assert self._network.mean_present_slots
        stay_slots = np.where(self._staying, self._network.mean_present_slots, self._network.mean_absent_slots)
        self._staying = self._staying ^ (self._stay_draws.next() < 1 / stay_slots)

    def _update_presence(self) -> None:
        visits, slot = self._network.visits, self.slot
        allowed = np.ones(self._network.ues, bool)
        allowed[[visit.ue for visit in visits]] = False
        allowed[[visit.ue for visit in visits if visit.join <= slot < (visit.leave or slot + 1)]] = True
        present = self._staying & (allowed & self._on_track).repeat(len(self.seeds))
        if (present != self.present).any():
            self.present = present


def _bounds(points: Array, area_m: float) -> tuple[Array, Array]:
    """The square, unless positions from files lie outside it; then the box around them."""
    if ((points >= 0) & (points <= area_m)).all():
        return np.zeros(2), np.full(2, area_m)
    low, high = points.min(0), points.max(0)
    margin = np.where(high > low, 0, area_m / 2)
    return low - margin, high + margin

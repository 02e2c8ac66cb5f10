"""The baselines that see what no UE can. They need every UE in one process, so they run inline only."""

import pkgutil
from collections.abc import Sequence

import numpy as np

from edgebed.jobs.grouping.oracle import Oracle
from edgebed_channel.air import Air
from edgebed_channel.faults import FaultSchedule
from edgebed_channel.radios import open_radio
from edgebed_channel.scans import Scans
from edgebed_core.arrays import Array, Rows
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.powers import Powers
from edgebed_core.roles import Part, indices_of
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.learners import BUILT_IN_LEARNERS
from edgebed_ue.grouping import GroupingUe
from edgebed_ue.learners.base import Learner, Observation
from edgebed_ue.learners.keyed import KeyedUtilities
from edgebed_ue.learners.no_regret import BetterResponse


class FullCsi(Learner):
    """Algorithm 1. It foresees the gains by playing a silent twin of the run a little ahead."""

    def __init__(
        self, scenario: Scenario, run_seeds: Sequence[int], game: Game, seeds: Sequence[int], ues: Sequence[int]
    ) -> None:
        super().__init__(game, seeds, ues)
        self._twin = open_radio(scenario, run_seeds)
        self._air, self._scans, self._schedule = Air(self._twin), Scans(self._twin), FaultSchedule(scenario)
        self._oracle, self._slots = Oracle(scenario, run_seeds), scenario.slots
        self._planned: dict[int, Array] = {}

    def choose(self, slot: int, awake: Array) -> Array:
        if slot not in self._planned:
            ahead = range(slot, min(slot + max(1, 50_000 // self.level.size), self._slots))
            node, gain, cross_gain = zip(*map(self._foresee, ahead))
            level, _, _ = self._oracle.play(
                np.array(node), np.array(gain), np.array(cross_gain) if self.game.reuse else None
            )
            self._planned = dict(zip(ahead, level))
        return self._planned[slot]

    def _foresee(self, slot: int) -> tuple[Array, Array, Array | None]:
        """The candidates of the UEs that will be on the air, and the gains."""
        faults = self._schedule.at(slot, slot - 1, slot)
        self._twin.world.advance(slot)
        self._scans.advance(slot, indices_of(faults.gone, "node"))
        node = self._scans.current.node
        (heard,) = self._air.transmit(slot, node, np.zeros(self.level.shape), indices_of(faults.away, "node"))
        assert heard.gain is not None
        away = np.isin(self.ues, indices_of(faults.away, "ue"))
        return np.where(away[:, None] | np.isnan(heard.gain).any(2), -1, node), heard.gain, heard.cross_gain


class QLearning(BetterResponse):
    """Algorithm 2 as printed: a value for each joint strategy of the UEs that share a candidate."""

    def __init__(
        self, scenario: Scenario, run_seeds: Sequence[int], game: Game, seeds: Sequence[int], ues: Sequence[int]
    ) -> None:
        super().__init__(game, seeds, ues)
        self._runs = len(run_seeds)
        self._horizon = scenario.feedback.max_slots + FaultSchedule(scenario).longest_delay + 3  # of late feedback
        self._utilities = KeyedUtilities(game, len(seeds))
        # A joint strategy's fingerprint is the UEs' strategies times these.
        self._fingerprint_weights = np.random.default_rng(0).integers(1, 2**62, scenario.network.ues)
        self._situations: dict[int, list[int]] = {}  # by slot: the fingerprint of each entity's neighbours
        self._latest = [0] * len(seeds)

    def rescan(self, node: Array, mean_gain: Array) -> Array:
        changed = super().rescan(node, mean_gain)
        by_run = node.reshape(-1, self._runs, self.game.candidates).swapaxes(0, 1)
        considers = (by_run[..., None] == np.arange(node.max() + 1)).any(axis=2).astype(np.float32)  # [run, ue, node]
        neighbours = (considers @ considers.swapaxes(1, 2) > 0) & ~np.eye(by_run.shape[1], dtype=bool)
        self._neighbour_weights = np.where(neighbours, self._fingerprint_weights, 0)
        self._utilities.forget(np.flatnonzero(changed.any(axis=1)))
        return changed

    def learn_utility(self, seen: Observation) -> None:
        entities, strategies = self.entities[seen.rows].tolist(), self.listing.index(seen.level).tolist()
        for entity, slot, strategy, utility in zip(entities, seen.slot.tolist(), strategies, seen.utility.tolist()):
            if slot in self._situations:
                self._utilities.update(entity, self._situations[slot][entity], strategy, utility)

    def learned_now(self) -> Array:
        return self._utilities.learned(self._latest, len(self.listing))

    def choose(self, slot: int, awake: Array) -> Array:
        level = super().choose(slot, awake)
        played = self.strategy.reshape(-1, self._runs).T + 1  # [run, ue]
        fingerprints = np.einsum("run,rn->ur", self._neighbour_weights, played)
        self._situations[slot] = self._latest = fingerprints.ravel().tolist()
        self._situations.pop(slot - self._horizon, None)
        return level


class Everything(Section):
    """A privileged learner's settings."""

    scenario: Scenario
    run_seeds: list[int]


class PrivilegedUes(GroupingUe):
    def make_learner(self) -> Learner:
        scenario, run_seeds = self.settings.scenario, self.settings.run_seeds
        self._level_w = Powers(scenario, len(run_seeds)).level_w
        kind = pkgutil.resolve_name(BUILT_IN_LEARNERS[scenario.learner_of(0)].home)
        return kind(scenario, run_seeds, Game.of(scenario), self.members.seeds, self.ues)

    def energy_j(self, rows: Rows, level: Array) -> Array:
        """These UEs are one batch even if their budgets differ."""
        return self.learner.game.energy_j(level, self._level_w[rows])


def privileged_part(scenario: Scenario, seeds: Sequence[int]) -> Part:
    everything = Everything(scenario=scenario, run_seeds=list(seeds))
    return Part("ue", PrivilegedUes, everything, range(scenario.network.ues), together=True)

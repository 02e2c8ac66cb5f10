"""The baselines that see what no UE can. They need every UE in one process, so they run inline only."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edgebed.analysis.oracle import Oracle
from edgebed.engines.inline_crew import InlineCrew
from edgebed_channel.faults import Faults
from edgebed_channel.radios import open_radio
from edgebed_channel.slots.air import Air
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.scenario import Scenario
from edgebed_core.wire.messages import Scan
from edgebed_ue.learners.base import Learner, Observation
from edgebed_ue.learners.no_regret import BetterResponse


class FullCsi(Learner):
    """Algorithm 1. It foresees the gains by playing a silent twin of the run a little ahead."""

    def __init__(
        self, scenario: Scenario, run_seeds: Sequence[int], game: Game, seeds: Sequence[int], ues: Sequence[int]
    ) -> None:
        super().__init__(game, seeds, ues)
        silent = InlineCrew(scenario, run_seeds, learner=Learner)
        self._twin = Air(open_radio(scenario, run_seeds), silent, Faults(scenario))
        self._oracle, self._slots = Oracle(scenario, run_seeds), scenario.slots
        self._planned: dict[int, Array] = {}

    def act(self, slot: int) -> Array:
        while slot not in self._planned:
            for _ in range(min(max(1, 200_000 // self.level.size), self._slots - self._twin.slot)):
                self._twin.play()
            block = self._twin.take_block(final=True)
            assert block
            self._planned = dict(zip(block.slots.tolist(), self._oracle.play(block)[0]))
        return self._planned[slot]


class QLearning(BetterResponse):
    """Algorithm 2 as printed: a value for each joint strategy of the UEs that share a candidate."""

    REMEMBERED = 5000  # strategies of its neighbours, for each UE; the least recently met goes first

    def __init__(
        self, scenario: Scenario, run_seeds: Sequence[int], game: Game, seeds: Sequence[int], ues: Sequence[int]
    ) -> None:
        super().__init__(game, seeds, ues)
        self._runs, self._horizon = len(run_seeds), scenario.feedback.max_slots + Faults(scenario).longest_delay + 3
        self._tables: list[OrderedDict[int, dict[int, tuple[float, int]]]] = [OrderedDict() for _ in seeds]
        self._codes = np.random.default_rng(0).integers(1, 1 << 62, scenario.network.ues)
        self._contexts: dict[int, list[int]] = {}  # by slot: a hash of what each entity's neighbours played
        self._slot = -1

    def rescan(self, scan: Scan) -> Array:
        changed = super().rescan(scan)
        node = self.node.reshape(-1, self._runs, self.game.candidates).swapaxes(0, 1)
        uses = (node[..., None] == np.arange(node.max() + 1)).any(2).astype(np.float32)
        self._neighbours = (uses @ uses.swapaxes(1, 2) > 0) * ~np.eye(node.shape[1], dtype=bool) * self._codes
        for entity in np.flatnonzero(changed.any(1)):
            self._tables[entity].clear()
        return changed

    def learn(self, seen: Observation) -> None:
        entities = self.entities[seen.rows].tolist()
        slots, strategies = (
            np.broadcast_to(seen.slot, len(entities)).tolist(),
            self.listing.index(np.where(np.isnan(seen.utility)[:, None, None], self.listing.level[0], seen.level)),
        )
        for entity, slot, strategy, utility in zip(entities, slots, strategies.tolist(), seen.utility.tolist()):
            if utility == utility and slot in self._contexts:
                table, context = self._tables[entity], self._contexts[slot][entity]
                row = table[context] = table.pop(context, {})
                value, plays = row.get(strategy, (0.0, 0))
                row[strategy] = value + float(self.step_size(plays + 1)) * (utility - value), plays + 1
                if len(table) > self.REMEMBERED:
                    table.popitem(last=False)

    def better(self) -> Array:
        self.value[:] = 0
        for entity, context in enumerate(self._contexts.get(self._slot, ())):
            for strategy, (value, _) in self._tables[entity].get(context, {}).items():
                self.value[strategy, entity] = value
        return super().better()

    def act(self, slot: int, free: Array | None = None) -> Array:
        level = super().act(slot)
        played = self.strategy.reshape(-1, self._runs).T + 1
        self._contexts[slot], self._slot = (self._neighbours @ played[:, :, None])[:, :, 0].T.ravel().tolist(), slot
        self._contexts.pop(slot - self._horizon, None)
        return level


def privileged_learner(scenario: Scenario, seeds: Sequence[int]) -> Callable[..., Learner]:
    return partial(FullCsi if scenario.learner_of(0) == "full-csi" else QLearning, scenario, seeds)

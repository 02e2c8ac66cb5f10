"""The roles in this process: the same logic as the processes, given whole arrays."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from functools import partial
from time import monotonic, sleep
from typing import Any

import numpy as np

from edgebed.engines.inline_rounds import InlineRounds
from edgebed_channel.faults import Faults, numbers
from edgebed_channel.rounds import Rounds
from edgebed_channel.slots.routing import tick_for, work_by_node
from edgebed_channel.slots.rows import Row
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.scenario import Scenario
from edgebed_core.settings import learner_seeds, node_settings
from edgebed_core.wire.messages import Answer, Work
from edgebed_node.queues import Queues
from edgebed_ue.device import Device
from edgebed_ue.learners import make_learner
from edgebed_ue.learners.base import Learner

_NOBODY: Set[str] = frozenset()


class InlineCrew:
    """UEs with the same learner act as one batch. A role that a fault names gets a batch to itself."""

    def __init__(
        self,
        scenario: Scenario,
        seeds: Sequence[int],
        rounds: Rounds | None = None,
        learner: Callable[..., Learner] = make_learner,
    ) -> None:
        self._runs, self._nodes = len(seeds), scenario.network.nodes + 1
        self._rounds = rounds and InlineRounds(scenario).start(rounds.play())
        self._slot_s = scenario.grouping.slot_s if scenario.clock.mode == "real-time" else None
        self._slot_ends: float | None = None
        troubled = Faults(scenario).roles
        cohorts = defaultdict(list)
        for ue in range(scenario.network.ues * scenario.grouping.enabled):
            alone = f"ue-{ue}" in troubled and not scenario.privileged
            cohorts[scenario.learner_of(ue), ue if alone else None].append(ue)
        self._devices = []
        for (_, alone_ue), ues in cohorts.items():
            names = np.repeat(ues, self._runs)
            make = partial(learner, Game.of(scenario, ues[0]), learner_seeds(seeds, ues), names.tolist())
            self._devices.append(
                (alone_ue, names * self._runs + np.tile(np.arange(self._runs), len(ues)), Device(make))
            )
        settings = node_settings(scenario, self._runs, 0).queue
        self._queues = Queues(settings, self._nodes * self._runs)
        self._own_queues = {
            node: Queues(settings, self._runs) for node in numbers(troubled, "node") if settings.slot_bits
        }

    def absent(self) -> tuple[Set[str], Set[str]]:
        return _NOBODY, _NOBODY

    def health(self) -> dict[str, Any]:
        return {"missing": [], "dropped": {}}

    def transmit(self, row: Row) -> tuple[Array, list[int]]:
        if len(self._devices) == 1 and not (row.asleep or row.restarted):
            return self._devices[0][2].step(row.tick), row.asleep
        level = np.zeros_like(row.level)
        for ue, rows, device in self._devices:
            if ue not in row.asleep:
                level[rows] = device.step(tick_for(row, rows, ue in row.restarted))
        level.reshape(-1, self._runs, *level.shape[1:])[row.asleep] = 0
        return level, row.asleep

    def compute(
        self, work: Work, asleep: list[int], restarted: list[int]
    ) -> tuple[list[tuple[int | None, Answer]], list[int]]:
        if not self._own_queues:
            return [(None, self._queues.serve(work))], []
        rest = ~np.isin(work.queue // self._runs, list(self._own_queues))
        shared = work._replace(link=work.link[rest], queue=work.queue[rest], bits=work.bits[rest])
        answers: list[tuple[int | None, Answer]] = [(None, self._queues.serve(shared))]
        for node, link, queue, bits in work_by_node(work, self._runs, self._nodes):
            if node in self._own_queues and node not in asleep:
                own = Work(work.slot, work.sent, link, queue, bits, node in restarted)
                answers.append((node, self._own_queues[node].serve(own)))
        return answers, []

    def rest(self) -> None:
        if self._slot_s:
            self._slot_ends = (self._slot_ends or monotonic()) + self._slot_s
            sleep(max(0, self._slot_ends - monotonic()))

    def play_rounds(self) -> None:
        assert self._rounds
        self._rounds.step()

    def close(self) -> None:
        if self._rounds:
            self._rounds.close()

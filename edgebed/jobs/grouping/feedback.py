"""The result-returning phase: the nodes' reports on a UE's slot go back together, perhaps late or never."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.faults import FaultState
from edgebed_channel.router import NEVER
from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival, Feedback, Report
from edgebed_core.scenario import Scenario
from edgebed_core.streams import Draws, ue_streams

NOBODY = -1


class FeedbackDelay:
    """When each entity's feedback on a slot is due (Li et al., sections 5.1 and 6.1)."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._settings, ues = scenario.feedback, scenario.network.ues
        self._ue = np.arange(ues).repeat(len(seeds))
        sampled = self._settings.delay == "exponential" or self._settings.loss
        self._draws = Draws(ue_streams(seeds, ues, "feedback"), (2,)) if sampled else None

    def due(self, now: int, node: Array, level: Array, faults: FaultState) -> Array:
        settings, due = self._settings, np.full(len(self._ue), now + 1)
        if faults.delays:
            at_nodes = (faults.delay_slots("node", node) * level.any(2)).max(1)
            due += np.maximum(at_nodes, faults.delay_slots("ue", self._ue))
        if self._draws:
            wait, luck = self._draws.next().T
            if settings.delay == "exponential":
                due += np.minimum(np.rint(-settings.mean_slots * np.log(1 - wait)), settings.max_slots).astype(int)
            due[luck < settings.loss] = NEVER
        return due


class FeedbackQueue:
    """Holds each entity's feedback until every node that heard it has reported.

    It has a row for each entity in each of the last `length` slots. What is still incomplete then is lost.
    """

    def __init__(self, length: int, shape: tuple[int, ...]) -> None:
        self._length, self._entities, self._width = length, shape[0], shape[1] * shape[2]
        rows = length * self._entities
        self._entity = np.tile(np.arange(self._entities), length)
        self._slot, self._due = np.full(rows, -1), np.full(rows, NEVER)
        self._level = np.zeros((rows, *shape[1:]), np.uint8)
        self._quality, self._cycles = np.zeros((2, *self._level.shape))
        self._awaited = np.full(self._level.shape, NOBODY)  # the node that owes a report on each link
        self._row = np.arange(rows).repeat(self._width)  # of each link

    def _rows(self, slot: int) -> slice:
        first = slot % self._length * self._entities
        return slice(first, first + self._entities)

    def _totals(self, cycles: Array) -> Array:
        """Over each row's links. `bincount` adds in one order, whatever the batch."""
        return np.bincount(self._row[: cycles.size], cycles.ravel())

    def expect(self, slot: int, level: Array, measured: Array, rate_bps: Array, arrival: Arrival, due: Array) -> None:
        """Until its node reports, a link counts as silent; or as unknown, if the radio did not measure it."""
        rows = self._rows(slot)
        self._slot[rows], self._due[rows], self._level[rows] = slot, due, level
        self._quality[rows], self._cycles[rows] = measured * 0.0, rate_bps * 0.0
        self._awaited[rows] = NOBODY
        self._awaited[rows].put(arrival.link, arrival.receiver)

    def take(self, report: Report) -> None:
        """A report that nobody awaits from that node changes nothing."""
        first_row = report.for_slot % self._length * self._entities
        links = first_row * self._width + report.link
        awaited = self._awaited.take(links, mode="clip") == report.sender
        awaited &= self._slot.take(first_row) == report.for_slot
        report, links = report.where(awaited), links[awaited]
        self._quality.put(links, report.quality, mode="clip")
        self._cycles.put(links, report.cycles, mode="clip")
        self._awaited.put(links, NOBODY, mode="clip")

    def give_up(self, slot: int, nodes: Array) -> None:
        """These node entities never got the arrivals of this slot."""
        awaited = self._awaited[self._rows(slot)]
        awaited[np.isin(awaited, nodes)] = NOBODY

    def forget(self, entities: Array) -> None:
        self._due[np.isin(self._entity, entities)] = NEVER

    def cycles(self, slot: int) -> Array:
        """What has been reported so far of each entity's cycles in a slot."""
        return self._totals(self._cycles[self._rows(slot)])

    def complete(self) -> tuple[Feedback, Array]:
        """Hand over the feedback from which nothing is missing, and when each row is due."""
        ready = self._due != NEVER
        ready[self._row[self._awaited.ravel() != NOBODY]] = False
        (rows,) = ready.nonzero()
        due, self._due[rows] = self._due[rows], NEVER
        entity, level, quality = self._entity[rows], self._level.take(rows, 0), self._quality.take(rows, 0)
        return Feedback(entity, entity, self._slot[rows], level, quality, self._totals(self._cycles.take(rows, 0))), due

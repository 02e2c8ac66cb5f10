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

    Arrays are `[slot % length, entity, ...]`, so feedback that is still incomplete after `length` slots is lost.
    """

    def __init__(self, length: int, shape: tuple[int, ...]) -> None:
        self._slot = np.full(length, -1)
        self._due = np.full((length, shape[0]), NEVER)
        self._level = np.zeros((length, *shape), np.uint8)
        self._quality, self._cycles = np.zeros((2, length, *shape))
        self._awaited = np.full((length, *shape), NOBODY)  # the node that owes a report on each link
        self._links, self._links_each = self._level[0].size, self._level[0, 0].size

    def expect(self, slot: int, level: Array, measured: Array, rate_bps: Array, arrival: Arrival, due: Array) -> None:
        """Until its node reports, a link counts as silent; or as unknown, if the radio did not measure it."""
        at = slot % len(self._slot)
        self._slot[at], self._due[at], self._level[at] = slot, due, level
        self._quality[at], self._cycles[at] = measured * 0.0, rate_bps * 0.0
        self._awaited[at] = NOBODY
        self._awaited[at].put(arrival.link, arrival.receiver)

    def _places(self, report: Report) -> Array:
        return report.for_slot % len(self._slot) * self._links + report.link

    def take(self, report: Report) -> None:
        """A report that nobody awaits from that node changes nothing."""
        awaited = self._awaited.take(self._places(report), mode="clip") == report.sender
        report = report.where(awaited & (self._slot.take(report.for_slot % len(self._slot)) == report.for_slot))
        places = self._places(report)
        self._quality.put(places, report.quality)
        self._cycles.put(places, report.cycles)
        self._awaited.put(places, NOBODY)

    def give_up(self, slot: int, nodes: Array) -> None:
        """These node entities never got the arrivals of this slot."""
        awaited = self._awaited[slot % len(self._slot)]
        awaited[np.isin(awaited, nodes)] = NOBODY

    def forget(self, entities: Array) -> None:
        self._due[:, entities] = NEVER

    def cycles(self, slot: int) -> Array:
        """What has been reported so far of each entity's cycles in a slot."""
        return _by_entity(self._cycles[slot % len(self._slot)])

    def complete(self) -> tuple[Feedback, Array]:
        """Hand over the feedback from which nothing is missing, and when each row is due."""
        ready = self._due != NEVER
        ready.put(np.flatnonzero(self._awaited != NOBODY) // self._links_each, False)
        at, entity = rows = ready.nonzero()
        due, self._due[rows] = self._due[rows], NEVER
        cycles = _by_entity(self._cycles[rows])
        return Feedback(entity, entity, self._slot[at], self._level[rows], self._quality[rows], cycles), due


def _by_entity(values: Array) -> Array:
    """The sum over each entity's links, in one order whatever the batch."""
    return values.reshape(len(values), values.shape[1] * values.shape[2]).cumsum(1)[:, -1]

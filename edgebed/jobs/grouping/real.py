"""The grouping job when UEs and nodes hold their own radios. The roles and the figures are the same."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgebed.jobs.base import Columns, Result, Setup
from edgebed.jobs.grouping.job import OVERTAKEN, GroupingJob, Links
from edgebed.jobs.stations import station_parts
from edgebed_channel.air import Reception
from edgebed_channel.faults import FaultState
from edgebed_channel.recorder import schema
from edgebed_channel.scans import Candidates
from edgebed_channel.stations import Stations, Steps
from edgebed_channel.steps import Play
from edgebed_core.arrays import Array
from edgebed_core.ends.grouping import GroupingNodeStation, GroupingUeStation
from edgebed_core.grouping.messages import Report
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario


def stations(scenario: Scenario, seeds: Sequence[int], parts: Sequence[Part]) -> list[Part]:
    queue_slots = scenario.feedback.max_slots + 1 if scenario.feedback.queued else 0
    return station_parts(
        scenario,
        seeds,
        parts,
        {"ue": GroupingUeStation, "node": GroupingNodeStation},
        level_w=scenario.grouping.budget_of(0) / scenario.grouping.power_levels,
        bandwidth_hz=scenario.channel.bandwidth_hz,
        queue_slots=queue_slots if scenario.node.policy == "fifo" else queue_slots * OVERTAKEN,
    )


class RealGroupingJob(GroupingJob):
    def __init__(self, setup: Setup, parts: Sequence[Part]) -> None:
        super().__init__(setup, parts)
        self._stations = Stations(self.scenario, self.router, setup.health)
        self._starts_s: dict[int, float] = {}
        self.schemas["starts"] = schema("slot", "start_s")

    def play(self) -> Play:
        yield from self._stations.call_the_roll()
        for slot in range(self.scenario.slots):
            yield from self._play_on_the_air(slot, self.advance(slot))
            self.slot = slot + 1
            yield from self._stations.await_reports()

    def _play_on_the_air(self, slot: int, faults: FaultState) -> Steps:
        yield from self._stations.scan(faults, self.world.present)
        node = self._stations.candidates
        if node is not self.scans.current.node:
            self.scans.current = Candidates(node, np.full(node.shape, np.nan))
            self._links = Links(self.scans.current, self.game, self.powers, self.world.run, self.runs)
        self.brief(slot, faults)

        sent = yield from self._stations.decide(faults)
        record = self._on_the_air(slot, sent, faults)
        by_node_bps, sent = yield from self._stations.transmit(record.senders, faults)

        rate_bps = np.where(record.level > 0, np.take_along_axis(by_node_bps, node, 1)[:, :, None], 0.0)
        unknown = np.full(rate_bps.shape, np.nan)
        record.reception = Reception(slot, rate_bps, unknown, unknown, None, None)
        if self._queued:
            self._record_queues(record, sent, faults)
        else:
            record.cycles = self._cycles(sent.messages.get(Report), node, rate_bps)
        self.records.append(record)
        self._starts_s[slot] = self._stations.start_s

    def _cycles(self, report: Report | None, node: Array, rate_bps: Array) -> Array:
        """What the nodes computed on the links that each UE used; NaN where one of them did not report."""
        by_node = np.zeros((len(node), self.scenario.network.nodes + 1))
        if report:
            report = report.where(np.isin(report.receiver, self.entities))
            by_node[report.receiver, report.sender] = report.cycles
        cycles = np.where(rate_bps[:, :, 0] > 0, np.take_along_axis(by_node, node, 1), rate_bps[:, :, 0])
        return cycles.sum(1)

    def tables(self) -> Mapping[str, Columns]:
        starts_s, self._starts_s = self._starts_s, {}
        starts = {"starts": {"slot": [*starts_s], "start_s": [*starts_s.values()]}} if starts_s else {}
        return {**super().tables(), **starts}

    def results(self) -> list[Result]:
        return [Result(summary | {"clocks": self._stations.clocks()}, curves) for summary, curves in super().results()]


JOB = RealGroupingJob

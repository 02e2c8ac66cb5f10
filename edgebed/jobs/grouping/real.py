"""The grouping job when UEs and nodes hold their own radios. The roles and the figures are the same."""

from collections.abc import Sequence

import numpy as np

from edgebed.jobs.grouping.job import OVERTAKEN, GroupingJob, Links
from edgebed.jobs.real import RealJob
from edgebed.jobs.stations import station_parts
from edgebed_channel.air import Reception
from edgebed_channel.faults import FaultState
from edgebed_channel.stations import Steps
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
        bandwidth_hz=scenario.channel.bandwidth_hz,
        queue_slots=queue_slots if scenario.node.policy == "fifo" else queue_slots * OVERTAKEN,
    )


class RealGroupingJob(RealJob, GroupingJob):
    def play_on_the_air(self, slot: int, faults: FaultState) -> Steps:
        if self._links.candidates is not self.scans.current:
            self._links = Links(self.scans.current, self.game, self.powers, self.world.run, self.runs)
        record = self._on_the_air(slot, (yield from self.stations.decide(faults)), faults)
        yield from self.stations.transmit(record.senders)
        sent = yield from self.stations.measure(faults, and_serve=True)

        node, rate_bps = record.candidates.node, self.link_rates(record.level > 0)
        unknown = np.full(rate_bps.shape, np.nan)
        record.reception = Reception(slot, rate_bps, unknown, unknown, None, None)
        if self._queued:
            self._record_queues(record, sent, faults)
        else:
            record.cycles = self._cycles(sent.messages.get(Report), node, rate_bps)
        self.records.append(record)

    def _cycles(self, report: Report | None, node: Array, rate_bps: Array) -> Array:
        """What the nodes computed on the links that each UE used; NaN where one of them did not report."""
        by_node = np.zeros((len(node), self.scenario.network.nodes + 1))
        if report:
            report = report.where(np.isin(report.receiver, self.entities))
            by_node[report.receiver, report.sender] = report.cycles
        cycles = np.where(rate_bps[:, :, 0] > 0, np.take_along_axis(by_node, node, 1), rate_bps[:, :, 0])
        return cycles.sum(1)


JOB = RealGroupingJob

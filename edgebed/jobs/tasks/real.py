"""The tasks job when UEs and nodes hold their own radios.

A UE sends as many real bytes as its parts have left, and its node times them. From that rate the
channel works out which parts went, as on an emulated radio, and it returns the results.
"""

from collections.abc import Sequence

import numpy as np

from edgebed.jobs.real import RealJob
from edgebed.jobs.stations import station_parts
from edgebed.jobs.tasks.job import TasksJob
from edgebed_channel.air import Reception
from edgebed_channel.faults import FaultState
from edgebed_channel.stations import Steps
from edgebed_core.arrays import Array
from edgebed_core.ends.tasks import TaskNodeStation, TaskUeStation
from edgebed_core.link import shannon_sinr
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario


def stations(scenario: Scenario, seeds: Sequence[int], parts: Sequence[Part]) -> list[Part]:
    return station_parts(scenario, seeds, parts, {"ue": TaskUeStation, "node": TaskNodeStation})


class RealTasksJob(RealJob, TasksJob):
    def play_on_the_air(self, slot: int, faults: FaultState) -> Steps:
        self._post_to_ues(slot, faults)
        offer, level, power_w = self._take_offers(slot, (yield from self.stations.decide(faults)))
        yield from self.stations.transmit(np.flatnonzero(power_w.any((1, 2))))
        yield from self.stations.measure(faults)
        reception = self._reception(slot, level, power_w)
        self._carry(slot, offer, level, power_w, reception, faults)
        self._take_results(slot, (yield from self.stations.serve(faults)), power_w, reception, faults)

    def _reception(self, slot: int, level: Array, power_w: Array) -> Reception:
        channel, used = self.scenario.channel, power_w > 0
        rate_bps = self.link_rates(used)
        sinr = shannon_sinr(np.minimum(rate_bps, channel.max_bps) / channel.bandwidth_hz)
        sent_w = np.where(used, power_w, np.nan)
        if not self.setup.radio.capabilities.power_control:  # a policy then expects the same rate at full power
            sent_w[used & (level == 0)] = self.game.max_power_w
        return Reception(slot, rate_bps, np.full(sinr.shape, np.nan), sinr / sent_w, None, None)


JOB = RealTasksJob

"""What every job shares when its UEs and nodes hold their own radios."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgebed.jobs.base import Columns, Result, Setup
from edgebed.jobs.slotted import SlottedJob
from edgebed_channel.faults import FaultState
from edgebed_channel.recorder import schema
from edgebed_channel.scans import Candidates
from edgebed_channel.stations import Stations, Steps
from edgebed_channel.steps import Play
from edgebed_core.arrays import Array
from edgebed_core.roles import Part


class RealJob(SlottedJob):
    """It comes before the emulated job among a class's bases."""

    def __init__(self, setup: Setup, parts: Sequence[Part]) -> None:
        super().__init__(setup, parts)  # type: ignore[call-arg]
        self.stations = Stations(self.scenario, self.router, setup.health)
        self._starts_s: dict[int, float] = {}
        self.schemas["starts"] = schema("slot", "start_s")

    def play_on_the_air(self, slot: int, faults: FaultState) -> Steps:
        raise NotImplementedError

    def play(self) -> Play:
        yield from self.stations.call_the_roll()
        for slot in range(self.scenario.slots):
            faults = self.advance(slot)
            yield from self.stations.scan(faults, self.world.present)
            if (node := self.stations.candidates) is not self.scans.current.node:
                self.scans.current = Candidates(node, np.full(node.shape, np.nan))
            self.brief(slot, faults)
            yield from self.play_on_the_air(slot, faults)
            self.slot, self._starts_s[slot] = slot + 1, self.stations.start_s
            yield from self.stations.await_reports()
            if self.finished:
                return

    def link_rates(self, used: Array) -> Array:
        """What the nodes have just measured, as `[ue, candidate, band]`; 0 on a link that is not in use."""
        return np.where(used, np.take_along_axis(self.stations.rate_bps, self.scans.current.node, 1)[:, :, None], 0.0)

    def tables(self) -> Mapping[str, Columns]:
        starts_s, self._starts_s = self._starts_s, {}
        made = dict(super().tables())
        if starts_s:
            made["starts"] = {"slot": [*starts_s], "start_s": [*starts_s.values()]}
        return made

    def results(self) -> list[Result]:
        return [Result(summary | {"clocks": self.stations.clocks()}, curves) for summary, curves in super().results()]

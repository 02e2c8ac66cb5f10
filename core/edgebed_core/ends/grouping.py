"""The grouping job's stations: measured rates become a node's arrivals, and its reports a UE's feedback."""

from dataclasses import dataclass

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.ends.base import Link
from edgebed_core.ends.messages import StationMessage
from edgebed_core.ends.station import NodeStation, StationSettings
from edgebed_core.ends.ue_station import UeStation
from edgebed_core.grouping.messages import Arrival, Feedback, Report, Transmit
from edgebed_core.link import shannon_sinr
from edgebed_core.messages import Amounts, Ints, Outbox
from edgebed_core.notes import NodeToUe, UeToNode
from edgebed_core.roles import Members

REPORT_SLOTS = 3  # a report that takes longer than this on the way is lost


class GroupingStationSettings(StationSettings):
    bandwidth_hz: float
    queue_slots: int  # the longest that a node holds work

    def sinr(self, rate_bps: Array) -> Array:
        """Learners think in SINRs, so a rate is given to them as the SINR that would carry it."""
        return shannon_sinr(np.minimum(rate_bps, self.end.max_bps) / self.bandwidth_hz)


class LinkReport(StationMessage):
    """From a node to a UE, over the radio."""

    to = "ue"
    for_slot: Ints
    rate_bps: Amounts
    cycles: Amounts


@dataclass
class Awaited:
    """A slot that the UE has sent. Arrays are `[candidate]`, and NaN until that node reports."""

    node: Array
    level: Array
    rate_bps: Array
    cycles: Array


class GroupingUeStation(UeStation):
    Settings = GroupingStationSettings

    def __init__(self, settings: GroupingStationSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._level = np.zeros(settings.candidates, np.uint8)
        self._awaited: dict[int, Awaited] = {}

    def decide(self, now: int, news: Outbox) -> Outbox:
        for message in self.receive(LinkReport, NodeToUe):
            if isinstance(message, LinkReport):
                self._take(message)
            else:
                news.append(message)
        return self.play(now, [*self._feedback(now), *news])

    def links(self, outbox: Outbox) -> dict[int, Link]:
        self._level = next(each.level.ravel() for each in outbox if isinstance(each, Transmit))
        return self.links_at(self._level)

    def on_the_air(self, now: int) -> None:
        if len(self.node):  # or else it was restarted after it had chosen
            self._awaited[now] = Awaited(self.node, self._level, *np.full((2, len(self.node)), np.nan))

    def _take(self, report: LinkReport) -> None:
        if sent := self._awaited.get(report.for_slot.item()):
            column = (sent.node == report.sender.item()) & (sent.level > 0)
            sent.rate_bps[column], sent.cycles[column] = report.rate_bps.item(), report.cycles.item()

    def _feedback(self, now: int) -> Outbox:
        """A slot's feedback waits for all its reports. If some never come, what is known of it goes without them."""
        feedback: Outbox = []
        for slot, sent in list(self._awaited.items()):
            used = sent.level > 0
            missing = np.isnan(sent.rate_bps[used])
            if missing.any() and now - slot <= REPORT_SLOTS + self.settings.queue_slots:
                continue
            del self._awaited[slot]
            if missing.any() and missing.all():
                continue
            quality = self.settings.sinr(sent.rate_bps) / (np.maximum(sent.level, 1) * self.settings.level_w)
            fields = slot, sent.level[:, None], quality[:, None], sent.cycles[used].sum()
            feedback.append(Feedback(self.own(), self.own(), *(np.array([field]) for field in fields)))
        return feedback


class GroupingNodeStation(NodeStation):
    Settings = GroupingStationSettings

    def __init__(self, settings: GroupingStationSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._rates_bps: dict[int, Array] = {}  # of the slots whose work the role may still hold

    def serve(self, now: int, rate_bps: Array) -> Outbox:
        settings, ue = self.settings, np.arange(len(rate_bps))
        self._rates_bps[now] = rate_bps
        # A node cannot tell a UE's column or power, so each arrival is of its first column, at one level.
        arrival = Arrival(
            sender=ue,
            receiver=self.own(len(ue)),
            for_slot=np.full(len(ue), now),
            link=ue * settings.candidates,
            level=np.ones(len(ue), np.uint8),
            level_w=np.full(len(ue), settings.level_w),
            bits=rate_bps * settings.end.transmit_s,
            quality=settings.sinr(rate_bps) / settings.level_w,
        )
        outbox = self.play(now, [arrival.where(rate_bps > 0), *self.receive(UeToNode)])
        nothing = np.zeros(len(ue))
        self.send(now, LinkReport(arrival.receiver, ue, arrival.for_slot, nothing, nothing).where(rate_bps == 0))
        for report in [each for each in outbox if isinstance(each, Report)]:
            self._pass_on(now, report)
        self._rates_bps = {slot: rates for slot, rates in self._rates_bps.items() if now - slot <= settings.queue_slots}
        return outbox

    def _pass_on(self, now: int, report: Report) -> None:
        report = report.where(np.isin(report.for_slot, [*self._rates_bps]))
        rate_bps = np.array([self._rates_bps[slot][ue] for slot, ue in zip(report.for_slot, report.receiver)])
        self.send(now, LinkReport(report.sender, report.receiver, report.for_slot, rate_bps, report.cycles))

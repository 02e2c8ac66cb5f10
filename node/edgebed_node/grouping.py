"""A node in the grouping job: it admits the work that arrives, computes it, and reports to each UE."""

from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival, Computed, Load, Report
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.roles import Members, Role
from edgebed_core.scenario.base import Section
from edgebed_node.queues import Queues


class NodeSettings(Section):
    cycles_per_bit: float
    slot_bits: float | None  # what it computes in a slot; None is elastic
    max_slots: int  # of waiting work


class ElasticNode(Role):
    """It computes whatever arrives within the slot (Li et al., section 3.3)."""

    Settings = NodeSettings

    def step(self, now: int, inbox: Inbox) -> Outbox:
        return [self.report(inbox[Arrival], inbox[Arrival].bits)] if Arrival in inbox else []

    def report(self, arrival: Arrival, computed_bits: Array) -> Report:
        cycles = computed_bits * self.settings.cycles_per_bit  # Eq. 5
        return Report(arrival.receiver, arrival.sender, arrival.for_slot, arrival.link, arrival.quality, cycles)


class QueueingNode(ElasticNode):
    """It has a fixed capacity behind a bounded queue (Eq. 28, 29), and reports when the work is done."""

    def __init__(self, settings: NodeSettings, members: Members) -> None:
        super().__init__(settings, members)
        assert settings.slot_bits
        self._queues = Queues(len(self.entities), settings.slot_bits, settings.max_slots)

    def step(self, now: int, inbox: Inbox) -> Outbox:
        arrival = inbox.get(Arrival) or Arrival.empty()
        received, dropped = self._queues.admit(arrival, self.rows(arrival))
        work, spent_bits = self._queues.compute()
        busy, done = spent_bits > 0, work.left_bits == 0
        cycles = spent_bits * self.settings.cycles_per_bit
        computed = self._queues.totals(work.queue, spent_bits)
        return [
            self.report(work.arrival, work.admitted_bits).where(done),
            Computed(work.arrival.receiver, work.arrival.sender, work.arrival.link, cycles).where(busy),
            Load(self.entities, self.entities, received, computed, dropped, self._queues.backlog()),
        ]

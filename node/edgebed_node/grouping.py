"""A node in the grouping job: it admits the work that arrives, computes it, and reports to each UE."""

from collections.abc import Mapping

from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival, Computed, Load, Report
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.notes import Mailbox
from edgebed_core.roles import Members, Role
from edgebed_core.states import Keeper
from edgebed_node.queues import Queues
from edgebed_node.stream_policies import NodeSettings, make_policy


class ElasticNode(Role):
    """It computes whatever it admits within the slot (Li et al., section 3.3)."""

    Settings = NodeSettings

    def __init__(self, settings: NodeSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._mailbox = Mailbox(self)
        self.policy = make_policy(self, self._mailbox.neighbours)

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if letters := self._mailbox.open(inbox):
            self.policy.receive(now, letters)
        arrival = inbox.get(Arrival) or Arrival.empty()
        outbox = self.compute(now, arrival, self.policy.admit(now, arrival))
        return outbox + self._mailbox.seal(now, self.policy.send(now))

    def compute(self, now: int, arrival: Arrival, wanted_bits: Array) -> Outbox:
        return [self.report(arrival, wanted_bits)]

    def report(self, arrival: Arrival, computed_bits: Array) -> Report:
        cycles = computed_bits * self.settings.cycles_per_bit  # Eq. 5
        return Report(arrival.receiver, arrival.sender, arrival.for_slot, arrival.link, arrival.quality, cycles)

    def keepers(self) -> Mapping[str, Keeper]:
        return self.policy.keepers()

    def close(self) -> None:
        self.policy.close()


class QueueingNode(ElasticNode):
    """It has a fixed capacity behind a bounded queue (Eq. 28, 29), and reports when the work is done."""

    def __init__(self, settings: NodeSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._queues = Queues(len(self.entities), settings.slot_bits, settings.max_slots)

    def compute(self, now: int, arrival: Arrival, wanted_bits: Array) -> Outbox:
        queues, rows = self._queues, self.rows(arrival)
        received, admitted = queues.totals(rows, arrival.bits), queues.admit(now, arrival, rows, wanted_bits)
        spent_bits = self.policy.schedule(now, queues.waiting) if self.policy.schedules else queues.first_in_first_out()
        held = queues.spend(spent_bits)
        cycles = spent_bits * self.settings.cycles_per_bit
        computed, dropped = queues.totals(held.queue, spent_bits), queues.totals(rows, arrival.bits - admitted)
        return [
            self.report(held.arrival, held.admitted_bits).where(held.left_bits == 0),
            Computed(held.arrival.receiver, held.arrival.sender, held.arrival.link, cycles).where(spent_bits > 0),
            Load(self.entities, self.entities, received, computed, dropped, queues.backlog()),
        ]

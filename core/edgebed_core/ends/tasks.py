"""The tasks job's stations: a UE's offers become bounded transmissions."""

from edgebed_core.arrays import Array
from edgebed_core.ends.base import Link
from edgebed_core.ends.station import NodeStation
from edgebed_core.ends.ue_station import UeStation
from edgebed_core.grouping.messages import Transmit
from edgebed_core.messages import Outbox
from edgebed_core.notes import NodeToUe, UeToNode
from edgebed_core.tasks.messages import ON_GROUP, Offer


class TaskUeStation(UeStation):
    def decide(self, now: int, news: Outbox) -> Outbox:
        return self.play(now, [*news, *self.receive(NodeToUe)])

    def links(self, outbox: Outbox) -> dict[int, Link]:
        """Each link of a group may have to carry all that the group has to send."""
        offer = next((each for each in outbox if isinstance(each, Offer)), Offer.empty())
        links = {}
        for column in set(offer.link.tolist()) - {ON_GROUP}:
            own = offer.where(offer.link == column)
            links[self.node.item(column)] = Link(own.power_w.item(0), own.left_bits.sum().item())
        group_bits = offer.left_bits[offer.link == ON_GROUP].sum().item()
        for transmit in [each for each in outbox if isinstance(each, Transmit) and len(each)]:
            links |= self.links_at(transmit.level, group_bits)
        return links


class TaskNodeStation(NodeStation):
    def serve(self, now: int, rate_bps: Array) -> Outbox:
        return self.play(now, self.receive(UeToNode))

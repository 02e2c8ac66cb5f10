"""The `udp` backend, which works over any link that has an IP address."""

from edgebed_core.ends.base import RadioEnds
from edgebed_core.ends.udp_node import UdpNode
from edgebed_core.ends.udp_ue import UdpUe


class Udp(RadioEnds):
    ue = UdpUe
    node = UdpNode

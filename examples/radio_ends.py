"""A radio in two ends of your own: edgebed run paper-grouping --set channel.backend=examples/radio_ends.py:Ranked

It keeps UDP's datagrams, and changes what a scan finds: the nodes that answer, in the order that
channel.options.order gives. A real one might ask its modem for signal strengths here.
"""

import edgebed


class RankingUe(edgebed.Udp.ue):
    def scan(self, addresses):
        order = self.settings.options.get("order", sorted(addresses))
        answering = super().scan(addresses)
        return [node for node in order if node in answering]


class Ranked(edgebed.RadioEnds):
    ue = RankingUe
    node = edgebed.Udp.node

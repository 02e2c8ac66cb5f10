"""Radios in two ends, and the code that goes with them, as users might write them."""

import json
import threading
import time
from collections import defaultdict

import edgebed

AIR, NOTES = defaultdict(dict), defaultdict(list)  # shared by the ends, so they work inline only


class PaperUe(edgebed.UeEnd):
    """It takes no time and loses nothing."""

    def scan(self, addresses):
        return sorted(addresses)

    def transmit(self, slot, links):
        for node in links:
            AIR[slot, node][self.settings.index] = self.settings.keys[node]

    def send(self, peer, note):
        NOTES["node", self.settings.keys[peer]].append(note)

    def receive(self):
        return [(peer, note) for peer, key in self.settings.keys.items() for note in NOTES.pop(("ue", key), [])]


class PaperNode(edgebed.NodeEnd):
    """Node n shares options.megabits[n] equally among its users."""

    def measure(self, slot, start_s):
        for thread in threading.enumerate():
            if thread.name == "radio":  # on a busy machine, a UE may not have sent yet
                thread.join()
        options, keys = self.settings.options, self.settings.keys
        users = [ue for ue, key in AIR.pop((slot, self.settings.index), {}).items() if key == keys[ue]]
        self.slot, bps = slot, 1e6 * options.get("megabits", [1] * 9)[self.settings.index]
        if slot in options.get("unknown_in", ()):
            bps = float("nan")
        return {ue: bps / len(users) for ue in users}

    def send(self, peer, note):
        if getattr(self, "slot", None) not in self.settings.options.get("mute_in", {}).get(
            str(self.settings.index), ()
        ):
            NOTES["ue", self.settings.keys[peer]].append(note)

    def receive(self):
        return [(peer, note) for peer, key in self.settings.keys.items() for note in NOTES.pop(("node", key), [])]


class Paper(edgebed.RadioEnds):
    ue, node = PaperUe, PaperNode


class Imagining(edgebed.RadioEnds):
    ue = PaperUe

    class node(PaperNode):
        def measure(self, slot, start_s):
            return {0: 1e6}


class Breaking(edgebed.RadioEnds):
    node = PaperNode

    class ue(PaperUe):
        def transmit(self, slot, links):
            raise OSError("the antenna fell off")


class Unreachable(edgebed.RadioEnds):
    node = PaperNode

    class ue(PaperUe):
        def scan(self, addresses):
            return []


class Dawdling(edgebed.RadioEnds):
    """Node 0 answers the channel late in slot 3, and UE 0 in slot 6."""

    class ue(edgebed.Udp.ue):
        calls = 0

        def receive(self):
            self.calls += 1
            time.sleep(0.35 if (self.settings.index, self.calls) == (0, 7) else 0)
            return super().receive()

    class node(edgebed.Udp.node):
        def measure(self, slot, start_s):
            time.sleep(0.35 if (self.settings.index, slot) == (0, 3) else 0)
            return super().measure(slot, start_s)


class Ahead(edgebed.RadioEnds):
    """UE 1's clock is 1,000 s ahead. For the process engine only."""

    node = edgebed.Udp.node

    class ue(edgebed.Udp.ue):
        def __init__(self, settings):
            super().__init__(settings)
            time.time = lambda true_time=time.time: true_time() + 1000 * settings.index


class Lossy(edgebed.RadioEnds):
    """Every third datagram is lost on its way to a node, and every tenth piece after its receipt has gone."""

    ue = edgebed.Udp.ue

    class node(edgebed.Udp.node):
        datagrams = pieces = 0

        def _take(self, arrival):
            self.datagrams += 1
            if self.datagrams % 3:
                super()._take(arrival)

        def collect(self):
            numbered = list(enumerate(super().collect(), self.pieces + 1))
            self.pieces += len(numbered)
            return [piece for number, piece in numbered if number % 10]


class Spoiling(edgebed.RadioEnds):
    """A node gets zeros for the second half of each piece."""

    ue = edgebed.Udp.ue

    class node(edgebed.Udp.node):
        def collect(self):
            return [(ue, data[:580].ljust(len(data), b"\0"), time_s) for ue, data, time_s in super().collect()]


def note_power(ue, power_w):
    with open(f"power-{ue}.jsonl", "a") as file:
        print(json.dumps(power_w), file=file)

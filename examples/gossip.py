"""A learner that gossips: it tells nearby UEs which nodes it uses, and avoids those that they use.

edgebed run paper-grouping --set grouping.learner=examples/gossip.py:Gossip \\
    --set messages.bytes_per_slot=1 --set messages.neighbour_range_m=200
"""

import struct


class Gossip:
    def __init__(self, game, rng):
        self.game, self.rng = game, rng
        self.group, self.theirs = [], {}  # the nodes that it uses, and those that each neighbour last named

    def receive(self, sender, data):
        if sender.startswith("ue"):
            self.theirs[sender] = [node for (node,) in struct.iter_unpack("<H", data)]

    def act(self, slot, candidates):
        size = min(len(candidates), self.game.sizes[0])
        legal = len(self.group) == size and set(self.group) <= set(candidates)
        if not legal or self.rng.random() < 0.05:  # UEs that all react at once chase each other
            taken = [node for name in self.game.neighbours for node in self.theirs.get(name, ())]
            self.group = sorted(candidates, key=lambda node: -candidates[node] / 30 ** taken.count(node))[:size]
        return dict.fromkeys(self.group, self.game.power_levels // size)

    def learn(self, feedback):
        pass

    def send(self, slot):
        note = struct.pack(f"<{len(self.group)}H", *self.group)
        if slot % 10 == 9 and len(note) <= 10 * self.game.bytes_per_slot:  # what ten slots have saved up
            return {name: note for name in self.game.neighbours if name.startswith("ue")}

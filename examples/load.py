"""A node that announces its load, and a learner that listens.

edgebed run paper-grouping --set messages.bytes_per_slot=1 \\
    --set node.policy=examples/load.py:Announcer --set grouping.learner=examples/load.py:Listener
"""


class Announcer:
    def __init__(self, settings, rng):
        self.settings, self.users = settings, set()

    def hear(self, slot, links):
        self.users = {f"ue-{link.ue}" for link in links if link.power_w > 0}
        self.settings.log(users=len(self.users))

    def send(self, slot):
        """One byte to each UE that has this node as a candidate: how many others use it."""
        ues = [name for name in self.settings.neighbours if name.startswith("ue")]
        return {name: bytes([min(255, len(self.users - {name}))]) for name in ues}


class Listener:
    def __init__(self, game, rng):
        self.game, self.rng, self.others = game, rng, {}

    def receive(self, sender, data):
        if self.rng.random() < 0.1:  # UEs that all react at once chase each other
            self.others[sender] = data[0]

    def act(self, slot, candidates):
        ranked = sorted(candidates, key=lambda node: -candidates[node] / 30 ** self.others.get(f"node-{node}", 0))
        group = ranked[: self.game.sizes[0]]
        return dict.fromkeys(group, self.game.power_levels // len(group))

    def learn(self, feedback):
        pass

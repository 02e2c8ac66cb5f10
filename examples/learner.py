"""A learner of your own: edgebed run --set grouping.learner=examples/learner.py:Greedy"""


class Greedy:
    """Split the power evenly over the nodes that have lately been best."""

    def __init__(self, game, rng):
        self.game, self.rng = game, rng
        self.worth = {}  # node: the running mean of what a link to it yields

    def act(self, slot, candidates):
        group = sorted(candidates, key=lambda node: -self.worth.get(node, 0))[: self.game.sizes[-1]]
        return {node: self.game.power_levels // len(group) for node in group}

    def learn(self, feedback):
        if self.rng.random() < 0.5:  # UEs that all react at once chase each other
            for (node, _band), quality in feedback.quality.items():
                seen = self.game.link_utility(quality, self.game.max_power_w / 2)
                self.worth[node] = 0.95 * self.worth.get(node, seen) + 0.05 * seen

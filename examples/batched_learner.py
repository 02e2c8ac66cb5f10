"""A learner that decides for many UEs at once: edgebed run --set grouping.learner=examples/batched_learner.py:Smooth"""

import numpy as np

import edgebed


class Smooth(edgebed.BatchedLearner):
    """Now and then, take the best strategy for a running mean of what each link yields at each power."""

    def __init__(self, game, seeds, ues):
        super().__init__(game, seeds, ues)
        self.planner = edgebed.Planner(game)
        self.coins = edgebed.Draws(self.streams, ())
        self.values = np.zeros((*self.level.shape, game.power_levels + 1))  # [entity, candidate, band, level]

    def link_state(self):
        return [self.values]

    def learn(self, seen):
        error = self.game.link_values(seen.quality) - self.values[seen.rows]
        self.values[seen.rows] += 0.05 * np.where(np.isnan(error), 0, error)

    def choose(self, slot, awake):
        # UEs that all react at once chase each other, but one whose group has lost a node must move.
        rows = np.flatnonzero(self.adrift | (self.coins.next() < 0.3))
        level = self.level.copy()
        level[rows] = self.planner.best(self.values[rows], self.usable[rows])
        return level

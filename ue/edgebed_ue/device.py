"""The grouping side of a UE: ticks in, transmissions out."""

from collections.abc import Callable

import numpy as np

from edgebed_core.arrays import ALL, Array
from edgebed_core.wire.messages import Feedback, Tick
from edgebed_ue.learners.base import Learner, Observation


class Device:
    """Turns reported rates into what a learner needs. It is all that stands between the two."""

    def __init__(self, make_learner: Callable[[], Learner]) -> None:
        self._make_learner = make_learner
        self._start()

    def _start(self) -> None:
        self.learner = self._make_learner()
        self._shape = (-1, *self.learner.level.shape[1:])
        self._since = np.zeros(self.learner.node.shape, np.int64)  # the slot from which a column has had its node

    def step(self, tick: Tick) -> Array:
        """Learn from what has arrived and return `level[entity, candidate, band]` for this slot."""
        if tick.restart:
            self._start()
        learner = self.learner
        for feedback in tick.feedback:
            learner.learn(self._observe(feedback, tick.slot))
        if tick.scan is not None:
            changed = learner.rescan(*(array.reshape(self._since.shape) for array in tick.scan))
            self._since[changed] = tick.slot
        return learner.act(tick.slot)

    def _observe(self, feedback: Feedback, now: int) -> Observation:
        game = self.learner.game
        rows = ALL if feedback.rows is None else feedback.rows
        level, rate_bps = feedback.level, feedback.rate_bps
        if level.ndim == 1:  # as they come off the wire
            level, rate_bps = level.reshape(self._shape), rate_bps.reshape(self._shape)
        quality = game.quality(rate_bps, level)
        utility = game.utility(feedback.cycles, game.energy_j(level))
        if feedback.slot is not None:
            # Late feedback says nothing about a column that has since been given to another node.
            stale = feedback.slot[:, None] < self._since[rows]
            if stale.any():
                quality[stale] = np.nan
                utility[(stale & level.any(2)).any(1)] = np.nan
        slot = np.full(len(level), now - 1) if feedback.slot is None else feedback.slot
        return Observation(rows, slot, level, quality, utility)

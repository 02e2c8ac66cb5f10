"""What a batch of UEs knows of its links: the candidates, and the rate to expect of each."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.messages import Feedback
from edgebed_core.messages import Scan

NEWEST = 0.2  # the weight of the latest feedback
DRIFT = 0.005  # in each slot, toward the rate without interference; so a link that was given up is tried again


class Links:
    """Arrays are `[entity, candidate]`."""

    def __init__(self, game: Game, ues: Array) -> None:
        self._game = game
        self.band = ues % game.bands  # on which each sends its placed parts
        self.node = np.full((len(ues), game.candidates), -1)
        self.rate_bps, self._clear_bps = np.zeros((2, *self.node.shape))
        self._since = np.zeros(self.node.shape, np.int64)  # the slot from which a column has had its node

    def _rate_bps(self, quality: Array) -> Array:
        return self._game.link.rate_bps(quality * self._game.max_power_w)

    def rescan(self, now: int, rows: Array, scan: Scan) -> None:
        new = scan.node != self.node[rows]
        self.node[rows], self._clear_bps[rows] = scan.node, self._rate_bps(scan.mean_gain / self._game.noise_w)
        self.rate_bps[rows] = np.where(new, self._clear_bps[rows], self.rate_bps[rows])
        self._since[rows] = np.where(new, now, self._since[rows])

    def learn(self, rows: Array, feedback: Feedback) -> None:
        """Of several feedbacks that reach a UE together, only the last counts."""
        measured_bps = self._rate_bps(feedback.quality[np.arange(len(rows)), :, self.band[rows]])
        known = (measured_bps >= 0) & (feedback.for_slot[:, None] >= self._since[rows])
        before = self.rate_bps[rows]
        self.rate_bps[rows] = np.where(known, before + NEWEST * (measured_bps - before), before)

    def drift(self) -> None:
        self.rate_bps += DRIFT * (self._clear_bps - self.rate_bps)

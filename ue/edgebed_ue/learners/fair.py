"""A learner that starves nobody: `fictitious`, less the prices that `pricing` nodes send it.

Together they climb the alpha-fair sum of the UEs' mean utilities, whose gradient gives each UE the
weight `utility ** -alpha`. Alpha is `grouping.fairness`: 0 seeks the best total, and 1 proportional fairness.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.prices import NUMBERS, to_bytes
from edgebed_core.notes import Letter, period
from edgebed_ue.learners.base import Observation
from edgebed_ue.learners.fictitious import COURTEOUS, Fictitious, charged

UTILITY_STEP = 0.01  # of the running mean from which the weight comes
POOREST = 0.02  # in bit/s/Hz: a UE that earns less, or loses, is weighed as if it earned this
TELLING = 10  # slots between two weights, if the allowance pays for that


class Fair(Fictitious):
    def __init__(self, game: Game, seeds: Sequence[int], ues: Sequence[int]) -> None:
        super().__init__(game, seeds, ues)
        self._price = np.zeros((*self.level.shape, game.power_levels + 1))  # in utility
        self._priced = np.zeros(self.node.shape, bool)
        self._utility, self._feedbacks = np.zeros((2, len(seeds)))
        # Under reuse most of the harm is done at other nodes, which a price cannot see. So it asks for none.
        affordable = None if game.reuse else period(1, game.bytes_per_slot)
        self._period = affordable and max(affordable, TELLING)

    def link_state(self) -> list[Array]:
        return [*super().link_state(), self._price, self._priced]

    def learn(self, seen: Observation) -> None:
        super().learn(seen)
        seen = seen.with_utility(self.entities)
        rows = seen.rows
        self._feedbacks[rows] += 1
        step = np.maximum(1 / self._feedbacks[rows], UTILITY_STEP)
        self._utility[rows] += step * (seen.utility - self._utility[rows])

    def receive(self, letters: Iterable[Letter]) -> None:
        size = self.game.bands * self.game.power_levels
        prices = [
            (row, name[5:], data) for row, name, data in letters if name.startswith("node-") and len(data) == size
        ]
        if not prices:
            return
        rows, nodes, data = zip(*prices)
        letter, column = np.nonzero(self.node[list(rows)] == np.array(nodes, int)[:, None])
        efficiency = NUMBERS[np.frombuffer(b"".join(data), np.uint8)].reshape(len(rows), self.game.bands, -1)
        entity = np.array(rows)[letter]
        self._price[entity, column, :, 1:] = self.game.rate_worth * efficiency[letter]
        self._priced[entity, column] = True

    def respond(self, rows: Array, values: Array) -> Array:
        """With no price at all it is `fictitious`. A link that lacks one is charged as `courteous` would."""
        priced, guess = self._priced[rows], charged(values, self.forecast.alone[rows], COURTEOUS.charge)
        level = self.plan(rows, np.where(priced[:, :, None, None], values - self._price[rows], guess))
        selfish = ~priced.any(axis=1)
        if selfish.any():
            level[selfish] = super().respond(rows[selfish], values[selfish])
        return level

    def send(self, slot: int) -> Iterator[Letter]:
        if not self._period or (slot + 1) % self._period:
            return
        efficiency = self._utility / (self.game.rate_worth or 1.0)
        weights = to_bytes(np.maximum(efficiency, POOREST) ** -self.game.fairness).clip(min=1)
        for entity, (nodes, weight) in enumerate(zip(self.node.tolist(), weights.tolist())):
            yield from ((entity, f"node-{node}", bytes([weight])) for node in nodes if node >= 0)

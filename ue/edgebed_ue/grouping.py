"""A UE in the grouping job: it learns from its feedback, and picks its group."""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np

from edgebed_core.arrays import Array, Rows
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.messages import Inbox, Outbox, Scan
from edgebed_core.notes import Mailbox
from edgebed_core.roles import Members, Role
from edgebed_core.states import Keeper, keeps_state
from edgebed_ue.learners import make_learner
from edgebed_ue.learners.base import Learner, Observation


class GroupingUe(Role):
    Settings = Game

    def __init__(self, settings: Game, members: Members) -> None:
        super().__init__(settings, members)
        self.ues = (self.entities // members.runs).tolist()
        self.learner = self.make_learner()
        self._mailbox, self.logged = Mailbox(self, self.learner.neighbours), self.learner.logged
        self._since = np.zeros(self.learner.node.shape, np.int64)  # the slot from which a column has had its node
        self._last_scan = 0

    def make_learner(self) -> Learner:
        return make_learner(self.settings, self.members.seeds, self.ues)

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if letters := self._mailbox.open(inbox):
            self.learner.receive(letters)
        if Feedback in inbox:
            for rows, feedback in self._oldest_first(inbox[Feedback]):
                self.learner.learn(self._observe(rows, feedback))
        if Scan in inbox:
            self._rescan(now, inbox[Scan])
        transmit = Transmit(self.entities, self.entities, self.learner.act(now))
        return [transmit, *self._mailbox.seal(now, self.learner.send(now))]

    def keepers(self) -> Mapping[str, Keeper]:
        return {"grouping": cast(Keeper, self.learner)} if keeps_state(self.learner) else {}

    def close(self) -> None:
        self.learner.close()

    def _rescan(self, now: int, scan: Scan) -> None:
        node, mean_gain, rows = self.learner.node.copy(), self.learner.mean_gain.copy(), self.rows(scan)
        node[rows], mean_gain[rows] = scan.node, scan.mean_gain
        self._since[self.learner.rescan(node, mean_gain)] = self._last_scan = now

    def _oldest_first(self, feedback: Feedback) -> Iterator[tuple[Rows, Feedback]]:
        """Each entity's oldest feedback, then its second oldest, and so on."""
        if feedback.receiver.tobytes() == self.entities.tobytes():  # one for each, in order
            yield slice(None), feedback
            return
        feedback = feedback.take(np.lexsort((feedback.for_slot, feedback.receiver)))
        rows = self.rows(feedback)
        turn = np.arange(len(rows)) - rows.searchsorted(rows)
        for each in range(turn.max() + 1):
            yield rows[turn == each], feedback.where(turn == each)

    def energy_j(self, rows: Rows, level: Array) -> Array:
        return self.learner.game.energy_j(level)

    def _observe(self, rows: Rows, feedback: Feedback) -> Observation:
        quality = feedback.quality
        utility = self.learner.game.utility(feedback.cycles, self.energy_j(rows, feedback.level))
        if np.count_nonzero(feedback.for_slot < self._last_scan):
            # Late feedback says nothing about a column that has since been given to another node.
            stale = feedback.for_slot[:, None] < self._since[rows]
            quality = np.where(stale[:, :, None], np.nan, quality)
            utility = np.where((stale & feedback.level.any(2)).any(1), np.nan, utility)
        return Observation(rows, feedback.for_slot, feedback.level, quality, utility)

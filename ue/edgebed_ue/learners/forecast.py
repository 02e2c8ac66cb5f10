"""What each link is expected to yield at each power level, from feedback that may be late, noisy or partial.

Arrays are `[entity, candidate, band]`, and values have the level after those.
"""

import numpy as np

from edgebed_core.arrays import Array, Rows
from edgebed_core.grouping.game import Game
from edgebed_ue.learners.base import Observation

FORGETTING = 0.7  # the step after n measurements is n to the minus this
SMALLEST_STEP = 0.01
COOLING = 800  # measurements over which the large early step falls away
BLIND_EARLY_STEP = 0.3
PERSISTENCE_STEP = 0.02
TRUST = 0.7  # of a persistent deviation, the share that is forecast; others react to it too
STEP_PER_DB = 2.0  # the least step of a UE whose mean gains change by 1 dB a slot
LARGEST_MOVING_STEP = 0.5
DOUBT = 0.002  # what a link without a pilot gains with each feedback, at first
DOUBT_FADING = 300  # feedbacks after which that has halved
DOUBT_PER_MOVING_STEP = 0.05
SECOND_LOOK = 15  # times the doubt, toward twice a link's value, if scans say nothing of the gains
SECOND_LOOK_FADING = 40  # feedbacks after which that has fallen to 1/e
SILENCE = 20  # feedbacks for which a silent node is shunned, if it is not measured again


class Motion:
    """How fast each entity's mean gains change, judged from its scans."""

    def __init__(self, entities: int) -> None:
        self._change_db, self._changed_at = np.zeros((2, entities))
        self._interval = np.ones(entities)

    def rescan(self, slot: int, before: Array, after: Array, stayed: Array) -> None:
        """Compare the mean gains `[entity, candidate]` of the candidates that stayed."""
        ratio = np.divide(after, before, out=np.ones_like(after), where=stayed & (before > 0) & (after > 0))
        change_db = np.abs(10 * np.log10(ratio)).sum(axis=1) / np.maximum(stayed.sum(axis=1), 1)
        moved = change_db > 0
        self._change_db[moved] = change_db[moved]
        self._interval[moved] = np.maximum(slot - self._changed_at[moved], 1)
        self._changed_at[moved] = slot

    def step(self, slot: int) -> Array:
        """The step that keeps up with each entity. It falls once the scans stop changing."""
        db_per_slot = self._change_db / np.maximum(self._interval, slot - self._changed_at)
        return np.minimum(STEP_PER_DB * db_per_slot, LARGEST_MOVING_STEP)


class Forecast:
    """A link's running mean, drawn toward its latest value as far as deviations from the mean have lately persisted.

    Without pilots, an unused link is drawn toward its value alone by a doubt that grows until it is tried again.
    """

    def __init__(self, game: Game, entities: int, early_step: float) -> None:
        self._game, self._early_step = game, early_step
        links = (entities, game.candidates, game.bands)
        self.mean = np.zeros((*links, game.power_levels + 1))
        self.alone = np.zeros_like(self.mean)  # the values without interference or fading
        self.measurements = np.zeros(links)
        self.shunned_for = np.zeros(links, int)
        self._doubt, self._has_doubts = np.zeros(links), False
        self._blind_feedbacks, self._best_quality = np.zeros((2, entities))
        self._gains_alike = np.zeros(entities, bool)
        self._deviation = np.zeros_like(self.mean)  # of the latest feedback from the mean
        self._latest = np.full(entities, -2)  # its slot
        # Running means over pairs of consecutive deviations, whose ratio is their correlation.
        self._products, self._squares = np.zeros((2, entities))

    def rescan(self, mean_gain: Array, changed: Array) -> None:
        self.alone[:] = self._game.link_values(mean_gain[:, :, None] / self._game.noise_w)
        self._gains_alike = ((mean_gain == mean_gain.max(axis=1, keepdims=True)) | (mean_gain == 0)).all(axis=1)
        new = self.measurements == 0
        self.mean[new] = self.alone[new]
        self._deviation[changed] = self._doubt[changed] = self.shunned_for[changed] = 0

    def learn(self, seen: Observation, has_pilots: Array, moving_step: Array) -> None:
        """`has_pilots` and `moving_step` have a value for each row."""
        rows, heard = seen.rows, seen.quality > 0  # a silent node keeps its mean for a return
        deviation = np.where(heard[..., None], self._game.link_values(seen.quality) - self.mean[rows], 0.0)
        self.measurements[rows] = count = self.measurements[rows] + heard

        # A large early step lets the fading shake UEs out of poor equilibria, as heat does in annealing.
        # Without pilots it is kept smaller, since a link that is left after one bad fade is not seen to recover.
        early_step = np.where(has_pilots, self._early_step, min(self._early_step, BLIND_EARLY_STEP))[:, None, None]
        step = np.maximum(np.maximum(count, 1) ** -FORGETTING, early_step - early_step / COOLING * count)
        step = np.maximum(step, np.maximum(moving_step, SMALLEST_STEP)[:, None, None])
        self.mean[rows] += np.maximum(step, self._doubt[rows])[..., None] * deviation

        if self._has_doubts or not has_pilots.all():
            self._doubt_the_unheard(rows, heard, ~has_pilots, moving_step)
            self._temper_hopes(seen, ~has_pilots & self._gains_alike[rows])
        deviation[count <= 1] = 0  # the mean was only a guess
        self._note_if_latest(seen, deviation)

    def _doubt_the_unheard(self, rows: Rows, heard: Array, blind: Array, moving_step: Array) -> None:
        self._has_doubts = True
        self._blind_feedbacks[rows] += blind
        growth = DOUBT / (1 + self._blind_feedbacks[rows] / DOUBT_FADING) + DOUBT_PER_MOVING_STEP * moving_step
        doubt = self._doubt[rows]
        self._doubt[rows] = np.where(heard, 0.0, doubt + np.where(blind, growth, 0.0)[:, None, None] * (1 - doubt))

    def _temper_hopes(self, seen: Observation, uninformed: Array) -> None:
        """A real link's scan gives every candidate one hopeful gain. Then no link is held to beat the best one seen."""
        if not uninformed.any():
            return
        rows = np.arange(len(self.mean))[seen.rows][uninformed]
        best = np.maximum(self._best_quality[rows], np.nan_to_num(seen.quality[uninformed]).max(axis=(1, 2)))
        self._best_quality[rows] = best
        tried = self.measurements[rows][..., None] > 0
        self.alone[rows] = np.where(tried, self._game.link_values(best[:, None, None]), self.alone[rows])

    def _note_if_latest(self, seen: Observation, deviation: Array) -> None:
        rows = seen.rows
        gap = seen.slot - self._latest[rows]
        now, before = deviation[..., 1], self._deviation[rows, :, :, 1]
        step = np.where(gap == 1, PERSISTENCE_STEP, 0.0)
        self._products[rows] += step * ((now * before).sum(axis=(1, 2)) - self._products[rows])
        self._squares[rows] += step * ((now * now + before * before).sum(axis=(1, 2)) - self._squares[rows])

        latest = (gap > 0)[:, None, None]
        shunned_for = np.where(np.isnan(seen.quality), self.shunned_for[rows] - 1, 0)
        shunned_for[seen.quality == 0] = SILENCE
        self.shunned_for[rows] = np.where(latest, shunned_for, self.shunned_for[rows])
        self._deviation[rows] = np.where(latest[..., None], deviation, self._deviation[rows])
        self._latest[rows] = np.maximum(seen.slot, self._latest[rows])

    def persistence(self) -> Array:
        """The correlation of each entity's deviations from one slot to the next, or 0 if it is negative."""
        return np.maximum(2 * self._products / (self._squares + 1e-300), 0)

    def values(self, slot: int, rows: Array, persistence: Array) -> Array:
        """The forecast for `slot`, as `[row, candidate, band, level]`."""
        trust = TRUST * persistence ** (slot - self._latest[rows])
        values = self.mean[rows] + trust[:, None, None, None] * self._deviation[rows]
        if self._has_doubts:
            values += self._doubt[rows][..., None] * np.maximum(self.alone[rows] - values, 0)
            values += self._second_look(rows, values)
        return values

    def _second_look(self, rows: Array, values: Array) -> Array:
        """UEs that know no gains all try links at once, so an early measurement may be of a link that was shared."""
        early = self._gains_alike[rows] * np.exp(-self._blind_feedbacks[rows] / SECOND_LOOK_FADING)
        hope = np.minimum(SECOND_LOOK * self._doubt[rows], 1) * early[:, None, None]
        return hope[..., None] * np.maximum(np.minimum(self.alone[rows], 2 * values) - values, 0)

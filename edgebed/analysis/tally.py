"""The grouping figures of a batch of runs, kept up block by block in constant memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgebed.jobs.grouping.oracle import Oracle
from edgebed_channel.slots.rows import Block
from edgebed_core.arrays import Array, running_sum
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.planner import Planner, worth
from edgebed_core.scenario import Scenario

POINTS = 250  # on a learning curve
_SUMS = ("utility", "oracle", "cycles", "energy_j", "known", "present", "played")


def finite(value: Any) -> Any:
    """A number or array for JSON, with None for NaN."""
    if np.ndim(value):
        return [finite(each) for each in value]
    return float(value) if np.isfinite(value) else None


def on_air_nodes(block: Block, ues: int) -> Array:
    off_air = block.mask("off_air", ues).repeat(block.node.shape[1] // ues, 1)[:, :, None]
    return np.where(off_air | np.isnan(block.gain).any(3), -1, block.node)


def best_fixed(planner: Planner, values: Array, usable: Array) -> Array:
    """What each entity's best single strategy earns under `values[entity, candidate, band, level]`."""
    return worth(values, planner.best(values, usable))


def _settling_slots(slots: Array, total: Array) -> int | None:
    """The first slot from which five points of the curve average within 3% of its last fifth."""
    if len(slots) < 10:
        return None
    slots, total, tail = np.append(0, slots), np.append(0, total), len(slots) // 5
    final = (total[-1] - total[-1 - tail]) / (slots[-1] - slots[-1 - tail])
    reached = (total[5:] - total[:-5]) / (slots[5:] - slots[:-5]) >= final - 0.03 * abs(final)
    return int(slots[reached.argmax()]) if reached.any() else None


class Tally:
    """Every sum runs slot by slot, so that no figure depends on where blocks end or which seeds share a batch."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], true_gains: bool) -> None:
        self._scenario, self._runs, self._ues = scenario, len(seeds), scenario.network.ues
        self._game = game = Game.of(scenario)
        self._planner = Planner(game)
        self._oracle = Oracle(scenario, seeds) if true_gains else None
        self._stride = -(-scenario.slots // POINTS)
        entities = self._ues * self._runs
        self._sums = np.zeros((len(_SUMS), entities))
        self._values = np.zeros((entities, game.candidates, game.bands, game.power_levels + 1))
        self._usable = np.zeros((entities, game.candidates), bool)
        self._bits = np.zeros((4, (scenario.network.nodes + 1) * self._runs))
        self._points: list[Array] = []  # [(slots, utility, oracle, known, regret), run], cumulative
        self.slots = 0

    def add(self, block: Block) -> Array | float:
        """Take in the next block. Returns the oracle's utility `[slot, entity]`."""
        game = self._game
        oracle = self._oracle.play(on_air_nodes(block, self._ues), block.gain)[1] if self._oracle else np.nan
        energy_j = game.energy_j(block.level)
        utility = game.utility(block.cycles, energy_j)
        known = ~np.isnan(utility)
        on_air = block.level.reshape(*known.shape, -1).any(2)
        # Regret (Eq. 21) compares strategies on the same measured qualities.
        quality = game.quality(block.rate_bps, block.level)
        counted = on_air & known & ~np.isnan(quality.reshape(*known.shape, -1).sum(2))
        quality[~counted] = 0
        played = game.link_utility(quality, game.power_w.take(block.level)).reshape(*known.shape, -1).sum(2)
        values = game.link_values(quality)
        if not counted.all():
            values *= counted[:, :, None, None, None]

        columns = (utility, np.nan_to_num(oracle), block.cycles, energy_j, 1.0, on_air, played * counted)
        sums = np.stack([np.where(known, column, 0.0) for column in columns], 1)
        sums[0] += self._sums
        values[0] += self._values
        self._sums, self._values = running_sum(sums)[-1].copy(), running_sum(values)[-1].copy()
        usable = np.logical_or.accumulate(block.node >= 0) | self._usable
        self._usable, self.slots = usable[-1].copy(), self.slots + len(block.slots)
        if len(ends := np.flatnonzero((block.slots + 1) % self._stride == 0)):
            self._points += list(self._measure(block.slots[ends] + 1, sums[ends], values[ends], usable[ends]))
        if block.rows[0].queues is not None:
            bits = np.array([row.queues for row in block.rows]).transpose(0, 2, 1).copy()
            bits[0, :3] += self._bits[:3]
            self._bits = np.concatenate([running_sum(bits[:, :3])[-1], bits[-1, 3:]])
        return oracle

    def _by_run(self, values: Array) -> Array:
        """`[..., entity]` to `[..., run, ue]`, laid out so that sums over UEs have one order."""
        return values.reshape(*values.shape[:-1], -1, self._runs).swapaxes(-1, -2).copy()

    def _measure(self, slots: Array, sums: Array, values: Array, usable: Array) -> Array:
        flat = values.reshape(-1, *values.shape[2:])
        best = best_fixed(self._planner, flat, usable.reshape(-1, usable.shape[2])).reshape(len(slots), -1)
        regret = (best - sums[:, 6]) / slots[:, None] / self._ues
        totals = self._by_run(np.stack([sums[:, 0], sums[:, 1], sums[:, 4], regret], 1)).sum(3)
        return np.concatenate([np.broadcast_to(slots[:, None, None], (len(slots), 1, self._runs)), totals], 1)

    def results(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """For each run, its figures and its curves."""
        points = self._points
        if self.slots % self._stride:
            points = [
                *points,
                *self._measure(np.array([self.slots]), self._sums[None], self._values[None], self._usable[None]),
            ]
        curves = np.reshape(points, (-1, 5, self._runs))
        with np.errstate(divide="ignore", invalid="ignore"):
            return [
                (self._figures(run, curves[:, :, run].T), self._curves(curves[:, :, run].T))
                for run in range(self._runs)
            ]

    def _curves(self, points: Array) -> dict[str, Any]:
        utility, oracle, known = np.diff(points[1:4], prepend=0)
        return {
            "slot": points[0].astype(int).tolist(),
            "utility": finite(utility / known * self._ues),
            "oracle": finite(oracle / known * self._ues) if self._oracle else None,
            "regret": finite(points[4]),
        }

    def _figures(self, run: int, points: Array) -> dict[str, Any]:
        sums = dict(zip(_SUMS, self._by_run(self._sums)[:, run]))
        measured, present = sums["known"] > 0, sums["present"] > 0

        def a_slot(name: str) -> float | None:
            return finite((sums[name] / sums["known"])[measured].sum()) if measured.any() else None

        def fairness(name: str) -> dict[str, float | None]:
            each = (sums[name] / sums["present"])[present]
            jain = each.sum() ** 2 / (len(each) * (each * each).sum())
            return {"jain_index": finite(jain), "worst_ue_utility": finite(each.min(initial=np.inf))}

        scenario, oracle_total = self._scenario, sums["oracle"].sum()
        figures = {
            "learner": ", ".join(dict.fromkeys(name.rpartition("/")[2] for name in scenario.grouping.learners)),
            "privileged": scenario.privileged,
            "sum_utility": a_slot("utility"),
            "oracle_sum_utility": a_slot("oracle") if self._oracle else None,
            "oracle_share": finite(sums["utility"].sum() / oracle_total) if oracle_total > 0 else None,
            "oracle_note": None,
            **fairness("utility"),
            **{f"oracle_{name}": value if self._oracle else None for name, value in fairness("oracle").items()},
            "regret": finite(points[4, -1]) if self.slots else None,
            "regret_share": finite(points[4, -1] * self._ues * self.slots / sums["utility"].sum())
            if self.slots
            else None,
            "settling_slots": _settling_slots(points[0], points[1]),
            "cycles": a_slot("cycles"),
            "energy_j": a_slot("energy_j"),
            "unmeasured_share": finite(1 - sums["known"].sum() / (self.slots * self._ues)),
        }
        if not self._oracle:
            figures["oracle_note"] = "there is no oracle: the radio backend does not know the true gains"
        elif self.slots and oracle_total <= 0:
            figures["oracle_note"] = "the oracle's utility is not positive, so a share of it means nothing"
        if scenario.feedback.delay == "capacity":
            totals = self._by_run(self._bits)[:, run].sum(1)
            figures |= dict(zip(("sent_bits", "computed_bits", "dropped_bits", "queued_bits"), finite(totals)))
        return figures

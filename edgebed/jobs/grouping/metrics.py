"""The grouping figures of a batch of runs, kept up block by block in constant memory."""

from typing import Any, NamedTuple

import numpy as np

from edgebed.jobs.base import Result
from edgebed.jobs.grouping.tables import LOAD_FIELDS, Block
from edgebed.jobs.grouping.yardsticks import Yardsticks
from edgebed.jobs.statistics import finite, jain_index
from edgebed_channel.radios.base import Radio
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.planner import Planner, worth
from edgebed_core.grouping.powers import Powers

POINTS = 250  # on a learning curve
RATE_TOLERANCE = 0.05  # between a radio's own rates and those that follow from its gains
NEAR_ZERO = 0.1  # a net utility below this share of the energy's cost is the small difference of two large sums


class Sums(NamedTuple):
    """Each entity's totals over the slots in which its utility is known."""

    known: Array  # slots
    present: Array  # slots in the network, even if killed or silent
    utility: Array
    cycles: Array
    energy_j: Array
    oracle: Array
    oracle_energy_j: Array
    sending: Array  # slots on the air
    compared: Array  # of those, the slots in which every link's quality is known
    played: Array  # what its strategies were worth in these, on the same footing as any other strategy
    delivered_cycles: Array  # the work that reached the nodes
    reported_bps: Array
    model_bps: Array


class Curve(NamedTuple):
    """Totals over a run's UEs up to the end of each point's `slots`, and the mean regret by then."""

    slots: Array
    known: Array
    utility: Array
    oracle: Array
    regret: Array


def regret(best_fixed: Array, sums: Sums) -> Array:
    """Eq. 21, over the slots in which it is known. A UE that is not on the air has nothing to regret."""
    return (best_fixed - sums.played) / np.maximum(sums.known - sums.sending + sums.compared, 1)


def settling_slots(slots: Array, total: Array) -> int | None:
    """The first slot from which five points of the curve average within 3% of its last fifth."""
    if len(slots) < 10:
        return None
    slots, total, tail = np.append(0, slots), np.append(0, total), len(slots) // 5
    final = (total[-1] - total[-1 - tail]) / (slots[-1] - slots[-1 - tail])
    reached = (total[5:] - total[:-5]) / (slots[5:] - slots[:-5]) >= final - 0.03 * abs(final)
    return int(slots[reached.argmax()]) if reached.any() else None


class Metrics:
    """Every sum runs slot by slot, so that no figure depends on where blocks end or which seeds share a batch."""

    def __init__(self, radio: Radio) -> None:
        self._scenario = scenario = radio.scenario
        self._runs, self._ues = len(radio.seeds), scenario.network.ues
        self._game = game = Game.of(scenario)
        self._planner, self._yardsticks = Planner(game), Yardsticks(radio)
        self._powers = Powers(scenario, self._runs)
        self._stride = -(-scenario.slots // POINTS)
        entities = self._ues * self._runs
        self._slots = 0
        self._sums = np.zeros((len(Sums._fields), entities))
        self._values = np.zeros((entities, game.candidates, game.bands, game.power_levels + 1))  # of each link
        self._usable = np.zeros((entities, game.candidates), bool)  # in any slot so far
        self._bits = {name: np.zeros((scenario.network.nodes + 1) * self._runs) for name in LOAD_FIELDS}
        self._congested = np.zeros(self._runs, bool)
        self._points: list[Array] = []  # each [Curve's field, run]

    def add(self, block: Block) -> Array:
        """Take in the next block. Returns the oracle's utility `[slot, entity]`."""
        game, oracle = self._game, self._yardsticks.oracle(block)
        energy_j = self._powers.energy_j(block.level)
        utility = game.utility(block.cycles, energy_j)
        known, sending = ~np.isnan(utility), energy_j > 0
        quality = self._yardsticks.true_quality(block)
        compared = sending & known & ~np.isnan(quality.sum((2, 3)))
        values = self._powers.link_values(quality)
        values[~compared] = 0.0
        reported_bps, model_bps = self._yardsticks.rate_check(block)
        terms = Sums(
            known=known,
            present=block.present,
            utility=utility,
            cycles=block.cycles,
            energy_j=energy_j,
            oracle=np.nan_to_num(oracle.utility),
            oracle_energy_j=oracle.energy_j,
            sending=sending,
            compared=compared,
            played=worth(values, block.level),
            delivered_cycles=game.cycles(block.rate_bps.sum((2, 3))),
            reported_bps=reported_bps,
            model_bps=model_bps,
        )
        sums = np.stack([np.where(known, term, 0.0) for term in terms], 1)
        usable = np.logical_or.accumulate(block.node >= 0) | self._usable

        states = []
        for at in range(len(block.slots)):
            self._sums += sums[at]
            self._values += values[at]
            self._slots += 1
            if self._slots % self._stride == 0:
                states.append((self._slots, self._sums.copy(), self._values.copy(), usable[at]))
        self._usable = usable[-1].copy()
        if states:
            self._points += self._measure(*map(np.array, zip(*states)))
        if self._scenario.feedback.queued:
            self._add_load(block.load)
        return oracle.utility

    def _add_load(self, load: dict[str, Array]) -> None:
        for name, bits in load.items():
            self._bits[name] = bits[-1] if name == "queued_bits" else np.vstack([self._bits[name], bits]).cumsum(0)[-1]
        self._congested |= self._by_run(load["queued_bits"] + load["dropped_bits"]).any((0, 2))

    def _by_run(self, values: Array) -> Array:
        """`[..., entity]` to `[..., run, ue]`, laid out so that sums over UEs have one order."""
        return values.reshape(*values.shape[:-1], -1, self._runs).swapaxes(-1, -2).copy()

    def _measure(self, slots: Array, totals: Array, values: Array, usable: Array) -> list[Array]:
        """Points of the curve, from the state after each of these numbers of slots."""
        sums = Sums(*totals.swapaxes(0, 1))
        values = values.reshape(-1, *values.shape[2:])
        best = worth(values, self._planner.best(values, usable.reshape(len(values), -1))).reshape(len(slots), -1)
        mean_regret = regret(best, sums) / self._ues
        over_ues = self._by_run(np.stack([sums.known, sums.utility, sums.oracle, mean_regret], 1)).sum(3)
        return [np.vstack([np.full(self._runs, count), point]) for count, point in zip(slots, over_ues)]

    def results(self) -> list[Result]:
        points = self._points
        if self._slots % self._stride:
            state = np.array([self._slots]), self._sums[None], self._values[None], self._usable[None]
            points = points + self._measure(*state)
        curves, sums = np.reshape(points, (-1, len(Curve._fields), self._runs)).T, self._by_run(self._sums)
        with np.errstate(divide="ignore", invalid="ignore"):
            return [self._result(run, Sums(*sums[:, run]), Curve(*curves[run])) for run in range(self._runs)]

    def _result(self, run: int, sums: Sums, curve: Curve) -> Result:
        scenario, no_oracle, no_regret = self._scenario, self._no_oracle(run, sums), self._no_regret(run, sums)

        def a_slot(total: Array) -> float | None:
            return finite((total / sums.known)[sums.known > 0].sum()) if sums.known.any() else None

        oracle = _fairness(np.full(self._ues, np.nan) if no_oracle else sums.oracle / sums.present)
        no_share = no_oracle or self._no_share(sums)
        final_regret = None if no_regret else finite(curve.regret[-1])
        utility, unsettled = a_slot(sums.utility), self._yardsticks.unsettled_slots[run] / self._slots
        comparable = not no_regret and utility is not None and utility > 0
        figures = {
            "learner": ", ".join(dict.fromkeys(name.rpartition("/")[2] for name in scenario.grouping.learners)),
            "privileged": scenario.privileged,
            "sum_utility": utility,
            "oracle_sum_utility": None if no_oracle else a_slot(sums.oracle),
            "oracle_share": None if no_share else finite(sums.utility.sum() / sums.oracle.sum()),
            "oracle_note": no_share,
            "oracle_unsettled_share": None if no_oracle else finite(unsettled),
            **_fairness(sums.utility / sums.present),
            **{f"oracle_{name}": value for name, value in oracle.items()},
            "regret": final_regret,
            "regret_share": finite(curve.regret[-1] * self._ues / utility) if comparable else None,
            "regret_note": no_regret,
            "settling_slots": settling_slots(curve.slots, curve.utility),
            "cycles": a_slot(sums.cycles),
            "energy_j": a_slot(sums.energy_j),
            "unmeasured_share": finite(1 - sums.known.sum() / (self._slots * self._ues)),
        }
        if scenario.feedback.queued:
            totals = {name: finite(self._by_run(bits)[run].sum()) for name, bits in self._bits.items()}
            figures |= {"sent_bits": totals.pop("received_bits"), **totals}

        def mean_of_points(total: Array) -> Any:
            return finite(np.diff(total, prepend=0) / np.diff(curve.known, prepend=0) * self._ues)

        curves = {
            "slot": curve.slots.astype(int).tolist(),
            "utility": mean_of_points(curve.utility),
            "oracle": None if no_oracle else mean_of_points(curve.oracle),
            "regret": finite(curve.regret * np.nan if no_regret else curve.regret),
        }
        return Result({"grouping": figures}, curves)

    def _no_oracle(self, run: int, sums: Sums) -> str | None:
        return self._yardsticks.no_oracle(run) or _other_link_model(sums, "oracle")

    def _no_share(self, sums: Sums) -> str | None:
        if not sums.known.any():
            return "nothing has been measured"
        if sums.oracle.sum() <= NEAR_ZERO * self._game.energy_weight * sums.oracle_energy_j.sum():
            return "the oracle's utility is not positive, or nearly all goes on energy, so a share of it means nothing"
        if sums.utility.sum() < 0:
            return "the utility is negative, so it is no share of the oracle's"
        return None

    def _no_regret(self, run: int, sums: Sums) -> str | None:
        if not sums.known.any():
            return "nothing has been measured"
        if self._scenario.channel.reuse:
            return "under reuse a UE's links disturb each other, so what another strategy would have earned is unknown"
        if self._congested[run] or self._yardsticks.overloaded[run]:
            return "the nodes' capacity binds, so what another strategy would have earned is unknown"
        if not self._scenario.feedback.queued and sums.cycles.sum() < (1 - 1e-9) * sums.delivered_cycles.sum():
            return "the nodes refused work, so what another strategy would have earned is unknown"
        if 2 * sums.compared.sum() < sums.sending.sum():
            return "the radio measured too few of the links that were not in use, and does not know their gains"
        return _other_link_model(sums, "regret")


def _other_link_model(sums: Sums, yardstick: str) -> str | None:
    reported, expected = sums.reported_bps.sum(), sums.model_bps.sum()
    if abs(reported - expected) <= RATE_TOLERANCE * expected:
        return None
    return f"there is no {yardstick}: the radio's rates are {reported / expected:.0%} of what follows from its gains"


def _fairness(utility: Array) -> dict[str, Any]:
    """From each UE's mean utility while it was in the network, which is NaN for one that never was."""
    counted = utility[~np.isnan(utility)]
    jain = jain_index(counted)
    lost = jain is None and len(counted) > 0
    return {
        "jain_index": jain,
        "fairness_note": "Jain's index is for gains, and here UEs lose, or earn nothing" if lost else None,
        "worst_ue": int(np.nanargmin(utility)) if len(counted) else None,
        "worst_ue_utility": finite(counted.min(initial=np.inf)),
        "ue_utility": finite(utility),
    }

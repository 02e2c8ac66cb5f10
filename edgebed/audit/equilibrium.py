"""Equilibrium, as measurements: the gain from deviating, regret, the potential, and all equilibria of a small game.

Each is true in the run's own world, or is left out with the reason.
"""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from edgebed.audit.claim import Claim, claim, counted
from edgebed.audit.feedback import Checker
from edgebed.audit.links import Links, pick
from edgebed.audit.records import Records, read_columns
from edgebed.jobs.statistics import finite
from edgebed.report.words import number
from edgebed.runs.folder import Run
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.planner import Planner, worth
from edgebed_core.grouping.powers import Powers
from edgebed_core.link import shannon

MAX_PROFILES, MAX_STRATEGIES, MAX_PLAYERS = 300_000, 10_000, 12
SAMPLES = 200  # slots whose gains stand for the fading, in a small game
POINTS = 20
FIGURES = ("deviation_gain", "regret", "potential", "small_game")


class Unmeasurable(Exception):
    """Why a figure would not be true of this run."""


def equilibrium(run: Run, records: Records, links: Links) -> Claim:
    measurer = Measurer(run, records, links)
    figures: dict[str, Any] = dict.fromkeys([*FIGURES, "utility"])
    evidence, left_out = [], dict[str, list[str]]()
    for name in FIGURES:
        try:
            measurer.require_separate_links()
            line, found = getattr(measurer, name)()
        except Unmeasurable as reason:
            figures[f"{name}_note"] = str(reason)
            left_out.setdefault(str(reason), []).append(name.replace("_", " "))
        else:
            evidence.append(line)
            figures |= found
    reasons = [f"no {', '.join(names)}: {reason}" for reason, names in left_out.items()]
    return claim("measured", *evidence, *reasons, **figures)


def potential(game: Game, received_w: Array, power_w: float) -> float:
    """Eq. 13 for one slot, from each receiver's total power and the total sent. It is 0 when all are silent."""
    return float(
        game.rate_worth * shannon(received_w / game.noise_w).sum() - game.energy_weight * game.transmit_s * power_w
    )


Measured = tuple[str, dict[str, Any]]  # a line of evidence, and its figures


class Measurer:
    def __init__(self, run: Run, records: Records, links: Links) -> None:
        self._run, self._records, self._links = run, records, links
        self._game, self._slots, self._ues = Game.of(run.scenario), run.summary["slots"], run.scenario.network.ues
        self._level_w, self._congested = Powers(run.scenario).level_w, False
        if run.scenario.feedback.queued:
            nodes = read_columns(run, "nodes")
            self._congested = bool((nodes["queued_bits"] + nodes["dropped_bits"]).any())
        earned = read_columns(run, "slots")["cycles"]
        sent = self._game.cycles(np.bincount(links.slot * self._ues + links.ue, links.rate_bps, len(earned)))
        self._refusing = bool((earned < sent * (1 - 1e-9)).any())

    def require_separate_links(self) -> None:
        """Every figure here takes a UE's utility to be a sum over its links."""
        if self._game.reuse:
            raise Unmeasurable("under reuse a UE's links disturb each other, and the game has no potential")
        if self._congested:
            raise Unmeasurable("the nodes' capacity binds, so what another strategy would have earned is unknown")
        if self._refusing:
            raise Unmeasurable("the nodes refused work, so what another strategy would have earned is unknown")

    def _require_true_gains(self) -> None:
        links, figures = self._links, self._run.summary["grouping"]
        if np.isnan(links.gain).all():
            raise Unmeasurable("this radio does not know the true gains")
        if not links.emulated and figures["oracle_sum_utility"] is None:
            raise Unmeasurable("this radio's rates do not follow from its gains")

    def _last_links(self, first_slot: int) -> Array:
        """The rows `[slot, ue, candidate, band]` of each UE's last candidates; -1 in a slot in which it had others."""
        links, game = self._links, self._game
        last = np.flatnonzero((links.slot == self._slots - 1) & (links.band == 0))
        ue = links.ue[last]
        node = np.full((self._ues, game.candidates), -1)
        node[ue, np.arange(len(ue)) - ue.searchsorted(ue)] = links.node[last]
        slot, everyone = np.arange(first_slot, self._slots)[:, None, None, None], np.arange(self._ues)[:, None, None]
        row = links.find(slot, everyone, node[:, :, None], np.arange(game.bands))
        had = np.bincount(links.slot * self._ues + links.ue, minlength=self._slots * self._ues)
        found = (row >= 0).sum((2, 3))
        row[(found != had.reshape(-1, self._ues)[first_slot:]) | (found != found[-1])] = -1
        return row

    def _true_quality(self) -> Array:
        """Of each link, used or not. What a UE observed will do only if it was exact."""
        links, feedback = self._links, self._run.scenario.feedback
        if links.emulated:
            return links.quality
        quality = np.full(len(links), np.nan)
        if not (feedback.noise_db or feedback.step_db):
            quality = Checker(self._run, self._records, links).observed()
        if self._run.summary["grouping"]["oracle_sum_utility"] is not None:
            quality = np.where(np.isnan(quality), links.quality, quality)
        return quality

    def deviation_gain(self) -> Measured:
        """What the best fixed strategy adds to a UE's mean utility while it is on the air, the others as they were."""
        game, window = self._game, max(1, self._slots // 5)
        row = self._last_links(self._slots - window)
        level = np.rint(pick(self._links.power_w, row, 0.0) / self._level_w[:, None, None]).astype(np.intp)
        quality = pick(self._true_quality(), row, 0.0)
        known = level.any((2, 3)) & ~np.isnan(quality).any((2, 3))
        if not known.any():
            raise Unmeasurable(
                f"in the last {counted(window, 'slot')}, no UE was on the air with every link's quality known"
            )
        gains, utilities, planner = np.full(self._ues, np.nan), np.full(self._ues, np.nan), Planner(game)
        for ue in np.flatnonzero(known.any(0)).tolist():
            values = Game.of(self._run.scenario, ue).link_values(quality[known[:, ue], ue])
            utilities[ue] = worth(values, level[known[:, ue], ue]).mean()
            mean_values = values.mean(0, keepdims=True)
            best = planner.best(mean_values, row[-1:, ue, :, 0] >= 0)
            gains[ue] = worth(mean_values, best)[0] - utilities[ue]
        mean, most, utility = (
            number(float(each)) for each in (np.nanmean(gains), np.nanmax(gains), np.nanmean(utilities))
        )
        line = (
            f"over the last {counted(window, 'slot')}, a UE could have gained {mean} a slot by one fixed strategy, "
            f"against a mean utility of {utility}; ue-{np.nanargmax(gains)} the most, {most}"
        )
        return line, {"deviation_gain": finite(gains), "utility": finite(utilities)}

    def regret(self) -> Measured:
        curves, figures = self._run.overview["curves"], self._run.summary["grouping"]
        if figures["regret"] is None:
            raise Unmeasurable(figures.get("regret_note") or "the run measured none")
        if self._run.summary["format"] == 1 and not self._links.emulated:
            raise Unmeasurable("the earlier edgebed that made this run took no account of unmeasured links")
        slot, regret = curves["slot"], curves["regret"]
        picks = sorted({len(slot) // 10, len(slot) // 2, len(slot) - 1})
        line = "mean regret: " + ", ".join(f"{number(regret[at])} at slot {slot[at]:,}" for at in picks)
        return line, {"regret": {"slot": slot, "mean": regret}}

    def potential(self) -> Measured:
        """Its mean in each twentieth of the run."""
        game, links = self._game, self._links
        if game.link.name != "shannon":
            raise Unmeasurable(f"Eq. 13 is a potential for Shannon's rates, and not for {game.link.name} links")
        self._require_true_gains()
        edges, curve = np.linspace(0, self._slots, min(POINTS, self._slots) + 1).astype(int), []
        for start, end in pairwise(edges):
            part = slice(*links.slot.searchsorted((start, end)))
            known = ~np.isnan(links.gain[part])
            power_w, gain = links.power_w[part][known], links.gain[part][known]
            receiver = np.unique(links.receiver[part][known], return_inverse=True)[1]
            curve.append(potential(game, np.bincount(receiver, power_w * gain), power_w.sum()) / (end - start))
        line = (
            f"the potential went from {number(curve[0])} in the first {1 / len(curve):.0%} of the run "
            f"to {number(curve[-1])} in the last"
        )
        return line, {"potential": curve}

    def small_game(self) -> Measured:
        """The game of the UEs that were on the air at the end, with utilities averaged over their last gains."""
        game, links = self._game, self._links
        self._require_true_gains()
        too_large = Unmeasurable(f"equilibria are counted only up to {MAX_PROFILES:,} joint strategies")
        row = self._last_links(max(0, self._slots - SAMPLES))
        players = pick(links.power_w, row[-1], 0.0).any((1, 2))
        row = row[:, players]
        if not row.size:
            raise Unmeasurable("no UE was on the air in the last slot")
        if row.shape[1] > MAX_PLAYERS or game.strategy_count(game.bands) > MAX_STRATEGIES:
            raise too_large
        listing, node = Listing(game), pick(links.node, row[-1, :, :, 0], -1)
        legal = listing.legal(node >= 0)
        if prod(legal.sum(1).tolist()) > MAX_PROFILES:
            raise too_large
        gain = np.nan_to_num(pick(links.gain, row[row.max((2, 3)).min(1) >= 0]))
        strategies = [listing.level[each] * level_w for each, level_w in zip(legal, self._level_w[players])]
        small = count_equilibria(expected_utilities(game, node, gain, strategies))
        line = (
            f"pure equilibria: {small['equilibria']} of {small['profiles']:,} joint strategies; "
            f"price of anarchy {number(small['price_of_anarchy'])}"
        )
        return line, {"small_game": small}


def expected_utilities(game: Game, node: Array, gain: Array, strategies: list[Array]) -> Array:
    """`[ue, strategy of UE 0, strategy of UE 1, ...]`, over `gain[sample, ue, candidate, band]`.

    Each UE's strategies are watts, as `[strategy, candidate, band]`.
    """
    utility = np.zeros((len(node), *map(len, strategies)))
    for receiver, band in ((each, band) for each in np.unique(node[node >= 0]) for band in range(game.bands)):
        users, columns = np.nonzero(node == receiver)
        # Only the power levels at this receiver matter, and they are far fewer than the strategies.
        levels, choices = zip(
            *(np.unique(strategies[ue][:, at, band], return_inverse=True) for ue, at in zip(users, columns))
        )
        power_w = np.array(np.meshgrid(*levels, indexing="ij"))
        table = np.zeros_like(power_w)
        for sample in gain[:, users, columns, band].reshape(len(gain), -1, *[1] * len(users)):
            received_w = power_w * sample
            others_w = received_w.sum(0) - received_w if game.link.interferes else 0.0
            table += game.link_utility(sample / (others_w + game.noise_w), power_w)
        index = tuple(
            choice.reshape([-1 if axis == ue else 1 for axis in range(len(node))]) for ue, choice in zip(users, choices)
        )
        for ue, own in zip(users, table):
            utility[ue] += own[index] / len(gain)
    return utility


def count_equilibria(utility: Array) -> dict[str, Any]:
    slack = 1e-9 * np.abs(utility).max()
    stable = np.all([own >= own.max(ue, keepdims=True) - slack for ue, own in enumerate(utility)], 0)
    total = utility.sum(0)
    worst = total[stable].min() if stable.any() else 0.0  # a game without a potential may have none
    return {
        "profiles": total.size,
        "equilibria": int(stable.sum()),
        "price_of_anarchy": float(total.max() / worst) if worst > 0 else None,
    }

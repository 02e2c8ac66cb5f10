"""Equilibrium, as measurements: the gain from deviating, regret, the potential, and all equilibria of a small game."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from edgebed.analysis.tally import best_fixed, finite
from edgebed.audit.claim import Claim, claim
from edgebed.audit.records import Columns, Records
from edgebed.report.headlines import number
from edgebed.runs.folder import Run
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.planner import Planner, worth

MAX_PROFILES = 300_000
SAMPLES = 200  # slots whose gains stand for the fading, in a small game
POINTS = 20


def potential(game: Game, received_w: Array, power_w: float) -> float:
    """Eq. 13 for one slot, from each receiver's total power and the total sent. It is 0 when all are silent."""
    return float(
        game.rate_worth * np.log2(1 + received_w / game.noise_w).sum() - game.energy_weight * game.transmit_s * power_w
    )


def equilibrium(run: Run, records: Records, links: Columns) -> Claim:
    game, slots, curves = Game.of(run.scenario), run.summary["slots"], run.overview["curves"]
    window = max(1, slots // 5)
    gains, utilities = np.array(
        [_deviation(game, records.of(ue), slots - window) for ue in range(run.scenario.network.ues)]
    ).T
    figures: dict[str, Any] = {"deviation_gain": finite(gains), "utility": finite(utilities)}
    figures["regret"] = {"slot": curves["slot"], "mean": curves["regret"]}
    evidence = []
    if not np.isnan(gains).all():
        mean, most, utility = (
            number(float(each)) for each in (np.nanmean(gains), np.nanmax(gains), np.nanmean(utilities))
        )
        evidence.append(
            f"over the last {window:,} slots, a UE could have gained {mean} a slot by one fixed strategy, "
            f"against a mean utility of {utility}; ue-{np.nanargmax(gains)} the most, {most}"
        )
    picks = sorted({len(curves["slot"]) // 10, len(curves["slot"]) // 2, len(curves["slot"]) - 1})
    evidence.append(
        "mean regret: " + ", ".join(f"{number(curves['regret'][at])} at slot {curves['slot'][at]:,}" for at in picks)
    )
    if run.summary["grouping"]["oracle_sum_utility"] is None:
        return claim(
            "measured", *evidence, "the potential and the equilibria need true gains, which this radio lacks", **figures
        )

    figures["potential"] = curve = _potentials(game, links, slots, run.scenario.network.nodes + 1)
    evidence.append(
        f"the potential went from {number(curve[0])} in the first {1 / len(curve):.0%} of the run "
        f"to {number(curve[-1])} in the last"
    )
    figures["small_game"] = small = _small_game(game, records, links, run.scenario.network.ues, slots)
    if small is None:
        return claim(
            "measured", *evidence, f"equilibria are counted only up to {MAX_PROFILES:,} joint strategies", **figures
        )
    counted = (
        f"pure equilibria: {small['equilibria']} of {small['profiles']:,} joint strategies; "
        f"price of anarchy {number(small['price_of_anarchy'])}"
    )
    return claim("measured", *evidence, counted, **figures)


def _last_candidates(game: Game, scans: Columns) -> tuple[Array, int]:
    """A UE's final candidates, and the slot since which it has had them."""
    if not len(scans["slot"]):
        return np.full(game.candidates, -1), 0
    other = np.flatnonzero((scans["node"] != scans["node"][-1]).any(1))
    return scans["node"][-1], int(scans["slot"][other[-1] + 1 if len(other) else 0])


def _deviation(game: Game, own: list[Columns], first_slot: int) -> tuple[float, float]:
    """What the best fixed strategy adds to a UE's mean utility, the others playing as they did; and that utility."""
    _, scans, feedback = own
    node, since = _last_candidates(game, scans)
    if not len(feedback["slot"]):
        return np.nan, np.nan
    recent = (feedback["for_slot"] >= max(first_slot, since)) & ~np.isnan(feedback["rate_bps"]).any(1)
    if not (recent.any() and (node >= 0).any()):
        return np.nan, np.nan
    level, rate_bps = (feedback[key][recent].reshape(-1, game.candidates, game.bands) for key in ("level", "rate_bps"))
    values = game.link_values(game.quality(rate_bps, level))
    utility = worth(values, level).mean()
    return best_fixed(Planner(game), values.mean(0, keepdims=True), node[None] >= 0)[0] - utility, utility


def _potentials(game: Game, links: Columns, slots: int, nodes: int) -> list[float]:
    """The mean potential in each twentieth of the run."""
    used = (links["power_w"] > 0) & ~np.isnan(links["gain"])
    slot, node, band, power_w, gain = (links[key][used] for key in ("slot", "node", "band", "power_w", "gain"))
    edges, curve = np.linspace(0, slots, min(POINTS, slots) + 1).astype(int), []
    for start, end in pairwise(edges):
        part = slice(*slot.searchsorted((start, end)))
        receiver = np.unique((slot[part] * nodes + node[part]) * game.bands + band[part], return_inverse=True)[1]
        curve.append(
            potential(game, np.bincount(receiver, power_w[part] * gain[part]), power_w[part].sum()) / (end - start)
        )
    return curve


def _small_game(game: Game, records: Records, links: Columns, ues: int, slots: int) -> dict[str, Any] | None:
    """The game of the run's last candidates, with utilities averaged over its last gains."""
    if ues > 12 or game.strategy_count(game.bands) > 10_000:
        return None
    nodes, since = zip(*(_last_candidates(game, records.of(ue)[1]) for ue in range(ues)))
    listing, node = Listing(game), np.array(nodes)
    legal = listing.legal(node >= 0)
    if prod(legal.sum(1).tolist()) > MAX_PROFILES:
        return None
    first = max(*since, slots - SAMPLES)
    recent = {key: values[links["slot"] >= first] for key, values in links.items()}
    gain = np.zeros((slots - first, *node.shape, game.bands))
    column = (node[recent["ue"]] == recent["node"][:, None]).argmax(1)
    gain[recent["slot"] - first, recent["ue"], column, recent["band"]] = np.nan_to_num(recent["gain"])
    return count_equilibria(expected_utilities(game, node, gain, [listing.level[each] for each in legal]))


def expected_utilities(game: Game, node: Array, gain: Array, strategies: list[Array]) -> Array:
    """`[ue, strategy of UE 0, strategy of UE 1, ...]`, over `gain[sample, ue, candidate, band]`."""
    utility = np.zeros((len(node), *map(len, strategies)))
    for receiver, band in ((each, band) for each in np.unique(node[node >= 0]) for band in range(game.bands)):
        users, columns = np.nonzero(node == receiver)
        # Only the power levels at this receiver matter, and they are far fewer than the strategies.
        levels, choices = zip(
            *(np.unique(strategies[ue][:, at, band], return_inverse=True) for ue, at in zip(users, columns))
        )
        power_w = np.array(np.meshgrid(*(game.power_w[each] for each in levels), indexing="ij"))
        table = np.zeros_like(power_w)
        for sample in gain[:, users, columns, band].reshape(len(gain), -1, *[1] * len(users)):
            received_w = power_w * sample
            table += game.link_utility(sample / (received_w.sum(0) - received_w + game.noise_w), power_w)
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
    worst = total[stable].min()
    return {
        "profiles": total.size,
        "equilibria": int(stable.sum()),
        "price_of_anarchy": float(total.max() / worst) if worst > 0 else None,
    }

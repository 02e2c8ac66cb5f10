"""Strategies, the planner, the potential and the oracle, against enumeration."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from edgebed import Scenario
from edgebed.analysis.oracle import Oracle
from edgebed.audit.equilibrium import count_equilibria, potential
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.planner import Planner, worth
from edgebed_core.grouping.sampler import Sampler

seeds = st.integers(0, 2**32)


@st.composite
def scenarios(draw):
    candidates, levels = draw(st.integers(1, 4)), draw(st.integers(1, 4))
    size = draw(st.sampled_from(["auto", *range(1, min(candidates, levels) + 1)]))
    grouping = {"candidates": candidates, "power_levels": levels, "group_size": size}
    return Scenario(grouping=grouping, channel={"bands": draw(st.integers(1, 2))}, network={"ues": 3, "nodes": 4})


def every_strategy(game, usable):
    """Straight from the definition: a (band, level) or nothing for each candidate."""
    options = [None, *product(range(game.bands), range(1, game.power_levels + 1))]
    sizes = {min(size, usable.sum()) for size in game.sizes}
    for choice in product(*(options if able else [None] for able in usable)):
        level = np.zeros((game.candidates, game.bands), np.uint8)
        for column, link in enumerate(choice):
            if link:
                level[column, link[0]] = link[1]
        if np.count_nonzero(level) in sizes and level.sum() <= game.power_levels:
            yield level


def utilities(game, node, gain, level):
    power_w, total = level * game.max_power_w / game.power_levels, np.zeros(len(node))
    for ue, column, band in np.argwhere(level):
        heard_w = (power_w * gain)[node == node[ue, column], band].sum()
        own_w = power_w[ue, column, band] * gain[ue, column, band]
        rate = game.bandwidth_hz * np.log2(1 + own_w / (heard_w - own_w + game.noise_w))
        total[ue] += 0.3 * (2e-6 * 1900 * rate - 600 * power_w[ue, column, band])
    return total


def random_network(game, rng):
    node = np.array([rng.permutation(4)[: game.candidates] for _ in range(3)])
    return node, 1e-10 * rng.exponential(size=(*node.shape, game.bands))


def test_the_default_game_has_60_strategies():
    assert len(Listing(Game.of(Scenario()))) == 60


@given(scenarios(), seeds)
def test_the_listing_and_the_planner_equal_enumeration(scenario, seed):
    game, rng = Game.of(scenario), np.random.default_rng(seed)
    usable = rng.random((1, game.candidates)) < 0.8
    value = rng.normal(size=(game.power_levels, game.candidates, game.bands, 1))
    everything = {level.tobytes(): worth(value, level[None])[0] for level in every_strategy(game, usable[0])}
    listing = Listing(game)
    assert len(listing) == game.strategy_count(game.bands)
    legal = listing.legal(usable)[:, 0]
    assert sorted(level.tobytes() for level in listing.level[legal]) == sorted(everything)
    best = Planner(game).best(value, usable).astype(np.uint8)
    assert everything[best.tobytes()] == pytest.approx(max(everything.values()))


@pytest.mark.parametrize("size", [2, "auto"])
def test_the_sampler_is_uniform(size):
    game = Game.of(Scenario(grouping={"group_size": size, "candidates": 4}, channel={"bands": 2}))
    sampler, usable = Sampler(game), np.array([True, False, True, True])
    drawn = sampler.strategies(np.random.default_rng(1).random((20_000, sampler.draws)), np.tile(usable, (20_000, 1)))
    counts = Counter(level.tobytes() for level in drawn)
    assert counts.keys() == {level.tobytes() for level in every_strategy(game, usable)}
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@given(scenarios(), seeds)
def test_a_deviation_changes_the_potential_by_exactly_its_utility(scenario, seed):
    game, rng = Game.of(scenario), np.random.default_rng(seed)
    (node, gain), listed = random_network(game, rng), Listing(game).level
    before = listed[rng.integers(len(listed), size=3)]
    after = np.concatenate([listed[rng.integers(len(listed), size=1)], before[1:]])

    def gap(level):
        received_w = np.zeros((4, game.bands))
        np.add.at(received_w, node, game.power_w[level] * gain)
        return potential(game, received_w, game.power_w[level].sum()) - utilities(game, node, gain, level)[0]

    assert gap(after) == pytest.approx(gap(before), abs=1e-6)


@given(scenarios(), seeds)
def test_no_ue_gains_by_leaving_the_oracle(scenario, seed):
    game, rng = Game.of(scenario), np.random.default_rng(seed)
    node, gain = random_network(game, rng)
    (level,), (utility,) = Oracle(scenario, [1]).solve(
        node[None], gain[None], rng.random((1, 3, Sampler(game).draws + 1))
    )
    assert utility == pytest.approx(utilities(game, node, gain, level))
    for ue, other in product(range(3), Listing(game).level):
        changed = level.copy()
        changed[ue] = other
        assert utilities(game, node, gain, changed)[ue] <= utility[ue] + 1e-6


def test_equilibria_of_a_stag_hunt():
    hunter = np.array([[4.0, 0], [3, 2]])
    assert count_equilibria(np.array([hunter, hunter.T])) == {"profiles": 4, "equilibria": 2, "price_of_anarchy": 2}

"""Strategies, the planner, the potential and the oracle, against enumeration."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from edgebed import Scenario
from edgebed.audit.equilibrium import count_equilibria, potential
from edgebed.jobs.grouping.oracle import Oracle
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.planner import Planner, worth
from edgebed_core.grouping.sampler import Sampler

seeds = st.integers(0, 2**32)


@st.composite
def scenarios(draw, radios=({},)):
    candidates, levels = draw(st.integers(1, 4)), draw(st.integers(1, 4))
    size = draw(st.sampled_from(["auto", *range(1, min(candidates, levels) + 1)]))
    grouping = {"candidates": candidates, "power_levels": levels, "group_size": size}
    grouping["max_power_w"] = draw(st.sampled_from([0.1, [0.2, 0.01]]))
    channel = {"bands": draw(st.integers(1, 2))} | draw(st.sampled_from(radios))
    return Scenario(grouping=grouping, channel=channel, network={"ues": 3, "nodes": 4})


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


def watts(scenario, level):
    return np.array([Game.of(scenario, ue).power_w[own] for ue, own in enumerate(level)])


def utilities(scenario, node, gain, level):
    """Each UE's utility, link by link, from `gain[ue, node, band]`."""
    game, sent_w = Game.of(scenario), watts(scenario, level)
    links = [(ue, node[ue, at], band, sent_w[ue, at, band]) for ue, at, band in np.argwhere(level)]
    colours, total = game.reuse or len(gain[0]), np.zeros(len(node))
    for link in links:
        ue, target, band, power_w = link
        others = [other for other in links if other is not link and other[2] == band]
        heard_w = sum(sent_w * gain[who, target, band] for who, to, _, sent_w in others if (to - target) % colours == 0)
        rate = game.link.rate_bps(power_w * gain[ue, target, band] / (heard_w + game.noise_w))
        total[ue] += 0.3 * (2e-6 * 1900 * rate - 600 * power_w)
    return total


def random_network(game, rng):
    node = np.array([rng.permutation(4)[: game.candidates] for _ in range(3)])
    return node, 1e-10 * rng.exponential(size=(3, 5, game.bands))


def of_candidates(node, gain):
    return gain[np.arange(len(node))[:, None], node]


def test_the_default_game_has_60_strategies():
    assert len(Listing(Game.of(Scenario()))) == 60


@given(scenarios(), seeds)
def test_the_listing_and_the_planner_equal_enumeration(scenario, seed):
    game, rng = Game.of(scenario), np.random.default_rng(seed)
    usable = rng.random((1, game.candidates)) < 0.8
    value = rng.normal(size=(1, game.candidates, game.bands, game.power_levels + 1))
    value[..., 0] = 0
    everything = {level.tobytes(): worth(value, level[None])[0] for level in every_strategy(game, usable[0])}
    listing = Listing(game)
    assert len(listing) == game.strategy_count(game.bands)
    legal = listing.legal(usable)[0]
    assert sorted(level.tobytes() for level in listing.level[legal]) == sorted(everything)
    assert listing.worth(value)[0, legal] == pytest.approx(
        [everything[each.tobytes()] for each in listing.level[legal]]
    )
    assert listing.index(listing.level).tolist() == list(range(len(listing)))
    best = Planner(game).best(value, usable)
    assert everything[best.tobytes()] == pytest.approx(max(everything.values()))


@given(scenarios(), seeds)
def test_the_rules_pass_the_strategies_and_nothing_else(scenario, seed):
    game, rng = Game.of(scenario), np.random.default_rng(seed)
    usable = rng.random(game.candidates) < 0.8
    legal = {level.tobytes() for level in every_strategy(game, usable)}
    tried = rng.choice([0, 0, 0, 1, 1, 2], (200, game.candidates, game.bands)).astype(np.uint8)
    broken = Rules(game, np.tile(usable, (200, 1))).broken(tried).any(1)
    assert broken.tolist() == [level.tobytes() not in legal for level in tried]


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
        np.add.at(received_w, node, watts(scenario, level) * of_candidates(node, gain))
        return potential(game, received_w, watts(scenario, level).sum()) - utilities(scenario, node, gain, level)[0]

    assert gap(after) == pytest.approx(gap(before), abs=1e-6)


RADIOS = (
    {},
    {"link": "nr"},
    {"link": "fixed", "fixed_bps": 1e5},
    {"reuse": 1},
    {"reuse": 2},
    {"reuse": 2, "link": "nr"},
)


@given(scenarios(RADIOS), seeds)
def test_no_ue_gains_by_leaving_an_oracle_that_settled(scenario, seed):
    game, rng = Game.of(scenario), np.random.default_rng(seed)
    node, gain = random_network(game, rng)
    node[rng.random(node.shape) < 0.15] = -1
    played = Oracle(scenario, [seed]).play(node[None], of_candidates(node, gain)[None], gain[None])
    (level,), (utility,), ((settled,),) = played
    assert not Rules(game, node >= 0).broken(level).any()
    assert utility == pytest.approx(utilities(scenario, node, gain, level))
    assert settled or game.reuse or game.link.name == "nr", "a game with a potential always settles"
    for ue in range(3) if settled else ():
        for other in every_strategy(game, node[ue] >= 0):
            changed = level.copy()
            changed[ue] = other
            assert utilities(scenario, node, gain, changed)[ue] <= utility[ue] + 1e-6


def test_the_oracle_says_when_best_responses_go_round_for_ever():
    # Each UE is drowned by the one before it, on whichever of two colours that one takes, and three cannot alternate.
    grouping = {"candidates": 2, "group_size": 1, "power_levels": 1}
    scenario = Scenario(grouping=grouping, channel={"reuse": 2}, network={"ues": 3, "nodes": 6})
    node, gain = np.arange(6).reshape(3, 2), np.zeros((3, 7, 1))
    for ue in range(3):
        gain[ue, node[ue]] = gain[ue - 1, node[ue]] = 1e-9
    _, _, settled = Oracle(scenario, [1]).play(node[None], of_candidates(node, gain)[None], gain[None])
    assert not settled.any()


def test_equilibria_of_a_stag_hunt():
    hunter = np.array([[4.0, 0], [3, 2]])
    assert count_equilibria(np.array([hunter, hunter.T])) == {"profiles": 4, "equilibria": 2, "price_of_anarchy": 2}

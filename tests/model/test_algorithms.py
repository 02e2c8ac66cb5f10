"""The batched learners against the paper's algorithms, written out for one UE with a number for each strategy."""

from collections import defaultdict, deque
from itertools import accumulate
from math import floor, log2, log10

import numpy as np
import pytest

from edgebed import Scenario
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.streams import derive, stream
from edgebed_ue.learners import make_learner
from edgebed_ue.learners.base import Observation

SEEDS = [11, 12, 13]
ALPHA = 0.3  # at the default, the regret of a long-played strategy soon falls below the rounding errors


def utility(strategy, quality):
    """Eq. 3 to 6, with the default constants and three power levels."""
    links = zip(strategy.ravel().tolist(), quality.ravel().tolist())
    return sum(0.3 * (2e-6 * 1900 * 1e5 * log2(1 + level / 30 * i) - 600 * level / 30) for level, i in links)


class Algorithm2:
    def __init__(self, strategies, seed):
        self.strategies, self.rng, self.t, self.current = strategies, stream(seed), 0, None
        self.learned, self.plays, self.situation = defaultdict(float), defaultdict(int), None

    def weight(self, strategy):
        return 1

    def act(self, may_move=True):
        self.t += 1
        mode, draw = self.rng.random(2)
        epsilon, eta = self.t ** (-1 / 3), 1 / 15
        if self.current is None or (may_move and mode < epsilon):
            self.current = int(draw * len(self.strategies))
        elif may_move and mode >= epsilon + (1 - epsilon) * eta:
            own = self.learned[self.situation, self.current]
            better = [s for s in range(len(self.strategies)) if self.learned[self.situation, s] > own]  # Eq. 18, 20
            cumulative = list(accumulate(map(self.weight, better)))
            self.current = next((s for s, c in zip(better, cumulative) if c > draw * cumulative[-1]), self.current)
        return self.current

    def learn(self, strategy, quality):
        self.update(strategy, utility(self.strategies[strategy], quality))

    def update(self, strategy, earned):
        key = self.situation, strategy
        self.plays[key] += 1
        nu = (0.01 + self.plays[key]) ** -0.9
        self.learned[key] += nu * (earned - self.learned[key])  # Eq. 19


class Algorithm3(Algorithm2):
    def __init__(self, strategies, seed):
        super().__init__(strategies, seed)
        self.regret = [0.0] * len(strategies)

    def weight(self, strategy):
        return max(self.regret[strategy], 0)  # Eq. 23

    def learn(self, strategy, quality):
        super().learn(strategy, quality)
        earned = utility(self.strategies[strategy], quality)
        for s, other in enumerate(self.strategies):
            self.regret[s] = (1 - ALPHA) * self.regret[s] + ALPHA * (utility(other, quality) - earned)  # Eq. 22


class KeyedAlgorithm3(Algorithm3):
    def learn(self, strategy, quality):
        self.situation = tuple(floor(10 * log10(0.1 * i) / 20) for i in quality.ravel())
        super().learn(strategy, quality)


class Algorithm4(Algorithm3):
    def __init__(self, strategies, seed):
        super().__init__(strategies, seed)
        self.queue = defaultdict(deque)

    def learn(self, strategy, quality):
        self.queue[strategy].append(quality)

    def act(self):
        if not self.queue[self.current]:
            return super().act(may_move=False)
        super().learn(self.current, self.queue[self.current].popleft())
        return super().act()


LITERAL = {
    "better-response": Algorithm2,
    "no-regret": Algorithm3,
    "keyed-no-regret": KeyedAlgorithm3,
    "queued-no-regret": Algorithm4,
}


def first_difference(name, literal_kind, longest_delay):
    """The first slot in which the two choose differently, given the same fading and delays; or None."""
    game = Game.of(Scenario(grouping={"learner": name, "candidates": 3, "power_levels": 3, "regret_weight": ALPHA}))
    strategies, rng = Listing(game).level, np.random.default_rng(0)
    learner, literal = make_learner(game, SEEDS, [0, 1, 2]), [literal_kind(strategies, seed) for seed in SEEDS]
    learner.rescan(np.tile([4, 5, 6], (3, 1)), np.ones((3, 3)))
    due = defaultdict(list)
    for slot in range(250):
        for ue, sent, strategy, quality in due.pop(slot, ()):
            literal[ue].learn(strategy, quality)
            level, earned = strategies[strategy], utility(strategies[strategy], quality)
            learner.learn(Observation(*(np.array([column]) for column in (ue, sent, level, quality, earned))))
        chosen = [each.act() for each in literal]
        if (learner.act(slot) != strategies[chosen]).any():
            return slot
        for ue, strategy in enumerate(chosen):
            quality = rng.exponential([[3e3], [1e3], [5e2]])
            # While only one strategy has had feedback, its regret is 0 but for rounding. So the first are on time.
            delay = rng.integers(longest_delay + 1) if slot > 5 else 0
            due[slot + 1 + delay].append((ue, slot, strategy, quality))
    return None


@pytest.mark.parametrize("longest_delay", [0, 5])
@pytest.mark.parametrize("name", LITERAL)
def test_each_learner_follows_its_own_algorithm_and_no_other(name, longest_delay):
    matches = {other for other, kind in LITERAL.items() if first_difference(name, kind, longest_delay) is None}
    same_without_delay = {"no-regret", "queued-no-regret"}
    assert matches == (same_without_delay if name in same_without_delay and not longest_delay else {name})


def test_q_learning_is_algorithm_2_on_the_neighbours_strategies(run):
    """Two UEs on two nodes: replay the run's own utilities through Eq. 19, and check every move that it made."""
    settings = {"network.ues": 2, "network.nodes": 2, "grouping.candidates": 2, "grouping.group_size": 1}
    settings |= {"slots": 400, "grouping.power_levels": 2, "grouping.inertia": 1 / 15, "grouping.learner": "q-learning"}
    done = run(settings, "paper-grouping")
    game, links = Game.of(done.scenario), done.links
    power_w = links.power_w.to_numpy().reshape(400, 2, 2, 1)
    played = Listing(game).index(np.round(power_w / game.power_w[1]).astype(int)).reshape(400, 2).tolist()
    earned = done.slots.utility.to_numpy().reshape(400, 2)
    for ue in range(2):
        literal = Algorithm2(range(4), derive(done.scenario.seed, "ue", ue))
        for slot in range(400):
            assert literal.act() == played[slot][ue]
            literal.situation = played[slot][1 - ue]
            literal.update(played[slot][ue], earned[slot, ue])

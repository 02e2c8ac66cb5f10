"""The full-CSI oracle (Algorithm 1): UEs take turns to best-respond, from a random start, until none can gain.

A game is one slot of one run. Games are independent, so thousands are solved side by side.
"""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.interference import link_quality, receivers, reuse_interference_w
from edgebed_core.arrays import Array
from edgebed_core.grouping.colours import sent_to_siblings_w, siblings
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Links, Listing
from edgebed_core.grouping.planner import Planner, worth
from edgebed_core.grouping.powers import Powers
from edgebed_core.grouping.sampler import Sampler
from edgebed_core.scenario import Scenario
from edgebed_core.streams import stream

SIDE_BY_SIDE = 4096  # games
SWEEPS = 200  # with Shannon rates on private bands the game has a potential, and settles long before this
SWEEPS_WITHOUT_POTENTIAL = 12  # best responses can then go round for ever
MAX_TRIED = 5000  # strategies, under frequency reuse


def why_none(scenario: Scenario) -> str | None:
    """Why there can be no oracle for this game, or None if there can."""
    count = scenario.grouping.strategy_count(scenario.channel.bands)
    if scenario.channel.reuse and count > MAX_TRIED:
        return f"under channel.reuse the oracle tries all {count:,} strategies, and the limit is {MAX_TRIED:,}"
    return None


class PrivateBands:
    """Games in which only UEs on the same band of the same node interfere. Arrays are `[turn, game, ...]`."""

    def __init__(self, game: Game, nodes: int, node: Array, gain: Array, level: Array, level_w: Array) -> None:
        self.game, self.gain, self.level, self.usable = game, gain, level, node >= 0
        self.level_w = level_w  # the power of one level
        self.games = np.arange(node.shape[1])
        self.receiver = receivers(node, self.games, nodes, game.bands)
        self.contested = self.receiver  # what a link shares with those that it disturbs
        self.total_w = np.bincount(self.receiver.ravel(), (level * level_w[..., None, None] * gain).ravel())
        self._planner = Planner(game)

    def power_w(self, turn: int, games: Array, level: Array) -> Array:
        return level * self.level_w[turn, games, None, None]

    def others_w(self, turn: int, games: Array) -> Array:
        """What the other UEs put on the receiver of each `[game, candidate, band]`."""
        own_w = self.power_w(turn, games, self.level[turn, games]) * self.gain[turn, games]
        return np.maximum(self.total_w.take(self.receiver[turn, games]) - own_w, 0.0)

    def best_response(self, turn: int, games: Array) -> tuple[Array, Array]:
        """The best strategy in each game, and whether it beats the UE's present one."""
        quality = self.gain[turn, games] / (self.others_w(turn, games) + self.game.noise_w)
        values = self.game.link_values(quality, self.level_w[turn, games])
        best = self._planner.best(values, self.usable[turn, games])
        return best, worth(values, best) > worth(values, self.level[turn, games])

    def move(self, turn: int, games: Array, level: Array) -> None:
        own_w = self.power_w(turn, games, level) * self.gain[turn, games]
        self.total_w[self.receiver[turn, games]] = self.others_w(turn, games) + own_w
        self.level[turn, games] = level


class ReusedBands(PrivateBands):
    """Games in which all that is sent on a colour interferes.

    A UE's own links then disturb each other, so its utility is no sum over links, and it tries every strategy.
    """

    def __init__(
        self, game: Game, nodes: int, node: Array, gain: Array, level: Array, level_w: Array, cross_gain: Array
    ) -> None:
        super().__init__(game, nodes, node, gain, level, level_w)
        assert game.reuse
        self.node, self.cross_gain = node, cross_gain
        self.contested = receivers(node % game.reuse, self.games, nodes, game.bands)
        every_node = np.arange(cross_gain.shape[2])
        colour = every_node % game.reuse
        self._disturbs = (colour[:, None] == colour) & (every_node[:, None] != every_node)  # [target, node]
        self._listing = Listing(game)
        self._legal = self._listing.legal(self.usable.reshape(-1, game.candidates)).reshape(*node.shape[:2], -1)
        self.leaked_w = np.zeros(cross_gain.shape[1:])  # [game, node, band]
        for turn in range(len(node)):
            self.leaked_w += self._leak_w(turn, self.games)

    def _leak_w(self, turn: int, games: Array) -> Array:
        """What one UE's links put on each `[game, node, band]` that they are not meant for."""
        power_w = self.power_w(turn, games, self.level[turn, games])
        sent_w = self._disturbs[self.node[turn, games]].swapaxes(1, 2) @ power_w
        return sent_w * self.cross_gain[turn, games]

    def best_response(self, turn: int, games: Array) -> tuple[Array, Array]:
        utility, rows = self._utilities(turn, games), np.arange(len(games))
        best = np.where(self._legal[turn, games], utility, -np.inf).argmax(axis=1)
        present = self._listing.index(self.level[turn, games])
        return self._listing.level[best], utility[rows, best] > utility[rows, present]

    def _utilities(self, turn: int, games: Array) -> Array:
        """What each `[game, strategy]` would earn the UE, with the others as they are."""
        game, node, gain = self.game, self.node[turn, games], self.gain[turn, games]
        own_cross_gain = self.cross_gain[turn, games[:, None], node]
        own_w = own_cross_gain * sent_to_siblings_w(game, node, self.power_w(turn, games, self.level[turn, games]))
        leaked_w = np.maximum(self.leaked_w[games[:, None], node] - own_w, 0.0)
        floor_w = self.others_w(turn, games) + leaked_w + game.noise_w

        are_siblings, level_w = siblings(game, node), self.level_w[turn, games, None]
        links = [Links(*link) for link in zip(*self._listing.links)]  # the first link of every strategy, and so on
        utility = np.zeros((len(games), len(self._listing)))
        for link in links:
            sibling_levels = sum(
                are_siblings[:, link.candidate, other.candidate] * np.where(other.band == link.band, other.level, 0)
                for other in links
            )
            at = slice(None), link.candidate, link.band
            quality = gain[at] / (floor_w[at] + sibling_levels * level_w * own_cross_gain[at])
            utility += game.link_utility(quality, link.level * level_w)
        return utility

    def move(self, turn: int, games: Array, level: Array) -> None:
        before_w = self._leak_w(turn, games)
        super().move(turn, games, level)
        self.leaked_w[games] += self._leak_w(turn, games) - before_w


def settle(bands: PrivateBands, sweeps: int) -> Array:
    """Let the UEs best-respond in turn. Returns the games in which none has anything left to respond to."""
    turns, games = bands.level.shape[:2]
    # A UE is asked again only if something that it contests has changed since its last turn.
    contested = np.ascontiguousarray(bands.contested.reshape(turns, games, -1).swapaxes(1, 2))  # [turn, link, game]
    changed_at, asked_at = np.ones(contested.max() + 1, np.int32), np.zeros((turns, games), np.int32)
    last_move = 1
    for clock, turn in enumerate(list(range(turns)) * sweeps, start=2):
        if clock - last_move > turns:
            break
        asked = np.flatnonzero(changed_at.take(contested[turn]).max(axis=0) > asked_at[turn])
        if not len(asked):
            continue
        asked_at[turn, asked] = clock
        best, gains = bands.best_response(turn, asked)
        if gains.any():
            movers, best = asked[gains], best[gains]
            changed_at[bands.contested[turn, movers][best != bands.level[turn, movers]]] = last_move = clock
            bands.move(turn, movers, best)
    return (changed_at[contested].max(axis=1) <= asked_at).all(axis=0)


class Oracle:
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._game = game = Game.of(scenario)
        self._ues, self._nodes = scenario.network.ues, scenario.network.nodes
        self._sampler, self._powers = Sampler(game), Powers(scenario)
        self._streams = [stream(seed, "oracle") for seed in seeds]
        has_potential = game.link.name == "shannon" and not game.reuse
        self._sweeps = SWEEPS if has_potential else SWEEPS_WITHOUT_POTENTIAL
        cells = self._ues * game.strategy_count(game.bands) if game.reuse else 1
        self._side_by_side = int(np.clip(8_000_000 // cells, 1, SIDE_BY_SIDE))

    def play(self, node: Array, gain: Array, cross_gain: Array | None = None) -> tuple[Array, Array, Array]:
        """The next slots' `level[slot, entity, candidate, band]`, `utility[slot, entity]` and `settled[slot, run]`.

        `node[slot, entity, candidate]` is -1 where a UE is away. `gain` is `[slot, entity, candidate, band]`, and
        `cross_gain[slot, entity, node, band]` is needed under frequency reuse.
        """
        slots, runs, ues = len(node), len(self._streams), self._ues

        def as_games(array: Array) -> Array:  # [slot, entity, ...] to [run * slot, ue, ...]
            by_run = np.moveaxis(array.reshape(slots, ues, runs, *array.shape[2:]), 2, 0)
            return by_run.reshape(runs * slots, ues, *array.shape[2:])

        def as_entities(array: Array) -> Array:
            by_slot = np.moveaxis(array.reshape(runs, slots, *array.shape[1:]), 0, 2)
            return by_slot.reshape(slots, ues * runs, *array.shape[2:])

        draws = np.concatenate([each.random((slots, ues, self._sampler.draws + 1)) for each in self._streams])
        given = [draws, as_games(node), as_games(gain)]
        if self._game.reuse:
            assert cross_gain is not None
            given.append(as_games(cross_gain))
        pieces = [slice(start, start + self._side_by_side) for start in range(0, runs * slots, self._side_by_side)]
        solved = [self._solve(*(array[piece] for array in given)) for piece in pieces]
        level, utility, settled = map(np.concatenate, zip(*solved))
        return as_entities(level), as_entities(utility), settled.reshape(runs, slots).T

    def _solve(self, draws: Array, node: Array, gain: Array, cross_gain: Array | None = None) -> tuple[Array, ...]:
        """The levels and utilities that each `[game, ue]` reaches, and whether each game settled."""
        game, games = self._game, np.arange(len(node))
        gain = np.where(node[..., None] >= 0, gain, 0.0)
        start = self._sampler.strategies(
            draws[..., :-1].reshape(-1, self._sampler.draws), (node >= 0).reshape(-1, game.candidates)
        )
        level = start.reshape(gain.shape)

        in_turn = games, draws[..., -1].argsort(axis=1).T  # indexes [game, ue] as [turn, game], in a random order
        by_turn = node[in_turn], gain[in_turn], level[in_turn], self._powers.level_w[in_turn[1]]
        if cross_gain is None:
            bands = PrivateBands(game, self._nodes, *by_turn)
        else:
            cross_gain = np.nan_to_num(cross_gain)  # unknown for a UE that is away, and so sends nothing
            bands = ReusedBands(game, self._nodes, *by_turn, cross_gain[in_turn])
        settled = settle(bands, self._sweeps)
        level[in_turn] = bands.level

        power_w, floor_w = self._powers.power_w(level), np.full(gain.shape, game.noise_w)
        if game.reuse and cross_gain is not None:
            floor_w += reuse_interference_w(node, power_w, cross_gain, game.reuse)
        quality = link_quality(gain, power_w, receivers(node, games[:, None], self._nodes, game.bands), floor_w)
        return level, game.link_utility(quality, power_w).sum(axis=(2, 3)), settled

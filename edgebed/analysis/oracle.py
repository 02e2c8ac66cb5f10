"""The full-CSI oracle (Algorithm 1): best responses from a random start, until no UE can gain.

Slots are independent, so thousands are solved side by side.
"""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.radios.emulator import link_quality, receivers
from edgebed_channel.slots.rows import Block
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.listing import Listing
from edgebed_core.grouping.planner import Planner
from edgebed_core.grouping.sampler import Sampler
from edgebed_core.scenario import Scenario
from edgebed_core.streams import stream

MAX_SWEEPS = 200
FEW = 400  # strategies: up to here, trying them all is quicker than planning
SIDE_BY_SIDE = 4096  # games


class Oracle:
    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self._game = game = Game.of(scenario)
        self._ues, self._nodes = scenario.network.ues, scenario.network.nodes
        self._planner, self._sampler = Planner(game), Sampler(game)
        self._listing = Listing(game) if game.strategy_count(game.bands) <= FEW else None
        self._streams = [stream(seed, "oracle") for seed in seeds]

    def play(self, block: Block) -> tuple[Array, Array]:
        """Its levels and utilities `[slot, entity, ...]`, for the UEs on the air. Call it on each block in turn."""
        slots, runs = len(block.slots), len(self._streams)

        def games(array: Array) -> Array:  # [slot, entity, ...] to [run * slot, ue, ...]
            array = np.moveaxis(array.reshape(slots, self._ues, runs, *array.shape[2:]), 2, 0)
            return array.reshape(runs * slots, *array.shape[2:])

        def entities(array: Array) -> Array:
            array = np.moveaxis(array.reshape(runs, slots, *array.shape[1:]), 0, 2)
            return array.reshape(slots, self._ues * runs, *array.shape[3:])

        off_air = block.mask("off_air", self._ues).repeat(runs, 1)[:, :, None]
        node, gain = games(np.where(off_air | np.isnan(block.gain).any(3), -1, block.node)), games(block.gain)
        draws = np.concatenate([each.random((slots, self._ues, self._sampler.draws + 1)) for each in self._streams])
        pieces = [slice(at, at + SIDE_BY_SIDE) for at in range(0, len(node), SIDE_BY_SIDE)]
        level, utility = zip(*(self.solve(node[piece], gain[piece], draws[piece]) for piece in pieces))
        return entities(np.concatenate(level)), entities(np.concatenate(utility))

    def solve(self, node: Array, gain: Array, draws: Array) -> tuple[Array, Array]:
        """An equilibrium of each game in `node[game, ue, candidate]` and `gain[game, ue, candidate, band]`."""
        game, count = self._game, len(node)
        every = np.arange(count)
        gain = np.where(node[..., None] >= 0, gain, 0.0)
        receiver = receivers(node, every[:, None], self._nodes, game.bands)
        # UEs take turns in a random order. From here, axis 0 is the turn and axis 1 the game.
        turns = draws[..., -1].argsort(1).T + every * self._ues
        usable, gains, heard_at, draws = (
            a.reshape(-1, *a.shape[2:]).take(turns, 0) for a in (node >= 0, gain, receiver, draws)
        )
        level = self._sampler.strategies(draws.reshape(turns.size, -1)[:, :-1], usable.reshape(turns.size, -1))
        level = level.reshape(gains.shape)
        self._settle(level, usable, gains, heard_at, count * (self._nodes + 2) * game.bands)

        level = level.reshape(-1, *gain.shape[2:]).take(turns.argsort(None), 0).reshape(gain.shape)
        power_w = game.power_w.take(level)
        utility = game.link_utility(link_quality(gain, power_w, receiver, game.noise_w), power_w)
        return level, utility.reshape(count, self._ues, -1).sum(2)

    def _settle(self, level: Array, usable: Array, gain: Array, receiver: Array, receiver_count: int) -> None:
        game = self._game
        total_w = np.bincount(receiver.ravel(), (game.power_w.take(level) * gain).ravel(), receiver_count)
        # A UE is asked again only if one of its receivers has changed since its last turn.
        changed_at, asked_at = np.ones(receiver_count, np.int32), np.zeros(level.shape[:2], np.int32)
        watched = np.moveaxis(receiver.reshape(*level.shape[:2], -1), 2, 1).copy()
        short = ~usable.min(2)
        clock = last_move = 1
        for turn in (turn for _ in range(MAX_SWEEPS) for turn in range(len(level))):
            clock += 1
            if clock - last_move > len(level):
                return
            rows = (changed_at.take(watched[turn]).max(0) > asked_at[turn]).nonzero()[0]
            if not len(rows):
                continue
            asked_at[turn, rows] = clock
            own, at, gains = level[turn].take(rows, 0), receiver[turn].take(rows, 0), gain[turn].take(rows, 0)
            others_w = np.maximum(total_w.take(at) - game.power_w.take(own) * gains, 0.0)
            quality = gains / (others_w + game.noise_w)
            best = self._best(quality, usable[turn], rows, short[turn].take(rows))
            differs = (best != own).reshape(len(rows), -1)
            if len(links := differs.ravel().nonzero()[0]):
                level[turn, rows] = best
                moved = at.take(links)
                total_w[moved] = others_w.take(links) + game.power_w.take(best.take(links)) * gains.take(links)
                changed_at[moved] = last_move = clock

    def _best(self, quality: Array, usable: Array, rows: Array, short: Array) -> Array:
        if self._listing is None:
            return self._planner.best(self._game.link_values(quality), usable[rows])
        totals = self._listing.totals(self._game.link_values(quality, self._listing.top_level))
        best = self._listing.level.take(totals.argmax(0), 0)
        if short.any():
            best[short] = self._planner.best(self._game.link_values(quality[short]), usable[rows[short]])
        return best

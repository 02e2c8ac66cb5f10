"""What a grouping run is held against: the oracle, and each UE's best fixed strategy (Li et al., Eq. 21).

Each plays in the run's own world, or says why it cannot.
"""

from typing import NamedTuple

import numpy as np

from edgebed.jobs.grouping.oracle import Oracle, why_none
from edgebed.jobs.grouping.parts import slot_bits
from edgebed.jobs.grouping.tables import Block
from edgebed_channel.interference import link_quality, receivers
from edgebed_channel.radios.base import Radio
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.powers import Powers

NO_GAINS = "there is no oracle: the radio backend does not know the true gains"
OVER_CAPACITY = "there is no oracle: it does not model queues, and here it would send a node more than its capacity"


class OraclePlay(NamedTuple):
    """`[slot, entity]`."""

    utility: Array  # NaN where there is no oracle
    energy_j: Array


class Yardsticks:
    def __init__(self, radio: Radio) -> None:
        self._scenario = scenario = radio.scenario
        self._game, self._run, self._runs = Game.of(scenario), radio.world.run, len(radio.seeds)
        self._powers = Powers(scenario, self._runs)
        self._own_rates = radio.checked and radio.capabilities.true_gains  # its rates need not follow from its gains
        self._no_oracle = why_none(scenario) if radio.capabilities.true_gains else NO_GAINS
        self._oracle = None if self._no_oracle else Oracle(scenario, radio.seeds)
        self.overloaded = np.zeros(self._runs, bool)
        self.unsettled_slots = np.zeros(self._runs, int)

    def no_oracle(self, run: int) -> str | None:
        """Why a run has none."""
        return OVER_CAPACITY if self.overloaded[run] else self._no_oracle

    def oracle(self, block: Block) -> OraclePlay:
        """It has the UEs that are not away, even one that missed a deadline, and the links whose gains are known."""
        if not self._oracle:
            return OraclePlay(np.full(block.cycles.shape, np.nan), np.zeros(block.cycles.shape))
        node = np.where(block.away[:, :, None] | np.isnan(block.gain).any(3), -1, block.node)
        cross_gain = block.cross_gain if self._scenario.channel.reuse else None
        level, utility, settled = self._oracle.play(node, block.gain, cross_gain)
        self.unsettled_slots += (~settled).sum(0)
        if self._scenario.feedback.queued:
            # From its first overload on, the oracle would have a backlog.
            overloaded = np.logical_or.accumulate(self._overloads(block, level)) | self.overloaded
            utility, self.overloaded = np.where(overloaded[:, self._run], np.nan, utility), overloaded[-1]
        return OraclePlay(utility, self._powers.energy_j(level))

    def _overloads(self, block: Block, level: Array) -> Array:
        """`[slot, run]`: whether these levels would send some node more than it computes in a slot."""
        scenario, slots = self._scenario, len(block.slots)
        nodes = scenario.network.nodes + 1
        bits = self.model_rate_bps(block, level).sum(3) * self._game.transmit_s
        cell = (self._games(block)[:, :, None] * nodes + block.node % nodes).ravel()
        load = np.bincount(cell, np.nan_to_num(bits).ravel(), slots * self._runs * nodes)
        capacity = np.array([slot_bits(scenario, node) for node in range(nodes)])
        return np.count_nonzero(load.reshape(slots, self._runs, nodes) > capacity, axis=2) > 0

    def _games(self, block: Block) -> Array:
        return np.arange(len(block.slots))[:, None] * self._runs + self._run

    def _model_quality(self, block: Block, level: Array) -> Array:
        """From the gains. It leaves out reuse, which only lowers it."""
        game = self._game
        if not game.link.interferes:
            return block.gain / game.noise_w
        receiver = receivers(block.node, self._games(block), self._scenario.network.nodes, game.bands)
        return link_quality(block.gain, self._powers.power_w(level), receiver, game.noise_w)

    def model_rate_bps(self, block: Block, level: Array) -> Array:
        """What the oracle takes these levels to deliver."""
        return self._game.link.rate_bps(self._model_quality(block, level) * self._powers.power_w(level))

    def rate_check(self, block: Block) -> tuple[Array, Array]:
        """Each `[slot, entity]`'s rate as the radio reported it, and as it follows from the gains."""
        if not self._own_rates:
            return np.zeros(block.cycles.shape), np.zeros(block.cycles.shape)
        model_bps = self.model_rate_bps(block, block.level)
        both = ~np.isnan(model_bps + block.rate_bps)
        return np.where(both, block.rate_bps, 0).sum((2, 3)), np.where(both, model_bps, 0).sum((2, 3))

    def true_quality(self, block: Block) -> Array:
        """Of every candidate link, whether or not it was used or measured. NaN where it cannot be known."""
        quality = block.quality
        if self._own_rates:
            quality = np.where(np.isnan(quality), self._model_quality(block, block.level), quality)
        return np.where(block.node[..., None] >= 0, quality, 0.0)

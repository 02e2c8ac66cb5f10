"""What is kept of each slot, and the tables that are made of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgebed.jobs.base import Columns
from edgebed_channel.air import Reception
from edgebed_channel.recorder import grid, schema
from edgebed_channel.scans import Candidates
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.powers import Powers

LOAD_FIELDS = ("received_bits", "computed_bits", "dropped_bits", "queued_bits")
SLOTS = schema("slot ue", "utility cycles energy_j oracle_utility")
LINKS = schema("slot ue node band", "power_w rate_bps gain mean_gain")
NODES = schema("slot node", " ".join(LOAD_FIELDS))


@dataclass(slots=True)
class SlotRecord:
    """Arrays are `[entity, ...]`."""

    slot: int
    candidates: Candidates
    present: Array
    ue_m: Array
    away: Array  # killed, frozen or cut off
    senders: Array  # the entities whose transmission went on the air
    level: Array
    cycles: Array  # computed for it; NaN if unknown
    reception: Reception | None = None  # until the radio reports
    load: dict[str, Array] | None = None  # with queues: each of LOAD_FIELDS, for every node entity


class Block:
    """Consecutive slots as arrays `[slot, entity, ...]`, each built when first used."""

    def __init__(self, records: list[SlotRecord]) -> None:
        self.records = records
        self.slots = np.array([record.slot for record in records])
        self.node = np.array([record.candidates.node for record in records])
        self.level = np.array([record.level for record in records])
        self.cycles = np.array([record.cycles for record in records])
        self.present = np.array([record.present for record in records])
        self.away = np.array([record.away for record in records])

    def _received(self, field: str) -> Array:
        """NaN where the radio did not say."""
        given = [record.reception and getattr(record.reception, field) for record in self.records]
        shape = next((each.shape for each in given if each is not None), self.level.shape[1:])
        unknown = np.full(shape, np.nan)
        return np.array([unknown if each is None else each for each in given])

    @cached_property
    def mean_gain(self) -> Array:
        return np.array([record.candidates.mean_gain for record in self.records])

    @cached_property
    def rate_bps(self) -> Array:
        return np.where(self.level > 0, self._received("rate_bps"), 0.0)

    @cached_property
    def quality(self) -> Array:
        return self._received("quality")

    @cached_property
    def gain(self) -> Array:
        return self._received("gain")

    @cached_property
    def cross_gain(self) -> Array:
        return self._received("cross_gain")

    @cached_property
    def load(self) -> dict[str, Array]:
        loads = [record.load for record in self.records if record.load]
        return {name: np.array([load[name] for load in loads]) for name in LOAD_FIELDS}


def slots_table(block: Block, game: Game, powers: Powers, oracle_utility: Array) -> Columns:
    energy_j = powers.energy_j(block.level)
    return grid(
        slot=block.slots[:, None],
        ue=np.arange(block.level.shape[1]),
        utility=game.utility(block.cycles, energy_j),
        cycles=block.cycles,
        energy_j=energy_j,
        oracle_utility=oracle_utility,
    )


def links_table(block: Block, powers: Powers) -> Columns:
    return grid(
        block.node >= 0,
        slot=block.slots[:, None, None, None],
        ue=np.arange(block.level.shape[1])[:, None, None],
        node=block.node[..., None],
        band=np.arange(block.level.shape[3]),
        power_w=powers.power_w(block.level),
        rate_bps=block.rate_bps,
        gain=block.gain,
        mean_gain=block.mean_gain[..., None],
    )


def nodes_table(block: Block) -> Columns:
    return grid(None, slot=block.slots[:, None], node=np.arange(block.load["queued_bits"].shape[1]), **block.load)

"""The network at moments through a run, for the report's map."""

from collections import deque
from math import ceil
from typing import Any

import numpy as np

from edgebed.jobs.grouping.tables import Block, SlotRecord
from edgebed.jobs.statistics import finite
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.powers import Powers
from edgebed_core.scenario import Scenario

MOST_SNAPSHOTS, MOST_UES_IN_ALL = 20, 6000  # overview.json holds them, and is written twice a second
SHORTEST, LONGEST = 20, 100  # slots that one covers
TRAIL_POINTS, MOST_TRAILS = 8, 100


class Snapshots:
    """Of a single run. They are evenly spaced, and each covers the slots just before it."""

    def __init__(self, scenario: Scenario, game: Game) -> None:
        self._game, self._powers, self._nodes = game, Powers(scenario), scenario.network.nodes + 1
        count = min(MOST_SNAPSHOTS, max(1, MOST_UES_IN_ALL // scenario.network.ues))
        self._every = max(SHORTEST, ceil(scenario.slots / count))
        self._recent: deque[SlotRecord] = deque(maxlen=min(LONGEST, self._every))
        self._taken: list[dict[str, Any]] = []

    def add(self, records: list[SlotRecord]) -> None:
        for record in records:
            self._recent.append(record)
            if (record.slot + 1) % self._every == 0:
                self._taken.append(self._take())

    def so_far(self) -> list[dict[str, Any]]:
        """The last is of the latest slots."""
        if self._recent and (self._recent[-1].slot + 1) % self._every:
            return [*self._taken, self._take()]
        return self._taken

    def _take(self) -> dict[str, Any]:
        block = Block(list(self._recent))
        used = block.level.max(3) > 0
        received_bps = np.bincount(block.node[used], np.nan_to_num(block.rate_bps).sum(3)[used], self._nodes)
        utility = self._game.utility(block.cycles, self._powers.energy_j(block.level))
        counted = block.present & ~np.isnan(utility)
        with np.errstate(invalid="ignore"):
            mean_utility = np.where(counted, utility, 0).sum(0) / counted.sum(0)
        return {
            "from_slot": int(block.slots[0]),
            "to_slot": int(block.slots[-1]) + 1,
            "ue_m": block.records[-1].ue_m.round(2).tolist(),
            "trails_m": _trails(block),
            "links": _groups(block, used).tolist(),
            "load_bps": (received_bps / len(block.slots)).round().tolist(),
            "utility": finite(mean_utility),
        }


def _groups(block: Block, used: Array) -> Array:
    """Pairs of a UE and a node: its last candidates that it used most, as many as it used in the last slot."""
    node = block.node[-1]
    uses = (used & (block.node == node)).sum(0)
    rank = (-uses).argsort(1, kind="stable").argsort(1)
    ue, column = np.nonzero((rank < used[-1].sum(1)[:, None]) & (node >= 0))
    return np.stack([ue, node[ue, column]], 1)


def _trails(block: Block) -> list[Any]:
    """`[ue, point, xy]`, or none if nobody moved or there are too many to see."""
    thinned = np.linspace(0, len(block.slots) - 1, TRAIL_POINTS).round().astype(int)
    ue_m = np.stack([block.records[at].ue_m for at in thinned], 1)
    if len(ue_m) > MOST_TRAILS or (ue_m == ue_m[:, :1]).all():
        return []
    return ue_m.round(1).tolist()

"""The table of where moving UEs are."""

import numpy as np
import pyarrow as pa

from edgebed_channel.recorder import grid, schema, table_of
from edgebed_channel.world import World
from edgebed_core.scenario import Scenario

SCHEMA = schema("slot ue", "x_m y_m")


class Positions:
    """No job changes how UEs move, so a world of its own can follow behind whichever job runs."""

    def __init__(self, scenario: Scenario) -> None:
        self._world, self._slots = World(scenario, [scenario.seed]), 0

    def until(self, slots: int) -> pa.Table:
        """A row for each UE that is present, in the slots since the last call."""
        new, ue_m, present = range(self._slots, slots), [], []
        if not new:
            return SCHEMA.empty_table()
        for slot in new:
            self._world.advance(slot)
            ue_m.append(self._world.ue_m)
            present.append(self._world.present)
        self._slots = slots
        x_m, y_m = np.moveaxis(np.array(ue_m), 2, 0)
        rows = grid(np.array(present), slot=np.array(new)[:, None], ue=np.arange(x_m.shape[1]), x_m=x_m, y_m=y_m)
        return table_of(rows, SCHEMA)

"""Who may send what in rounds over the air."""

from collections.abc import Callable, Mapping

import numpy as np

from edgebed.jobs.federated_air.parts import trusted_nodes
from edgebed_channel.router import Permit
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.grouping.messages import Transmit
from edgebed_core.messages import Message
from edgebed_core.offloading import air
from edgebed_core.offloading import messages as paper
from edgebed_core.scenario import Scenario


def permits(scenario: Scenario, candidates: Callable[[], Array]) -> dict[type[Message], Permit]:
    """`candidates` returns the nodes of the latest scan, as `[ue, candidate]`."""
    game, trusted = Game.of(scenario), trusted_nodes(scenario)

    def illegal_group(transmit: Transmit) -> Mapping[str, Array]:
        broken = Rules(game, candidates()[transmit.sender] >= 0, gaps=True).broken(transmit.level)
        return {"over power": broken[:, 0], "illegal group": broken[:, 1] | broken[:, 2]}

    def untrusted(parcel: air.Parcel) -> Mapping[str, Array]:
        elsewhere = ~np.isin(parcel.place, [air.AT_HOME, *trusted])
        return {"untrusted node": elsewhere, "unexpected": parcel.sender >= scenario.offloading.clients}

    return {
        Transmit: Permit("ue", {"level": (game.candidates, game.bands)}, illegal_group),
        air.Readiness: Permit("ue", {"node_rate_bps": (len(trusted),)}),
        air.Parcel: Permit("ue", check=untrusted),
        **{kind: Permit("node") for kind in (air.Capacity, air.Trained, paper.Served, paper.Averaged)},
        **{kind: Permit("controller") for kind in (air.Placement, paper.Ready, paper.Checkpoint)},
    }

"""Who may send what in a round. The checks keep a faulty role from spoiling the figures."""

from typing import Any

import numpy as np

from edgebed_channel.router import Permit
from edgebed_core.arrays import Array
from edgebed_core.messages import Message
from edgebed_core.offloading import costs
from edgebed_core.offloading.messages import Averaged, Checkpoint, Delivery, Effort, Grant, Ready, Served, Status
from edgebed_core.scenario import Scenario

OUTCOMES = ("done", "late", "flat")


class Terms:
    """What holds in the current round."""

    def __init__(self, scenario: Scenario, deadline_s: float) -> None:
        self._settings, self._server, self.deadline_s = scenario.offloading, scenario.network.nodes, deadline_s
        self.grant(None)

    def grant(self, grant: Grant | None) -> None:
        nothing = [0] * self._settings.clients
        self.bandwidth_units: list[int] = grant.bandwidth_units.tolist() if grant else nothing
        self.cpu_units: list[int] = grant.cpu_units.tolist() if grant else nothing

    def permits(self) -> dict[type[Message], Permit]:
        return {
            Ready: Permit("controller"),
            Status: Permit("ue", check=self._check_status),
            Grant: Permit("controller", check=self._check_grant),
            Effort: Permit("ue", check=self._check_effort),
            Delivery: Permit("ue", check=self._check_delivery),
            Served: Permit("node"),
            Averaged: Permit("node"),
            Checkpoint: Permit("controller"),
        }

    def _check_status(self, status: Status) -> dict[str, Array]:
        return {"malformed": (status.cpu_hz == 0) | (status.unit_rate_bps == 0)}

    def _check_grant(self, grant: Grant) -> dict[str, Array]:
        """A decision stands or falls as a whole."""
        in_order = grant.receiver.tolist() == list(range(self._settings.clients))
        problem = costs.budget_problem(self._settings, grant.bandwidth_units.tolist(), grant.cpu_units.tolist())
        return {} if in_order and not problem else {"malformed": np.ones(len(grant), bool)}

    def _check_effort(self, effort: Effort) -> dict[str, Any]:
        rows = zip(effort.sender.tolist(), effort.outcome.tolist(), effort.offloaded.tolist(), effort.delay_s.tolist())
        wrong = [
            outcome not in OUTCOMES or delay_s > self.deadline_s or (offloaded and not self.bandwidth_units[client])
            for client, outcome, offloaded, delay_s in rows
        ]
        return {"malformed": np.array(wrong)}

    def _check_delivery(self, delivery: Delivery) -> dict[str, Array]:
        """A shard goes to the trusted server alone, which spends on it only the units that were granted."""
        granted = np.take(self.cpu_units, delivery.sender)
        ungranted = (delivery.cpu_units != 0) & (delivery.cpu_units != granted)
        return {"malformed": ungranted | (delivery.receiver != self._server) | (delivery.samples < 0)}

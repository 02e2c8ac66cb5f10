"""One round as the controller sees it: built from the clients' reports and nothing else."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import Field

from edgebed_core.arrays import Array
from edgebed_core.offloading import costs
from edgebed_core.offloading.messages import Decide, Status
from edgebed_core.scenario.offloading import Offloading


class PolicySettings(Offloading):
    """What a policy is built with: the `[offloading]` table, and a way to write to `metrics.parquet`."""

    log: Callable[..., None] = Field(default=lambda **values: None, exclude=True)

    @property
    def training(self) -> bool:
        """Whether this run trains. `round.training` says whether a round does."""
        return self.episodes > 0


def even_shares(units: int, clients: int) -> list[int]:
    """The first clients get what is left over."""
    each, spare = divmod(units, clients)
    return [each + 1] * spare + [each] * (clients - spare)


class Allocation(NamedTuple):
    """Units for each client. A client with none trains locally."""

    bandwidth_units: Sequence[int]
    cpu_units: Sequence[int]

    @classmethod
    def all_local(cls, clients: int) -> "Allocation":
        return cls([0] * clients, [0] * clients)


class Round:
    """Arrays have an entry for each client. Times and energies are 0 for one that is not `online`."""

    def __init__(self, settings: Offloading, decide: Decide, statuses: Status | None) -> None:
        self.settings = settings
        self.training = decide.phase.item() == "train"
        self.episode, self.step, self.deadline_s = decide.episode.item(), decide.round.item(), decide.deadline_s.item()
        self.rounds_left = settings.rounds - self.step  # this one included
        reports = statuses or Status.empty()

        def for_all(values: Array | bool, if_away: float) -> Array:
            spread = np.full(settings.clients, if_away)
            spread[reports.sender] = values
            return spread

        self.online = for_all(True, False)
        self.battery_j = for_all(reports.battery_j, 0.0)
        self.cpu_hz = for_all(reports.cpu_hz, 1.0)
        self.cycles = for_all(reports.cycles, 0.0)
        self.local_s = costs.local_s(self.cycles, self.cpu_hz)
        self.upload_s = for_all(costs.upload_s(reports.bits, reports.unit_rate_bps), 0.0)  # with one unit of the band

    @cached_property
    def server_s(self) -> Array:
        """With one unit of the server's CPU."""
        return costs.server_s(self.settings, self.cycles)

    @cached_property
    def local_j(self) -> Array:
        return costs.local_j(self.settings, self.cycles, self.cpu_hz)

    @cached_property
    def unaided_s(self) -> Array:
        """What each client is charged if it gets no units: the deadline, if it is too slow or cannot pay."""
        return np.where(self.local_j <= self.battery_j, np.minimum(self.local_s, self.deadline_s), self.deadline_s)

    @cached_property
    def uploads_s(self) -> Array:
        """`[client, units]`: the time of an upload, infinite if the client cannot make it or pay for it."""
        times = np.full((len(self.online), self.settings.bandwidth_units + 1), np.inf)
        times[:, 1:] = self.upload_s[:, None] / np.arange(1, times.shape[1])
        times[(costs.upload_j(self.settings, times) > self.battery_j[:, None]) | ~self.online[:, None]] = np.inf
        return times

    def delays_s(self, bandwidth_units: Array | Sequence[int], cpu_units: Array | Sequence[int]) -> Array:
        """Eq. 7, as the clients will carry it out, for one allocation or a stack of them."""
        upload_s = self.uploads_s[np.arange(len(self.online)), bandwidth_units]
        offloaded_s = np.minimum(upload_s + self.server_s / np.maximum(cpu_units, 1), self.deadline_s)
        return np.where(upload_s < np.inf, offloaded_s, self.unaided_s)

    def objective_s(self, bandwidth_units: Array | Sequence[int], cpu_units: Array | Sequence[int]) -> Array:
        delays_s = self.delays_s(bandwidth_units, cpu_units)
        return delays_s.max(-1) if self.settings.objective == "max" else delays_s.sum(-1)

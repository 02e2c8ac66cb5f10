"""The state of one round: each client's upload, from its parcel to its update, and what a slot does for it."""

from dataclasses import dataclass, field
from math import inf, nan
from typing import Any, NamedTuple

from edgebed_core.arrays import Array
from edgebed_core.offloading.air import AT_HOME


@dataclass
class Upload:
    """Times are model time."""

    parcel: Any  # a row of `Parcel`
    opened: int  # the first slot of its round
    ready_s: float
    left_bits: float
    energy_j: float
    slots: int = 0  # in which it was on the air
    lost: bool = False  # its client restarted or left
    arrived_s: float = inf  # when its last bit crossed the air
    done_s: float = inf  # when its update reaches the server
    weights: bytes = b""  # the update
    problem: str = ""  # or why there is none

    @property
    def is_shard(self) -> bool:
        return self.parcel.place != AT_HOME

    @property
    def arrived(self) -> bool:
        return self.arrived_s < inf

    @property
    def in_training(self) -> bool:
        return self.arrived and self.done_s == inf

    def on_air(self, air_ends_s: float) -> bool:
        return not (self.arrived or self.lost) and self.ready_s < air_ends_s

    def spend_slot(self, sending_s: float, bits: float, power_w: float) -> None:
        self.slots += 1
        self.left_bits = max(0.0, self.left_bits - bits)
        self.energy_j += power_w * sending_s


@dataclass
class Round:
    number: int
    began_s: float
    due_s: float
    trains: bool  # if not, it only takes its time
    decided: bool  # by the controller
    skipped: list[int]  # the clients that reported, and were left out
    uploads: dict[int, Upload] = field(default_factory=dict)  # by client

    def is_over(self, now_s: float, lateness_s: float) -> bool:
        """It waits until its deadline for any client that it placed and then lost, and for a late radio's reports."""
        return now_s >= self.due_s + lateness_s or all(upload.done_s <= now_s for upload in self.uploads.values())

    def in_time(self) -> dict[int, Upload]:
        return {client: upload for client, upload in sorted(self.uploads.items()) if upload.done_s <= self.due_s}

    def end_s(self, client: int) -> float:
        """NaN for a client that took no part."""
        return min(self.uploads[client].done_s, self.due_s) if client in self.uploads else nan

    def delay_s(self, client: int) -> float:
        return self.end_s(client) - self.began_s


class OnAir(NamedTuple):
    """What is sent in one slot."""

    slot: int
    node: Array  # [ue, candidate]
    level: Array  # [ue, candidate, band]: of streams and models. A shard goes to its node at full power.
    uploads: dict[int, Upload]  # by client


class Carried(NamedTuple):
    """What came of it. Arrays are `[ue, candidate, band]`, and NaN where nothing was measured."""

    sent: OnAir
    rate_bps: Array
    quality: Array  # as the UEs' learners are told it
    arrived: dict[int, bytes]  # by client, the payloads whose last bit has crossed the air

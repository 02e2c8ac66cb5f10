"""The offloading side of a UE: it reports its state, then trains or uploads as its battery allows."""

from typing import Any

from edgebed_core.offloading import costs
from edgebed_core.settings import ClientSettings
from edgebed_core.streams import stream
from edgebed_core.wire.messages import Grant, Poll, Result, Status


class Client:
    def __init__(self, settings: ClientSettings) -> None:
        self._own, self._settings = settings, settings.offloading
        self._bits = self._settings.data_bits
        self._cycles = self._bits * self._settings.cycles_per_bit
        self._shard: Any = None
        if settings.training:
            from edgebed_core.offloading.training import Shard

            self._shard = Shard(settings.training, settings.index)
            self._bits, self._cycles = self._shard.bits, self._shard.cycles
        self._episode: tuple[str, int] | None = None
        self._luck: list[list[float]] = []
        self._polled: tuple[Poll, Status] | None = None

    def handle(self, message: Poll | Grant) -> Status | Result:
        return self._report(message) if isinstance(message, Poll) else self._carry_out(message)

    def _report(self, poll: Poll) -> Status:
        if self._episode != (poll.phase, poll.episode):
            self._episode = poll.phase, poll.episode
            self._luck = stream(self._own.seed, *self._episode).random((self._settings.rounds, 2)).tolist()
        online = self._luck[poll.step][0] >= self._settings.offline_probability
        battery_j = self._own.battery_j if poll.battery_j is None else poll.battery_j
        status = Status(poll.round, online, battery_j, self._own.cpu_hz, self._bits, self._cycles, poll.unit_rate_bps)
        self._polled = poll, status
        return status

    def _carry_out(self, grant: Grant) -> Result:
        if self._polled is None or self._polled[0].round != grant.round:
            return Result(grant.round, "away", False, 0.0, 0.0, 0.0)  # it was restarted within the round
        poll, status = self._polled
        settings, battery_j, deadline_s = self._settings, status.battery_j, grant.deadline_s
        if grant.bandwidth_units:
            delay_s = costs.upload_s(self._bits, status.unit_rate_bps, grant.bandwidth_units)
            energy_j = delay_s * settings.power_w
        offloads = grant.bandwidth_units > 0 and energy_j <= battery_j
        if not offloads:
            slow = self._luck[poll.step][1] < settings.straggle_probability
            delay_s = self._cycles / status.cpu_hz * (settings.straggle_factor if slow else 1.0)
            energy_j = costs.local_j(settings, self._cycles, status.cpu_hz)
        if energy_j > battery_j:
            return Result(grant.round, "flat", False, deadline_s, 0.0, battery_j)
        if delay_s > deadline_s:
            energy_j *= deadline_s / delay_s  # it gives up at the deadline
            return Result(grant.round, "late", offloads, deadline_s, energy_j, battery_j - energy_j)
        result = Result(grant.round, "done", offloads, delay_s, energy_j, battery_j - energy_j)
        if not grant.train:
            return result
        payload = self._shard.packed if offloads else self._shard.train(grant.weights, poll.step)
        return result._replace(samples=self._shard.samples, payload=payload)

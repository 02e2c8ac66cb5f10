"""The offloading side of a UE: it reports its state, then trains or uploads as its battery allows."""

from functools import partial
from math import isnan
from typing import Any, NamedTuple

from edgebed_core.messages import Inbox, Outbox
from edgebed_core.offloading import costs
from edgebed_core.offloading.luck import draw_luck
from edgebed_core.offloading.messages import Broadcast, Delivery, Effort, Grant, Poll, Status, from_rows, rows_of
from edgebed_core.offloading.settings import ClientSettings, Task
from edgebed_core.roles import Members, Role
from edgebed_core.scenario.offloading import Offloading


class Work(NamedTuple):
    outcome: str
    offloaded: bool
    delay_s: float
    energy_j: float


class Client:
    """One device, with its battery."""

    def __init__(self, settings: Offloading, index: int, seed: int, task: Task) -> None:
        self._settings, self._seed, self.task = settings, seed, task
        self.cpu_hz = settings.local_cpu_hz[index % len(settings.local_cpu_hz)]
        self._full_j = self.battery_j = settings.battery_j[index % len(settings.battery_j)]
        self._episode: tuple[str, int] | None = None

    def open_round(self, poll: Any) -> bool:
        """Returns whether it is online."""
        if poll.round == 0 or self._episode != (poll.phase, poll.episode):
            self._episode, self.battery_j = (poll.phase, poll.episode), self._full_j
            self._luck = draw_luck(self._settings, self._seed, poll.phase, poll.episode)
        if not isnan(poll.battery_j):
            self.battery_j = min(self.battery_j, poll.battery_j)
        self.poll = poll
        return self._luck.online[poll.round]

    def work(self, bandwidth_units: int) -> Work:
        """Its own part of the delay (Eq. 7) and its energy (Eq. 8), within its battery (Eq. 9d)."""
        poll = self.poll
        offloaded, busy_s, energy_j = self._plan(bandwidth_units)
        if energy_j > self.battery_j:
            return Work("flat", False, poll.deadline_s, 0.0)
        if busy_s > poll.deadline_s:
            energy_j *= poll.deadline_s / busy_s  # it gives up at the deadline
        self.battery_j -= energy_j
        if busy_s + poll.held_s > poll.deadline_s:
            return Work("late", offloaded, poll.deadline_s, energy_j)
        return Work("done", offloaded, busy_s + poll.held_s, energy_j)

    def _plan(self, bandwidth_units: int) -> tuple[bool, float, float]:
        """Whether it offloads, and the time and energy that it needs. It uploads if it may and can pay."""
        settings, task = self._settings, self.task
        if bandwidth_units:
            upload_s = costs.upload_s(task.bits, self.poll.unit_rate_bps, bandwidth_units)
            upload_j = costs.upload_j(settings, upload_s)
            if upload_j <= self.battery_j:
                return True, upload_s, upload_j
        local_s = costs.local_s(task.cycles, self.cpu_hz) * self._luck.slowdown[self.poll.round]
        return False, local_s, costs.local_j(settings, task.cycles, self.cpu_hz)


class Clients(Role):
    """Takes two steps in a round: one to answer its poll, and one to work."""

    Settings = ClientSettings

    def __init__(self, settings: ClientSettings, members: Members) -> None:
        super().__init__(settings, members)
        tasks = {index: settings.tasks[index % len(settings.tasks)] for index in members.indices}
        if settings.training:
            from edgebed_core.offloading.training import load_shards

            self._shards = load_shards(settings.training, members.indices)
            tasks = {index: shard.task for index, shard in self._shards.items()}
        self._clients = {
            index: Client(settings.offloading, index, seed, tasks[index])
            for index, seed in zip(members.indices, members.seeds)
        }
        self._online: list[int] = []
        self._polled_at = -1

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if Poll in inbox:
            self._polled_at = now
            return self._report(inbox[Poll])
        return self._work(inbox) if self._polled_at == now else []

    def _report(self, polls: Poll) -> Outbox:
        self._online, statuses = [], []
        for poll in rows_of(polls):
            client = self._clients[poll.receiver]
            if client.open_round(poll):
                self._online.append(poll.receiver)
                statuses.append(
                    {
                        "sender": poll.receiver,
                        "receiver": 0,
                        "battery_j": client.battery_j,
                        "cpu_hz": client.cpu_hz,
                        "bits": client.task.bits,
                        "cycles": client.task.cycles,
                        "unit_rate_bps": poll.unit_rate_bps,
                    }
                )
        return [from_rows(Status, statuses)]

    def _work(self, inbox: Inbox) -> Outbox:
        grants = {grant.receiver: grant for grant in rows_of(inbox.get(Grant))}
        models = {model.receiver: model.weights for model in rows_of(inbox.get(Broadcast))}
        efforts, deliveries = [], []
        for index in self._online:
            client, grant = self._clients[index], grants.get(index)
            work = client.work(grant.bandwidth_units if grant else 0)
            efforts.append({"sender": index, "receiver": index, "battery_j": client.battery_j, **work._asdict()})
            if work.outcome == "done" and (work.offloaded or index in models):
                cpu_units = grants[index].cpu_units if work.offloaded else 0
                deliveries.append(self._delivery(index, work, cpu_units, models.get(index)))
        self._online = []
        return [from_rows(Effort, efforts), from_rows(Delivery, deliveries)]

    def _delivery(self, index: int, work: Work, cpu_units: int, weights: bytes | None) -> dict[str, Any]:
        """Without `weights` the round trains nothing, and only takes its time."""
        client = self._clients[index]
        samples, payload, problem = 0, b"", ""
        if weights is not None:
            shard = self._shards[index]
            samples = shard.samples
            if work.offloaded:
                payload = shard.to_bytes()
            else:
                payload, problem = shard.train(
                    weights, client.poll.round, partial(self.log, self.members.indices.index(index))
                )
        return {
            "sender": index,
            "receiver": self.settings.server,
            "cpu_units": cpu_units,
            "cycles": client.task.cycles,
            "spare_s": client.poll.deadline_s - work.delay_s,
            "samples": samples,
            "payload": payload,
            "problem": problem,
        }

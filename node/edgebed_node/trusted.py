"""A trusted node in rounds over the air: it trains on the shards that reach it, first in, first out."""

from typing import Any

from edgebed_core.messages import Inbox, Outbox
from edgebed_core.offloading.air import Call, Capacity, ShardIn, Trained
from edgebed_core.offloading.messages import Aggregate, from_rows, rows_of
from edgebed_core.offloading.settings import ServerSettings
from edgebed_core.roles import Members, Role
from edgebed_core.scenario.base import Section
from edgebed_node.server import Server


class TrustedSettings(ServerSettings):
    slot_s: float


class TrustedNode(Server):
    """The macro station is one, and also averages the models."""

    Settings = TrustedSettings

    def __init__(self, settings: TrustedSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._queue: list[tuple[float, Any]] = []  # shards, with the time at which each will be finished

    def step(self, now: int, inbox: Inbox) -> Outbox:
        cpu_hz, outbox = self.settings.offloading.server_cpu_hz, []
        if Aggregate in inbox:
            outbox += super().step(now, inbox)
        if Call in inbox:  # a new round, so what is left of the last is dropped
            self._queue.clear()
            outbox.append(from_rows(Capacity, [self._address | {"receiver": 0, "cpu_hz": cpu_hz}]))
        for shard in sorted(rows_of(inbox.get(ShardIn)), key=lambda shard: shard.at_s):
            free_s = self._queue[-1][0] if self._queue else 0.0
            self._queue.append((max(free_s, shard.at_s) + shard.cycles / cpu_hz, shard))
        finished = [each for each in self._queue if each[0] <= (now + 1) * self.settings.slot_s]
        del self._queue[: len(finished)]
        if finished:
            outbox.append(from_rows(Trained, [self._trained(at_s, shard) for at_s, shard in finished]))
        return outbox

    def _trained(self, at_s: float, shard: Any) -> dict[str, Any]:
        payload, problem = b"", ""
        if shard.trains:
            payload, problem = self._federation.train_for(shard.sender, shard.payload, shard.weights, shard.round)
        done = {"client": shard.sender, "due_s": shard.due_s, "at_s": at_s, "payload": payload, "problem": problem}
        return self._address | done


class Relay(Role):
    """A node that is not trusted only passes models on, and is given no data."""

    Settings = Section

    def step(self, now: int, inbox: Inbox) -> Outbox:
        return []

"""A federated client whose uploads cross the air. Its grouping learner picks the links for its model."""

from functools import partial
from typing import Any

import numpy as np

from edgebed_core.grouping.game import Game
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.offloading import costs
from edgebed_core.offloading.air import AT_HOME, SKIPPED, Invite, Parcel, Placement, Readiness, Receipt, Start
from edgebed_core.offloading.luck import draw_luck
from edgebed_core.offloading.messages import from_rows, rows_of
from edgebed_core.offloading.settings import ServerSettings
from edgebed_core.roles import Members, Role
from edgebed_ue.grouping import GroupingUe

NEWEST = 0.3  # the weight of the last upload in a measured rate


class AirClientSettings(ServerSettings):
    game: Game
    trusted: list[int]


class AirClients(Role):
    Settings = AirClientSettings

    def __init__(self, settings: AirClientSettings, members: Members) -> None:
        from edgebed_core.offloading.training import load_shards

        super().__init__(settings, members)
        assert settings.training
        self._radio = GroupingUe(settings.game, members)
        self._shards = load_shards(settings.training, members.indices)
        self._measured_bps: dict[tuple[int, int], float] = {}  # by client and place
        self._open: dict[int, tuple[int, float]] = {}  # by client: the round, and how slow its CPU is in it

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if Start in inbox or Placement in inbox:  # a second step, in the slot in which a round opens
            return self._start(inbox)
        for receipt in rows_of(inbox.get(Receipt)):
            before_bps = self._measured_bps.get((receipt.receiver, receipt.place), receipt.rate_bps)
            self._measured_bps[receipt.receiver, receipt.place] = before_bps + NEWEST * (receipt.rate_bps - before_bps)
        outbox = self._radio.step(now, inbox) + self._radio.take_logged()
        if reports := [report for report in map(self._report, rows_of(inbox.get(Invite))) if report]:
            outbox.append(from_rows(Readiness, reports))
        return outbox

    def _start(self, inbox: Inbox) -> Outbox:
        places = {each.receiver: each.place for each in rows_of(inbox.get(Placement))}
        parcels = []
        for start in rows_of(inbox.get(Start)):
            place = places.get(start.receiver, AT_HOME)
            if start.receiver in self._open and place != SKIPPED:
                parcels.append(self._parcel(start, place))
        self._open.clear()
        return [from_rows(Parcel, parcels)]

    def _cpu_hz(self, client: int) -> float:
        speeds_hz = self.settings.offloading.local_cpu_hz
        return speeds_hz[client % len(speeds_hz)]

    def _report(self, invite: Any) -> dict[str, Any] | None:
        """None if it is offline."""
        client, settings = invite.receiver, self.settings.offloading
        episode, step = divmod(invite.round, settings.rounds)
        luck = draw_luck(settings, self.members.seeds[self.members.indices.index(client)], invite.phase, episode)
        if not luck.online[step]:
            return None
        self._open[client], shard = (invite.round, luck.slowdown[step]), self._shards[client]
        rates_bps = [
            self._measured_bps.get((client, node), clear_bps) if clear_bps else 0.0
            for node, clear_bps in zip(self.settings.trusted, invite.clear_rate_bps)
        ]
        return {
            "sender": client,
            "receiver": 0,
            "local_s": costs.local_s(shard.task.cycles, self._cpu_hz(client)),
            "cycles": shard.task.cycles,
            "samples": shard.samples,
            "shard_bits": shard.task.bits,
            "model_bits": shard.model_bits,
            "group_rate_bps": self._measured_bps.get((client, AT_HOME), np.max(invite.clear_rate_bps)),
            "node_rate_bps": rates_bps,
        }

    def _parcel(self, start: Any, place: int) -> dict[str, Any]:
        client, shard = start.receiver, self._shards[start.receiver]
        parcel = {"sender": client, "receiver": client, "place": place, "samples": shard.samples}
        parcel |= {"cycles": shard.task.cycles, "payload": b"", "problem": ""}
        if place != AT_HOME:
            if place not in self.settings.trusted:
                raise ValueError(f"it was told to send its shard to node {place}, which it does not trust")
            payload = shard.to_bytes() if start.trains else b""
            return parcel | {"ready_s": 0.0, "bits": shard.task.bits, "energy_j": 0.0, "payload": payload}
        round, slowdown = self._open[client]
        if start.trains:
            log = partial(self.log, self.members.indices.index(client))
            parcel["payload"], parcel["problem"] = shard.train(start.weights, round, log)
        return parcel | {
            "ready_s": slowdown * costs.local_s(shard.task.cycles, self._cpu_hz(client)),
            "bits": shard.model_bits,
            "energy_j": costs.local_j(self.settings.offloading, shard.task.cycles, self._cpu_hz(client)),
        }

    def close(self) -> None:
        self._radio.close()

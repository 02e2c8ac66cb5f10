"""The trusted server: it computes for clients that offload, and keeps the federation's model."""

from functools import partial
from typing import ClassVar

from edgebed_core.messages import Inbox, Outbox
from edgebed_core.offloading import costs
from edgebed_core.offloading.messages import Aggregate, Averaged, Delivery, Resume, Served, from_rows, rows_of
from edgebed_core.offloading.settings import ServerSettings
from edgebed_core.roles import Members, Role


class Server(Role):
    Settings: ClassVar[type[ServerSettings]] = ServerSettings

    def __init__(self, settings: ServerSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._address = {"sender": members.indices[0], "receiver": members.indices[0]}
        self._has_model = False
        if settings.training:
            from edgebed_node.federation import Federation

            self._federation = Federation(settings.training, partial(self.log, 0))

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if Resume in inbox:
            self._federation.resume(inbox[Resume].weights[0])
            self._has_model = True
        if Aggregate in inbox and not self._has_model:
            return []  # it was restarted within the round

        in_time, compute_s = [], {}
        for delivery in rows_of(inbox.get(Delivery)):
            needed_s = 0.0
            if delivery.cpu_units:
                needed_s = costs.server_s(self.settings.offloading, delivery.cycles, delivery.cpu_units)
            if needed_s <= delivery.spare_s:
                in_time.append(delivery)
                compute_s[delivery.sender] = needed_s

        outbox: Outbox = []
        problems: dict[int, str] = {}
        if Aggregate in inbox:
            problems = self._federation.average(in_time, inbox[Aggregate].round.item())
            model = {"weights": self._federation.to_bytes(), "accuracy": self._federation.accuracy()}
            outbox.append(from_rows(Averaged, [self._address | model]))
        served = [
            {**self._address, "client": client, "compute_s": seconds, "problem": problems.get(client, "")}
            for client, seconds in compute_s.items()
        ]
        return [*outbox, from_rows(Served, served)]

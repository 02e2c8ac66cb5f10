"""The rounds of the evaluation: the model that the macro station makes of them, and their record."""

from typing import Any

from edgebed.jobs.federated_air.calls import Steps, ask, post
from edgebed.jobs.federated_air.uploads import Round
from edgebed_channel.router import Router
from edgebed_core.messages import Inbox
from edgebed_core.offloading.messages import Aggregate, Averaged, Delivery, Resume, Served, rows_of
from edgebed_core.scenario import Scenario


class Evaluation:
    def __init__(self, scenario: Scenario, router: Router) -> None:
        self._router, self._macro, self._clients = router, scenario.network.nodes, scenario.offloading.clients
        self._slot_s = scenario.grouping.slot_s
        self._began_s = scenario.federated.train_slots * self._slot_s
        self.weights = b""  # of the latest model
        self.history: list[dict[str, Any]] = []  # for each round
        self.places: list[dict[str, Any]] = []  # for each client and round
        self.updates = 0  # that went into a model

    def add(self, round: Round) -> Steps:
        sent: Inbox = (yield from self._aggregate(round)) if round.trains else {}
        served = list(rows_of(sent.get(Served)))
        self.updates += sum(not each.problem for each in served)
        if averaged := sent.get(Averaged):
            self.weights = averaged.weights[0]
        end_s = max(map(round.end_s, round.uploads), default=round.began_s + self._slot_s)
        self.history.append(
            {
                "round": round.number,
                "time_s": end_s - self._began_s,
                "accuracy": averaged.accuracy.item(0) if averaged else None,
                "clients": list(round.in_time()),
                "rejected": [{"client": each.client, "reason": each.problem} for each in served if each.problem],
            }
        )
        self.places += [place_row(round, client) for client in range(self._clients)]

    def _aggregate(self, round: Round) -> Steps:
        post(self._router, Resume, self._macro, weights=self.weights)
        post(self._router, Aggregate, self._macro, round=round.number)
        for client, upload in round.in_time().items():
            update = {"samples": upload.parcel.samples, "payload": upload.weights, "problem": upload.problem}
            post(self._router, Delivery, self._macro, sender=client, cpu_units=0, cycles=0, spare_s=0, **update)
        return (yield from ask(self._router, "node"))


def place_row(round: Round, client: int) -> dict[str, Any]:
    row = {"round": round.number, "client": client, "delay_s": round.delay_s(client)}
    if client not in round.uploads:
        return row | {"place": "skip", "energy_j": 0.0, "outcome": "skipped" if client in round.skipped else "away"}
    upload = round.uploads[client]
    return row | {
        "place": f"node-{upload.parcel.place}" if upload.is_shard else "local",
        "energy_j": upload.energy_j,
        "outcome": "done" if upload.done_s <= round.due_s else "late",
    }

"""The phases of rounds over the air. A round begins with a slot, and lasts until its last update or its deadline.

Until `federated.train_slots`, rounds only take their time, and a policy that learns is trained on them. So
every policy's evaluation begins in the same slot, after its clients' learners have had the same time.
"""

from collections.abc import Generator, Mapping, Sequence
from math import inf, nan
from typing import Any

import numpy as np

from edgebed.jobs.base import Setup
from edgebed.jobs.federated_air.parts import trusted_nodes
from edgebed.jobs.federated_air.uploads import Upload, aim
from edgebed.jobs.grouping.feedback import FeedbackDelay
from edgebed.jobs.slotted import SlottedJob
from edgebed_channel.faults import FaultState
from edgebed_channel.router import Permit
from edgebed_channel.steps import Pause, Play, Step
from edgebed_controller.checkpoint import read_checkpoint
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.grouping.powers import Powers
from edgebed_core.link import LinkModel
from edgebed_core.messages import Inbox, Message, RoleKind
from edgebed_core.offloading import air
from edgebed_core.offloading import messages as paper
from edgebed_core.offloading.messages import from_rows, rows_of
from edgebed_core.roles import Part, indices_of

CONTROLLER = "controller"
PATIENCE = 100  # without offloading.deadline_s, a round may last this many times its slowest client's best case
SAVE_ROUNDS = 20
Steps = Generator[Step, Any, Any]


class AirRounds(SlottedJob):
    name = "federated_air"

    def __init__(self, setup: Setup, parts: Sequence[Part], trains_model: bool = True) -> None:
        scenario = setup.radio.scenario
        if setup.radio.capabilities.max_delay_slots:
            raise BadInput("federated.over_air needs each slot's rates at once, and this radio may report them later")
        self.game, self.settings, self.trusted = Game.of(scenario), scenario.offloading, trusted_nodes(scenario)
        permits: dict[type[Message], Permit] = {
            Transmit: Permit("ue", {"level": (self.game.candidates, self.game.bands)}, self._illegal_group),
            air.Readiness: Permit("ue", {"node_rate_bps": (len(self.trusted),)}),
            air.Parcel: Permit("ue", check=self._untrusted),
            **{kind: Permit("node") for kind in (air.Capacity, air.Trained, paper.Served, paper.Averaged)},
            **{kind: Permit("controller") for kind in (air.Placement, paper.Ready, paper.Checkpoint)},
        }
        super().__init__(setup, parts, permits)
        self._powers, self._delay = Powers(scenario, 1), FeedbackDelay(scenario, self.seeds)
        self._budget_w = self._powers.level_w.ravel() * self.game.power_levels
        self._trains_model, self._node = trains_model, self.scans.current.node
        self.checkpoint, self.weights = read_checkpoint(self.settings), b""
        self._controller_is_new, self._learns, self._trained = True, False, False
        self.phase, self.number = "train", 0
        # Of the open round:
        self._uploads: dict[int, Upload] | None = None  # by client
        self._began_s = self._due_s = 0.0
        self._decided = self._trains = False
        self._reported: list[int] = []
        self._skipped: list[int] = []

        self.rows: list[dict[str, Any]] = []  # of the evaluation, for each client and round
        self.history: list[dict[str, Any]] = []  # of the evaluation, for each round
        self.trained_rounds = self.decided_rounds = self.updates = 0
        self.streamed_bits = 0.0

    def play(self) -> Play:
        for slot in range(self.scenario.slots):
            yield from self.play_slot(slot, self.begin_slot(slot))
            self.slot = slot + 1
            yield Pause(self.deadline(1.0) or 0.0)
            if len(self.history) == self.settings.rounds:
                return

    def play_slot(self, slot: int, faults: FaultState) -> Steps:
        self._controller_is_new |= CONTROLLER in faults.restarted
        if slot == self.scenario.federated.train_slots:
            yield from self._save()
            self.phase, self.number, self._uploads = "eval", 0, None

        # Each UE picks its group. If a round opens, the clients report and the controller places them.
        opening = self._uploads is None
        if opening:
            self._invite(slot)
        sent = yield from self._step("ue", everyone=True)
        if opening:
            yield from self._place(slot, sent, faults)

        # The radio carries streams, models and shards, and the trusted nodes train.
        self._transmit(slot, sent.get(Transmit), faults)
        if any(upload.done_s == inf and upload.arrived_s is not None for upload in self._open().values()):
            self._take_trained((yield from self._step("node", everyone=True)))
        waiting = any(upload.done_s == inf for upload in self._open().values())
        if not waiting or (slot + 1) * self.game.slot_s >= self._due_s:
            yield from self._close()

    def _open(self) -> dict[int, Upload]:
        return self._uploads or {}

    def _invite(self, slot: int) -> None:
        scenario, clients, game = self.scenario, self.settings.clients, self.game
        gain = np.nan_to_num(self.setup.radio.scan(slot)[:clients, self.trusted])
        sinr = gain * self._budget_w[:clients, None] / scenario.channel.noise_w
        clear_bps = LinkModel.of(scenario.channel).rate_bps(sinr) * game.transmit_s / game.slot_s
        everyone = np.arange(clients)
        phase, number = np.full(clients, self.phase, object), np.full(clients, self.number)
        self.router.post(air.Invite(everyone, everyone, phase, number, clear_bps).where(self.world.present[:clients]))
        self.router.post(air.Call(np.array(self.trusted), np.array(self.trusted)))

    def _place(self, slot: int, sent: Inbox, faults: FaultState) -> Steps:
        """Reports, placements and the model's broadcast take no time."""
        reports = sent.get(air.Readiness) or air.Readiness.empty()
        best_s = reports.local_s + reports.model_bits / np.maximum(reports.group_rate_bps, 1.0)
        deadline_s = self.settings.deadline_s or PATIENCE * float(best_s.max(initial=self.game.slot_s))
        nodes = yield from self._step("node")
        if self._controller_is_new and CONTROLLER not in faults.away:
            self._post(paper.Begin, 0, checkpoint=self.checkpoint)
            if ready := (yield from self._step("controller")).get(paper.Ready):
                self._controller_is_new, self._learns = False, bool(ready.learns[0])
                self._trained = bool(self.checkpoint)
            self.router.post(reports)  # they went with `Begin`, before there was a policy
            if capacity := nodes.get(air.Capacity):
                self.router.post(capacity)
        progress = min(1.0, slot / max(1, self.scenario.federated.train_slots))
        self._post(air.Place, 0, phase=self.phase, round=self.number, progress=progress, deadline_s=deadline_s)
        placement = (yield from self._step("controller")).get(air.Placement)
        self._decided, self._reported = placement is not None, reports.sender.tolist()
        self._skipped = placement.receiver[placement.place == air.SKIPPED].tolist() if placement else []
        trains = self._trains_model and self.phase == "eval"
        for client in self._reported:
            self._post(air.Start, client, trains=trains, weights=self.weights)
        self._uploads, self._trains = {}, trains
        self._began_s = slot * self.game.slot_s
        self._due_s = self._began_s + deadline_s
        for parcel in rows_of((yield from self._step("ue")).get(air.Parcel)):
            self._uploads[parcel.sender] = Upload(parcel, self._began_s + parcel.ready_s, parcel.bits, parcel.energy_j)

    def _transmit(self, slot: int, transmit: Transmit | None, faults: FaultState) -> None:
        game, clients, start_s = self.game, self.settings.clients, slot * self.game.slot_s
        level = np.zeros((len(self.entities), game.candidates, game.bands), np.uint8)
        if transmit:
            level[transmit.sender] = transmit.level
        for client, upload in self._open().items():
            if upload.arrived_s is None and (f"ue-{client}" in faults.restarted or not self.world.present[client]):
                upload.lost = True
        away, end_s = indices_of(faults.away, "ue"), start_s + game.transmit_s
        sending = {c: each for c, each in self._open().items() if each.on_air(end_s) and c not in away}
        on_group = [client for client, upload in sending.items() if upload.parcel.place == air.AT_HOME]
        level[[client for client in range(clients) if client not in on_group]] = 0  # a client with no parcel is silent
        node, power_w = self.scans.current.node.copy(), self._powers.power_w(level)
        for client in sending.keys() - on_group:
            aim(node, power_w, client, sending[client].parcel.place, self._budget_w[client])
        if not np.array_equal(node, self._node):  # a radio knows by identity that the links are the same
            self._node = node
        receptions = self.air.transmit(slot, self._node, power_w, indices_of(faults.away, "node"))
        if not receptions:  # a slot that the radio did not measure delivers nothing
            return
        rate_bps = np.nansum(receptions[0].rate_bps, axis=(1, 2))
        self.streamed_bits += rate_bps[clients:].sum() * game.transmit_s

        learners = np.flatnonzero(level.any((1, 2)))
        cycles, measured = game.cycles(rate_bps[learners]), receptions[0].measured[learners]
        feedback = Feedback(learners, learners, np.full(len(learners), slot), level[learners], measured, cycles)
        self.router.post(feedback, self._delay.due(slot, self.scans.current.node, level, faults)[learners])
        for client, upload in sorted(sending.items()):
            upload.carry(start_s, end_s, rate_bps[client], power_w[client].sum())
            if upload.arrived_s is not None and upload.parcel.place != air.AT_HOME:
                self._hand_to_node(client, upload)

    def _hand_to_node(self, client: int, upload: Upload) -> None:
        parcel, times = upload.parcel, {"at_s": upload.arrived_s, "due_s": self._due_s}
        work = {"round": self.number, "trains": self._trains, "cycles": parcel.cycles, "weights": self.weights}
        self._post(air.ShardIn, parcel.place, sender=client, payload=parcel.payload, **times, **work)

    def _take_trained(self, sent: Inbox) -> None:
        for trained in rows_of(sent.get(air.Trained)):
            upload = self._open().get(trained.client)
            if upload and upload.parcel.place == trained.sender and trained.due_s == self._due_s:
                upload.done_s, upload.update = trained.at_s, (trained.payload, trained.problem)

    def _close(self) -> Steps:
        """The round waits until its deadline for any client that it placed and then lost."""
        uploads, self._uploads = self._open(), None
        done = {client: upload for client, upload in sorted(uploads.items()) if upload.done_s <= self._due_s}
        ends_s = {client: min(upload.done_s, self._due_s) for client, upload in uploads.items()}
        for client, upload in uploads.items():
            if upload.slots:
                sent_bits = upload.parcel.bits - upload.left_bits
                spent_s = upload.slots * self.game.slot_s
                self._post(air.Receipt, client, place=upload.parcel.place, rate_bps=sent_bits / spent_s)
        delays_s = [ends_s[c] - self._began_s if c in ends_s else nan for c in range(self.settings.clients)]
        if self.phase == "eval":
            yield from self._average(done, max(ends_s.values(), default=self._began_s + self.game.slot_s))
            for client, delay_s in enumerate(delays_s):
                self.rows.append(self._row(client, uploads.get(client), delay_s, client in done))
            self.decided_rounds += self._decided and (self._trained or not self._learns)
        elif self._decided and self._learns and self.settings.episodes:
            self._post(paper.Outcome, 0, delay_s=delays_s, battery_j=[nan for _ in delays_s])
            self.trained_rounds, self._trained = self.trained_rounds + 1, True
            if self.trained_rounds % SAVE_ROUNDS == 0:
                yield from self._save()
        self.number += 1

    def _row(self, client: int, upload: Upload | None, delay_s: float, done: bool) -> dict[str, Any]:
        row = {"round": self.number, "client": client, "delay_s": delay_s}
        if upload is None:
            outcome = "skipped" if client in self._skipped and client in self._reported else "away"
            return row | {"place": "skip", "energy_j": 0.0, "outcome": outcome}
        place = "local" if upload.parcel.place == air.AT_HOME else f"node-{upload.parcel.place}"
        return row | {"place": place, "energy_j": upload.energy_j, "outcome": "done" if done else "late"}

    def _average(self, done: Mapping[int, Upload], end_s: float) -> Steps:
        sent: Inbox = {}
        macro = self.trusted[-1]
        if self._trains:
            self._post(paper.Resume, macro, weights=self.weights)
            self._post(paper.Aggregate, macro, round=self.number)
            for client, upload in done.items():
                update = {"samples": upload.parcel.samples, "payload": upload.update[0], "problem": upload.update[1]}
                self._post(paper.Delivery, macro, sender=client, cpu_units=0, cycles=0, spare_s=0, **update)
            sent = yield from self._step("node")
        served = list(rows_of(sent.get(paper.Served)))
        self.updates += sum(not each.problem for each in served)
        if averaged := sent.get(paper.Averaged):
            self.weights = averaged.weights[0]
        self.history.append(
            {
                "round": self.number,
                "time_s": end_s - self.scenario.federated.train_slots * self.game.slot_s,
                "accuracy": averaged.accuracy.item(0) if averaged else None,
                "clients": list(done),
                "rejected": [{"client": each.client, "reason": each.problem} for each in served if each.problem],
            }
        )

    def _save(self) -> Steps:
        if self.trained_rounds:
            self._post(paper.Save, 0, episodes_done=1)
            if saved := (yield from self._step("controller")).get(paper.Checkpoint):
                self.checkpoint = saved.data[0]

    def _post(self, kind: type[Message], receiver: int, **fields: Any) -> None:
        self.router.post(from_rows(kind, [{"sender": receiver, "receiver": receiver, **fields}]))

    def _step(self, kind: RoleKind, everyone: bool = False) -> Generator[Step, Any, Inbox]:
        sent = yield from self.router.step(kind, only_addressed=not everyone)
        if kind == "ue":
            self.missed_scan(sent.unreached)
        cut = indices_of(self.router.faults.cut, kind)
        return {name: each.where(~np.isin(each.sender, cut)) if cut else each for name, each in sent.messages.items()}

    def _illegal_group(self, transmit: Transmit) -> Mapping[str, Array]:
        broken = Rules(self.game, self.scans.current.node[transmit.sender] >= 0, gaps=True).broken(transmit.level)
        return {"over power": broken[:, 0], "illegal group": broken[:, 1] | broken[:, 2]}

    def _untrusted(self, parcel: air.Parcel) -> Mapping[str, Array]:
        elsewhere = ~np.isin(parcel.place, [air.AT_HOME, *self.trusted])
        return {"untrusted node": elsewhere, "unexpected": parcel.sender >= self.settings.clients}

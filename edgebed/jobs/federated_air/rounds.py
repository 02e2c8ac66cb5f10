"""The phases of rounds over the air. A round begins with a slot, and lasts until its last update or its deadline.

Until `federated.train_slots`, rounds only take their time, and a policy that learns is trained on them. So
every policy's evaluation begins in the same slot, after its clients' learners have had the same time.
How the bits cross the air is left to `emulated.py` and `real.py`.
"""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from edgebed.jobs.base import Setup
from edgebed.jobs.federated_air.calls import Steps, ask, heard, post
from edgebed.jobs.federated_air.control import CONTROLLER, Control
from edgebed.jobs.federated_air.evaluation import Evaluation
from edgebed.jobs.federated_air.parts import trusted_nodes
from edgebed.jobs.federated_air.permits import permits
from edgebed.jobs.federated_air.uploads import Carried, OnAir, Round, Upload
from edgebed.jobs.grouping.feedback import FeedbackDelay
from edgebed.jobs.slotted import SlottedJob
from edgebed_channel.faults import FaultState
from edgebed_channel.steps import Pause, Play, Sent
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.grouping.powers import Powers
from edgebed_core.messages import Inbox
from edgebed_core.offloading import air
from edgebed_core.offloading.messages import from_rows, rows_of
from edgebed_core.roles import Part, indices_of, role_name

PATIENCE = 100  # without offloading.deadline_s, a round may last this many times its slowest client's best case


class AirRounds(SlottedJob):
    name = "federated_air"

    def __init__(self, setup: Setup, parts: Sequence[Part], trains_model: bool = True) -> None:
        scenario = setup.radio.scenario
        super().__init__(setup, parts, permits(scenario, lambda: self.scans.current.node))
        self.game, self.settings, self.trusted = Game.of(scenario), scenario.offloading, trusted_nodes(scenario)
        self.powers, self._feedback_delay = Powers(scenario, 1), FeedbackDelay(scenario, self.seeds)
        self.budget_w = self.powers.level_w * self.game.power_levels
        self.control, self.evaluation = Control(self.settings, self.router), Evaluation(scenario, self.router)
        self._trains_model, self.late_slots = trains_model, setup.radio.capabilities.max_delay_slots
        self._phase, self._number = "train", 0
        self._round: Round | None = None  # the open one
        self.decided_rounds = 0  # of the evaluation
        self._streamed_bits = np.zeros(scenario.network.ues - self.settings.clients)
        self._measured_slots = np.zeros(len(self._streamed_bits), int)

    def clear_rate_bps(self, slot: int) -> Array:
        """`[client, trusted node]`: the rate that a link promises, while it is on the air."""
        raise NotImplementedError

    def step_ues(self, faults: FaultState) -> Generator[Any, Any, Sent]:
        """The step in which every UE picks its group."""
        raise NotImplementedError

    def carry(self, sent: OnAir, faults: FaultState) -> Generator[Any, Any, list[Carried]]:
        """Send, and note in each upload what went. Returns the slots that the radio has now reported, in order."""
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        return len(self.evaluation.history) == self.settings.rounds

    @property
    def streams_bps(self) -> float | None:
        """The sum of the streams' rates, each over the slots in which it was measured."""
        if not (self.slot and self._measured_slots.all()):
            return None
        return float((self._streamed_bits / self._measured_slots).sum() / self.game.slot_s)

    def play(self) -> Play:
        for slot in range(self.scenario.slots):
            yield from self.play_slot(slot, self.begin_slot(slot))
            self.slot = slot + 1
            yield Pause(self.deadline(1.0) or 0.0)
            if self.finished:
                return

    def play_slot(self, slot: int, faults: FaultState) -> Steps:
        self.control.begin_slot()
        if slot == self.scenario.federated.train_slots:
            yield from self.control.save()
            self._phase, self._number, self._round = "eval", 0, None

        # Each UE picks its group. If a round opens, the clients report and the controller places them.
        if self._round is None:
            self._invite(slot)
        sent = yield from self.step_ues(faults)
        self.missed_scan(sent.unreached)
        from_ues = heard(self.router, "ue", sent)
        if self._round is None:
            self._round = yield from self._open(slot, from_ues)
        round = self._round

        # The air carries streams, models and shards.
        sending = self._sending(slot, round, faults)
        on_air = OnAir(slot, self.scans.current.node, self._levels(from_ues.get(Transmit), sending), sending)
        for carried in (yield from self.carry(on_air, faults)):
            self._report_rates(carried, faults)
            for client in carried.arrived:
                if carried.sent.uploads[client] is round.uploads.get(client):  # and not of a round that has ended
                    self._deliver(round, client, carried, faults)

        # The trusted nodes train.
        if any(upload.in_training for upload in round.uploads.values()):
            self._take_trained(round, (yield from ask(self.router, "node", everyone=True)), faults)
        if round.is_over((slot + 1) * self.game.slot_s, self.late_slots * self.game.slot_s):
            yield from self._close(round)

    def _invite(self, slot: int) -> None:
        clients = np.arange(self.settings.clients)
        phase, number = np.full(len(clients), self._phase, object), np.full(len(clients), self._number)
        clear_bps = self.clear_rate_bps(slot) * self.game.transmit_s / self.game.slot_s
        self.router.post(air.Invite(clients, clients, phase, number, clear_bps).where(self.world.present[clients]))
        self.router.post(air.Call(np.array(self.trusted), np.array(self.trusted)))

    def _open(self, slot: int, from_ues: Inbox) -> Steps:
        """Returns the new round. Reports, placements and the model's broadcast take no time."""
        reports = from_ues.get(air.Readiness) or air.Readiness.empty()
        capacity = (yield from ask(self.router, "node")).get(air.Capacity) or air.Capacity.empty()
        best_s = reports.local_s + reports.model_bits / np.maximum(reports.group_rate_bps, 1.0)
        deadline_s = self.settings.deadline_s or PATIENCE * float(best_s.max(initial=self.game.slot_s))
        progress = min(1.0, slot / max(1, self.scenario.federated.train_slots))
        opening = {"phase": self._phase, "round": self._number, "progress": progress, "deadline_s": deadline_s}
        request = from_rows(air.Place, [{"sender": 0, "receiver": 0, **opening}])
        placement = yield from self.control.place(request, [reports, capacity])

        reported, began_s = reports.sender.tolist(), slot * self.game.slot_s
        left_out = {each.receiver for each in rows_of(placement) if each.place == air.SKIPPED}
        round = Round(
            number=self._number,
            began_s=began_s,
            due_s=began_s + deadline_s,
            trains=self._trains_model and self._phase == "eval",
            decided=placement is not None,
            skipped=[client for client in reported if client in left_out],
        )
        for client in reported:
            post(self.router, air.Start, client, trains=round.trains, weights=self.evaluation.weights)
        sent = yield from self.router.step("ue", only_addressed=True)
        self.missed_scan(sent.unreached)
        for parcel in rows_of(heard(self.router, "ue", sent).get(air.Parcel)):
            ready_s = began_s + parcel.ready_s
            round.uploads[parcel.sender] = Upload(parcel, slot, ready_s, parcel.bits, parcel.energy_j)
        return round

    def _sending(self, slot: int, round: Round, faults: FaultState) -> dict[int, Upload]:
        """The uploads that are on the air in this slot, by client."""
        for client, upload in round.uploads.items():
            upload.lost |= role_name("ue", client) in faults.restarted or not self.world.present[client]
        away, ends_s = indices_of(faults.away, "ue"), slot * self.game.slot_s + self.game.transmit_s
        return {client: each for client, each in round.uploads.items() if each.on_air(ends_s) and client not in away}

    def _levels(self, transmit: Transmit | None, sending: Mapping[int, Upload]) -> Array:
        """What the UEs chose. A client uses its group only to send a model."""
        level = np.zeros((len(self.entities), self.game.candidates, self.game.bands), np.uint8)
        if transmit:
            level[transmit.sender] = transmit.level
        with_model = [client for client, upload in sending.items() if not upload.is_shard]
        level[[client for client in range(self.settings.clients) if client not in with_model]] = 0
        return level

    def _report_rates(self, carried: Carried, faults: FaultState) -> None:
        """To the learners whose groups were used, and to the record of the streams."""
        slot, node, level, _ = carried.sent
        ues = np.flatnonzero(level.any((1, 2)))
        cycles = self.game.cycles(np.nansum(carried.rate_bps[ues], axis=(1, 2)))
        feedback = Feedback(ues, ues, np.full(len(ues), slot), level[ues], carried.quality[ues], cycles)
        self.router.post(feedback, self._feedback_delay.due(self.router.now, node, level, faults)[ues])
        streams_bps = carried.rate_bps[self.settings.clients :].sum((1, 2))
        self._streamed_bits += np.nan_to_num(streams_bps) * self.game.transmit_s
        self._measured_slots += ~np.isnan(streams_bps)

    def _deliver(self, round: Round, client: int, carried: Carried, faults: FaultState) -> None:
        """A shard goes to its node's queue, and a model on to the server."""
        upload, payload = round.uploads[client], carried.arrived[client]
        if upload.is_shard:
            work = {"round": round.number, "trains": round.trains, "cycles": upload.parcel.cycles}
            files = {"payload": payload, "weights": self.evaluation.weights}
            times = {"at_s": upload.arrived_s, "due_s": round.due_s}
            post(self.router, air.ShardIn, upload.parcel.place, sender=client, **work, **files, **times)
        else:
            group = carried.sent.node[client][carried.sent.level[client].any(1)]
            upload.done_s = upload.arrived_s + self._held_s(client, group.tolist(), faults)
            upload.weights, upload.problem = payload, upload.parcel.problem

    def _take_trained(self, round: Round, from_nodes: Inbox, faults: FaultState) -> None:
        for trained in rows_of(from_nodes.get(air.Trained)):
            upload = round.uploads.get(trained.client)
            if upload and upload.parcel.place == trained.sender and trained.due_s == round.due_s:
                upload.done_s = trained.at_s + self._held_s(trained.client, [trained.sender], faults)
                upload.weights, upload.problem = trained.payload, trained.problem

    def _held_s(self, client: int, nodes: Sequence[int], faults: FaultState) -> float:
        """By `delay` faults. An update passes its client, these nodes, the macro station and the controller."""
        macro = self.scenario.macro
        on_the_way = {role_name("node", node) for node in nodes} - {macro}
        at_nodes = max((faults.delays.get(node, 0) for node in on_the_way), default=0)
        elsewhere = sum(faults.delays.get(role, 0) for role in (role_name("ue", client), macro, CONTROLLER))
        return (at_nodes + elsewhere) * self.game.slot_s

    def _close(self, round: Round) -> Steps:
        self._round, self._number = None, self._number + 1
        for client, upload in round.uploads.items():
            if upload.slots:
                rate_bps = (upload.parcel.bits - upload.left_bits) / (upload.slots * self.game.slot_s)
                post(self.router, air.Receipt, client, place=upload.parcel.place, rate_bps=rate_bps)
        if self._phase == "eval":
            yield from self.evaluation.add(round)
            self.decided_rounds += round.decided and not self.control.untrained
        elif round.decided:
            yield from self.control.teach([round.delay_s(client) for client in range(self.settings.clients)])

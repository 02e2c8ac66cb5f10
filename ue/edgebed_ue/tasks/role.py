"""A UE in the tasks job: it places each task, computes its own share, and offers the rest to its radio."""

import heapq
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from edgebed_core.errors import RunFailed
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.hosting import Plugins
from edgebed_core.messages import Inbox, Outbox, Scan
from edgebed_core.notes import Mailbox
from edgebed_core.roles import Members, Role
from edgebed_core.scenario.tasks import TASK_POLICIES, repeated
from edgebed_core.states import Keeper
from edgebed_core.tasks.messages import (
    ON_GROUP,
    Carried,
    NewTask,
    Offer,
    Placed,
    Returned,
    Spent,
    from_rows,
    rows_of,
)
from edgebed_core.tasks.model import GROUP, SLACK_S, Task, TaskResult, place_name
from edgebed_core.tasks.settings import TaskUeSettings
from edgebed_ue.grouping import GroupingUe
from edgebed_ue.tasks.device import Device
from edgebed_ue.tasks.links import Links
from edgebed_ue.tasks.plugin import policy_class, shares_of
from edgebed_ue.tasks.view import PolicySettings, View

HIGHEST_SINR = 1e30


def policy_settings(settings: TaskUeSettings, ue: int) -> PolicySettings:
    game = settings.game
    return PolicySettings(
        ue=ue,
        cpu_hz=repeated(settings.local_cpu_hz, ue),
        capacitance=settings.capacitance,
        slot_s=game.slot_s,
        transmit_s=game.transmit_s,
        candidates=game.candidates,
        links=game.sizes[-1],
        max_power_w=game.max_power_w,
        bytes_per_slot=game.bytes_per_slot,
        training=settings.training,
        options=settings.options,
    )


class TaskUe(Role):
    Settings = TaskUeSettings

    def __init__(self, settings: TaskUeSettings, members: Members) -> None:
        super().__init__(settings, members)
        self.game = game = settings.game
        self._row = {entity: row for row, entity in enumerate(self.entities.tolist())}
        self._links = Links(game, self.entities // members.runs)
        self._most_bits = float(game.link.rate_bps(HIGHEST_SINR)) * game.transmit_s
        self._deadlines: list[tuple[float, int, int]] = []  # a heap of (due_s, row, task)
        self._placed: list[tuple[int, int, int, str]] = []
        self._results: list[tuple[int, Task, TaskResult]] = []  # that the policies have yet to hear, by row

        kind, ues = self.policy_class(), (self.entities // members.runs).tolist()
        self._grouping = GroupingUe(game, members) if getattr(kind, "uses_group", True) else None
        each = [policy_settings(settings, ue) for ue in ues]
        self.devices = [Device(own, partial(self._closed, row)) for row, own in enumerate(each)]
        self._mailbox = Mailbox(self)
        self.policies = Plugins(self, kind, each, self._mailbox.neighbours, settings.policy in TASK_POLICIES)

    def policy_class(self) -> Any:
        return policy_class(self.settings.policy)

    def step(self, now: int, inbox: Inbox) -> Outbox:
        self.listen(now, inbox)
        with self.policies.batch():
            self.teach(now)
            for row, task in self.new_tasks(inbox):
                if view := self.view(now, row, task):
                    with self.policies.turn(row, now) as policy:
                        placement = policy.place(task, view)
                    self.place(now, row, task, placement)
        return self.work(now, inbox)

    def listen(self, now: int, inbox: Inbox) -> None:
        """Take in notes, feedback, scans and results, and drop the tasks whose deadlines have passed."""
        self.policies.receive(now, self._mailbox.open(inbox))
        self._hear_links(now, inbox)
        self._hear_results(now, inbox)

    def teach(self, now: int) -> None:
        results, self._results = self._results, []
        if self.policies.has("learn"):
            for row, task, result in results:
                with self.policies.turn(row, now) as policy:
                    policy.learn(task, result)

    def new_tasks(self, inbox: Inbox) -> list[tuple[int, Task]]:
        return [(self._row[entity], Task(*fields)) for _, entity, *fields in rows_of(inbox.get(NewTask))]

    def view(self, now: int, row: int, task: Task) -> View | None:
        """None if the UE has no room for the task, which is then missed."""
        device = self.devices[row]
        if len(device.open) >= self.settings.max_open:
            return None
        return device.view(now, task, self._links.rate_bps[row].tolist())

    def place(self, now: int, row: int, task: Task, placement: Any) -> None:
        device, entity = self.devices[row], self.entities.item(row)
        try:
            shares = shares_of(placement, device.candidates, self._grouping is not None)
        except ValueError as problem:
            raise RunFailed(f"{self.name(row)}, slot {now}: illegal place {placement!r:.200}: {problem}") from None
        device.accept(task, shares)
        heapq.heappush(self._deadlines, (task.due_s, row, task.id))
        self._placed.append((entity, entity, task.id, "+".join(map(place_name, shares))))

    def work(self, now: int, inbox: Inbox) -> Outbox:
        """Compute for the slot, and offer parts to the radio."""
        placed, self._placed = from_rows(Placed, self._placed), []
        spent, offer = self._compute(now), self._offer(now)
        notes = self._mailbox.seal(now, self.policies.send(now))
        return [placed, spent, offer, *notes, *self._pick_groups(now, inbox, offer)]

    def keepers(self) -> Mapping[str, Keeper]:
        return {"tasks": self.policies, **(self._grouping.keepers() if self._grouping else {})}

    def close(self) -> None:
        self.policies.close()
        if self._grouping:
            self._grouping.close()

    def _device_of(self, entity: int) -> Device:
        return self.devices[self._row[entity]]

    def _closed(self, row: int, task: Task, result: TaskResult) -> None:
        self._results.append((row, task, result))

    def _hear_links(self, now: int, inbox: Inbox) -> None:
        self._links.drift()
        if feedback := inbox.get(Feedback):
            self._links.learn(self.rows(feedback), feedback)
        if scan := inbox.get(Scan):
            self._links.rescan(now, self.rows(scan), scan)
            for _, entity, nodes, mean_gains in rows_of(scan):
                self._device_of(entity).rescan(nodes, mean_gains)

    def _hear_results(self, now: int, inbox: Inbox) -> None:
        for _, entity, task, node, *carried in rows_of(inbox.get(Carried)):
            self._device_of(entity).carried(task, GROUP if node == ON_GROUP else node, *carried)
        for node, entity, *result in rows_of(inbox.get(Returned)):
            self._device_of(entity).returned(node // self.members.runs, *result)
        while self._deadlines and self._deadlines[0][0] <= now * self.game.slot_s + SLACK_S:
            _, row, task = heapq.heappop(self._deadlines)
            self.devices[row].expire(task)
        if len(self._deadlines) > 2 * self.settings.max_open * len(self.devices):  # far deadlines of tasks long done
            self._deadlines = sorted(each for each in self._deadlines if each[2] in self.devices[each[1]].open)

    def _compute(self, now: int) -> Spent:
        spent, start_s, end_s = [], now * self.game.slot_s, (now + 1) * self.game.slot_s
        for entity, device in zip(self._row, self.devices):
            if device.cpu.parts:
                for part, cycles, finished_s in device.cpu.run(start_s, end_s):
                    spent.append((entity, entity, part.task, cycles, part.bits, finished_s))
                    device.computed(part, cycles, finished_s)
        return from_rows(Spent, spent)

    def _offer(self, now: int) -> Offer:
        game, offers = self.game, []
        links, end_s = game.sizes[-1], now * game.slot_s + game.transmit_s
        for entity, device, band in zip(self._row, self.devices, self._links.band.tolist()):
            if not device.radio.parts:
                continue
            chosen = device.radio.next_parts(device.candidates, links, end_s, self._most_bits)
            for place, parts in chosen.items():
                link, power_w = ON_GROUP, 0.0
                if isinstance(place, int):
                    link, power_w = device.column[place] * game.bands + band, game.max_power_w / len(chosen)
                for part in parts:
                    sizes = part.left, part.bits, part.cycles
                    offers.append((entity, entity, part.task, link, power_w, *sizes, part.ready_s, part.due_s))
        return from_rows(Offer, offers)

    def _pick_groups(self, now: int, inbox: Inbox, offer: Offer) -> Outbox:
        """The learner acts in every slot. It is heard, and gets feedback, only in those that its group has."""
        if not self._grouping:
            return []
        own = {kind: message for kind, message in inbox.items() if kind is not Feedback}
        if Feedback in inbox and (feedback := inbox[Feedback].where(inbox[Feedback].level.any((1, 2)))):
            own[Feedback] = feedback
        on_group = offer.sender[offer.link == ON_GROUP]
        outbox = self._grouping.step(now, own) + self._grouping.take_logged()
        return [each.where(np.isin(each.sender, on_group)) if isinstance(each, Transmit) else each for each in outbox]

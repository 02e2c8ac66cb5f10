"""A node in the tasks job: it admits the uploads that arrive, schedules them, and says how each ended."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from edgebed_core.hosting import Plugins
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.notes import Mailbox
from edgebed_core.roles import Members, Role
from edgebed_core.scenario.cooperation import NODE_POLICIES
from edgebed_core.scenario.tasks import repeated
from edgebed_core.states import Keeper
from edgebed_core.tasks.messages import CpuLoad, Processed, Sounded, Upload, from_rows, rows_of
from edgebed_core.tasks.model import SLACK_S
from edgebed_node.cpu import Cpu, Ended, Held
from edgebed_node.policies import Heard, PolicySettings, Work, admitted_share, cpu_shares, policy_class


class TaskNodeSettings(PolicySettings):
    cpu_hz: list[float]  # repeated over the nodes


def _oldest(queue: Sequence[Work]) -> dict[Work, float]:
    return {queue[0]: 1.0}


def _admits(policy: Any, work: Work) -> bool:
    """A task is of no use unless all of it is computed, so a smaller share refuses it."""
    return not hasattr(policy, "admit") or admitted_share(policy, work) == 1


class TaskNode(Role):
    Settings = TaskNodeSettings

    def __init__(self, settings: TaskNodeSettings, members: Members) -> None:
        super().__init__(settings, members)
        self._mailbox = Mailbox(self)
        self._began_s: float | None = None
        speeds = [repeated(settings.cpu_hz, node) for node in (self.entities // members.runs).tolist()]
        shared = {name: getattr(settings, name) for name in PolicySettings.model_fields}
        each = [PolicySettings.model_validate(shared | {"capacity_hz": hz}) for hz in speeds]
        kind, built_in = policy_class(settings.policy), settings.policy in NODE_POLICIES
        self.policies = Plugins(self, kind, each, self._mailbox.neighbours, built_in)
        self._cpus = [
            Cpu(hz, partial(_admits, policy), partial(cpu_shares, policy) if hasattr(policy, "schedule") else _oldest)
            for hz, policy in zip(speeds, self.policies.instances)
        ]

    def step(self, now: int, inbox: Inbox) -> Outbox:
        start_s, end_s, runs = now * self.settings.slot_s, (now + 1) * self.settings.slot_s, self.members.runs
        if self._began_s is None:
            self._began_s = start_s
        self.policies.receive(now, self._mailbox.open(inbox))
        arrivals, torn = self._unpack(inbox.get(Upload), self._began_s)
        processed, loads = [], []
        with self.policies.batch():
            self._hear(now, inbox.get(Sounded))
            for row, (entity, cpu) in enumerate(zip(self.entities.tolist(), self._cpus)):
                ended, computed = torn[entity], 0.0
                received = sum([held.cycles for held in arrivals[entity]]) + sum([each.held.cycles for each in ended])
                if cpu.queue or arrivals[entity]:
                    with self.policies.turn(row, now):
                        ended += cpu.run(start_s, end_s, arrivals[entity])
                    computed = cpu.computed_cycles
                for held, time_s, done in ended:
                    ue, cycles = held.ue * runs + entity % runs, held.cycles - held.left
                    processed.append((entity, ue, held.task, held.bits, cycles, held.arrived_s, time_s, done))
                dropped = sum([each.held.left for each in ended])
                loads.append((entity, entity, received, computed, dropped, sum([h.left for h in cpu.queue.values()])))
        return [
            from_rows(Processed, processed),
            from_rows(CpuLoad, loads),
            *self._mailbox.seal(now, self.policies.send(now)),
        ]

    def _unpack(self, uploads: Upload | None, began_s: float) -> tuple[dict[int, list[Held]], dict[int, list[Ended]]]:
        """Each node's whole uploads, and those whose first bits it lost in a restart."""
        whole, torn = defaultdict(list), defaultdict(list)
        for ue, node, task, bits, cycles, started_s, arrived_s, due_s in rows_of(uploads):
            held = Held(ue // self.members.runs, task, bits, cycles, arrived_s, due_s, cycles)
            if started_s + SLACK_S >= began_s:
                whole[node].append(held)
            else:
                torn[node].append(Ended(held, arrived_s, False))
        return whole, torn

    def _hear(self, now: int, sounded: Sounded | None) -> None:
        if not self.policies.has("hear"):
            return
        heard = defaultdict(list)
        for ue, node, *measured in rows_of(sounded):
            heard[node].append(Heard(ue // self.members.runs, *measured))
        for row, entity in enumerate(self.entities.tolist()):
            with self.policies.turn(row, now) as policy:
                policy.hear(now, heard[entity])

    def keepers(self) -> Mapping[str, Keeper]:
        return {"node": self.policies}

    def close(self) -> None:
        self.policies.close()

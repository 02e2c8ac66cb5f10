"""The inline engine: every role in this process, given whole arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from time import monotonic, sleep

import numpy as np

from edgebed.engines.session import Progress, Session
from edgebed.jobs.base import Job, Result
from edgebed_channel.radios import open_radio
from edgebed_channel.steps import Pause, Replies, Step, resume
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.roles import Host
from edgebed_core.scenario import Scenario


def run_inline(
    scenario: Scenario, seeds: Sequence[int], claim_folder: Callable[[], Path | None], progress: Progress
) -> list[Result]:
    with closing(open_radio(scenario, seeds)) as radio:
        return Session(radio, "inline", progress).run(InlineEngine, claim_folder)


class InlineEngine:
    """Roles with the same settings act as one batch. A role that a fault names has a batch to itself."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self.hosts: dict[tuple[str, str], list[Host]] = defaultdict(list)  # by job and kind of role
        for job in jobs:
            for part in job.parts:
                for indices in part.batches(job.schedule.roles):
                    host = Host(part.role, part.settings, part.members(indices, job.seeds), part.together)
                    self.hosts[job.name, part.kind].append(host)

    def play(self) -> Iterator[None]:
        """Play the jobs, one after the other. It yields after each slot or round, and waits only for a real radio."""
        for job in self._jobs:
            play, replies = job.play(), None
            while request := resume(play, replies):
                replies = None if isinstance(request, Pause) else self.carry_out(job, request)
                if isinstance(request, Pause):
                    yield
                    if request.until:
                        sleep(max(0, request.until - monotonic()))
            job.setup.running.discard(job.name)

    def carry_out(self, job: Job, step: Step) -> Replies:
        hosts = self.hosts[job.name, step.kind]
        outbox: Outbox = []
        for host in hosts:
            indices = host.members.indices
            alone = len(indices) == 1 and not host.together
            if alone and indices[0] in step.asleep:
                continue
            inbox = step.inbox if len(hosts) == 1 else _addressed_to(host, step.inbox)
            restart = alone and indices[0] in step.restarted
            if inbox or restart or not step.only_addressed:
                outbox += host.step(step.now, inbox, restart)
        return Replies(outbox)

    def close(self) -> None:
        for hosts in self.hosts.values():
            for host in hosts:
                host.role.close()


def _addressed_to(host: Host, inbox: Inbox) -> Inbox:
    entities, own = host.role.entities, {}
    for kind, message in inbox.items():
        addressed = entities.take(host.role.rows(message), mode="clip") == message.receiver
        if np.count_nonzero(addressed):
            own[kind] = message.where(addressed)
    return own

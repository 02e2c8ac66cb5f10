"""The task policies that follow a fixed rule. Each is written as a plug-in would be."""

import numpy as np

from edgebed_core.tasks.model import GROUP, LOCAL, Place, Task
from edgebed_ue.tasks.view import PolicySettings, View

Placement = Place | dict[Place, float]


class Policy:
    uses_group = False  # if so, the UE runs its grouping learner too

    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng

    def place(self, task: Task, view: View) -> Placement:
        raise NotImplementedError

    def any_of(self, places: list[Place]) -> Place:
        return places[int(self.rng.random() * len(places))]


class LocalOnly(Policy):
    def place(self, task: Task, view: View) -> Placement:
        return LOCAL


class OffloadOnly(Policy):
    def place(self, task: Task, view: View) -> Placement:
        return self.any_of([*view.candidates] or [LOCAL])


class Random(Policy):
    def place(self, task: Task, view: View) -> Placement:
        return self.any_of([LOCAL, *view.candidates])


class Group(Policy):
    uses_group = True

    def place(self, task: Task, view: View) -> Placement:
        return GROUP if view.candidates else LOCAL


class Greedy(Policy):
    """The earliest expected finish."""

    def place(self, task: Task, view: View) -> Placement:
        latency_s = view.expected_latency_s(task)
        return min(latency_s, key=latency_s.__getitem__)


class Split(Policy):
    """Shares a task between its own CPU and the best node, so that both are expected to finish together."""

    def place(self, task: Task, view: View) -> Placement:
        latency_s = view.expected_latency_s(task)
        if not view.candidates:
            return LOCAL
        node = min(view.candidates, key=latency_s.__getitem__)
        local_wait_s, send_wait_s = view.local_wait_s, view.send_start_s(task)[node]
        if latency_s[LOCAL] <= send_wait_s or latency_s[node] == np.inf:
            return LOCAL
        if latency_s[node] <= local_wait_s:
            return node
        # local_wait + (1 - x) local_work = send_wait + x remote_work
        local_work_s, remote_work_s = latency_s[LOCAL] - local_wait_s, latency_s[node] - send_wait_s
        share = (latency_s[LOCAL] - send_wait_s) / (local_work_s + remote_work_s)
        return {LOCAL: 1 - share, node: share}

"""A task policy that saves energy: it computes locally only when no node is likely to meet the deadline.

edgebed run tasks --set tasks.policy=examples/task_policy.py:Frugal
"""

import edgebed


class Frugal:
    uses_group = False  # so the UE need not run its grouping learner

    def __init__(self, settings, rng):
        self.settings = settings
        self.margin = settings.options.get("margin", 0.8)  # of the deadline, within which a node must be expected

    def place(self, task, view):
        latency_s = view.expected_latency_s(task)
        node = min(view.candidates, key=latency_s.get, default=None)
        if node is not None and latency_s[node] < max(self.margin * task.deadline_s, latency_s[edgebed.LOCAL]):
            return node
        return edgebed.LOCAL

    def learn(self, task, result):
        self.settings.log(missed=not result.done)

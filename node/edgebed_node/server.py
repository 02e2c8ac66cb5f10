"""The trusted server: it computes for clients that offload, and averages everyone's models."""

from typing import Any

from edgebed_core.offloading import costs
from edgebed_core.scenario.offloading import Offloading
from edgebed_core.settings import Training
from edgebed_core.wire.messages import Serve, Served


class Server:
    def __init__(self, settings: Offloading, training: Training | None) -> None:
        self._settings = settings
        self._federation: Any = None
        if training:
            from edgebed_node.federation import Federation

            self._federation = Federation(training)

    def handle(self, serve: Serve) -> Served:
        settings = self._settings
        compute_s = tuple([costs.server_s(settings, j.cycles, j.cpu_units) if j.cpu_units else 0.0 for j in serve.jobs])
        if not serve.train:
            return Served(serve.round, compute_s)
        in_time = [job for job, needed_s in zip(serve.jobs, compute_s) if needed_s <= job.spare_s]
        return Served(serve.round, compute_s, *self._federation.next_model(serve.weights, in_time, serve.step))

"""A node as a process: one handler for every message that reaches it."""

from typing import Any

from edgebed_core.settings import NodeSettings
from edgebed_core.wire.messages import Work
from edgebed_core.wire.peer import Handler
from edgebed_node.queues import Queues
from edgebed_node.server import Server


def build(settings_json: str) -> Handler:
    settings = NodeSettings.model_validate_json(settings_json)
    queues = Queues(settings.queue, settings.runs)
    server: Any = settings.offloading and Server(settings.offloading, settings.training)

    def handle(message: Any) -> Any:
        return queues.serve(message) if type(message) is Work else server.handle(message)

    return handle

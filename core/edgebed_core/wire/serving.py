"""A process's roles, one in each job, behind the wire."""

import json
from collections.abc import Mapping

from edgebed_core.roles import Host
from edgebed_core.wire.frames import Call, Reply
from edgebed_core.wire.packing import pack, unpack
from edgebed_core.wire.peer import Handler


def handler(settings: str, renamed: Mapping[str, str] | None = None) -> Handler:
    """`settings` is the JSON of a `Welcome`: for each job, what `Part.describe` wrote."""
    hosts = {job: Host.described(description, renamed) for job, description in json.loads(settings).items()}

    def handle(call: Call) -> Reply:
        inbox = [unpack([packed])[0] for packed in call.inbox]
        outbox = hosts[call.job].step(call.now, {type(message): message for message in inbox}, call.restart)
        return Reply(call.number, tuple([pack(message)[0] for message in outbox]))

    return handle

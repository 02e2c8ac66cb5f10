"""A process's roles, one in each job, behind the wire."""

import json
from collections.abc import Mapping

from edgebed_core.roles import Host
from edgebed_core.wire.frames import Call, Reply
from edgebed_core.wire.packing import pack, unpack


class Handler:
    def __init__(self, settings: str, renamed: Mapping[str, str] | None = None) -> None:
        """`settings` is the JSON of a `Welcome`: for each job, what `Part.describe` wrote."""
        self._hosts = {job: Host.described(description, renamed) for job, description in json.loads(settings).items()}

    def answer(self, call: Call) -> Reply:
        inbox = [unpack([packed])[0] for packed in call.inbox]
        outbox = self._hosts[call.job].step(call.now, {type(message): message for message in inbox}, call.restart)
        return Reply(call.number, tuple([pack(message)[0] for message in outbox if len(message)]))

    def prepare(self, job: str) -> None:
        self._hosts[job].role.prepare()

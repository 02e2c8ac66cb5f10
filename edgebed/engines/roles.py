"""Play one UE, node or controller in this process."""

import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from edgebed_core.wire.peer import Peer


def play_role(name: str, endpoint: str, keys: Path | None, join_s: float) -> None:
    if hasattr(os, "SCHED_BATCH"):  # a role that wakes should not push the channel off its core in mid-hop
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    role = import_module(f"edgebed_{name.partition('-')[0]}.role")
    Peer(name, endpoint, keys, join_s).serve(role.build)

"""Play one UE, node or controller in this process."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from edgebed.jobs.registry import hosted_parts
from edgebed_core.plugins import fresh_plugins
from edgebed_core.roles import Part, indices_of
from edgebed_core.scenario import Scenario
from edgebed_core.wire import codec
from edgebed_core.wire.peer import Peer
from edgebed_core.wire.serving import Handler


def describe_role(parts: Mapping[str, Sequence[Part]], seeds: Sequence[int], name: str) -> str:
    """All that a role is told of the scenario: its own part in each job."""
    own = {
        job: part.describe(index, seeds)
        for job, cast in parts.items()
        for part in cast
        for index in indices_of([name], part.kind)
        if index in part.indices
    }
    return json.dumps(own)


def preload(scenario: Scenario) -> None:
    """Import and build what the roles share, in the process from which they fork."""
    import_module("numpy.random")
    for parts in hosted_parts(scenario, [scenario.seed]).values():
        for part in parts:
            part.role.Settings.model_rebuild()
            for module in part.imports:
                import_module(module)
    for kind in codec.KINDS:
        codec.validator(kind)


@fresh_plugins()
def play_role(
    name: str, endpoint: str, keys: Path | None, join_s: float, renamed: Mapping[str, str] | None = None
) -> None:
    """`renamed` has the path on this host of each file and plug-in that the channel may name."""
    if hasattr(os, "SCHED_BATCH"):  # a role that wakes should not push the channel off its core in mid-hop
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    Peer(name, endpoint, keys, join_s).serve(partial(Handler, renamed=renamed))

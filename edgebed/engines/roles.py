"""Play one UE, node or controller in this process."""

import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from edgebed_core.scenario import Scenario
from edgebed_core.settings import NodeSettings, UeSettings
from edgebed_core.wire import codec
from edgebed_core.wire.peer import Peer


def preload(scenario: Scenario) -> None:
    """Import what the roles share, in the process from which they fork."""
    for module in ("edgebed_ue.role", "edgebed_node.role", "numpy.random"):
        import_module(module)
    if scenario.federated.enabled:
        import_module("edgebed_core.offloading.training")
        import_module("numpy" if scenario.federated.data_file else "sklearn.datasets")
    for kind in codec.KINDS:
        codec.validator(kind)
    UeSettings.model_rebuild(), NodeSettings.model_rebuild()


def play_role(name: str, endpoint: str, keys: Path | None, join_s: float) -> None:
    if hasattr(os, "SCHED_BATCH"):  # a role that wakes should not push the channel off its core in mid-hop
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    role = import_module(f"edgebed_{name.partition('-')[0]}.role")
    Peer(name, endpoint, keys, join_s).serve(role.build)

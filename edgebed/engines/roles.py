"""Play one UE, node or controller in this process."""

from importlib import import_module
from pathlib import Path

from edgebed_core.wire.peer import Peer


def play_role(name: str, endpoint: str, keys: Path | None, join_s: float) -> None:
    role = import_module(f"edgebed_{name.partition('-')[0]}.role")
    Peer(name, endpoint, keys, join_s).serve(role.build)

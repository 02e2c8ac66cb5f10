"""Radios in two ends: one inside each UE, and one inside each node."""

from edgebed_core.ends.base import RadioEnds
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario.base import BACKENDS


def ends_of(backend: str) -> type[RadioEnds] | None:
    """None for a backend that lives in the channel. This loads a plug-in."""
    if backend == "udp":
        from edgebed_core.ends.udp import Udp

        return Udp
    kind = None if backend in BACKENDS else load_plugin(backend, "radios")
    return kind if isinstance(kind, type) and issubclass(kind, RadioEnds) else None

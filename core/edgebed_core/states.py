"""What a learner or policy has learned, as named arrays, and the messages that carry them to and from its role."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from edgebed_core.arrays import Array
from edgebed_core.messages import Bytes, Message, Payloads, RoleKind, Texts

State = dict[str, Array]


class Keeper(Protocol):
    """Whatever learns for the entities of a role."""

    def state(self, row: int, /) -> State | None:
        """None if it keeps nothing."""

    def restore(self, row: int, arrays: State, /) -> None: ...


class UeRestore(Message):
    """A role's own state, which it takes up before its first step and after a restart."""

    to: ClassVar[RoleKind] = "ue"
    over_air = False
    section: Texts  # of the scenario, which names the learner or policy
    data: Bytes


class NodeRestore(UeRestore):
    to = "node"


class UeSave(Message):
    """Asks a role for its state after this step."""

    to: ClassVar[RoleKind] = "ue"
    over_air = False
    section: Texts


class NodeSave(UeSave):
    to = "node"


class Saved(Message):
    to, over_air, for_the_record = "channel", False, True
    section: Texts
    data: Payloads


RESTORE: dict[str, type[UeRestore]] = {"ue": UeRestore, "node": NodeRestore}
SAVE: dict[str, type[UeSave]] = {"ue": UeSave, "node": NodeSave}


def keeps_state(kind: Any) -> bool:
    """A class with only one of the two methods means something else by it."""
    return callable(getattr(kind, "state", None)) and callable(getattr(kind, "restore", None))


def as_arrays(state: Any) -> State:
    """A copy of what a plug-in's `state` returned."""
    if not (isinstance(state, Mapping) and all(isinstance(name, str) for name in state)):
        raise TypeError(f"state must return {{name: array}}, not {state!r:.100}")
    return {name: _as_array(name, value) for name, value in state.items()}


def _as_array(name: str, value: Any) -> Array:
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value).copy()
        if array.dtype.kind in "biuf":
            return array
    except (TypeError, ValueError):  # a ragged list, or a type that NumPy lacks
        pass
    raise TypeError(f"state must return real numbers, arrays or tensors that NumPy can hold; {name} is {value!r:.60}")


def to_bytes(state: State) -> bytes:
    return save(state)


def from_bytes(data: bytes) -> State:
    """It runs no code. Raises `ValueError`."""
    try:
        return dict(sorted(load(data).items()))  # the library's order changes from one call to the next
    except (SafetensorError, KeyError) as error:
        raise ValueError("it is not in the safetensors format, with types that NumPy has") from error

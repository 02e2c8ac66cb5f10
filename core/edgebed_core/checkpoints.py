"""A checkpoint of UEs or nodes: one safetensors file with each role's arrays, named like `ue-3/weights`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgebed_core.errors import BadInput
from edgebed_core.scenario.base import Section
from edgebed_core.states import State, from_bytes, to_bytes

FORMAT = 1
MAX_BYTES = 1_000_000_000
_ABOUT = "edgebed"  # the array that holds the JSON


class About(Section):
    format: int = FORMAT
    section: str
    settings: dict[str, Any]  # those that decide the sizes of observations and actions
    savers: dict[str, str]  # for each role, in order, the name of its learner's class


@dataclass
class Checkpoint:
    about: About
    states: dict[str, State]  # by role

    def to_bytes(self) -> bytes:
        arrays = {f"{role}/{name}": array for role, state in self.states.items() for name, array in state.items()}
        return to_bytes(arrays | {_ABOUT: np.frombuffer(self.about.model_dump_json().encode(), np.uint8)})

    @classmethod
    def read(cls, path: Path, section: str) -> "Checkpoint":
        try:
            if path.stat().st_size > MAX_BYTES:
                raise BadInput(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
            arrays = from_bytes(path.read_bytes())
            given = json.loads(arrays.pop(_ABOUT).tobytes())
            if (found := given.get("section", "offloading")) != section:
                raise BadInput(f"{path} is a checkpoint of [{found}], and was given as {section}.checkpoint")
            if given["format"] > FORMAT:
                raise BadInput(f"{path} has format {given['format']}, and this edgebed reads {FORMAT}; upgrade edgebed")
            about = About(**given)
            states: dict[str, State] = {role: {} for role in about.savers}
            for key, array in arrays.items():
                role, _, name = key.partition("/")
                states[role][name] = array
        except BadInput:
            raise
        except OSError as error:
            raise BadInput(f"cannot read {section}.checkpoint {path}: {error.strerror}") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            hint = f"name a file of your own in {section}.options"
            raise BadInput(f"{path} is not an edgebed checkpoint, or is damaged; {hint}") from None
        return cls(about, states)

    def source_for(self, role: str, saver: str) -> str | None:
        """Whose state a role gets: its own, or else one of those that the same class saved, taken in turn."""
        if self.about.savers.get(role) == saver:
            return role
        alike = [each for each, name in self.about.savers.items() if name == saver]
        return alike[int(role.partition("-")[2]) % len(alike)] if alike else None

"""Checkpoints: arrays in the safetensors format, with JSON about them. Loading one runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from edgebed_controller.dqn import format1
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, describe
from edgebed_core.offloading.registry import POLICIES
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.offloading import Offloading

FORMAT = 2
MAX_BYTES = 1_000_000_000
_ABOUT = "edgebed"  # the array that holds the JSON


class About(Section):
    format: int
    fits: dict[str, Any]
    episodes_done: int = Field(ge=0)
    rng: dict[str, Any]


def _fits(settings: Offloading) -> dict[str, Any]:
    """The settings that a scenario must share with a checkpoint."""
    fits = {"policy": settings.policy.rpartition(":")[2], "objective": settings.objective}
    shape = POLICIES[settings.policy].shaped_by if settings.policy in POLICIES else ()
    return fits | {key: getattr(settings, key) for key in shape}


def pack(settings: Offloading, episodes_done: int, rng: np.random.Generator, arrays: dict[str, Array]) -> bytes:
    about = About(format=FORMAT, fits=_fits(settings), episodes_done=episodes_done, rng=dict(rng.bit_generator.state))
    text = np.frombuffer(json.dumps(about.model_dump()).encode(), np.uint8)
    return save({name: np.array(array, order="C") for name, array in arrays.items()} | {_ABOUT: text})


def unpack(settings: Offloading, data: bytes, name: str = "the checkpoint") -> tuple[About, dict[str, Array]]:
    try:
        arrays = load(data)
        given = json.loads(arrays.pop(_ABOUT).tobytes())
        version = given["format"]
        about = About(**given) if version in range(1, FORMAT + 1) else None
    except (SafetensorError, KeyError, TypeError, ValueError, ValidationError):
        raise BadInput(f"{name} is not an edgebed checkpoint, or is damaged") from None
    if about is None:
        raise BadInput(f"{name} has format {version}, and this edgebed reads up to format {FORMAT}; upgrade edgebed")
    fits = about.fits | {"hidden": format1.HIDDEN} if about.format == 1 else about.fits
    for key, needed in _fits(settings).items():
        if fits.get(key) != needed:
            raise BadInput(f"{name} was trained with offloading.{key} = {fits.get(key)}; the scenario has {needed}")
    return about, arrays


def restore(settings: Offloading, data: bytes, policy: Any, rng: np.random.Generator) -> int:
    """Put a policy and its generator back as they were saved. Returns the episodes that it had trained."""
    about, arrays = unpack(settings, data)
    try:
        if about.format == 1 and hasattr(policy, "from_format_1"):
            arrays = policy.from_format_1(arrays)
        policy.restore(arrays)
        rng.bit_generator.state = about.rng
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise BadInput(f"the checkpoint does not fit {settings.policy}: {describe(error)}") from error
    return about.episodes_done


def read_checkpoint(settings: Offloading) -> bytes:
    """The file that the scenario names, if it fits; empty if it names none."""
    if not (settings.enabled and settings.checkpoint):
        return b""
    path = Path(settings.checkpoint)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read offloading.checkpoint {path}: {error.strerror}") from None
    unpack(settings, data, str(path))
    return data

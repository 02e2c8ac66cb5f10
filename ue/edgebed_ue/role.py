"""A UE as a process: one handler for every message that reaches it."""

from functools import partial
from typing import Any

from edgebed_core.settings import UeSettings
from edgebed_core.wire.messages import Tick, Transmit
from edgebed_core.wire.peer import Handler
from edgebed_ue.client import Client
from edgebed_ue.device import Device
from edgebed_ue.learners import make_learner


def make_device(settings: UeSettings) -> Device:
    assert settings.game
    return Device(partial(make_learner, settings.game, settings.seeds, [settings.index] * len(settings.seeds)))


def build(settings_json: str) -> Handler:
    settings = UeSettings.model_validate_json(settings_json)
    device: Any = settings.game and make_device(settings)
    client: Any = settings.client and Client(settings.client)

    def handle(message: Any) -> Any:
        if type(message) is Tick:
            return Transmit(message.slot, device.step(message))
        return client.handle(message)

    return handle

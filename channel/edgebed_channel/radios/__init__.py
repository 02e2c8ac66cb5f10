"""Radio backends: what lies between a UE's transmission and the rate that it gets."""

from collections.abc import Sequence
from importlib import import_module
from typing import cast

from edgebed_channel.radios.base import Radio, failing_as
from edgebed_channel.radios.elsewhere import Elsewhere
from edgebed_channel.radios.guard import Guard
from edgebed_core.ends import ends_of
from edgebed_core.errors import BadInput
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario import Scenario

_BUILT_IN = {"emulator": "Emulator", "trace": "TraceRadio", "gnuradio": "GnuRadio", "remote": "RemoteRadio"}


def open_radio(scenario: Scenario, seeds: Sequence[int]) -> Radio:
    """Start the scenario's backend, and refuse a scenario that needs more than it offers."""
    name = scenario.channel.backend
    if ends := ends_of(name):
        radio: Radio = Elsewhere(scenario, seeds, ends.power_control)
    elif name in _BUILT_IN:
        # Built-in backends share the emulated uplink, which is all that a run without slots uses.
        name = name if scenario.grouping.enabled else "emulator"
        radio = getattr(import_module(f"{__name__}.{name}"), _BUILT_IN[name])(scenario, seeds)
    else:
        kind = load_plugin(name, "radios")
        if not (isinstance(kind, type) and issubclass(kind, Radio)):
            raise BadInput(f"{name} must be a subclass of edgebed.Radio or edgebed.RadioEnds")
        with failing_as("the radio could not start"):
            radio = kind(scenario, seeds)
    if lack := radio.capabilities.lack(scenario):
        radio.close()
        raise BadInput(f"the radio backend {name} {lack}")
    return cast(Radio, Guard(radio)) if radio.checked else radio

"""What the channel holds of a radio in two ends: its limits, the world and the emulated offloading uplink."""

from collections.abc import Sequence

from edgebed_channel.radios.base import Capabilities, Radio
from edgebed_core.scenario import Scenario

MAX_ROLES = 200  # of each kind; every UE probes every node in every slot


class Elsewhere(Radio):
    checked = False

    def __init__(self, scenario: Scenario, seeds: Sequence[int], power_control: bool) -> None:
        super().__init__(scenario, seeds)
        power_control = power_control or bool(scenario.channel.power_hook)
        self.capabilities = Capabilities(max_ues=MAX_ROLES, max_nodes=MAX_ROLES, power_control=power_control)

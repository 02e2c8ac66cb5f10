"""The interface that every radio backend implements."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from pydantic import Field

from edgebed_channel.propagation import Propagation
from edgebed_channel.uplink import Uplink
from edgebed_channel.world import World, ues_move
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section


class Capabilities(Section):
    """What a backend can do. A limit of None is no limit."""

    true_gains: bool = False  # its reports carry the gains, so there is an oracle
    max_ues: int | None = None
    max_nodes: int | None = None
    max_links: int | None = None  # that one UE uses at once
    max_bands: int | None = 1
    power_control: bool = True
    mobility: bool = False
    correlation: bool = False  # it honours channel.correlation
    reuse: bool = False  # it honours channel.reuse
    max_delay_slots: int = Field(default=0, ge=0, le=1000)  # how late a report can be

    def lack(self, scenario: Scenario) -> str | None:
        """What the scenario needs and the backend does not offer."""
        network, grouping = scenario.network, scenario.grouping
        if not grouping.enabled:
            return None
        for limit, wanted, key in (
            (self.max_ues, network.ues, "network.ues"),
            (self.max_nodes, network.nodes, "network.nodes"),
            (self.max_links, grouping.sizes[-1], "grouping.group_size"),
            (self.max_bands, scenario.channel.bands, "channel.bands"),
        ):
            if limit is not None and wanted > limit:
                return f"takes {key} up to {limit}, and the scenario needs {wanted}"
        for offered, needed, what in (
            (self.power_control, grouping.power_levels > grouping.sizes[0], "set powers (grouping.power_levels)"),
            (self.mobility, ues_move(scenario), "move UEs (network.speed_mps, or tracks)"),
            (self.correlation, scenario.channel.correlation, "correlate its fading (channel.correlation)"),
            (self.reuse, scenario.channel.reuse, "share bands between nodes (channel.reuse)"),
        ):
            if needed and not offered:
                return f"cannot {what}"
        return None


class Report(NamedTuple):
    """The measurements of one slot, as `[ue, candidate, band]`. NaN means not measured.

    Its rates stand for SINRs, by Shannon's formula. The scenario's link model then decides what is delivered.
    """

    slot: int
    rate_bps: Array  # of the link; where its power was 0, of a pilot at grouping.pilot_power_w
    gain: Array | None = None
    cross_gain: Array | None = None  # under reuse: [ue, node, band], to every node


class Radio:
    """Subclass this, and implement `transmit`. A plug-in always gets a single seed, so its rows are the UEs."""

    capabilities = Capabilities()
    checked = True  # whether the channel validates what it returns
    replays = False  # its scans are a past run's, and so already leave out the nodes and UEs that were away

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self.scenario, self.seeds = scenario, seeds
        self.world = World(scenario, seeds)
        self.layout = Propagation(scenario, self.world)
        self.scan_slots = scenario.network.scan_slots

    def scan(self, slot: int) -> Array:
        """Mean power gains `[ue, node]`, the macro station last. 0 or NaN is out of range."""
        return self.layout.mean_gain()

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        """Send `power_w[ue, candidate, band]` to `node[ue, candidate]` (-1: none), and return any reports now ready."""
        raise NotImplementedError

    def uplink_bps(self, phase: str, episode: int) -> Array:
        """`[round, client]`: the rate of one OFDMA unit to the macro station (Chen et al., Eq. 1)."""
        return self._uplink.unit_rate_bps(phase, episode)

    @cached_property
    def _uplink(self) -> Uplink:
        return Uplink(self.scenario)

    def close(self) -> None:
        """Release whatever `__init__` took."""


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn an error in a backend's code into one line."""
    try:
        yield
    except (BadInput, RunFailed):
        raise
    except Exception as error:
        raise RunFailed(f"{what}: {describe(error)}") from error

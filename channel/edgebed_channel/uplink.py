"""The world as rounds meet it: who is present, and each client's uplink to the macro station.

Rounds never wait for slots. Those of the evaluation are spread evenly over the slots, and each
meets the positions, absences and faults of its own slot. So are those of the training, so that
how long a policy trains does not change what it is tested on.
"""

from bisect import bisect_right

import numpy as np

from edgebed_channel.fading import mean_spectral_efficiency
from edgebed_channel.propagation import Propagation
from edgebed_channel.world import World
from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel
from edgebed_core.offloading import costs
from edgebed_core.scenario import Scenario
from edgebed_core.streams import stream

MACRO = np.array([[-1]])  # as each UE's only candidate


def slots_of(scenario: Scenario, phase: str, episode: int) -> list[int]:
    """The slot of each round of an episode. Episodes past the last begin the slots again."""
    settings = scenario.offloading
    episodes = max(1, settings.episodes) if phase == "train" else settings.eval_episodes
    first = episode % episodes * settings.rounds
    return [(first + step) * scenario.slots // (episodes * settings.rounds) for step in range(settings.rounds)]


class Uplink:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, clients = scenario, scenario.offloading.clients
        world = World(scenario, [scenario.seed])
        propagation = Propagation(scenario, world)
        self.changes = bool(world.moves or scenario.network.visits or scenario.network.mean_present_slots)
        self._slots = self._slots_met() if self.changes else [0]
        self._gain = np.empty((len(self._slots), clients))
        self._rician_k = np.empty((len(self._slots), clients)) if scenario.channel.by_line_of_sight else None
        self._present = np.empty((len(self._slots), clients), bool)
        for row, slot in enumerate(self._slots):
            world.advance(slot)
            self._gain[row] = propagation.mean_gain(MACRO)[:clients, 0]
            if self._rician_k is not None:
                self._rician_k[row] = propagation.rician_k(MACRO)[:clients, 0]
            self._present[row] = world.present[:clients]

    def present(self, phase: str, episode: int) -> Array:
        """`[round, client]`."""
        return self._present[self._rows(phase, episode)]

    def unit_rate_bps(self, phase: str, episode: int) -> Array:
        """`[round, client]`: the rate of one OFDMA unit."""
        settings, channel = self._scenario.offloading, self._scenario.channel
        link = LinkModel.of(channel).model_copy(update={"bandwidth_hz": settings.bandwidth_hz})
        rows = self._rows(phase, episode)
        gain = self._gain[rows]
        if settings.fixed_gain_db is not None:
            snr = settings.power_w / channel.noise_w * np.full(gain.shape, 10 ** (settings.fixed_gain_db / 10))
            return costs.unit_rate_bps(settings, link.rate_bps(snr))
        draws = stream(self._scenario.seed, "uplink", phase, episode).standard_normal(gain.shape)
        snr = settings.power_w / channel.noise_w * gain * 10 ** (settings.shadowing_db * draws / 10)
        # An upload spans many fast fades, so its rate is their mean.
        rician_k = None if self._rician_k is None else self._rician_k[rows]
        efficiency = mean_spectral_efficiency(channel, snr, rician_k, link.efficiency)
        return costs.unit_rate_bps(settings, settings.bandwidth_hz * efficiency)

    def _slots_met(self) -> list[int]:
        scenario, settings = self._scenario, self._scenario.offloading
        met: set[int] = set()
        for phase, episodes in (("train", max(1, settings.episodes)), ("eval", settings.eval_episodes)):
            if episodes * settings.rounds >= scenario.slots:
                return list(range(scenario.slots))
            met.update(slot for episode in range(episodes) for slot in slots_of(scenario, phase, episode))
        return sorted(met)

    def _rows(self, phase: str, episode: int) -> list[int]:
        return [bisect_right(self._slots, slot) - 1 for slot in slots_of(self._scenario, phase, episode)]

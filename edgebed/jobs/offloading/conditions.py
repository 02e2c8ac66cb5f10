"""What no policy can change. A run and its yardsticks share one `Conditions`, and so meet the same rounds."""

from typing import NamedTuple

import numpy as np

from edgebed.jobs.offloading.parts import tasks_of
from edgebed_channel.faults import FaultSchedule, FaultState
from edgebed_channel.radios.base import Radio
from edgebed_channel.uplink import Uplink, slots_of
from edgebed_core.offloading import costs

LEAST_RATE_BPS = 1e-30  # keeps the time of an upload finite


class RoundState(NamedTuple):
    """Of one round. Lists have an entry for each client."""

    slot: int
    faults: FaultState
    present: list[bool]
    unit_rate_bps: list[float]
    held_s: list[float]


class Conditions:
    def __init__(self, radio: Radio) -> None:
        self.radio, self.scenario = radio, radio.scenario
        settings = self.scenario.offloading
        self._schedule, self._uplink = FaultSchedule(self.scenario), Uplink(self.scenario)
        self.steady = not (self._uplink.changes or self.scenario.faults)
        self.tasks = tasks_of(self.scenario)
        # Of all the clients, so that the deadline does not shrink when the slowest is away.
        cpu_hz = np.resize(settings.local_cpu_hz, settings.clients).tolist()
        self.deadline_s = costs.deadline_s(settings, max(map(costs.local_s, [t.cycles for t in self.tasks], cpu_hz)))
        self._rates_bps: dict[int, np.ndarray] = {}  # of the evaluation, as a radio may not measure the same twice

    def episode(self, phase: str, episode: int) -> list[RoundState]:
        scenario = self.scenario
        slots = slots_of(scenario, phase, episode)
        previous = slots_of(scenario, phase, episode - 1)[-1] if episode else -1
        present, rates_bps = self._uplink.present(phase, episode).tolist(), self._rates(phase, episode).tolist()
        label = "round" if phase == "eval" else "training round"
        rounds = []
        for number, (before, slot) in enumerate(zip([previous, *slots], slots)):
            faults = self._schedule.at(slot, before, f"{label} {episode * len(slots) + number}")
            rounds.append(RoundState(slot, faults, present[number], rates_bps[number], self._held_s(faults)))
        return rounds

    def _rates(self, phase: str, episode: int) -> np.ndarray:
        if phase == "eval" and episode in self._rates_bps:
            return self._rates_bps[episode]
        rates_bps = np.fmax(self.radio.uplink_bps(phase, episode), LEAST_RATE_BPS)
        if phase == "eval":
            self._rates_bps[episode] = rates_bps
        return rates_bps

    def _held_s(self, faults: FaultState) -> list[float]:
        """A result passes through its client, the server and the controller."""
        scenario, delays = self.scenario, faults.delays
        if not delays:
            return [0.0] * scenario.offloading.clients
        shared = delays.get(scenario.macro, 0) + delays.get("controller", 0)
        slots = shared + faults.delay_slots("ue", np.arange(scenario.offloading.clients))
        return (slots * scenario.grouping.slot_s).tolist()

"""What every job that is played in slots shares: the clock, the faults, the world, the scans and the air."""

from collections.abc import Generator, Mapping, Sequence
from time import monotonic
from typing import Any

import numpy as np

from edgebed.jobs.base import Columns, Job, Setup
from edgebed.jobs.saving import Saving
from edgebed_channel.air import Air
from edgebed_channel.faults import FaultState
from edgebed_channel.neighbourhood import TRAFFIC, Neighbourhood
from edgebed_channel.router import Permit
from edgebed_channel.scans import Scans
from edgebed_channel.steps import Pause, Play, Step
from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed
from edgebed_core.messages import Message, Scan
from edgebed_core.roles import Part, entities_of, indices_of


class SlottedJob(Job):
    def __init__(self, setup: Setup, parts: Sequence[Part], permits: Mapping[type[Message], Permit]) -> None:
        super().__init__(setup, parts, permits)
        self.runs, self.world = len(self.seeds), setup.radio.world
        self.entities = np.arange(self.scenario.network.ues * self.runs)
        self.air, self.scans = Air(setup.radio), Scans(setup.radio)
        self.neighbourhood = Neighbourhood(self.scenario, self.seeds, self.world, self.router)
        self.saving = Saving(self.scenario, self.runs, self.router, setup.health)
        self.schemas["traffic"] = TRAFFIC
        self._traffic: Columns = {}
        self._slot_s = self.scenario.grouping.slot_s if self.scenario.clock.mode == "real-time" else None
        self._slot_began = 0.0
        self._missed_scans: set[int] = set()  # UEs that have slept since their last scan

    def play_slot(self, slot: int, faults: FaultState) -> Generator[Step, Any, None]:
        raise NotImplementedError

    def play(self) -> Play:
        for slot in range(self.scenario.slots):
            yield from self.play_slot(slot, self.begin_slot(slot))
            self.slot = slot + 1
            yield Pause(self.deadline(1.0) or 0.0)

    def advance(self, slot: int) -> FaultState:
        """Move the faults and the world on."""
        health = self.setup.health
        if health.missing and len(indices_of(health.missing, "ue")) == self.scenario.network.ues:
            raise RunFailed(f"every UE is missing; the last was {health.absences[-1]['role']}, in slot {slot}")
        faults = self.router.begin(slot, self.schedule.at(slot, slot - 1, slot))
        self.world.advance(slot)
        return faults

    def begin_slot(self, slot: int) -> FaultState:
        """Move the clock, the faults and the world on, and post each UE its candidates if they are news to it."""
        if self._slot_s:  # slots follow each other without drift, unless the channel itself falls behind
            due, now = self._slot_began + self._slot_s, monotonic()
            self._slot_began = due if now - due < self._slot_s / 4 else now
        faults = self.advance(slot)
        changed = self.scans.advance(slot, indices_of(faults.gone, "node"))
        asleep = set(indices_of(faults.asleep, "ue"))
        woken = (self._missed_scans - asleep).union(indices_of(faults.restarted, "ue"))
        self._missed_scans = asleep
        if changed is not None or woken:
            news = self.ue_mask(sorted(woken)) | (False if changed is None else changed)
            self.router.post(Scan(self.entities, self.entities, *self.scans.current).where(news))
        self.brief(slot, faults)
        return faults

    def brief(self, slot: int, faults: FaultState) -> None:
        """Post the roles their neighbours and states. Their next step must be the one in which they act."""
        self.neighbourhood.begin_slot(slot, self.scans.current.node, faults)
        self.saving.begin_slot(slot, faults)

    def deadline(self, share_of_slot: float) -> float | None:
        """On a real-time clock, the moment at which so much of the slot has passed."""
        return self._slot_began + share_of_slot * self._slot_s if self._slot_s else None

    def missed_scan(self, ues: Sequence[int]) -> None:
        """Note UEs that could not be reached in this slot."""
        self._missed_scans.update(ues)

    def ue_mask(self, ues: Sequence[int]) -> Array:
        """Which entities are these UEs."""
        mask = np.zeros(len(self.entities), bool)
        mask[entities_of(ues, self.runs)] = True
        return mask

    def analyse(self, final: bool) -> None:
        self._traffic = self.neighbourhood.take_traffic()

    def tables(self) -> Mapping[str, Columns]:
        return {"traffic": self._traffic} if self._traffic else {}

    def files(self) -> Mapping[str, bytes]:
        return self.saving.files()

    def shared_summary(self, run: int) -> dict[str, Any]:
        return {"messages": self.neighbourhood.summary(run), "checkpoints": self.saving.summary(run)}

    def progress(self) -> tuple[str, int, int]:
        return "slots", self.slots, self.scenario.slots

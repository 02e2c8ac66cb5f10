"""Hand each role its own state when it starts, and collect what it has learned as the slots go by."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from edgebed.jobs.lifecycle import LifeCycle
from edgebed_channel.faults import FaultState, Health
from edgebed_channel.router import Router
from edgebed_core.checkpoints import MAX_BYTES
from edgebed_core.errors import RunFailed
from edgebed_core.messages import objects
from edgebed_core.roles import entities_of, indices_of
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.lifecycle import checkpoint_in
from edgebed_core.states import RESTORE, SAVE, from_bytes, to_bytes

log = logging.getLogger(__name__)


class Shelf:
    """The latest state of each entity of one life cycle."""

    def __init__(self, life: LifeCycle, runs: int, slots: int) -> None:
        self.life, self._runs, self._slots = life, runs, slots
        first = {index: to_bytes(state) for index, state in life.first_states.items()}
        self._latest = {index * runs + run: data for index, data in first.items() for run in range(runs)}
        self._owed = set(first)  # the roles that have yet to get theirs
        self._asked_after = 0  # so many slots
        self._savers: set[int] = set()  # entities
        self._changed: list[set[str]] = [set() for _ in range(runs)]  # the arrays that did, though frozen
        self._file: bytes | None = b""  # None if it is out of date

    def post(self, slot: int, faults: FaultState, router: Router) -> None:
        kind, section = self.life.kind, self.life.section
        if self._owed or faults.restarted:
            self._owed.update(indices_of(faults.restarted, kind))
            awake = self._owed.difference(indices_of(faults.asleep, kind))
            self._owed -= awake
            own = [entity for entity in entities_of(sorted(awake), self._runs).tolist() if entity in self._latest]
            entities, data = np.array(own, np.int64), objects(self._latest[entity] for entity in own)
            router.post(RESTORE[kind](entities, entities, objects([section] * len(own)), data))
        if self._is_due(slot + 1):
            self._asked_after, entities = slot + 1, entities_of(list(self.life.names), self._runs)
            router.post(SAVE[kind](entities, entities, objects([section] * len(entities))))

    def _is_due(self, played: int) -> bool:
        """The default pause does not depend on the run's length, so a longer run begins as a shorter one does."""
        settings = self.life.settings
        pause = settings.save_slots or min(max(self._asked_after // 10, 10), 1000)
        return played == self._slots or (settings.training and played - self._asked_after >= pause)

    def put(self, entity: int, data: bytes) -> None:
        """Raises `ValueError` for what is no state of this shelf."""
        index, run = divmod(entity, self._runs)
        state = from_bytes(data)
        if index not in self.life.names:
            raise ValueError("nobody asked")
        if not self.life.settings.training:
            first = self.life.first_states.get(index, {})
            changed = {name for name in first.keys() & state.keys() if first[name].tobytes() != state[name].tobytes()}
            if changed and not any(self._changed):
                saver, section = self.life.saver(index), self.life.section
                log.warning("%s changed its %s though %s.training is false", saver, min(changed), section)
            self._changed[run] |= changed
        self._latest[entity], self._file = data, None
        self._savers.add(entity)

    def file(self) -> bytes:
        """Of a single run. It is the same object until a state is put, and empty until the first is."""
        if self._file is None:
            states = {index: from_bytes(data) for index, data in sorted(self._latest.items())}
            self._file = self.life.checkpoint_of(states).to_bytes()
            if len(self._file) > MAX_BYTES:
                self._file = b""
                raise RunFailed(f"the states of [{self.life.section}] are over the limit of {MAX_BYTES:,} bytes in all")
        return self._file

    def summary(self, run: int) -> dict[str, Any]:
        return {
            "training": self.life.settings.training,
            "restored": len(self.life.first_states),
            "saved": sum(entity % self._runs == run for entity in self._savers),
            "changed_while_frozen": sorted(self._changed[run]),
        }


class Saving:
    def __init__(self, scenario: Scenario, runs: int, router: Router, health: Health) -> None:
        self._router, self._health, self._runs = router, health, runs
        lives = [life for life in LifeCycle.all_of(scenario) if life.names]
        self._shelves = {life.section: Shelf(life, runs, scenario.slots) for life in lives}
        self._restarts_seen = 0

    def begin_slot(self, slot: int, faults: FaultState) -> None:
        self._collect()
        self._restarts_seen = len(self._health.restarts)
        for shelf in self._shelves.values():
            shelf.post(slot, faults, self._router)

    def _collect(self) -> None:
        for kind, saved in self._router.take_saved():
            # A process that came back in the middle of the slot has not been given its state yet.
            blank = indices_of(self._health.restarts[self._restarts_seen :], kind)
            for entity, section, data in zip(saved.sender.tolist(), saved.section, saved.data):
                try:
                    if self._shelves[section].life.kind == kind and entity // self._runs not in blank:
                        self._shelves[section].put(entity, data)
                except (KeyError, ValueError):
                    self._health.dropped["malformed"] += 1

    def files(self) -> dict[str, bytes]:
        self._collect()
        return {checkpoint_in(Path(), section).as_posix(): shelf.file() for section, shelf in self._shelves.items()}

    def summary(self, run: int) -> dict[str, Any]:
        self._collect()
        return {section: shelf.summary(run) for section, shelf in self._shelves.items()}

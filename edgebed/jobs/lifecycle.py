"""Which learners and policies of a scenario keep a state, which state each starts from, and what does not fit."""

from collections.abc import Collection
from contextlib import closing
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

from edgebed.jobs.registry import job_parts
from edgebed_core.checkpoints import About, Checkpoint
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.messages import RoleKind
from edgebed_core.plugins import load_plugin
from edgebed_core.roles import Part, role_name
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import LEARNERS
from edgebed_core.scenario.cooperation import NODE_POLICIES
from edgebed_core.scenario.keys import PLUGIN_KEYS
from edgebed_core.scenario.lifecycle import SECTIONS
from edgebed_core.scenario.tasks import TASK_POLICIES
from edgebed_core.states import State, keeps_state

KEYS = {"grouping": "grouping.learner", "tasks": "tasks.policy", "node": "node.policy"}
BUILT_IN = {*LEARNERS, *TASK_POLICIES, *NODE_POLICIES}
SAVED = {"dqn"}
# What these learn is about particular nodes and neighbours, and would mislead them in another run.
ALWAYS_LEARNING = {*LEARNERS, "pricing"} - {"random", "strongest", "full-csi"}


class LifeCycle:
    """Of the learners or policies that one section of the scenario names."""

    def __init__(self, scenario: Scenario, section: str) -> None:
        self.section, self.settings = section, getattr(scenario, section)
        self.kind: RoleKind = "node" if section == "node" else "ue"
        self._scenario = scenario
        self._repeated: list[str] = {
            "grouping": scenario.grouping.learners,
            "tasks": scenario.tasks.policies,
            "node": [scenario.node.policy],
        }[section]
        count = scenario.network.nodes + 1 if self.kind == "node" else scenario.network.ues
        names = dict(zip(range(count), cycle(self._repeated)))
        # Those that may keep a state. Whether a plug-in does is known only where its code runs.
        self.names = {index: name for index, name in names.items() if name in SAVED or name not in BUILT_IN}

    @classmethod
    def all_of(cls, scenario: Scenario) -> list["LifeCycle"]:
        sections = [section for section in SECTIONS if section != "tasks" or scenario.tasks.enabled]
        return [cls(scenario, section) for section in sections if scenario.grouping.enabled]

    def saver(self, index: int) -> str:
        """The name of the class, which stays the same wherever its file is."""
        return self.names[index].rpartition(":")[2]

    @property
    def sizes(self) -> dict[str, Any]:
        grouping = {key: getattr(self._scenario.grouping, key) for key in ("candidates", "group_size", "power_levels")}
        sizes = {f"grouping.{key}": value for key, value in grouping.items()}
        sizes["channel.bands"] = self._scenario.channel.bands
        return sizes | ({"network.ues": self._scenario.network.ues} if self.kind == "node" else {})

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint.read(Path(self.settings.checkpoint), self.section)

    @cached_property
    def first_states(self) -> dict[int, State]:
        """By the index of the UE or node."""
        if not self.settings.checkpoint:
            return {}
        sources = {at: self._checkpoint.source_for(role_name(self.kind, at), self.saver(at)) for at in self.names}
        return {index: self._checkpoint.states[source] for index, source in sources.items() if source}

    def checkpoint_of(self, states: dict[int, State]) -> Checkpoint:
        savers = {role_name(self.kind, index): self.saver(index) for index in states}
        about = About(section=self.section, settings=self.sizes, savers=savers)
        return Checkpoint(about, dict(zip(savers, states.values())))

    def check(self) -> None:
        """This runs the user's code."""
        section, settings, first = self.section, self.settings, self._repeated[0]
        if not settings.training and not self.names and first in ALWAYS_LEARNING:
            raise BadInput(f"{first} learns afresh in every run, so it cannot run with {section}.training = false")
        if not (settings.training or settings.checkpoint) and (untrained := SAVED.intersection(self._repeated)):
            raise BadInput(f"{min(untrained)} would be evaluated untrained; set {section}.checkpoint")
        if not settings.checkpoint:
            return
        savers = ", ".join(dict.fromkeys(self._checkpoint.about.savers.values()))
        unfit = f"{settings.checkpoint} holds the states of {savers}"
        if not self.first_states:
            raise BadInput(f"{unfit}, and {KEYS[section]} is {first}")
        for part in job_parts(self._scenario, [self._scenario.seed])[self._scenario.jobs[0]]:
            if part.kind == self.kind and (index := part.indices[0]) in self.names:
                if index in self.first_states:
                    self._try_to_restore(part, index)
                elif self._keeps_state(self.names[index]):
                    raise BadInput(f"{unfit}, and none for {self.saver(index)}")

    def _keeps_state(self, name: str) -> bool:
        return name in SAVED or keeps_state(load_plugin(name, PLUGIN_KEYS[KEYS[self.section]]))

    def _try_to_restore(self, part: Part, index: int) -> None:
        """Other sizes are no fault in themselves: a learner may, for one, score each link with the same network."""
        unfit = f"{self.settings.checkpoint} does not fit {self.saver(index)}"
        if not self._keeps_state(self.names[index]):
            raise BadInput(f"{unfit}, which needs the methods state and restore")
        then, saved = self._checkpoint.about.settings, self.first_states[index]
        changed = [f"{key} = {then.get(key)}, not {now}" for key, now in self.sizes.items() if then.get(key) != now]
        hint = f"; it was trained with {changed[0]}" if changed else ""
        with closing(part.role(part.settings, part.members([index], [self._scenario.seed]))) as role:
            if not (keeper := role.keepers().get(self.section)):
                raise BadInput(f"{self.section}.checkpoint is set, and no UE of this run asks that learner for a group")
            try:
                fresh = keeper.state(0) if changed else None
                keeper.restore(0, {name: array.copy() for name, array in saved.items()})
            except RunFailed as error:
                raise BadInput(f"{unfit}: {' '.join(str(error).split())[:400]}{hint}") from error
        if fresh and _shapes_differ(fresh, saved):
            raise BadInput(f"{unfit}: its arrays have other shapes{hint}")


def _shapes_differ(fresh: State, saved: State) -> bool:
    """Some arrays, such as an optimiser's, exist only once training has begun."""
    return any(fresh[name].shape != saved[name].shape for name in fresh.keys() & saved.keys())


def as_compared(scenario: Scenario, varied: Collection[str]) -> Scenario:
    """Where the learner or policy is `varied`, one that keeps no state plays as it always does beside the others."""
    for life in LifeCycle.all_of(scenario):
        as_usual = {f"{life.section}.checkpoint": None, f"{life.section}.training": True}
        is_set = life.settings.checkpoint or not life.settings.training
        if is_set and KEYS[life.section] in varied and not life.names:
            scenario = scenario.replace(as_usual)
    return scenario


def check_life_cycles(scenario: Scenario) -> None:
    for each in LifeCycle.all_of(scenario):
        each.check()
    if scenario.tasks.checkpoint and not scenario.tasks.enabled:
        raise BadInput("tasks.checkpoint is set, and tasks.enabled is false")

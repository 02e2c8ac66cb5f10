"""The scenario as a whole: checks across sections, and the ways to load and change one."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from edgebed_core.errors import BadInput
from edgebed_core.scenario import text
from edgebed_core.scenario.base import (
    Int,
    Section,
    nearest,
    plain_word,
    setting,
)
from edgebed_core.scenario.channel import Channel
from edgebed_core.scenario.cooperation import Messages, Node
from edgebed_core.scenario.feedback import Feedback
from edgebed_core.scenario.grouping import Grouping
from edgebed_core.scenario.keys import assign, explain, map_files
from edgebed_core.scenario.learners import traits_of
from edgebed_core.scenario.network import Network
from edgebed_core.scenario.offloading import Federated, Offloading
from edgebed_core.scenario.running import Clock, Fault, Record
from edgebed_core.scenario.tasks import Tasks

BUILT_IN = Path(__file__).parent / "builtin"
MAX_FILE_BYTES = 1_000_000


class Scenario(Section):
    """Every setting of a run. Build one from keywords, or with `Scenario.load`."""

    seed: Int = setting(1, "decides the layout, the fading and every learner's draws", ge=0, lt=2**63)
    slots: Int = setting(5000, "of grouping", ge=1, le=100_000_000)
    network: Network = Field(default_factory=Network)
    channel: Channel = Field(default_factory=Channel)
    grouping: Grouping = Field(default_factory=Grouping)
    feedback: Feedback = Field(default_factory=Feedback)
    node: Node = Field(default_factory=Node)
    messages: Messages = Field(default_factory=Messages)
    tasks: Tasks = Field(default_factory=Tasks)
    offloading: Offloading = Field(default_factory=Offloading)
    federated: Federated = Field(default_factory=Federated)
    clock: Clock = Field(default_factory=Clock)
    record: Record = Field(default_factory=Record)
    faults: list[Fault] = setting([], 'e.g. [{kind = "kill", role = "node-3", slot = 100}]', max_length=1000)

    @classmethod
    def load(cls, source: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a TOML file or a built-in name, then set dotted keys such as `grouping.learner`."""
        path = find(source or "default", [BUILT_IN], "scenario")
        tables = read_toml(path)
        if "sweep" in tables:
            raise BadInput(f"{path} has a [sweep] table; run it with `edgebed sweep`")
        return cls.build(tables, path.parent, overrides)

    @classmethod
    def build(
        cls,
        given: dict[str, Any],
        folder: Path,
        overrides: Mapping[str, Any] | None = None,
        case: Mapping[str, Any] | None = None,
    ) -> Self:
        """Validate `given`, then `case`, whose paths start at `folder`, then `overrides`, whose paths start here."""
        tables: dict[str, Any] = {}
        for key, value in given.items():
            assign(tables, key, value, once=True)
        for key, value in (case or {}).items():
            assign(tables, key, value)
        map_files(tables, lambda _, path: absolute(path, folder), folder)
        for key, value in (overrides or {}).items():
            assign(tables, key, value)
        map_files(tables, lambda _, path: absolute(path, Path.cwd()))
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            raise BadInput(explain(error, cls)) from None

    def replace(self, overrides: Mapping[str, Any]) -> Self:
        """A validated copy with these dotted keys set."""
        return self.build(self.model_dump(exclude_unset=True), Path.cwd(), overrides)

    def to_toml(self) -> str:
        return text.commented(self)

    def learner_of(self, ue: int) -> str:
        return self.grouping.learners[ue % len(self.grouping.learners)]

    @property
    def privileged(self) -> bool:
        return self.grouping.enabled and traits_of(self.grouping.learners[0]).privileged

    @property
    def lists_strategies(self) -> bool:
        return any(traits_of(name).lists_strategies for name in self.grouping.learners)

    @property
    def jobs(self) -> list[str]:
        """The packages of `edgebed.jobs` that it runs. One that plays slots comes first."""
        if self.federated.over_air:
            return ["federated_air"]
        slotted = "tasks" if self.tasks.enabled else "grouping"
        return [name for name in (slotted, "offloading") if getattr(self, name).enabled]

    @property
    def macro(self) -> str:
        return f"node-{self.network.nodes}"

    @property
    def roles(self) -> list[str]:
        """The names of the processes that join the channel."""
        ues = self.network.ues if self.grouping.enabled else self.offloading.clients
        nodes = range(self.network.nodes) if self.grouping.enabled else ()
        names = [*(f"ue-{ue}" for ue in range(ues)), *(f"node-{node}" for node in nodes), self.macro]
        return [*names, "controller"] if self.offloading.enabled else names

    @model_validator(mode="before")
    @classmethod
    def _tasks_have_slots(cls, given: Any) -> Any:
        """Tasks take the place of the stream, so `grouping.enabled = false` beside them asks for nothing more."""
        if not (isinstance(given, dict) and given.get("tasks") and given.get("grouping")):
            return given
        grouping, tasks = given["grouping"], given["tasks"]
        if isinstance(grouping, Grouping):
            grouping = grouping.model_dump(exclude_unset=True)
        if isinstance(tasks, Tasks):
            tasks = dict(tasks)
        if isinstance(grouping, dict) and isinstance(tasks, dict) and tasks.get("enabled") is True:
            return given | {"grouping": {key: value for key, value in grouping.items() if key != "enabled"}}
        return given

    @model_validator(mode="before")
    @classmethod
    def _air_has_slots(cls, given: Any) -> Any:
        """Rounds over the air are played in slots, in which the UEs that are no clients stream."""
        tables = given if isinstance(given, dict) else {}
        grouping, federated = tables.get("grouping"), tables.get("federated")
        if isinstance(grouping, dict) and isinstance(federated, dict) and federated.get("over_air") is True:
            return given | {"grouping": grouping | {"enabled": True}}
        return given

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not (self.grouping.enabled or self.offloading.enabled):
            raise ValueError("grouping and offloading are both disabled, so there is nothing to run")
        for _, section in self:
            if isinstance(section, Section):
                section.check(self)
        network = self.network
        if network.counts == "poisson" and (network.node_file or network.ue_file or self.channel.trace_file):
            raise ValueError('network.counts = "poisson" does not go with files of positions or gains')
        if not (network.counts == "poisson" or network.node_file or network.ue_file or self.channel.trace_file):
            self.check_counts()
        return self

    def check_counts(self) -> None:
        """Check what refers to UEs and nodes, once their numbers are known."""
        ues, offloading = self.network.ues, self.offloading
        if offloading.enabled and offloading.clients > ues and "clients" in offloading.model_fields_set:
            raise BadInput(f"offloading.clients is {offloading.clients}, and there are only {ues} UEs")
        for visit in self.network.visits:
            if visit.ue >= ues or (visit.leave is not None and visit.leave <= visit.join):
                raise BadInput(
                    f"network.visits: {text.toml_value(visit)} needs a ue below {ues}, and join before leave"
                )
        roles = [*self.roles, "macro"]
        for fault in self.faults:
            if fault.role not in roles:
                raise BadInput(f"faults: this run has no role {fault.role!r}; {nearest(fault.role, roles)}")


def absolute(path: str, folder: Path) -> str:
    # Backslashes are how Windows users write a relative path.
    return str((folder / Path(path.replace("\\", "/")).expanduser()).absolute())


def find(source: str | Path, folders: list[Path], kind: str) -> Path:
    """The file that `source` names: a path, or the name of a TOML file in one of `folders`."""
    named = {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}
    if path := Path(source) if Path(source).is_file() else named.get(plain_word(str(source))):
        return path
    raise BadInput(f"{str(source)!r} is neither a file nor a built-in {kind}; {nearest(str(source), named)}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"the limit is {MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8; save it again in that encoding") from None
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {path} as TOML: {error}") from None

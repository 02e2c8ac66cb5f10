"""What a UE, node or controller is to an engine: state, and a step that turns messages into messages."""

import json
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.messages import Inbox, Logged, Message, Outbox, RoleKind, objects
from edgebed_core.states import RESTORE, SAVE, Keeper, Saved, from_bytes, to_bytes
from edgebed_core.streams import derive

MAX_LOGGED_NAMES = 100


def role_name(kind: RoleKind, index: int) -> str:
    return kind if kind == "controller" else f"{kind}-{index}"


def indices_of(names: Collection[str], kind: RoleKind) -> list[int]:
    """The numbers of the roles of one kind, such as 3 for `ue-3`. The controller is number 0."""
    if not names:
        return []
    return sorted(int(name.partition("-")[2] or 0) for name in names if name.startswith(kind))


def entities_of(indices: Sequence[int], runs: int) -> Array:
    """The entities of these UEs or nodes, in every run of a batch."""
    return (np.array(indices, np.int64)[:, None] * runs + np.arange(runs)).ravel()


class Members(NamedTuple):
    """The UEs or nodes for which one `Role` acts."""

    kind: RoleKind
    indices: list[int]
    runs: int
    seeds: list[int]  # each entity's own, from which the run's seed cannot be worked back


Entry = tuple[int, str, float]  # a row of a batch, a name and a value


class Log(NamedTuple):
    """Call it as `log(name=value, ...)` to send one entity's numbers to `metrics.parquet`."""

    row: int
    entries: list[Entry]

    def __call__(self, /, **values: float) -> None:
        self.entries.extend([(self.row, name, float(value)) for name, value in values.items()])


class Role:
    """Acts for a batch of entities, of which none can affect another. It touches no socket, clock or file.

    In a process the batch is one UE or node; inline it is all that have the same settings.
    """

    Settings: ClassVar[type[BaseModel]]

    def __init__(self, settings: Any, members: Members) -> None:
        self.settings, self.members = settings, members
        self.entities = entities_of(members.indices, members.runs)
        self.logged: list[Entry] = []
        self._logged_names: set[tuple[int, str]] = set()

    def step(self, now: int, inbox: Inbox) -> Outbox:
        raise NotImplementedError

    def prepare(self) -> None:
        """Do what the last step left over, if anything. A process does it while the other roles take their steps."""

    def close(self) -> None:
        """Release whatever the role holds."""

    def keepers(self) -> Mapping[str, Keeper]:
        """Its learners and policies, by the section of the scenario that names them. Their states are saved."""
        return {}

    def rows(self, message: Message) -> Array:
        """The place in this batch of each row's receiver."""
        return self.entities.searchsorted(message.receiver)

    def name(self, row: int) -> str:
        return role_name(self.members.kind, self.members.indices[row // self.members.runs])

    def log(self, row: int, /, **values: float) -> None:
        Log(row, self.logged)(**values)

    def take_logged(self) -> Outbox:
        if not self.logged:
            return []
        rows, names, values = zip(*self.logged)
        self.logged.clear()
        self._logged_names.update(zip(rows, names))
        if len(self._logged_names) > MAX_LOGGED_NAMES * len(self.entities):
            raise ValueError(f"a role may log at most {MAX_LOGGED_NAMES} different names")
        entities = self.entities[list(rows)]
        return [Logged(entities, entities, objects(names), np.array(values))]


class Host:
    """Keeps a role going: starts it afresh after a restart, moves its states, and says whose an error is."""

    def __init__(self, kind: type[Role], settings: BaseModel, members: Members, together: bool = False) -> None:
        self._kind, self._settings, self.members, self.together = kind, settings, members, together
        self.role = kind(settings, members)

    @classmethod
    def described(cls, description: str, renamed: Mapping[str, str] | None = None) -> "Host":
        """The host that `Part.describe` wrote about. `renamed` has the new names of files that were moved since."""
        given = json.loads(description)
        kind = pkgutil.resolve_name(given["role"])
        settings = json.dumps(_relocated(json.loads(given["settings"]), renamed or {}))
        return cls(kind, kind.Settings.model_validate_json(settings), Members(**given["members"]))

    def step(self, now: int, inbox: Inbox, restart: bool = False) -> Outbox:
        try:
            self.role.prepare()
            if restart:
                self.role.close()
                self.role = self._kind(self._settings, self.members)
            self._restore(inbox)
            return self.role.step(now, inbox) + self._save(inbox) + self.role.take_logged()
        except (BadInput, RunFailed):
            raise
        except Exception as error:
            who = self.role.name(0) if len(self.members.indices) == 1 else f"a {self.members.kind}"
            raise RunFailed(f"{who}: {describe(error)}") from error

    def _restore(self, inbox: Inbox) -> None:
        if given := inbox.get(RESTORE.get(self.members.kind, Message)):
            keepers = self.role.keepers()
            for row, section, data in zip(self.role.rows(given).tolist(), given.section, given.data):
                if section in keepers:
                    keepers[section].restore(row, from_bytes(data))

    def _save(self, inbox: Inbox) -> Outbox:
        if not (asked := inbox.get(SAVE.get(self.members.kind, Message))):
            return []
        keepers, saved = self.role.keepers(), []
        for row, section in zip(self.role.rows(asked).tolist(), asked.section):
            if section in keepers and (state := keepers[section].state(row)) is not None:
                saved.append((self.role.entities[row], section, to_bytes(state)))
        if not saved:
            return []
        entities, sections, data = zip(*saved)
        return [Saved(np.array(entities), np.array(entities), objects(sections), objects(data))]


def _relocated(value: Any, renamed: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _relocated(item, renamed) for key, item in value.items()}
    if isinstance(value, list):
        return [_relocated(item, renamed) for item in value]
    return renamed.get(value, value) if isinstance(value, str) else value


class Part(NamedTuple):
    """Who plays a role in a job, and with what settings. These are all that a role is told of the scenario."""

    kind: RoleKind
    role: type[Role]
    settings: BaseModel
    indices: Sequence[int]
    seed_of: Callable[[int, int], int] | None = None  # from the run's seed and the index
    together: bool = False  # it sees all its members at once, so it runs inline only and is never split
    decentralized: bool = True  # it claims to act on its own messages alone, which the audit checks
    imports: Sequence[str] = ()  # heavy modules that it will need, and that processes should share

    def members(self, indices: Sequence[int], seeds: Sequence[int]) -> Members:
        seed_of = self.seed_of or (lambda seed, index: derive(seed, self.kind, index))
        own = [seed_of(seed, index) for index in indices for seed in seeds]
        return Members(self.kind, list(indices), len(seeds), own)

    def describe(self, index: int, seeds: Sequence[int]) -> str:
        """JSON from which another process can build the role of one UE or node."""
        return json.dumps(
            {
                "role": f"{self.role.__module__}:{self.role.__qualname__}",
                "settings": self.settings.model_dump_json(),
                "members": self.members([index], seeds)._asdict(),
            }
        )

    def batches(self, apart: Set[str]) -> list[list[int]]:
        """Its indices as few batches, in which each role named in `apart` is alone."""
        alone = [] if self.together else [index for index in self.indices if role_name(self.kind, index) in apart]
        rest = [index for index in self.indices if index not in alone]
        return [batch for batch in (rest, *([index] for index in alone)) if batch]

"""Run a plain class, written for one UE or node, once for each entity of a batch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from pydantic import BaseModel

from edgebed_core.errors import RunFailed, describe
from edgebed_core.generators import OwnGenerators, callers_generators_kept
from edgebed_core.notes import Letter, letters_of
from edgebed_core.roles import Log, Role
from edgebed_core.states import State, as_arrays, keeps_state
from edgebed_core.streams import stream

Settings = TypeVar("Settings", bound=BaseModel)


def own_settings(settings: Settings, name: str, neighbours: list[str], log: Log) -> Settings:
    """A plug-in's copy of its settings, which also offers `name`, `neighbours` and `log`."""
    return settings.model_copy(update={"name": name, "neighbours": neighbours, "log": log}, deep=True)


class Plugins:
    """`instances[row]` is `kind(settings, rng)`. Call it only within `batch` and that row's `turn`:

    with plugins.batch():
        for row in rows:
            with plugins.turn(row, slot) as plugin:
                plugin.anything()
    """

    def __init__(
        self,
        role: Role,
        kind: Any,
        settings: BaseModel | list[Any],
        neighbours: Sequence[list[str]],
        built_in: bool = False,
    ) -> None:
        """A class that is `built_in` draws from no global generator, so those need not be swapped.

        `settings` may be a list, with one for each row.
        """
        self._role, self.kind, seeds = role, kind, role.members.seeds
        self._generators = None if built_in else [OwnGenerators(seed) for seed in seeds]
        self.instances: list[Any] = [None] * len(seeds)
        self._slot = 0  # of the latest turn
        each = settings if isinstance(settings, list) else [settings] * len(seeds)
        with self.batch():
            for row, seed in enumerate(seeds):
                own = own_settings(each[row], role.name(row), neighbours[row], Log(row, role.logged))
                with self.turn(row, 0):
                    self.instances[row] = kind(own, stream(seed, "plug-in"))

    def has(self, method: str) -> bool:
        return hasattr(self.instances[0], method)

    def batch(self) -> AbstractContextManager[None]:
        return callers_generators_kept() if self._generators else nullcontext()

    @contextmanager
    def turn(self, row: int, slot: int) -> Iterator[Any]:
        """An error in it ends the run, naming the role and the slot."""
        self._slot = slot
        try:
            with self._generators[row] if self._generators else nullcontext():
                yield self.instances[row]
        except RunFailed:
            raise
        except (Exception, SystemExit) as error:
            raise RunFailed(f"{self._role.name(row)}, slot {slot}: {describe(error)}") from error

    def receive(self, slot: int, letters: Iterable[Letter]) -> None:
        letters = list(letters)
        if letters and self.has("receive"):
            with self.batch():
                for row, sender, data in letters:
                    with self.turn(row, slot) as plugin:
                        plugin.receive(sender, data)

    def send(self, slot: int) -> list[Letter]:
        letters: list[Letter] = []
        if self.has("send"):
            with self.batch():
                for row in range(len(self.instances)):
                    with self.turn(row, slot) as plugin:
                        letters += letters_of(row, plugin.send(slot))
        return letters

    def state(self, row: int) -> State | None:
        with self.batch(), self.turn(row, self._slot) as plugin:
            return as_arrays(plugin.state()) if keeps_state(plugin) else None

    def restore(self, row: int, arrays: State) -> None:
        with self.batch(), self.turn(row, self._slot) as plugin:
            plugin.restore(arrays)

    def close(self) -> None:
        if self.has("close"):
            for plugin in self.instances:
                plugin.close()

"""The roles to replay: the code and inputs of each, what it was given, and what it answered."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgebed.audit.isolation import View
from edgebed.audit.records import Records
from edgebed.audit.solo import Script
from edgebed.runs.bundle import digest
from edgebed.runs.folder import Run
from edgebed.runs.writer import versions
from edgebed_core.messages import RoleKind
from edgebed_core.plugins import code_of
from edgebed_core.roles import Part, role_name
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.keys import DATA_KEYS, PLUGIN_KEYS, map_plugins


@dataclass(frozen=True, eq=False)
class Source:
    """The code and inputs of a part."""

    label: str  # its plug-in or built-in learner
    plugins: dict[str, str]  # the scenario's key for each
    code: list[Path]
    inputs: list[Path]
    modules: list[str]  # worth importing before the replays fork
    changed: str | None  # how the user's code or inputs differ from those that ran
    doubt: str | None  # how edgebed or its libraries may differ from those that ran


@dataclass(frozen=True, eq=False)
class Player:
    name: str
    kind: RoleKind
    source: Source
    script: Script
    answers: list[bytes | None]
    view: View
    step_s: int


def players_of(run: Run, part: Part, source: Source, records: Records) -> Iterator[Player]:
    """Those that answered at least once."""
    scenario = run.scenario
    for index in part.indices:
        script, answers = records.script(part.kind, index, part.describe(index, [scenario.seed]))
        if answers:
            view = View([*source.code, *source.inputs], [], [run.path.resolve(), Path.cwd()])
            name = role_name(part.kind, index)
            yield Player(name, part.kind, source, script, answers, view, math.ceil(scenario.clock.reply_s))


def modules_of(players: Sequence[Player]) -> list[str]:
    return sorted({"edgebed.audit.solo", *(module for player in players for module in player.source.modules)})


def plugins_of(scenario: Scenario) -> dict[str, str]:
    """Each plug-in that the scenario names, with its key."""
    found: dict[str, str] = {}

    def note(key: str, name: str) -> str:
        found.setdefault(name, key)
        return name

    map_plugins(scenario.model_dump(), note)
    return found


def source_of(run: Run, part: Part) -> Source:
    """A part's plug-ins and inputs are those that its settings name. Nothing is imported."""
    settings = json.loads(part.settings.model_dump_json())
    told, everyones = set(_texts(settings)), plugins_of(run.scenario)
    plugins = {name: key for name, key in everyones.items() if name in told}
    codes = {name: code_of(name, PLUGIN_KEYS[key]) for name, key in everyones.items()}
    own = {path for name in plugins for path in codes[name].files().values()}
    others = {path for code in codes.values() for path in code.files().values()} - own
    began = run.input_digests(*plugins.values())
    code = sorted(own | (began.keys() - others))  # the folder also has what was imported by a computed name

    input_keys = [*DATA_KEYS, *(f"{section}.options" for section in Scenario.model_fields)]
    # A file that an option names is an input only if it was there before the run, which format 1 does not say.
    kept = run.input_digests(*input_keys) if run.summary["format"] > 1 else run.inputs(*input_keys)
    inputs = [path for path in kept if not told.isdisjoint(map(str, (path, *path.parents)))]
    began |= run.input_digests(*input_keys)

    # An installed plug-in is loaded from where it is installed, and not from its copy.
    differing = [path for path in (*code, *inputs) if began and not _is_one_of(path, began)]
    labels = [name.rpartition("/")[2] for name in plugins] or [settings.get("learner") or settings.get("policy")]
    return Source(
        label=", ".join(label or part.role.__name__ for label in labels),
        plugins=plugins,
        code=[path for path in code if path.is_file()],
        inputs=inputs,
        modules=[part.role.__module__, *part.imports],
        changed=f"{differing[0].name} has changed since the run" if differing else None,
        doubt=_doubt(run, part),
    )


def _is_one_of(path: Path, began: dict[Path, str]) -> bool:
    expected = [began[path]] if path in began else began.values()
    return path.is_file() and digest(path) in expected


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _doubt(run: Run, part: Part) -> str | None:
    then, now = run.summary["versions"], versions()
    if "code" not in then:
        return "the run was made by an earlier edgebed, whose code has since changed"
    packages = ("edgebed_core", part.role.__module__.partition(".")[0])
    changed = [package for package in packages if then["code"].get(package) != now["code"].get(package)]
    changed += [library for library in ("python", "numpy", "torch") if then.get(library) != now[library]]
    return f"{' and '.join(changed)} changed since the run" if changed else None

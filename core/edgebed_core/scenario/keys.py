"""Dotted keys: setting them, finding the files that they name, and saying what is wrong with them."""

import copy
import os
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from edgebed_core.errors import BadInput
from edgebed_core.plugins import plugin_file, registered
from edgebed_core.scenario.base import nearest, plain_key

DATA_KEYS = (
    "network.node_file",
    "network.ue_file",
    "channel.trace_file",
    "offloading.checkpoint",
    "federated.data_file",
    "grouping.checkpoint",
    "tasks.file",
    "tasks.checkpoint",
    "node.checkpoint",
)
PLUGIN_KEYS = {  # with the group of each one's entry points
    "grouping.learner": "learners",
    "grouping.defector": "learners",
    "offloading.policy": "policies",
    "channel.backend": "radios",
    "channel.power_hook": "power_hooks",
    "federated.model": "models",
    "federated.trainer": "trainers",
    "federated.aggregator": "aggregators",
    "node.policy": "node_policies",
    "tasks.policy": "task_policies",
}


def parse_value(text: str) -> Any:
    """A TOML value, or else the bare string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def parse_values(text: str) -> list[Any]:
    """Values between commas. A list or a quoted string may hold commas of its own."""
    values = parse_value(f"[{text}]")
    return values if isinstance(values, list) else [parse_value(each) for each in text.split(",") if each.strip()]


def split_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise BadInput(f"{text!r} should have the form KEY=VALUE")
    return dotted(key), value


def dotted(key: str) -> str:
    """The usual spelling of a key. What follows `options` belongs to a plug-in and is kept as typed."""
    parts = key.strip().split(".")
    return ".".join([*map(plain_key, parts[:2]), *parts[2:]])


def assign(tables: dict[str, Any], key: str, value: Any, once: bool = False) -> None:
    """Set a dotted key. A section is merged key by key."""
    key = dotted(key)
    if isinstance(value, dict) and value and "." not in key:
        for inner, item in value.items():
            assign(tables, f"{key}.{inner}", item, once)
        return
    *path, last = key.split(".")
    for part in path:
        tables = tables.setdefault(part, {})
        if not isinstance(tables, dict):
            raise BadInput(f"cannot set {key}: {part} is not a table")
    if once and last in tables:
        raise BadInput(f"{key} is given twice, in different spellings")
    tables[last] = copy.deepcopy(value)


def _map_texts(tables: dict[str, Any], keys: Iterable[str], change: Callable[[str, Any], Any]) -> None:
    """Replace each string or path under these keys, however deep in lists and tables, with `change(key, value)`."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            items = [changed(key, item) for item in value]
            return tuple(items) if isinstance(value, tuple) else items
        if isinstance(value, dict):
            return {name: changed(key, item) for name, item in value.items()}
        return change(key, value) if isinstance(value, str | os.PathLike) else value

    for key in keys:
        section, name = key.rsplit(".", 1)
        if isinstance(tables.get(section), dict) and name in tables[section]:
            tables[section][name] = changed(key, tables[section][name])


def _names_a_file(option: str | os.PathLike[str], folder: Path) -> bool:
    """An option is a path if it looks like one and exists. A bare word stays a word, whatever files there are."""
    text = os.fspath(option)
    path = os.path.join(folder, os.path.expanduser(text))
    if path.startswith(("/dev/", "/proc/", "/sys/")) or not text.strip("./~"):
        return False
    spelled_as_path = "/" in text or not isinstance(option, str)
    if os.path.isdir(path):
        return spelled_as_path
    return os.path.isfile(path) and (spelled_as_path or "." in text)


def map_files(tables: dict[str, Any], change: Callable[[str, str], str], folder: Path = Path()) -> None:
    """Replace the path of each data file, plug-in file and file in `options` with `change(key, path)`.

    An option's relative path starts at `folder`.
    """

    def changed(key: str, value: Any) -> Any:
        if key in PLUGIN_KEYS:
            path = plugin_file(str(value))
            return change(key, path) + str(value)[len(path) :] if path else value
        return change(key, str(value)) if key in DATA_KEYS or _names_a_file(value, folder) else value

    options = [f"{section}.options" for section in tables]
    _map_texts(tables, [*DATA_KEYS, *PLUGIN_KEYS, *options], changed)


def map_plugins(tables: dict[str, Any], change: Callable[[str, str], str]) -> None:
    """Replace the name of each plug-in, but of no built-in part, with `change(key, name)`."""

    def changed(key: str, name: str) -> str:
        return change(key, name) if ":" in name or name in registered(PLUGIN_KEYS[key]) else name

    _map_texts(tables, PLUGIN_KEYS, changed)


def named_files(tables: dict[str, Any]) -> list[tuple[str, str]]:
    """Each key that names a file, with the path."""
    found = []

    def note(key: str, path: str) -> str:
        found.append((key, path))
        return path

    map_files(copy.deepcopy(tables), note)
    return found


def all_keys(model: type[BaseModel]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield name
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from (f"{name}.{key}" for key in all_keys(inner))


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """The first thing wrong, as one line."""
    known = list(all_keys(model))
    problems = error.errors()
    # Of a union's alternatives, the one that our own check refused says the most.
    first = next((each for each in problems if each["type"] == "value_error"), problems[0])
    parts = [part for part in first["loc"] if isinstance(part, str)]
    if first["type"] == "extra_forbidden":
        key = ".".join(parts)
        elsewhere = [each for each in known if each.split(".")[-1] == parts[-1]]
        if elsewhere:
            return f"unknown key {key}; did you mean {' or '.join(elsewhere)}?"
        return f"unknown key {key}; {nearest(key, known)}"
    while parts and ".".join(parts) not in known:
        parts.pop()
    key = ".".join(parts)
    if first["type"] == "value_error":
        return f"{key}{': ' * bool(key)}{first['ctx']['error']}"
    if first["type"] == "missing":
        return f"{key} is required"
    return f"{key}: {first['msg'].removeprefix('Input ')}, not {repr(first['input'])[:80]}"

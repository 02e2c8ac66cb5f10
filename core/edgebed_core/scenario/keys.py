"""Dotted keys: setting them, finding the files that they name, and saying what is wrong with them."""

import copy
import tomllib
from collections.abc import Callable, Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from edgebed_core.errors import BadInput
from edgebed_core.plugins import plugin_file
from edgebed_core.scenario.base import nearest, plain_key

DATA_KEYS = (
    "network.node_file",
    "network.ue_file",
    "channel.trace_file",
    "offloading.checkpoint",
    "federated.data_file",
)
PLUGIN_KEYS = ("grouping.learner", "offloading.policy", "channel.backend", "federated.model")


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


def map_files(tables: dict[str, Any], change: Callable[[str, str], str]) -> None:
    """Replace the path of each data file and plug-in file with `change(key, path)`."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        if key in DATA_KEYS and (isinstance(value, str) or hasattr(value, "__fspath__")):
            return change(key, str(value))
        if isinstance(value, str) and (path := plugin_file(value)):
            return change(key, path) + value[len(path) :]
        return value

    for key in DATA_KEYS + PLUGIN_KEYS:
        section, name = key.split(".")
        if isinstance(tables.get(section), dict) and name in tables[section]:
            tables[section][name] = changed(key, tables[section][name])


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

"""Find a user's class from `file.py:Class`, `module:Class` or the name of an entry point."""

import importlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from edgebed_core.errors import BadInput, describe


def plugin_file(name: str) -> str | None:
    """The file part of `file.py:Class`; None for any other name."""
    path = name.rpartition(":")[0]
    return path if path.lower().endswith(".py") else None


def registered(kind: str) -> dict[str, str]:
    """Installed entry points of the group `edgebed.<kind>`, by name. Imports none of them."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=f"edgebed.{kind}")}


def load_plugin(name: str, kind: str) -> Any:
    """Import the plug-in. This runs the user's code."""
    source, _, attribute = (name if ":" in name else registered(kind).get(name, name)).rpartition(":")
    try:
        if plugin_file(name):
            module = _import_file(source, Path(source).read_bytes())
        else:
            module = importlib.import_module(source)
        return getattr(module, attribute)
    except Exception as error:
        raise BadInput(f"cannot load {name}: {describe(error)}") from error


@cache
def _import_file(path: str, source: bytes) -> ModuleType:
    """Import once for each version of the text, so that a notebook sees its edits."""
    module = ModuleType(f"edgebed_plugin_{Path(path).stem}_{abs(hash((path, source))):x}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), module.__dict__)
    return module

"""What decides a sweep's results: the settings, the files, and all the code that runs."""

import hashlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from edgebed.runs.bundle import Bundle, digest
from edgebed_core.plugins.sources import PACKAGES, is_library

_NUMERICAL = ("numpy", "scipy", "torch")
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/")
_distributions = cache(packages_distributions)
_version = cache(version)


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def _our_folders() -> list[Path]:
    specs = map(importlib.util.find_spec, PACKAGES)
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin]


def source_digest() -> str:
    """Of edgebed's own code, as it is on the disk now."""
    files = ((folder.parent, path) for folder in _our_folders() for path in folder.rglob("[!.]*.py"))
    return _hashed({path.relative_to(above).as_posix(): digest(path) for above, path in files})


def _versions(libraries: Iterable[str]) -> dict[str, str]:
    others = [name for library in set(libraries) - set(_NUMERICAL) for name in _distributions().get(library, [])]
    return {name: _version(name) for name in (*_NUMERICAL, *others)}


def fingerprint(bundle: Bundle, engine: str, source: str) -> str:
    """The same wherever the files lie, and for every seed."""
    settings = bundle.scenario().model_dump(mode="json", exclude={"seed"})
    return _hashed([source, _versions(bundle.libraries), engine, settings, bundle.digests()])


class OpenedFiles:
    """The files that this process reads and does not write: a plug-in may read some that its scenario never names."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._written: set[str] = set()
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            seen = self._read if flags & os.O_ACCMODE == os.O_RDONLY else self._written
            seen.add(os.path.abspath(os.fsdecode(path)))

    def clear(self) -> None:
        self._read.clear()
        self._written.clear()

    def digests(self, but: set[Path]) -> dict[str, str]:
        paths = {Path(name) for name in self._read - self._written if not name.startswith(_SYSTEM)} - but
        users = (path for path in paths if not (is_library(path) or any(map(path.is_relative_to, _our_folders()))))
        return {str(path): digest(path) for path in users if path.is_file() and os.access(path, os.R_OK)}


def are_unchanged(digests: dict[str, str]) -> bool:
    return all(Path(name).is_file() and digest(Path(name)) == sha for name, sha in digests.items())

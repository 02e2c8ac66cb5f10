"""The files that travel with a run: data, each plug-in's code, and whatever `options` name.

One layout serves the run folder, the containers and a cluster's workers.
"""

import hashlib
import logging
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, islice
from pathlib import Path, PurePosixPath
from typing import Any

from edgebed_core.errors import BadInput
from edgebed_core.files import files_under
from edgebed_core.plugins import code_of, plugin_file
from edgebed_core.plugins.sources import Code, is_library
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.keys import PLUGIN_KEYS, map_files, map_plugins

MAX_FOLDER_FILES, MAX_FOLDER_BYTES = 10_000, 1 << 30  # of a folder that `options` name
log = logging.getLogger(__name__)


@dataclass
class Bundle:
    """A place is a file's relative path in the bundle, such as `inputs/learner.py`."""

    tables: dict[str, Any]  # the scenario, naming each file by its place
    files: dict[str, Path] = field(default_factory=dict)  # by place
    places: dict[str, list[str]] = field(default_factory=dict)  # by the key that needs them
    folders: dict[str, Path] = field(default_factory=dict)  # that are read whole, by place
    renamed: dict[str, str] = field(default_factory=dict)  # each name in the scenario, as `tables` has it
    libraries: set[str] = field(default_factory=set)  # that the plug-ins import
    installed: list[str] = field(default_factory=list)  # plug-ins that are kept, but are still loaded by their name

    def scenario(self) -> Scenario:
        return Scenario.model_validate(self.tables)

    def contents(self) -> dict[str, bytes]:
        return {place: path.read_bytes() for place, path in self.files.items()}

    def digests(self) -> dict[str, dict[str, str]]:
        return {key: {place: digest(self.files[place]) for place in places} for key, places in self.places.items()}


def pack(scenario: Scenario, taken: Callable[[str], bool] = lambda place: False) -> Bundle:
    """Give each file a place that is not `taken`. This runs no plug-in."""
    bundle = Bundle(scenario.model_dump(exclude_unset=True))

    def add(key: str, files: Mapping[str, Path], whole: str | None = None) -> str:
        """Keep the files together, in the first folder where none is in another's way. Returns that folder.

        `whole` names a folder among them that is read whole, and so must hold nothing else.
        """

        def is_free(folder: str) -> bool:
            wanted = {f"{folder}/{name}": path for name, path in files.items()}
            others = [place for place, path in bundle.files.items() if wanted.get(place) != path]
            if whole and (taken(f"{folder}/{whole}") or any(each.startswith(f"{folder}/{whole}/") for each in others)):
                return False
            return not (wanted.keys() & others or any(map(taken, wanted)))

        folder = next(filter(is_free, (f"inputs/{number}" if number else "inputs" for number in count())))
        placed = {f"{folder}/{name}": path for name, path in files.items()}
        bundle.files |= placed
        bundle.places[key] = list(dict.fromkeys([*bundle.places.get(key, []), *placed]))
        return folder

    def renamed(name: str, new_name: str) -> str:
        bundle.renamed[name] = new_name
        return new_name

    def add_data(key: str, name: str) -> str:
        if key in PLUGIN_KEYS:
            return name
        path = Path(name).absolute()
        path = path.resolve() if path.name == ".." else path
        if not path.is_dir():
            return renamed(name, f"{add(key, {path.name: path})}/{path.name}")
        inside = _declared_folder(key, path) if key.endswith(".options") else list(files_under(path))
        files = {each.relative_to(path.parent).as_posix(): each for each in inside}
        if not files:
            return name
        place = f"{add(key, files, path.name)}/{path.name}"
        bundle.folders[place] = path
        return renamed(name, place)

    def add_plugin(key: str, name: str) -> str:
        code = code_of(name, PLUGIN_KEYS[key])
        bundle.libraries |= code.libraries
        files = code.files()
        folder = add(key, files)
        if plugin_file(name) or (":" in name and _runs_as_a_file(code)):
            return renamed(name, f"{folder}/{next(iter(files))}:{name.rpartition(':')[2]}")
        bundle.installed.append(name)
        return name

    map_files(bundle.tables, add_data)
    map_plugins(bundle.tables, add_plugin)
    return bundle


def _runs_as_a_file(code: Code) -> bool:
    """Whether a `module:Class` is the user's own, and would find its package if it were named by its file."""
    if code.entry is None or is_library(code.entry):
        return False
    files = code.files()
    packages = PurePosixPath(next(iter(files))).parents[:-1]
    return all(f"{package}/__init__.py" in files for package in packages)


def _declared_folder(key: str, folder: Path) -> list[Path]:
    """The files of a folder in `options`. None if it is a place to work in, and not an input."""
    if any(each.resolve().is_relative_to(folder.resolve()) for each in _working_places()):
        return []
    files = list(islice(files_under(folder), MAX_FOLDER_FILES + 1))
    if len(files) > MAX_FOLDER_FILES or sum(path.stat().st_size for path in files) > MAX_FOLDER_BYTES:
        log.warning("%s: %s has over 1 GiB or %d files, so it is not kept with the run", key, folder, MAX_FOLDER_FILES)
        return []
    return files


def _working_places() -> list[Path]:
    return [Path.cwd(), Path.home(), Path(tempfile.gettempdir())]


def unpack(contents: Mapping[str, bytes], folder: Path) -> None:
    for place, data in contents.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(data)
        if data.startswith(b"#!"):  # a hook that is a script
            (folder / place).chmod(0o700)


def digest(path: Path) -> str:
    try:
        status = path.stat()
        return _digest(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


@lru_cache(4096)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

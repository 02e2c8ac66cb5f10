"""Writes that a crash cannot leave half done, and that never replace a user's file.

A run's or a sweep's folder has a manifest: a line with the checksum and the name of each file that edgebed wrote
there. Every write through this module adds its line, so whatever the manifest lacks is the user's.
"""

import json
import logging
import mmap
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edgebed_core.errors import BadInput

MANIFEST = ".edgebed-files"
_HEADER = b"# The files that edgebed wrote here. It deletes no others.\n"
_DRAFT = ".edgebed-draft"
log = logging.getLogger(__name__)


class NotOurs(BadInput):
    def __init__(self, path: Path) -> None:
        super().__init__(f"edgebed did not write {path}, and will not replace it; move it, or choose another folder")


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / MANIFEST

    @classmethod
    def above(cls, path: Path) -> "Manifest | None":
        return next((cls(folder) for folder in path.absolute().parents if (folder / MANIFEST).exists()), None)

    def begin(self, files: Iterable[Path] = ()) -> None:
        """Start the manifest anew, with these files in it."""
        self.path.write_bytes(_HEADER + b"".join(_checksum(path) + self._name(path) for path in files))

    def add(self, path: Path, draft: Path) -> None:
        with self.path.open("ab") as file:
            file.write(_checksum(draft) + self._name(path))

    def files(self) -> list[Path]:
        """Those that are still there. A manifest may come from anyone, so a name that leads outside is ignored."""
        names = []
        for line in self._lines():
            with suppress(ValueError):  # a line that a full disk cut short
                names.append(str(json.loads(line.partition(b" ")[2])))
        paths, folder = (self.folder / name for name in dict.fromkeys(names)), self.folder.resolve()
        return [path for path in paths if _is_plain_file(path) and path.resolve().is_relative_to(folder)]

    def make_way(self, path: Path) -> None:
        """Before `path` is replaced: refuse a file of the user's, and keep the user's edit of one of ours."""
        if not (_is_plain_file(path) and self._holds(self._name(path))):
            raise NotOurs(path)
        if not self._holds(_checksum(path) + self._name(path)):
            self._keep_edited(path)

    def clear(self) -> None:
        """Delete what edgebed wrote, and the folders that this leaves empty, and begin anew."""
        lines, files = set(self._lines()), self.files()
        for path in files:
            if _checksum(path) + self._name(path) in lines:
                path.unlink()
            else:
                self._keep_edited(path)
        inner = {self.folder / above for path in files for above in path.relative_to(self.folder).parents}
        for folder in sorted(inner, reverse=True):
            for draft in folder.glob(f".*{_DRAFT}"):  # of a run that was killed
                draft.unlink()
            if not (folder == self.folder or folder.is_symlink() or any(folder.iterdir())):
                folder.rmdir()
        self.begin()

    def _lines(self) -> list[bytes]:
        return self.path.read_bytes().splitlines(keepends=True)[1:] if self.path.exists() else []

    def _keep_edited(self, path: Path) -> None:
        kept = self.folder / "edited" / time.strftime("%Y%m%d-%H%M%S") / path.relative_to(self.folder)
        while kept.exists():
            kept = kept.with_stem(f"{kept.stem}-again")
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)
        log.warning("%s was edited after edgebed wrote it, and is now %s", path, kept)

    def _name(self, path: Path) -> bytes:
        return f" {json.dumps(path.absolute().relative_to(self.folder.absolute()).as_posix())}\n".encode()

    def _holds(self, text: bytes) -> bool:
        """From the end, where a long run's summary is found at once."""
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as lines:
            return lines.rfind(text) >= 0


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _checksum(path: Path) -> bytes:
    crc = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            crc = zlib.crc32(piece, crc)
    return b"%08x" % crc


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, which then takes the place of `path`. Parquet readers skip its hidden name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}{_DRAFT}")
    try:
        yield draft
        if manifest := Manifest.above(path):
            if os.path.lexists(path):
                manifest.make_way(path.absolute())
            manifest.add(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def as_json(value: Any, indent: int | None = 2) -> bytes:
    return json.dumps(value, indent=indent, allow_nan=False).encode() + b"\n"


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_bytes(path, as_json(value, indent))


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or those in the folder, without hidden ones, caches and edgebed's own results."""
    if not path.is_dir():
        yield path
        return
    for folder, inner, names in os.walk(path):
        shown = (name for name in inner if not name.startswith((".", "__pycache__")))
        inner[:] = sorted(name for name in shown if not Path(folder, name, MANIFEST).exists())
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (each for each in paths if each.is_file())

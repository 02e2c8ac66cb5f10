"""Keep two commands from writing one folder.

Whoever clears a folder must have it alone, and then shares it with readers until it is done. The lock is the
kernel's, on the folder itself, so it ends with its process and leaves nothing behind.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgebed.runs.format_1 import adopt
from edgebed_core.errors import BadInput

READER_PATIENCE_S = 10.0  # a run has its folder alone only while it starts


@contextmanager
def _locked(folder: Path, mode: int, patience_s: float) -> Iterator[int]:
    try:
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise BadInput(f"cannot open the folder {folder}: {error.strerror}") from None
    try:
        deadline = time.monotonic() + patience_s
        while not _try_lock(lock, mode):
            if time.monotonic() >= deadline:
                raise BadInput(f"{folder} is in use by another edgebed command; wait for it, or choose another folder")
            time.sleep(0.05)
        with suppress(OSError):  # a folder that cannot be written needs no manifest
            adopt(folder)
        yield lock
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)  # also for any child that a plug-in forked
        os.close(lock)


def _try_lock(lock: int, mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Keep the folder from being overwritten, as for a report or an audit. Its run may still be going on."""
    with _locked(folder, fcntl.LOCK_SH, READER_PATIENCE_S):
        yield


@contextmanager
def alone_in(folder: Path) -> Iterator[int]:
    """Make the folder and yield its lock. If nothing is written in it, a new folder is removed again."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write in {folder}: {error.strerror}") from None
    with _locked(folder, fcntl.LOCK_EX, 0) as lock:
        try:
            yield lock
        finally:
            with suppress(OSError):
                for each in new:
                    each.rmdir()


def admit_readers(lock: int) -> None:
    fcntl.flock(lock, fcntl.LOCK_SH)

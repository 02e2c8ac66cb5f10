"""Refuse a replay the user's files, on a system that has no namespaces with which to hide them."""

import ctypes
import errno
import os
import struct
import sys
from pathlib import Path
from typing import Any

LIBC = ctypes.CDLL(None, use_errno=True)

# From linux/landlock.h and linux/prctl.h. The calls have the same numbers on every common processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _NO_NEW_PRIVILEGES = 444, 445, 446, 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_RIGHTS_BY_VERSION = {1: (1 << 13) - 1, 2: (1 << 14) - 1, 3: (1 << 15) - 1}

# Python's audit events, with the arguments that are paths.
_LOOKS = {"os.listdir": [0], "os.scandir": [0]}
_CHANGES = {
    **{f"os.{name}": [0] for name in ("mkdir", "remove", "rmdir", "truncate", "chmod", "chown", "utime")},
    **{"os.rename": [0, 1], "os.link": [0, 1], "os.symlink": [1], "sqlite3.connect": [0]},
}
_NETWORK = ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo")

refused_writes: list[str] = []


def landlock(readable: list[Path], writable: list[Path], listable: list[Path]) -> bool:
    """Have the kernel refuse all other paths, to native code too. Returns whether it does."""
    if sys.platform != "linux":
        return False
    version = LIBC.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        return False
    every_right = _RIGHTS_BY_VERSION[min(version, 3)]
    ruleset = LIBC.syscall(_CREATE_RULESET, struct.pack("Q", every_right), ctypes.c_size_t(8), 0)
    grants = dict.fromkeys(listable, _READ_FOLDER)
    grants |= dict.fromkeys(readable, _EXECUTE | _READ_FILE | _READ_FOLDER) | dict.fromkeys(writable, every_right)
    for path, rights in grants.items():
        if not path.is_dir():
            rights &= _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
        handle = os.open(path, os.O_PATH)
        LIBC.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)
    LIBC.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return bool(LIBC.syscall(_RESTRICT_SELF, ruleset, 0) == 0)


def guard_python(readable: list[Path], writable: list[Path], listable: list[Path]) -> None:
    """Have Python refuse all other paths, and the network."""
    writable = [path.resolve() for path in writable]
    readable = [*(path.resolve() for path in readable), *writable]
    listed = {os.path.realpath(path) for path in listable}

    def outside(path: Any, allowed: list[Path]) -> bool:
        if isinstance(path, int):  # already open
            return False
        real = Path(os.path.realpath(os.fsdecode(path or ".")))
        return not any(real.is_relative_to(each) for each in allowed)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _NETWORK:
            raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))
        looks, changes = _LOOKS.get(event, []), _CHANGES.get(event, [])
        if looks and isinstance(arguments[0], str | Path) and os.path.realpath(arguments[0]) in listed:
            return
        if event == "open" and arguments[2] & (os.O_ACCMODE | os.O_CREAT):
            changes = [0]
        elif event == "open":
            looks = [0]
        for path in (arguments[at] for at in changes if outside(arguments[at], writable)):
            refused_writes.append(os.fsdecode(path))
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        for path in (arguments[at] for at in looks if outside(arguments[at], readable)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    sys.addaudithook(hear)

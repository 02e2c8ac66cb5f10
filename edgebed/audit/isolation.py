"""Shut this process in where there is nothing to find: the libraries, its own files, and an empty working folder.

It keeps honest code away from the user's files and shows up cheats. It is no defence against hostile code.
"""

import ctypes
import fcntl
import importlib
import os
import shutil
import site
import socket
import struct
import sys
import tempfile
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from edgebed.audit import fences
from edgebed_core.plugins.sources import PACKAGES

Isolation = Literal["namespaces", "landlock", "python"]
NOT_CHECKED: dict[Isolation, list[str]] = {
    "namespaces": [],
    "landlock": [
        "this system gives no user namespaces, so a replay could still tell whether a file exists outside its "
        "folder, and native code could use the network"
    ],
    "python": [
        "this system gives neither user namespaces nor Landlock, so a replay could still tell whether a file exists "
        "outside its folder, and native code could use any file and the network"
    ],
}

_IN_A_PREFIX = ("lib", "lib32", "lib64", "libexec", "bin", "sbin", "share", "include", "pyvenv.cfg")
_SYSTEM = ("/proc", "/sys", "/nix/store", "/etc/alternatives", "/etc/fonts", "/System/Library", "/opt/homebrew")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/os-release")
_DEVICES = ("null", "zero", "random", "urandom", "nvidia*", "dri", "kfd")

# From linux/sched.h, linux/mount.h and linux/sockios.h.
_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


@dataclass
class View:
    """What a replay is shown besides the libraries. Each path keeps its place, so settings need no rewriting."""

    files: list[Path] = field(default_factory=list)  # private copies, which it may change
    folders: list[Path] = field(default_factory=list)  # empty, to write in; may be relative to the working folder
    hidden: list[Path] = field(default_factory=list)  # covered, should they lie among the libraries


def libraries() -> list[Path]:
    """Where the system, Python, the installed packages and edgebed keep their code."""
    prefixes = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
    paths = [Path(prefix, name) for prefix in prefixes for name in _IN_A_PREFIX]
    paths += map(Path, [*site.getsitepackages(), site.getusersitepackages(), *_SYSTEM, *_SYSTEM_FILES])
    paths += [Path(entry) for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
    paths += map(Path, filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    paths += [Path(spec.origin).parent for spec in map(find_spec, PACKAGES) if spec and spec.origin]
    found = {each for path in paths if os.path.exists(path) for each in (path, path.resolve())}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def isolate(view: View, shown: list[Path], scratch: Path) -> Isolation:
    """Use the best means that this system offers. `shown` is `libraries()`, and `scratch` an empty folder."""
    devices = [path for pattern in _DEVICES for path in Path("/dev").glob(pattern)]
    isolation: Isolation = "namespaces"
    try:
        _enter_namespaces(view, shown, devices, scratch)
    except OSError:
        readable, writable = [*shown, *view.files], [scratch, *devices]
        listable = [path.parent for path in view.files]  # to import a module, Python lists its folder
        listable += [folder.parent for folder in listable if folder / "__init__.py" in view.files]
        isolation = "landlock" if fences.landlock(readable, writable, listable) else "python"
        fences.guard_python(readable, writable, listable)
    work, home, temporary = (scratch / name for name in ("work", "home", "tmp"))
    for folder in (work, home, temporary, *(work / folder for folder in view.folders)):
        if isolation == "namespaces" or folder.resolve().is_relative_to(scratch):
            folder.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    os.environ.update(HOME=str(home), TMPDIR=str(temporary), PWD=str(work))
    tempfile.tempdir = None
    importlib.invalidate_caches()
    return isolation


def _enter_namespaces(view: View, shown: list[Path], devices: list[Path], scratch: Path) -> None:
    """Take a new root in memory, and a network with nothing but its own loopback."""
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USERS | _NEW_MOUNTS | _NEW_IPC | _NEW_NETWORK)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    root = scratch / "root"
    root.mkdir()
    _mount("tmpfs", root, 0, "tmpfs")

    def inside(path: Path | str) -> Path:
        return root / Path(path).relative_to("/")

    for folder in ("/tmp", "/var/tmp", "/dev/shm"):
        inside(folder).mkdir(parents=True)
    for path in (*shown, *devices):
        _bind(path, inside(path))
    for name, target in (("fd", ""), ("stdout", "1"), ("stderr", "2")):
        inside(f"/dev/{name}").symlink_to(f"/proc/self/fd/{target}")
    for path in view.hidden:
        if any(each in path.parents for each in shown) and inside(path).is_dir():
            _mount("tmpfs", inside(path), 0, "tmpfs")
    for path in view.files:
        if not inside(path).exists():
            inside(path).parent.mkdir(parents=True, exist_ok=True)
            copy = shutil.copytree if path.is_dir() else shutil.copyfile
            copy(path, inside(path))
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.chroot(root)
    os.chdir("/")


def _bind(source: Path, target: Path) -> None:
    """Show `source` at `target`, read only."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
    else:
        target.touch()
    _mount(source, target, _BIND | _RECURSIVE)
    locked = os.statvfs(source).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)  # the kernel won't drop these
    _mount("none", target, _REMOUNT | _BIND | _READ_ONLY | locked)


def _mount(source: Path | str, target: Path | str, flags: int, kind: str = "none") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), None)


def _call(function: str, *arguments: object) -> None:
    if sys.platform != "linux":
        raise OSError("only Linux has namespaces")
    if getattr(fences.LIBC, function)(*arguments):
        raise OSError(ctypes.get_errno(), function)

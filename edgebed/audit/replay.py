"""Replay each UE alone, in a fresh process that is given its own settings and messages and nothing else.

Run as a program, with a folder of journals. It forks once for each, before any plug-in is imported.
"""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import msgpack

from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.wire import codec
from edgebed_ue.role import build

_CHANNELS = (
    "socket.connect",
    "socket.bind",
    "socket.sendto",
    "subprocess.Popen",
    "os.system",
    "sqlite3.connect",
    "gc.get_objects",
)
_LOOKS = ("os.listdir", "os.scandir", "glob.glob")


class Watcher:
    """Notes how the code in this process reaches outside it, other than by importing."""

    def __init__(self) -> None:
        self.phase = "start"
        self.seen: set[tuple[str, str, str]] = set()  # phase, "read" or "write" or "use", what
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.phase or len(self.seen) > 1000 or (event != "open" and event not in _CHANNELS + _LOOKS):
            return
        frame: Any = sys._getframe(1)
        while frame:
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                return
            frame = frame.f_back
        if event in _CHANNELS:
            self.seen.add((self.phase, "use", event))
        elif not isinstance(arguments[0], int):
            access = arguments[2] & os.O_ACCMODE if event == "open" else os.O_RDONLY
            path = os.path.realpath(os.fsdecode(arguments[0] or "."))
            self.seen |= {
                (self.phase, way, path)
                for way, other in (("read", os.O_WRONLY), ("write", os.O_RDONLY))
                if access != other
            }


def replay(journal: Path) -> None:
    settings, frames, reply_s = msgpack.unpackb(journal.read_bytes())
    levels, error, watcher = [], None, Watcher()
    try:
        signal.alarm(reply_s)
        handle = build(settings)
        watcher.phase = "slots"
        for frame in frames:
            signal.alarm(reply_s)
            levels.append(handle(codec.decode(frame)).level.tobytes())
    except Exception as raised:
        error = str(raised) if isinstance(raised, BadInput | RunFailed) else describe(raised)
    watcher.phase = ""
    journal.with_suffix(".out").write_bytes(msgpack.packb([b"".join(levels), error, sorted(watcher.seen)]))


def main() -> None:
    job = json.loads(sys.stdin.readline())
    sys.path[:] = job["path"]
    codec.validator("Tick")
    running = 0
    for journal in sorted(Path(job["folder"]).glob("*.in")):
        if running >= job["at_once"]:
            os.wait()
            running -= 1
        if not os.fork():
            try:
                replay(journal)
            finally:
                os._exit(0)
        running += 1
    for _ in range(running):
        os.wait()


if __name__ == "__main__":
    main()

"""What the channel and the roles do inside the containers of a compose file."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.files import files_under
from edgebed_core.plugins.sources import PACKAGES

# Where things are mounted, or lie in the image.
AIR, KEYS, PROJECT, CLONE, BUILT_FROM = map(Path, ("/air", "/keys", "/project", "/clone", "/src"))
CODE = "EDGEBED_CODE"  # in the environment: the digest of the edgebed that wrote the compose file
GRACE_S = 2.0  # for a role to read the channel's last message, and for Docker to see the channel end first
WIND_UP_S = 120.0  # for the channel to write its report


def become_owner(runs: Path) -> None:
    """Give up root for the host's user, who then owns the results.

    Under rootless Docker and Docker Desktop that user appears as root, and there is nothing to give up.
    """
    owners = [path.stat() for path in (runs, PROJECT, KEYS) if path.exists()]
    owner = next((each for each in owners if each.st_uid != 0), None)
    if owner is None:
        return
    if runs.stat().st_uid == 0:  # Docker made it
        runs.chmod(0o755)
        os.chown(runs, owner.st_uid, owner.st_gid)
    os.setgroups([])
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)


def refuse_stale_image() -> None:
    """An image is not rebuilt at each start, since that needs the internet."""
    if CLONE.exists():
        here, built = _sources(CLONE), _sources(BUILT_FROM)
        if changed := [name for name in sorted(here | built) if here.get(name) != built.get(name)]:
            raise BadInput(f"{changed[0]} has changed since the image was built; run `docker compose up --build`")
    if CODE in os.environ:
        from edgebed.sweeps.fingerprint import source_digest

        if os.environ[CODE] != f"digest-{source_digest()}":
            raise BadInput(
                "this image and the compose file come from different edgebed code; "
                "run `docker build -t edgebed .` and `edgebed compose` in the same clone"
            )


def _sources(clone: Path) -> dict[str, bytes]:
    folders = [clone / package.removeprefix("edgebed_") for package in PACKAGES]
    paths = [clone / "pyproject.toml", *(path for folder in folders for path in files_under(folder))]
    kinds = (".py", ".toml", ".html", ".css", ".js")
    return {str(path.relative_to(clone)): path.read_bytes() for path in paths if path.suffix in kinds}


@contextmanager
def following_the_channel() -> Iterator[None]:
    """End a role when the channel ends: at once if it fails, and not before it, as `--exit-code-from` needs."""
    finished = threading.Event()

    def watch() -> None:
        # The channel's container locks the volume as it starts. Look twice, in case we were quicker than that.
        while True:
            _is_unlocked(wait=True)
            time.sleep(GRACE_S)
            if _is_unlocked(wait=False):
                break
        if not finished.is_set():
            print("edgebed: the channel has ended", file=sys.stderr, flush=True)
            os._exit(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except RunFailed:
        finished.set()
        watcher.join(WIND_UP_S)
        raise
    finished.set()
    watcher.join(WIND_UP_S)


def _is_unlocked(wait: bool) -> bool:
    volume = os.open(AIR, os.O_RDONLY)
    try:
        fcntl.flock(volume, fcntl.LOCK_SH if wait else fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(volume)
    return True

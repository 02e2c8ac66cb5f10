"""Whether a run is still going, however slow its current step.

Its writer holds the kernel's lock on one file. The lock ends with the process, even one that is killed.
"""

import fcntl
from pathlib import Path
from typing import BinaryIO

HELD = ".reserve"


def hold(folder: Path) -> BinaryIO:
    """The run counts as alive until the file that this returns is closed."""
    file = (folder / HELD).open("r+b")
    fcntl.flock(file, fcntl.LOCK_EX)  # a reader keeps it only for an instant
    return file


def is_alive(folder: Path) -> bool:
    try:
        with (folder / HELD).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False

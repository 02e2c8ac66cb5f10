"""The command line. Commands import what they need when they run, so that help and refusals are quick."""

import logging
import signal
import sys

from edgebed.cli import runs, studies, roles  # isort: skip  (this is the order of the help)
from edgebed.cli.options import app
from edgebed_core.errors import BadInput, RunFailed

__all__ = ["main", "roles", "runs", "studies"]


def main() -> None:
    if sys.platform == "win32":
        sys.exit("edgebed: it needs Linux or macOS; on Windows, use WSL or Docker")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        # --verbose belongs to the application, but users type it after the command.
        app(sorted(sys.argv[1:], key=lambda argument: argument != "--verbose"), prog_name="edgebed")
    except (BadInput, RunFailed) as error:
        logging.getLogger(__name__).debug("the command failed", exc_info=True)
        print(f"edgebed: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
    except SystemExit as exit:
        if exit.code == 130:  # how Typer reports Ctrl-C
            print("edgebed: interrupted; what was finished is saved", file=sys.stderr)
            sys.exit(1)
        raise

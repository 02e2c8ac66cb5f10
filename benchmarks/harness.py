"""What the suites share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from edgebed_core.scenario.text import toml_value

EDGEBED = str(Path(sys.executable).with_name("edgebed"))


def sets(settings):
    return [f"--set={key}={toml_value(value)}" for key, value in settings.items()]


def data(name):
    """A public data set in $EDGEBED_DATA, or None."""
    folder = Path(os.environ.get("EDGEBED_DATA", "data"), name).absolute()
    return folder if folder.is_dir() else print(f"skipped: set EDGEBED_DATA to a folder that holds {name}/")


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the peak PSS of all its processes
    output: str

    @property
    def summary(self):
        return json.loads(self.output)


def measured(*arguments, status=0, weigh=False, env=None):
    """Run the command line. Weighing its memory takes some of its time."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([EDGEBED, *map(str, arguments)], stdout=output, stderr=errors, env=env)
        while weigh and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(True))))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(1)
        process.wait()
        output.seek(0), errors.seek(0)
        assert process.returncode == status, errors.read()
        return Usage(time.perf_counter() - began, peak / 1e6, output.read())


def run_rows(rows):
    """Run the functions named on the command line, or all, each in an empty folder."""
    named = {row.__name__.replace("_", "-"): row for row in rows}
    if unknown := set(sys.argv[1:]) - named.keys():
        sys.exit(f"no row {unknown.pop()}; choose from {', '.join(named)}")
    for name in sys.argv[1:] or named:
        with tempfile.TemporaryDirectory() as folder:
            print(f"## {name}", flush=True)
            named[name](Path(folder))

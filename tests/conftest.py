import os
import signal
import subprocess
from itertools import count

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import hypothesis
import pytest

import edgebed
from support import EDGEBED

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    """Run with these settings, in a new folder and without a report."""
    numbers = count()

    def run(settings=None, scenario=None, engine="inline"):
        return edgebed.run(scenario, settings, engine=engine, out=tmp_path / f"run-{next(numbers)}", report=False)

    return run


@pytest.fixture
def start():
    """Start a program in the background. Whatever still runs at the end of the test is stopped."""
    started = []

    def start(*arguments, program=(EDGEBED,), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen([*program, *map(str, arguments)], **options))
        return started[-1]

    yield start
    for process in started:
        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=30)

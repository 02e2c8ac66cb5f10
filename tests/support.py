"""Small scenarios, and ways to drive edgebed as its users do."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from edgebed_core.scenario.text import toml_value

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
EDGEBED = str(Path(sys.executable).with_name("edgebed"))

GROUPING = {"slots": 60, "network.ues": 4, "network.nodes": 6, "offloading.enabled": False}
BOTH = GROUPING | {
    "offloading.enabled": True,
    "offloading.policy": "exact",
    "offloading.rounds": 6,
    "offloading.episodes": 4,
    "offloading.eval_episodes": 2,
}


def plugin(name):
    return f"{Path(__file__).parent / 'plugins.py'}:{name}"


def sets(settings):
    return [f"--set={key}={toml_value(value)}" for key, value in settings.items()]


def command(*arguments, **options):
    return subprocess.run([EDGEBED, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def until(condition, within_s=60):
    deadline = time.monotonic() + within_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {within_s} s"
        time.sleep(0.02)
    return result


def summary_of(folder):
    with suppress(FileNotFoundError):
        return json.loads((folder / "summary.json").read_text())
    return {"slots": 0}


def alive(pids):
    found = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            found += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return found


def assert_same_tables(one, other):
    names = sorted(str(path.relative_to(one.path).with_suffix("")) for path in one.path.glob("**/[a-z]*.parquet"))
    assert {"slots", "rounds"} <= set(names)
    for name in names:
        pd.testing.assert_frame_equal(one.table(name), other.table(name), check_exact=True, obj=name)
    for key in ("status", "grouping", "offloading", "federated", "missing"):
        assert one.summary[key] == other.summary[key]


def feedback_of(done):
    return done.table("messages/grouping/received/Feedback").rename(columns={"receiver": "ue"})


def public_data(name):
    folder = Path(os.environ.get("EDGEBED_DATA", "data")).absolute() / name
    if not folder.is_dir():
        pytest.skip(f"set EDGEBED_DATA to a folder that holds {name}/")
    return folder

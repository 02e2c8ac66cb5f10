"""The command line, an installed wheel, and the run folder."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

import edgebed
from support import BOTH, GROUPING, ROOT, command, plugin, sets

COLUMNS = {
    "slots": "slot ue utility cycles energy_j",
    "links": "slot ue node band power_w rate_bps gain",
    "rounds": "phase episode round client offloaded bandwidth_units cpu_units delay_s energy_j battery_j",
}


def test_json_alone_goes_to_standard_output():
    Path("loud.py").write_text(f"print('hello')\nexec(open({plugin('')[:-1]!r}).read())")
    done = command("run", "--json", *sets(BOTH | {"grouping.learner": "loud.py:Steady"}))
    (folder,) = Path("runs").iterdir()
    assert json.loads(done.stdout) == json.loads((folder / "summary.json").read_text())
    assert "hello" in done.stderr and "slots: 60 of 60" in done.stderr
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(pd.read_parquet(folder / f"{name}.parquet"))


def test_a_run_is_never_overwritten_unasked():
    arguments = ["run", "--engine=inline", "--out=out", *sets(GROUPING)]
    assert command(*arguments).returncode == 0
    Path("out/notes.txt").write_text("mine")
    refused = command(*arguments, "--set=slots=5")
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    assert edgebed.load_run("out").summary["slots"] == 60
    assert command(*arguments, "--set=slots=5", "--overwrite").returncode == 0
    assert len(edgebed.load_run("out").slots) == 20 and Path("out/notes.txt").read_text() == "mine"


def test_help_and_refusals_load_no_heavy_library():
    for arguments in (["--help"], ["run", "--set=slotz=1"]):
        imports = command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "typer" in imports and not any(name in imports for name in ("numpy", "torch", "pandas", "zmq"))


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(edgebed.BadInput, match=r'pip install "\.\[digits\]"'):
        run(scenario="federated")


def test_a_later_format_is_refused(run):
    done = run(GROUPING)
    (done.path / "summary.json").write_text(json.dumps(done.summary | {"format": 99}))
    with pytest.raises(edgebed.BadInput, match=r"format 99.*upgrade"):
        edgebed.load_run(done.path)


@pytest.mark.slow
def test_a_wheel_installs_outside_the_checkout_and_runs(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def call(*arguments):
        done = subprocess.run(arguments, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", str(ROOT))
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    (wheel,), (packages,) = Path().glob("*.whl"), Path("venv").glob("lib/*/site-packages")
    call(sys.executable, "-m", "pip", "--python=venv/bin/python", "install", "--no-deps", str(wheel))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert "venv" in call("venv/bin/python", "-c", "import edgebed_ue; print(edgebed_ue.__file__)").split("/lib/")[0]
    assert json.loads(call("venv/bin/edgebed", "run", "--json", *sets(BOTH)))["status"] == "complete"
    assert "published" in call("venv/bin/edgebed", "reproduce", "runtime", "--quick", "--out=out")

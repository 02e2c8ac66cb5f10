"""Locality and independence: who is accused, who is not, and what a replay can reach."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from edgebed import audit_run, load_run
from edgebed.audit import locality
from edgebed.audit.verdicts import Audit
from edgebed_ue.learners import BUILT_IN
from support import BOTH, EDGEBED, EXAMPLES, GROUPING, command

EVERY_HASH_SEED = locality.HASH_SEEDS
SMALL = GROUPING | {"slots": 12, "network.ues": 3, "network.nodes": 5}


def audited(name):
    return f"{Path(__file__).parent / 'audited.py'}:{name}"


def verdicts(result):
    return {name: claim["verdict"] for name, claim in result["claims"].items()}


def replayed(run):
    return Audit(run, trust=True).locality()


@pytest.fixture(autouse=True)
def few_replays(monkeypatch, tmp_path):
    monkeypatch.setattr(locality, "HASH_SEEDS", [1])
    monkeypatch.setattr(locality, "REPLAYS", 3)
    monkeypatch.setenv("AUDITED_FOLDER", str(tmp_path))
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_built_in_learners_pass_through_faults(run):
    faults = [{"kind": "kill", "role": "ue-0", "slot": 9, "slots": 9}, {"kind": "drop", "role": "ue-5", "slot": 20}]
    faults += [{"kind": "kill", "role": "node-1", "slot": 5, "slots": 9}]
    learners = {"grouping.learner": [*BUILT_IN, f"{EXAMPLES}/learner.py:Greedy"], "network.ues": len(BUILT_IN) + 1}
    rough = {"feedback.delay": "capacity", "network.speed_mps": 20, "faults": faults, "slots": 30}
    result = audit_run(run(BOTH | learners | rough, engine="processes"), trust=True)
    assert result["verdict"] == "pass" and verdicts(result)["independence"] == "pass"
    ues, nodes = result["claims"]["locality"]["evidence"]
    assert f"repeated all {30 * (len(BUILT_IN) + 1) - 9} of" in ues and f"repeated all {30 * 7 - 9} of" in nodes
    assert "controller dead from the start, all 60 steps" in result["claims"]["independence"]["evidence"][0]


def test_untidy_learners_pass_and_no_file_is_changed(run, tmp_path):
    for folder in ("logs", "elsewhere"):
        Path(folder).mkdir()
    Path("table.txt").write_text("3")
    Path("helper.py").write_text(Path(__file__).with_name("audited.py").read_text())
    Path("own.py").write_text("import importlib\nOwn = importlib.import_module('HELPER'.lower()).Turning\n")
    learners = [*map(audited, ("Untidy", "Samples", "ReadsItsTable")), "own.py:Own"]
    options = {"table": "table.txt"}
    with pytest.warns(UserWarning, match="nothing is wrong"):
        done = run(SMALL | {"network.ues": 4, "grouping.learner": learners, "grouping.options": options})
    Path("helper.py").unlink(), Path("table.txt").write_text("4")
    before = files_in(tmp_path)
    assert audit_run(done, trust=True)["verdict"] == "pass"
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("learner", ["FollowsASet", "Unseeded", "ReadsTheClock"])
def test_a_learner_that_is_not_repeatable_is_not_accused(run, learner, monkeypatch):
    monkeypatch.setattr(locality, "HASH_SEEDS", EVERY_HASH_SEED)  # a single replay agrees by chance 1 time in 5
    found = replayed(run(SMALL | {"grouping.learner": audited(learner)}))
    assert found["verdict"] == "unchecked" and not found["culprits"]
    assert "not repeatable" in found["evidence"][0]


def test_cheats_are_named_and_their_neighbours_are_not(run):
    run(SMALL)
    cheats = ["Marks", "MarksByAbsolutePath", "Whispers", "ReadsEarlierRun", "ReadsEarlierRunIfItCan", "AsksAServer"]
    learners = {"grouping.learner": [*map(audited, cheats * 2), "fictitious"], "network.ues": 2 * len(cheats) + 1}
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = run(SMALL | learners | {"grouping.options.port": server.getsockname()[1]})
        found = replayed(done)
    assert found["verdict"] == "fail" and not found["unchecked"]
    assert {why.split(":")[1] for why in found["culprits"].values()} == set(cheats)
    assert "ue-12" not in found["culprits"] and "run-0/links.parquet" in found["culprits"]["ue-3"]


@pytest.mark.parametrize(
    ("learner", "engine"), [("WhispersBehindChance", "inline"), ("MarksBehindChance", "processes")]
)
def test_a_cheat_cannot_hide_behind_chance(run, learner, engine):
    found = replayed(run(SMALL | {"grouping.learner": audited(learner)}, engine=engine))
    assert found["verdict"] == "fail" and "with chance held still" in found["evidence"][0]


def test_a_board_that_is_named_in_options_is_no_declared_input(run, tmp_path):
    cheat = {"grouping.learner": ["random", audited("TalksThroughAFile")], "grouping.options.board": f"{tmp_path}/b"}
    done = run(SMALL | cheat | {"network.ues": 4})
    assert replayed(done)["culprits"].keys() == {"ue-1", "ue-3"}


def test_gossip_passes_through_messages_and_fails_through_a_global(run):
    talking = SMALL | {"slots": 40, "messages.bytes_per_slot": 1, "messages.neighbour_range_m": 2000}
    done = run(talking | {"grouping.learner": f"{EXAMPLES}/gossip.py:Gossip", "messages.loss": 0.3})
    result = audit_run(done, trust=True)
    traffic, table = result["claims"]["information"]["traffic"], done.table("traffic")
    assert result["verdict"] == "pass" and traffic["bytes_a_slot"] == table.bytes.sum() / 40 > 0
    assert {(each["sender"], each["receiver"]) for each in traffic["pairs"]} == set(zip(table.sender, table.receiver))
    assert 0 < sum(each["heard"] for each in traffic["pairs"]) < traffic["bytes_a_slot"]
    assert replayed(run(talking | {"grouping.learner": audited("Whispers"), "slots": 8}))["verdict"] == "fail"


def test_nodes_are_replayed_too(run):
    talking = SMALL | {"messages.bytes_per_slot": 1, "grouping.learner": "fictitious"}
    honest = run(talking | {"node.policy": f"{EXAMPLES}/load.py:Announcer"})
    assert "--trust" in audit_run(honest)["claims"]["locality"]["evidence"][0]
    assert audit_run(honest, trust=True)["verdict"] == "pass"
    culprits = replayed(run(talking | {"node.policy": audited("AdmitsByEveryonesLoad")}))["culprits"]
    assert culprits and all(name.startswith("node-") for name in culprits)


def test_task_policies_are_replayed(run):
    policies = ["greedy", "split", "group", *[audited("PlacesByEveryonesTasks")] * 2]
    settings = {"slots": 30, "network.ues": 5, "network.nodes": 5, "tasks.rate_per_s": 8, "tasks.baselines": []}
    result = audit_run(run(settings | {"tasks.policy": policies}, "tasks"), trust=True)
    assert result["claims"]["locality"]["culprits"].keys() == {"ue-3", "ue-4"}
    assert verdicts(result)["information"] == "pass"


@pytest.mark.parametrize("learner", ["full-csi", "q-learning"])
def test_the_privileged_baselines_fail(run, learner):
    result = audit_run(run(SMALL | {"grouping.learner": learner}))
    assert verdicts(result)["locality"] == verdicts(result)["information"] == "fail"
    assert learner in result["claims"]["locality"]["evidence"][0]


def test_a_learner_that_needs_the_controller_is_not_independent(run):
    leaning = {"grouping.learner": audited("FollowsTheController")}
    found = audit_run(run(BOTH | {"slots": 12} | leaning), trust=True)["claims"]["independence"]
    assert found["verdict"] == "fail" and "one with it alive differs in slot 0" in found["evidence"][0]


def test_a_plug_in_that_has_changed_is_unchecked(run):
    done = run(SMALL | {"grouping.learner": audited("Turning")})
    copy = done.path / "inputs" / "audited.py"
    copy.write_text(copy.read_text().replace("rng.integers(5))\n", "rng.integers(4))\n"))
    found = replayed(done)
    assert found["verdict"] == "unchecked" and "audited.py has changed" in found["evidence"][0]


def test_a_built_in_learner_that_has_changed_is_unchecked(run):
    """Naming another learner in the folder stands for an edit. Only the digest tells that from a forgery."""
    folder = run(SMALL | {"grouping.learner": "strongest"}).path
    scenario, summary = folder / "scenario.toml", json.loads((folder / "summary.json").read_text())
    scenario.write_text(scenario.read_text().replace('learner = "strongest"', 'learner = "random"'))
    assert replayed(load_run(folder))["verdict"] == "fail"
    summary["versions"]["code"]["edgebed_ue"] = "0" * 16
    (folder / "summary.json").write_text(json.dumps(summary))
    found = replayed(load_run(folder))
    assert found["verdict"] == "unchecked" and "edgebed_ue changed" in found["evidence"][0]


@pytest.mark.skipif(not shutil.which("unshare"), reason="it takes namespaces away by making one")
def test_without_namespaces_it_guards_the_files_and_says_what_it_did_not_check(run, tmp_path):
    run(SMALL)
    for folder in ("logs", "elsewhere"):
        Path(folder).mkdir()
    Path("helper.py").write_text(Path(__file__).with_name("audited.py").read_text())
    Path("own.py").write_text("from helper import Samples as Own\n")
    with pytest.warns(UserWarning, match="nothing is wrong"):
        done = run(SMALL | {"grouping.learner": ["own.py:Own", *map(audited, ("ReadsEarlierRun", "Untidy"))]})
    log = files_in(tmp_path / "elsewhere")
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'  # the limit of the new namespace alone
    arguments = [
        "unshare",
        "--map-root-user",
        "sh",
        "-c",
        script,
        "sh",
        EDGEBED,
        "audit",
        done.path,
        "--trust",
        "--json",
    ]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=200)
    found = json.loads(result.stdout)["claims"]["locality"]
    assert result.returncode == 1 and "Audit failed" in (done.path / "report.html").read_text()
    assert found["culprits"].keys() == {"ue-1"} and found["unchecked"].keys() == {"ue-2"}
    assert "whether a file exists" in found["not_checked"][0] and files_in(tmp_path / "elsewhere") == log


def test_python_alone_can_guard_the_files(tmp_path):
    program = """
import os, socket, sys
from pathlib import Path
from edgebed.audit.fences import guard_python
guard_python([Path(sys.prefix), Path(sys.base_prefix)], [Path("own")], [])
Path("own/table").write_text("kept")
for attempt in (Path("theirs").read_text, Path("new").touch, Path("theirs").unlink, os.listdir, socket.create_server):
    try:
        attempt(("127.0.0.1", 0)) if attempt is socket.create_server else attempt()
    except OSError:
        print("refused")
"""
    Path("own").mkdir(), Path("theirs").touch()
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=200)
    assert result.stdout.split() == ["refused"] * 5
    assert sorted(os.listdir()) == ["own", "theirs"] and Path("own/table").read_text() == "kept"


def test_opening_a_run_never_runs_its_code(run, tmp_path):
    sprung = tmp_path / "sprung"
    Path("own.py").write_text(f"open({str(sprung)!r}, 'w').close()\n" + (EXAMPLES / "learner.py").read_text())
    folder = run(SMALL | {"grouping.learner": "own.py:Greedy"}).path
    sprung.unlink()
    assert len(load_run(folder).slots) and load_run(folder).scenario.grouping.learner.endswith("inputs/own.py:Greedy")
    for name in ("scenario", "compose"):
        assert command(name, folder / "scenario.toml").returncode == 0
    refused = command("audit", folder)  # which writes the report too
    assert refused.returncode == 2 and "--trust" in refused.stderr
    assert audit_run(folder, trust=True)["verdict"] == "pass"
    assert not sprung.exists()

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from edgebed import audit_run, load_run
from edgebed_ue.learners import BUILT_IN
from support import BOTH, EXAMPLES, GROUPING, command, plugin


def verdicts(result):
    return {name: claim["verdict"] for name, claim in result["claims"].items()}


@pytest.mark.parametrize("engine", ["inline", "processes"])
def test_honest_learners_pass(run, engine):
    faults = [{"kind": "kill", "role": "ue-0", "slot": 9, "slots": 9}, {"kind": "drop", "role": "ue-5", "slot": 20}]
    learners = {"grouping.learner": [*BUILT_IN, f"{EXAMPLES}/learner.py:Greedy"], "network.ues": 8}
    rough = {"feedback.delay": "exponential", "network.speed_mps": 20, "faults": faults}
    result = audit_run(run(BOTH | learners | rough, engine=engine), trust=True)
    assert verdicts(result) == {
        "locality": "pass",
        "information": "pass",
        "independence": "pass",
        "equilibrium": "measured",
    }
    assert "controller dead" in result["claims"]["independence"]["evidence"][1]
    traffic = result["claims"]["information"]["bytes_a_slot"]
    assert 0 < traffic["ue"]["Tick"] < traffic["central solver"]["gains"]


def test_a_learner_that_reads_its_neighbours_is_named(run):
    done = run(GROUPING | {"grouping.learner": ["fictitious", plugin("ReadsNeighbours")]})
    culprits = audit_run(done, trust=True)["claims"]["locality"]["culprits"]
    assert culprits and culprits.keys() <= {"ue-1", "ue-3"}
    assert all("ReadsNeighbours: alone, it acts differently" in why for why in culprits.values())


def test_a_learner_that_talks_through_a_file_is_named(run, tmp_path):
    cheat = {
        "grouping.learner": ["random", plugin("TalksThroughAFile")],
        "grouping.options.board": str(tmp_path / "board"),
    }
    audited = command("audit", run(GROUPING | cheat, engine="processes").path, "--trust", "--json")
    culprits = json.loads(audited.stdout)["claims"]["locality"]["culprits"]
    assert audited.returncode == 1 and culprits.keys() == {"ue-1", "ue-3"}
    assert f"it reads {tmp_path / 'board'}" in culprits["ue-1"]
    assert "Locality: fail" in Path("run-0/report.html").read_text()


@pytest.mark.parametrize("learner", ["full-csi", "q-learning"])
def test_the_privileged_baselines_fail(run, learner):
    result = audit_run(run(GROUPING | {"grouping.learner": learner}))
    assert verdicts(result)["locality"] == verdicts(result)["information"] == "fail"
    assert learner in result["claims"]["locality"]["evidence"][0]


def test_feedback_that_reached_the_wrong_ue_is_found(run):
    done = run(GROUPING)
    part = max((done.path / "messages" / "feedback.parquet").iterdir())
    table = pq.read_table(part)
    pq.write_table(table.set_column(1, "ue", pa.array(table["ue"].to_numpy() ^ 1)), part)
    assert verdicts(audit_run(done))["information"] == "fail"


def test_a_small_game_is_counted_and_a_learner_is_near_an_equilibrium(run):
    small = GROUPING | {"network.ues": 3, "network.nodes": 3, "slots": 400}
    learned, random = (
        audit_run(run(small | {"grouping.learner": name}))["claims"]["equilibrium"] for name in ("fictitious", "random")
    )
    assert learned["small_game"]["profiles"] == 18**3
    assert learned["small_game"]["equilibria"] >= 1 and learned["small_game"]["price_of_anarchy"] >= 1
    assert max(learned["deviation_gain"]) < 0.2 * min(random["deviation_gain"])
    assert learned["potential"][-1] > random["potential"][-1]


def test_opening_a_run_never_runs_its_code(run, tmp_path):
    sprung = tmp_path / "sprung"
    Path("own.py").write_text(f"open({str(sprung)!r}, 'w').close()\n" + (EXAMPLES / "learner.py").read_text())
    folder = run(GROUPING | {"grouping.learner": "own.py:Greedy"}).path
    sprung.unlink()
    assert len(load_run(folder).slots) and load_run(folder).scenario.grouping.learner.endswith("inputs/own.py:Greedy")
    for arguments in (
        ["report", folder],
        ["scenario", folder / "scenario.toml"],
        ["compose", folder / "scenario.toml"],
    ):
        assert command(*arguments).returncode == 0
    refused = command("audit", folder)
    assert refused.returncode == 2 and "--trust" in refused.stderr
    assert not sprung.exists()
    assert command("audit", folder, "--trust").returncode == 0 and sprung.exists()

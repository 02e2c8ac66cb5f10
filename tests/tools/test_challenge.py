import json
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import edgebed
from edgebed.sweeps.challenge.conditions import SUBJECTS, conditions
from edgebed.sweeps.challenge.findings import judge
from edgebed.sweeps.challenge.start import sweep_file
from support import command, sets

SMALL = {"slots": 40, "network.ues": 4, "network.nodes": 10}
LEARNER = "grouping.learner"


def test_a_challenge_is_a_sweep_file_that_resumes_and_can_be_edited(run):
    done = command("challenge", "strongest", "--seeds=2", "--out=out", *sets(SMALL))
    assert done.returncode == 0 and "Audit passed" in done.stdout, done.stderr
    table, ues = pd.read_parquet("out/results.parquet"), pd.read_parquet("out/ues.parquet")
    assert table.groupby(["condition", LEARNER]).seed.apply(list).tolist() == [[1, 2]] * 24
    assert set(table.status) == {"complete", "degraded"}
    assert set(table.query("condition == 'crowded'").ues) == {8}

    # The defectors' table, against two single runs a seed
    def utilities(learner):
        settings = SMALL | {"offloading.enabled": False, LEARNER: learner}
        return pd.DataFrame([run(settings | {"seed": seed}).summary["grouping"]["ue_utility"] for seed in (1, 2)])

    before, after = utilities("strongest"), utilities(["fictitious", "strongest", "strongest"])
    own = ues[ues[LEARNER] == "strongest"]
    assert own.query("condition == 'defectors'").utility.tolist() == after.to_numpy().ravel().tolist()
    sides = json.loads(Path("out/challenge.json").read_text())["strongest"]["tables"][1][1:]
    for row, side in zip(sides, ([0, 3], [1, 2]), strict=True):
        assert row[-1] == f"{after[side].sum().sum() / before[side].sum().sum() - 1:+.1%}"

    file = Path("out/challenge.toml")
    file.write_text(file.read_text().replace('  {name = "nr"', '  {name = "deaf", feedback.loss = 1},\n  {name = "nr"'))
    with pytest.raises(edgebed.BadInput, match="was edited"):
        edgebed.challenge("strongest", overrides=SMALL, out="out")
    kept = {path: path.stat().st_mtime_ns for path in [*Path("out/points").iterdir(), Path("out/audit/audit.json")]}
    assert len(edgebed.sweep(file, out="out", workers=1)) == 52
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert "deaf" in Path("out/report.html").read_text()


def test_a_privileged_learner_fails_its_audit_and_a_refused_condition_is_no_crash():
    Path("own.toml").write_text(
        "slots = 10\nnetwork.ues = 3\noffloading.enabled = false\n[sweep]\nchallenge = true\nseeds = 2\n"
        'vary.condition = [{name = "paper"}, {name = "drowsy", grouping.awake = 0.5}]\n'
        'vary.grouping.learner = ["full-csi", "random"]'
    )
    done = command("sweep", "own.toml", "--out=out", "--workers=1")
    assert done.returncode == 1 and done.stderr.endswith("edgebed: full-csi failed the audit\n")
    assert "drowsy is refused" in done.stdout and "It cannot run under drowsy" in done.stdout
    assert pd.read_parquet("out/results.parquet").status.tolist()[3:7] == ["complete", "refused", "refused", "complete"]


def test_what_cannot_start_leaves_nothing_behind():
    with pytest.raises(edgebed.BadInput, match="did you mean fictitious"):
        edgebed.challenge("fictitous", out="out")
    with pytest.raises(edgebed.BadInput, match="with grouping"):
        edgebed.challenge("random", "paper-offloading", out="out")
    assert not Path("out").exists()
    Path("results.csv").write_text("mine")
    with pytest.raises(edgebed.BadInput, match=r"results\.csv"):
        edgebed.challenge("random", out=".")
    assert [path.name for path in Path().iterdir()] == ["results.csv"]


def test_the_conditions_build_on_the_given_scenario():
    own = {"kind": "drop", "role": "ue-1", "slot": 3}
    scenario = edgebed.Scenario.load("paper-grouping", {"slots": 1000, "network.ues": 7, "faults": [own]})
    cases = tomllib.loads(sweep_file(scenario, SUBJECTS[-1], ["a", "b"], 10))["sweep"]["vary"]["condition"]
    cases = {case.pop("name"): case for case in cases}
    assert len(cases) == 12
    talking = conditions(edgebed.Scenario.load("cooperative"), SUBJECTS[-1])
    assert set(talking) - set(cases) == {"lost-messages", "late-messages"}
    with_tasks = conditions(edgebed.Scenario.load("tang-wong"), SUBJECTS[0])
    assert with_tasks["overloaded"] == {"tasks.rate_per_s": 5} and not {"nr", "defectors"} & set(with_tasks)
    assert cases["field"] == {
        "feedback": {"pilots": False, "noise_db": 3, "step_db": 2, "loss": 0.2},
        "grouping": {"awake": 0.2},
        "channel": {"link": "nr", "reuse": 3},
    }
    assert cases["crowded"] == {"network": {"ues": 14}}
    assert cases["failures"]["faults"] == [own] + [
        {"kind": "kill", "role": f"node-{node}", "slot": 500} for node in (0, 5, 10, 15, 20)
    ]


@pytest.mark.parametrize(
    ("shares", "baseline", "outcome"),
    [
        ([0.89, 0.99, 1.09], 0.5, "holds"),
        ([0.85, 0.951, 1.049], 0.5, "weakens"),
        ([0.78, 0.881, 0.979], 0.5, "breaks"),
        ([0.9, 1.0, 1.1], 1.5, "breaks"),
        ([0.9, 0.7, 1.1], 0.5, "unclear"),
        ([0.8, 1.0, 1.2], 0.5, "unclear"),
        ([0.9, None, 1.1], 0.5, "breaks"),
    ],
)
def test_the_verdicts(shares, baseline, outcome):
    def rows(values):
        errors = ["it died" if value is None else None for value in values]
        return pd.DataFrame({"seed": [1, 2, 3], "status": "", "error": errors, "grouping.oracle_share": values})

    assert judge(SUBJECTS[-1], "x", rows(shares), rows([0.9, 1.0, 1.1]), rows([baseline] * 3)).outcome == outcome

import subprocess
import sys

import pandas as pd
import pytest

import edgebed
from support import EXAMPLES, public_data


def example(name, *arguments):
    done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_stable_baselines3_model_controls_a_multi_process_run():
    example("train_sb3.py", "out", "2500")
    summary = edgebed.load_run("out/run").summary
    assert summary["engine"] == "processes"
    assert summary["offloading"]["delay_s"] == pytest.approx(66.67, abs=0.01)


def test_a_torch_dqn_is_trained_evaluated_and_audited(run):
    small = {"grouping.learner": f"{EXAMPLES}/dqn_agent.py:Dqn", "network.ues": 2, "network.nodes": 6, "slots": 300}
    trained = run(small | {"network.speed_mps": 10}, "paper-grouping")
    other = small | {"seed": 9001, "slots": 60}
    frozen = run(other | {"grouping.checkpoint": trained.path, "grouping.training": False}, "paper-grouping")
    by_chance = run(other | {"grouping.learner": "random"}, "paper-grouping")
    assert frozen.summary["grouping"]["sum_utility"] > 1.2 * by_chance.summary["grouping"]["sum_utility"]
    assert "loss" in trained.summary["metrics"] and not frozen.summary["metrics"]
    assert frozen.summary["checkpoints"]["grouping"]["changed_while_frozen"] == []
    assert edgebed.audit_run(frozen, trust=True)["verdict"] == "pass"


def test_learners_are_compared_on_the_powder_walk():
    example("powder.py", public_data("powder"), "out")
    shares = pd.read_parquet("out/results.parquet").groupby("grouping.learner")["grouping.oracle_share"].mean()
    assert shares["fictitious"] > shares["random"]
    assert pd.read_csv("out/powder.csv").gain_db.between(-160, -40).all()


def test_cars_drive_among_the_sites_of_melbourne():
    example("melbourne.py", public_data("eua"), "out")
    run = edgebed.load_run("out/run")
    assert (run.summary["layout"]["sites"], run.table("positions").ue.nunique()) == (125, 24)
    assert run.summary["grouping"]["oracle_share"] > 0.5

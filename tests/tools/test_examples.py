import subprocess
import sys

import pandas as pd
import pytest

import edgebed
from support import EXAMPLES, public_data


def example(name, *arguments):
    done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_stable_baselines3_model_controls_a_multi_process_run():
    example("train_sb3.py", "out", "2500")
    summary = edgebed.load_run("out/run").summary
    assert summary["engine"] == "processes"
    assert summary["offloading"]["delay_s"] == pytest.approx(66.67, abs=0.01)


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

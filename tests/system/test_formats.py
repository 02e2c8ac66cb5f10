"""What each released format wrote still opens, whole. The archives in `released/` are never written again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import edgebed
from support import command

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=sorted(RELEASED.glob("*.zip")), ids=lambda path: path.stem)
def old(request):
    shutil.unpack_archive(request.param, "old")
    return edgebed.load_run("old")


def test_its_tables_and_report_open(old):
    assert old.slots.utility.sum() / old.summary["slots"] == pytest.approx(old.summary["grouping"]["sum_utility"])
    assert len(old.links) == old.summary["slots"] * old.scenario.network.ues * old.scenario.network.nodes
    assert old.nodes.computed_bits.sum() == pytest.approx(old.summary["grouping"]["computed_bits"])
    assert command("report", "old").returncode == 0
    assert edgebed.audit_run(old)["claims"]["information"]["verdict"] == "pass"


def test_its_checkpoint_decides_as_it_did(old, run):
    again = run({"offloading.checkpoint": "old/checkpoint.safetensors", "offloading.episodes": 0}, old.scenario)
    assert again.rounds.offloaded.tolist() == old.rounds.query("phase == 'eval'").offloaded.tolist()


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("sweeps/*.zip")), ids=lambda path: path.stem)
def test_its_sweep_can_be_compared(archive):
    shutil.unpack_archive(archive, "old")
    means = pd.read_csv("old/results.csv").groupby("grouping.learner")["grouping.sum_utility"].mean()
    compared = edgebed.compare("old", {"grouping.learner": "random"}, ["grouping.sum_utility"])
    assert compared.difference.tolist() == pytest.approx([means["no-regret"] - means["random"]])

import pickle
from pathlib import Path

import pytest

from edgebed import BadInput
from edgebed_controller import checkpoint

SHORT = {"offloading.episodes": 14, "offloading.eval_episodes": 3, "offloading.offline_probability": 0.05}


@pytest.mark.parametrize("policy", ["dqn", "dqn-shared"])
def test_a_checkpoint_evaluates_alone_and_resumes(run, policy):
    settings = SHORT | {"offloading.policy": policy}
    trained = run(settings, "battery-3")
    saved = settings | {"offloading.checkpoint": trained.path / "checkpoint.safetensors"}
    alone = run(saved | {"offloading.episodes": 0}, "battery-3")
    assert set(alone.rounds.phase) == {"eval"}
    assert alone.summary["offloading"]["delay_s"] == trained.summary["offloading"]["delay_s"]
    resumed = run(saved | {"offloading.episodes": 16}, "battery-3")
    assert set(resumed.rounds.query("phase == 'train'").episode) == {14, 15}


def test_the_shared_model_serves_another_number_of_clients(run):
    saved = run(SHORT, "battery-3").path / "checkpoint.safetensors"
    other = {
        "network.ues": 9,
        "offloading": {"clients": 9, "episodes": 0, "eval_episodes": 2, "checkpoint": str(saved)},
    }
    figures = run(other | {"offloading.bandwidth_units": 24, "offloading.cpu_units": 24}, "battery-3").summary[
        "offloading"
    ]
    assert figures["delay_s"] < figures["baselines_s"]["random"]


def test_a_checkpoint_that_does_not_fit_is_refused(run, monkeypatch):
    tiny = {"offloading.episodes": 1}
    saved = tiny | {"offloading.checkpoint": run(tiny, "paper-offloading").path / "checkpoint.safetensors"}
    with pytest.raises(BadInput, match=r"offloading\.clients = 3; the scenario has 2"):
        run(saved | {"offloading.clients": 2}, "paper-offloading")
    with pytest.raises(BadInput, match=r"offloading\.policy = dqn"):
        run(saved, "battery-3")
    monkeypatch.setattr(checkpoint, "FORMAT", 0)
    with pytest.raises(BadInput, match=r"has format 2.*upgrade"):
        run(saved, "paper-offloading")


def test_loading_runs_no_code(run):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    Path("model.pt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(BadInput, match="not an edgebed checkpoint"):
        run({"offloading.checkpoint": "model.pt"}, "paper-offloading")
    assert not Path("sprung").exists()

"""The DQNs' updates against the equations, their settings, and checkpoints of format 1."""

import copy
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

import edgebed
from edgebed_controller import checkpoint
from edgebed_controller.dqn.paper import PaperDqn
from edgebed_controller.policies import policy_class
from edgebed_controller.problem import PolicySettings

RELEASED = sorted((Path(__file__).parents[1] / "system" / "released").glob("format-1-dqn*.zip"))


def test_an_sgd_update_follows_algorithm_1():
    settings, rng = PolicySettings(optimizer="sgd", learning_rate=0.1, clients=2, hidden=[5]), np.random.default_rng(0)
    state, following = rng.normal(size=(2, 10)).astype(np.float32)
    with closing(PaperDqn(settings, rng)) as dqn:
        # It may stay or flip client 1, and nothing else.
        dqn.replay.add(state=state, move=3, reward=0.7, next_state=following, next_options=[1, 0, 1, 0, 0, 0, 0])
        before = copy.deepcopy(dqn.network.online)
        dqn.update()
    target = 0.7 + 0.9 * before(torch.from_numpy(following))[[0, 2]].max().item()
    ((target - before(torch.from_numpy(state))[3]) ** 2).backward()
    for old, new in zip(before.parameters(), dqn.network.online.parameters()):
        torch.testing.assert_close(new, old - 0.1 * old.grad)
    assert [tuple(layer.weight.shape) for layer in before.layers] == [(5, 10), (7, 5)]


def test_a_short_training_trains_whatever_the_callers_torch_settings(run):
    def trained():
        done = run({"offloading.episodes": 1}, "paper-offloading")
        return (done.path / "checkpoint.safetensors").read_bytes(), done.scenario.offloading

    saved, settings = trained()
    assert checkpoint.unpack(settings, saved)[1]["updates"] > 10
    with torch.no_grad():
        assert trained()[0] == saved


def test_the_loss_and_q_values_are_logged(run):
    done = run({"offloading": {"episodes": 10, "warm_up": 1, "log_every": 50}}, "paper-offloading")
    metrics = done.table("metrics")
    assert metrics.groupby(["role", "name"]).size().to_dict() == {
        ("controller", "loss"): 6,
        ("controller", "q_value"): 6,
    }
    assert metrics.slot.is_monotonic_increasing and metrics.query("name == 'loss'").value.gt(0).all()


def test_a_network_that_diverges_is_not_evaluated(run):
    wild = {"optimizer": "sgd", "learning_rate": 1, "episodes": 10, "warm_up": 1, "hidden": [256, 256]}
    with pytest.raises(edgebed.RunFailed, match=r"diverged.*learning_rate"):
        run({"offloading": wild}, "paper-offloading")


@pytest.mark.parametrize("archive", RELEASED, ids=lambda path: path.stem)
def test_format_1_keeps_its_network_and_optimiser_and_resumes(archive, run):
    shutil.unpack_archive(archive, "old")
    scenario, data = edgebed.load_run("old").scenario, Path("old/checkpoint.safetensors").read_bytes()
    settings, rng = PolicySettings(**dict(scenario.offloading)), np.random.default_rng(0)
    about, old = checkpoint.unpack(settings, data)
    with closing(policy_class(settings.policy)(settings, rng)) as policy:
        assert checkpoint.restore(settings, data, policy, rng) == about.episodes_done
    network = policy.network

    def flat(model, value=lambda parameter: parameter):
        parts = [part for layer in model.layers for part in (value(layer.weight).T, value(layer.bias))]
        return torch.cat([part.detach().ravel() for part in parts]).numpy()

    moments = network.optimizer.state
    assert np.array_equal(flat(network.online), old["weights"])
    assert np.array_equal(flat(network.target), old["target"])
    assert np.array_equal(flat(network.online, lambda each: moments[each]["exp_avg"]), old["adam_mean"])
    assert np.array_equal(flat(network.online, lambda each: moments[each]["exp_avg_sq"]), old["adam_square"])
    assert {each["step"].item() for each in moments.values()} == {old["updates"].item()}
    columns = [array for name, array in policy.replay.state().items() if name.startswith("replay.")]
    assert np.array_equal(np.column_stack(columns), old["replay"])

    more = {"checkpoint": "old/checkpoint.safetensors", "episodes": about.episodes_done + 1}
    resumed = run({"offloading": more, "grouping.enabled": False}, scenario)
    assert set(resumed.rounds.query("phase == 'train'").episode) == {about.episodes_done}
    now, arrays = checkpoint.unpack(settings, (resumed.path / "checkpoint.safetensors").read_bytes())
    assert now.format == 2 and arrays["updates"] == arrays["adam.layers.0.bias.step"] > old["updates"]

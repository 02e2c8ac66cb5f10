from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from offloading_support import played
from safetensors.torch import load, save

from edgebed import BadInput, Scenario
from edgebed_core.offloading.datasets import load_dataset
from edgebed_core.offloading.messages import Delivery, rows_of
from edgebed_core.offloading.settings import training_settings
from edgebed_core.offloading.training import load_shards
from edgebed_node.federation import Federation
from support import assert_same_tables, plugin


def weights(done):
    return (done.path / "model.safetensors").read_bytes()


def test_it_learns_the_digits_and_times_each_policy(run):
    figures = run(scenario="federated").summary["federated"]
    assert figures["accuracy"] >= 0.95
    times = figures["time_to_90_s"]
    assert times["exact"] == min(times.values()) < times["local-only"]


def test_the_model_is_the_same_whoever_trains(run):
    short = {"offloading.rounds": 3, "federated.split": "skewed"}
    runs = [run(short | {"offloading.policy": name}, "federated") for name in ("local-only", "offload-only", "random")]
    assert [each.rounds.offloaded.nunique() for each in runs] == [1, 1, 2]
    assert len(set(map(weights, runs))) == 1


def test_a_model_with_buffers_and_dropout_is_the_same_too(run):
    settings = {
        "offloading.rounds": 3,
        "federated.model": plugin("convolutional_model"),
        "federated.learning_rate": 0.1,
    }
    local, offloaded = (
        run(settings | {"offloading.policy": name}, "federated") for name in ("local-only", "offload-only")
    )
    assert weights(local) == weights(offloaded)
    assert local.summary["federated"]["accuracy"] > 0.85
    assert load(weights(local))["3.num_batches_tracked"] == 3 * 3 * 9  # rounds, epochs, batches


def test_a_model_that_rebinds_its_weights_is_trained(run):
    settings = {"offloading.rounds": 3, "federated.model": plugin("max_norm_model")}
    runs = [run(settings | {"offloading.policy": name}, "federated") for name in ("local-only", "offload-only")]
    assert weights(runs[0]) == weights(runs[1])
    assert runs[0].summary["federated"]["accuracy"] > 0.85


def test_a_large_shard_and_model_cross_the_wire(run):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2600)
    np.savez("own.npz", x=rng.normal(size=(2600, 300)) + y[:, None] / 5, y=y)
    federated = {"data_file": "own.npz", "model": plugin("wide_model"), "epochs": 1, "learning_rate": 0.02}
    settings = {"federated": federated, "offloading": {"clients": 2, "rounds": 3, "policy": "random"}}
    inline, processes = (run(settings, "federated", engine) for engine in ("inline", "processes"))
    assert inline.rounds.offloaded.nunique() == 2
    assert len(weights(inline)) > 2**20 and weights(inline) == weights(processes)
    assert_same_tables(inline, processes)
    local = inline.rounds.query("client == 0 and not offloaded").delay_s
    assert local.to_numpy() == pytest.approx(6 * 304_003 * 1040 / 1.6e7)


def test_a_shard_reaches_the_server_alone_and_only_by_offloading():
    scenario = Scenario.load("federated", {"offloading.rounds": 3, "offloading.policy": "random"})
    shards = {shard.to_bytes(): client for client, shard in load_shards(training_settings(scenario), range(5)).items()}
    carried = set()

    def watch(step):
        for kind, message in step.inbox.items():
            for row in rows_of(message):
                for client in (
                    shards[value] for value in vars(row).values() if type(value) is bytes and value in shards
                ):
                    assert (kind, row.sender, row.receiver) == (Delivery, client, scenario.network.nodes)
                    carried.add((step.now, client))

    rows = played(scenario, watch).rows
    assert carried == {(row.round, row.client) for row in rows if row.offloaded} != set()


def test_averaging_weighs_by_samples_and_leaves_out_what_is_unusable():
    federation = Federation(training_settings(Scenario.load("federated")))

    def update(client, samples, value, **changes):
        payload = save({name: torch.full_like(tensor, value) for name, tensor in federation.model.items()})
        row = {"sender": client, "cpu_units": 0, "samples": samples, "payload": payload, "problem": ""}
        return SimpleNamespace(**row | changes)

    sound = [update(0, 1, 2.0), update(1, 3, 6.0)]
    unusable = [
        update(2, 9, float("nan")),
        update(3, 5, 1.0, payload=b"junk"),
        update(4, 5, 1.0, payload=save({"other": torch.ones(1)})),
        update(5, 5, 1.0, cpu_units=1),
    ]
    reasons = {2: "non-finite update", 3: "unreadable update", 4: "unreadable update", 5: "unreadable shard"}
    for deliveries in (sound + unusable, unusable):
        assert federation.average(deliveries, 0) == reasons
        assert all((tensor == 5).all() for tensor in federation.model.values())


@pytest.mark.parametrize("policy", ["local-only", "offload-only"])
def test_a_client_with_one_sample_is_left_out_of_batch_normalisation(run, policy):
    np.savez("few.npz", x=np.eye(9), y=np.arange(9) % 2, x_test=np.eye(9), y_test=np.arange(9) % 2)
    Path("bn.py").write_text(
        "from torch import nn\ndef make(): return nn.Sequential(nn.Linear(9, 2), nn.BatchNorm1d(2))"
    )
    federated = {"data_file": "few.npz", "model": "bn.py:make"}
    figures = run({"federated": federated, "offloading": {"rounds": 1, "policy": policy}}, "federated").summary
    reason = "the model cannot train on a batch of one sample"
    assert figures["federated"]["rejected"] == [{"round": 0, "client": 4, "reason": reason}]


def test_a_model_that_was_never_trained_has_no_accuracy(run):
    figures = run({"federated.learning_rate": 1e30, "offloading.rounds": 2}, "federated").summary["federated"]
    assert figures["accuracy"] is None and "nothing was trained" in figures["accuracy_note"]
    assert len(figures["rejected"]) == 10


def test_a_model_too_large_for_its_clients_is_refused(run):
    with pytest.raises(BadInput, match="200 clients; the limit on their product"):
        run({"federated.hidden": 100_000, "offloading.clients": 200, "network.ues": 200}, "federated")


def test_a_restarted_server_goes_on_from_its_model(run):
    short = {"offloading.rounds": 4, "offloading.policy": "random", "slots": 4}
    whole = run(short, "federated")
    restarted = run(short | {"faults": [{"kind": "restart", "role": "macro", "slot": 2}]}, "federated")
    assert weights(restarted) == weights(whole)
    table = restarted.table("federated")
    assert table.accuracy.iloc[-1] == restarted.summary["federated"]["accuracy"]
    assert table.time_s.tolist() == pytest.approx(restarted.rounds.groupby("round").delay_s.max().cumsum().tolist())


def test_an_empty_shard_is_reported(run):
    np.savez("few.npz", x=np.eye(5), y=np.arange(5) % 2)
    rejected = run({"federated.data_file": "few.npz", "offloading.rounds": 1}, "federated").summary["federated"][
        "rejected"
    ]
    assert rejected == [{"round": 0, "client": 4, "reason": "empty shard"}]


def test_a_skewed_split_is_skewed():
    def commonest_share(split):
        data = load_dataset(training_settings(Scenario.load("federated", {"federated.split": split})))
        return np.mean([np.bincount(data.y[data.owner == at]).max() / (data.owner == at).sum() for at in range(5)])

    assert commonest_share("even") < 0.15 < 0.2 < commonest_share("skewed")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": np.eye(3)}, "needs arrays x and y"),
        ({"x": np.eye(3), "y": np.arange(2)}, "each row needs one"),
        ({"x": np.eye(1), "y": [0]}, "two classes, and the 0 training samples"),
        ({"x": np.eye(9), "y": np.ones(9)}, "two classes"),
        ({"x": np.full((20, 2), np.nan), "y": np.arange(20) % 2}, "every client's shard holds NaN"),
        ({"x": np.eye(2), "y": [0, 1], "x_test": [[0, np.inf]], "y_test": [0]}, "every test sample"),
        ({"x": np.eye(2), "y": [0, 1], "x_test": [[0, 1, 2]], "y_test": [0]}, "a sample has shape"),
        ({"x": np.eye(3), "y": [0.5, 1, 2]}, "whole numbers"),
        ({"x": np.array([{}, {}], object), "y": [0, 1]}, "cannot read"),
    ],
)
def test_bad_data_is_refused(run, arrays, cause):
    np.savez("bad.npz", **arrays)
    with pytest.raises(BadInput, match=cause):
        run({"federated.data_file": "bad.npz"}, "federated")

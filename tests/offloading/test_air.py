"""Federated rounds over the air, and the plug-ins for training and aggregation."""

from math import log2
from pathlib import Path

import numpy as np
import pytest
import yaml

import edgebed
from edgebed.compose import compose_file, write_shards
from edgebed_core.offloading.settings import training_settings
from edgebed_core.offloading.training import load_shards
from support import EXAMPLES, assert_same_tables

SMALL = {
    "slots": 2000,
    "network": {"ues": 4, "nodes": 3},
    "offloading": {"policy": "random", "clients": 3, "rounds": 3, "local_cpu_hz": 2e7, "deadline_s": 100},
    "federated": {"train_slots": 0, "trusted_nodes": [0], "epochs": 1, "baselines": False},
}


def weights(done):
    return (done.path / "model.safetensors").read_bytes()


def round_s(done):
    return done.summary["federated_air"]["round_s"]


@pytest.mark.parametrize("policy", ["local-only", "offload-only"])
def test_one_clients_round_has_its_closed_form(run, policy):
    alone = {"network.ues": 1, "network.nodes": 0, "offloading.clients": 1, "federated.trusted_nodes": []}
    channel = {"fading": "none", "path_loss_exponent": 0, "gain_at_1m_db": -100, "bandwidth_hz": 1e5}
    done = run(SMALL | alone | {"channel": channel, "offloading.policy": policy}, "federated-air")
    rate_bps, samples, parameters = 1e5 * log2(1 + 0.1 * 1e-10 / 1e-13), 1438, 65 * 32 + 33 * 10
    cycles = 6 * parameters * samples
    expected_s = cycles / 2e7 + 32 * parameters / rate_bps
    if policy == "offload-only":
        expected_s = 8 * samples * (64 * 4 + 8) / rate_bps + cycles / 2e8
    times_s = done.table("federated").time_s
    assert [times_s[0], *times_s.diff()[1:]] == pytest.approx([expected_s] * 3, abs=0.25)


def test_a_radio_that_reports_late_gives_the_same_delays(run):
    Path("own.py").write_text(
        "import edgebed\n"
        "class Late(edgebed.Radio):\n"
        "    capabilities, held = edgebed.Capabilities(max_delay_slots=2, power_control=True), ()\n"
        "    def transmit(self, slot, node, power_w):\n"
        "        self.held = [edgebed.Report(slot, 0 * power_w + 3e4 * (1 + slot % 3)), *self.held]\n"
        "        if slot % self.scenario.channel.options['every'] < self.scenario.channel.options['every'] - 1:\n"
        "            return []\n"
        "        reports, self.held = self.held, ()\n"
        "        return reports\n"
    )
    once = SMALL | {"channel.backend": "own.py:Late", "offloading.rounds": 1}
    prompt, late = (run(once | {"channel.options.every": every}, "federated-air") for every in (1, 3))
    assert prompt.table("places").equals(late.table("places")) and weights(prompt) == weights(late)
    assert set(late.table("places").outcome) == {"done"} and late.table("places").place.nunique() > 1


def test_less_bandwidth_or_more_neighbours_slow_a_round(run):
    local = SMALL | {"offloading.policy": "local-only", "offloading.local_cpu_hz": 1e9, "offloading.rounds": 2}
    plain, narrow, crowded = (
        round_s(run(local | change, "federated-air"))
        for change in ({}, {"channel.bandwidth_hz": 1e4}, {"network.ues": 14})
    )
    assert narrow > 2 * plain and crowded > plain


def test_the_weights_equal_those_of_the_papers_rounds_on_both_engines(run):
    settings = SMALL | {"federated.trainer": f"{EXAMPLES}/fedprox.py:FedProx"}
    inline, processes = (run(settings, "federated-air", engine) for engine in ("inline", "processes"))
    assert set(inline.table("places").place) == {"local", "node-0", "node-3"}
    assert inline.table("places").equals(processes.table("places"))
    plain = {"federated.over_air": False, "grouping.enabled": False, "offloading.eval_episodes": 1}
    paper = run(settings | plain | {"offloading.policy": "local-only"}, "federated-air")
    assert weights(inline) == weights(processes) == weights(paper)
    assert weights(run(SMALL, "federated-air")) != weights(inline)


def test_a_lost_client_or_node_holds_a_round_until_its_deadline(run):
    faults = [{"kind": "kill", "role": "ue-0", "slot": 1}, {"kind": "restart", "role": "controller", "slot": 5}]
    short = {"faults": faults, "offloading.deadline_s": 20, "offloading.policy": "offload-only"}
    done = run(SMALL | short | {"federated.baselines": True}, "federated-air")
    assert done.table("places").query("client == 0").outcome.tolist() == ["late", "away", "away"]
    assert done.table("federated").time_s[0] == 20
    assert len(done.summary["federated"]["time_to_90_s"]) == 4


@pytest.mark.parametrize(("policy", "role"), [("local-only", "ue-0"), ("offload-only", "macro")])
def test_a_delay_fault_holds_an_update(run, policy, role):
    once = SMALL | {"offloading.policy": policy, "offloading.rounds": 1}
    fault = {"kind": "delay", "role": role, "slot": 0, "delay_slots": 40}
    plain, held = (run(once | {"faults": faults}, "federated-air") for faults in ([], [fault]))
    assert held.table("places").delay_s[0] == pytest.approx(plain.table("places").delay_s[0] + 10, abs=0.25)
    assert held.summary["slots"] > 40 and weights(held) == weights(plain)


def test_a_shard_goes_only_to_a_trusted_node(run):
    Path("own.py").write_text(
        "class Places:\n"
        "    def __init__(self, settings, rng): self.places = settings.options['places']\n"
        "    def place(self, round): return self.places\n"
    )
    own = SMALL | {"offloading.policy": "own.py:Places"}
    done = run(own | {"offloading.options.places": [0, "skip", "local"]}, "federated-air")
    assert done.summary["federated_air"]["shards"] == {"node-0": 3} and done.summary["federated_air"]["skipped"] == 3
    found = edgebed.audit_run(done)["claims"]["shards"]
    assert (
        found["evidence"] == ["ue-0's shard went to node-0, which is trusted, 3 times"] and found["verdict"] == "pass"
    )
    settings = done.path / "scenario.toml"
    settings.write_text(settings.read_text().replace("trusted_nodes = [0]", "trusted_nodes = [1]"))
    assert edgebed.audit_run(done.path)["claims"]["shards"]["verdict"] == "fail"
    with pytest.raises(edgebed.RunFailed, match="place must return one of"):
        run(own | {"offloading.options.places": [1, "skip", "local"]}, "federated-air")


def test_the_dqn_learns_to_offload_the_slow_client_alone(run):
    unequal = {"policy": "dqn", "clients": 3, "rounds": 2, "local_cpu_hz": [5e5, 1e9, 1e9], "deadline_s": 20}
    done = run(SMALL | {"offloading": unequal, "federated.train_slots": 1500}, "federated-air")
    assert (done.table("places").place == "local").tolist() == [False, True, True] * 2
    assert (done.path / "checkpoint.safetensors").exists()
    with pytest.raises(edgebed.BadInput, match="evaluated untrained"):
        run(SMALL | {"offloading": unequal}, "federated-air")


def test_an_aggregator_makes_the_model(run):
    Path("own.py").write_text(
        "class Stubborn:\n"
        "    def __init__(self, settings): self.log = settings.log\n"
        "    def aggregate(self, model, updates):\n"
        "        self.log(samples=sum(samples for _, samples in updates))\n"
        "        return model\n"
    )
    done = run({"federated.aggregator": "own.py:Stubborn", "offloading.rounds": 2}, "federated")
    assert done.table("federated").accuracy.nunique() == 1 and done.table("metrics").value.tolist() == [1438] * 2


def test_the_engines_agree_in_a_rough_world(run):
    rough = {
        "network": {"ues": 4, "nodes": 3, "speed_mps": 20, "mean_present_slots": 60, "mean_absent_slots": 5},
        "channel": {"link": "nr", "bands": 2},
        "feedback.loss": 0.2,
        "offloading": {"policy": "greedy", "deadline_s": 5, "offline_probability": 0.2},
        "federated.train_slots": 30,
        "faults": [
            {"kind": "drop", "role": "ue-1", "slot": 10},
            {"kind": "kill", "role": "macro", "slot": 35, "slots": 6},
            {"kind": "restart", "role": "controller", "slot": 40},
        ],
    }
    scenario = edgebed.Scenario.load("federated-air", SMALL)
    assert_same_tables(*(run(rough, scenario, engine) for engine in ("inline", "processes")))


def test_under_compose_a_client_mounts_its_own_shard_alone():
    x = np.random.default_rng(0).normal(size=(50, 4))
    np.savez("data.npz", x=x, y=np.arange(50) % 3)
    scenario = edgebed.Scenario.load("federated", {"federated.data_file": "data.npz"})
    write_shards(scenario, Path())
    volumes = yaml.safe_load(compose_file(scenario, None))["services"]["ue-1"]["volumes"]
    (source,) = [each["source"] for each in volumes if isinstance(each, dict)]
    training = training_settings(scenario)
    mounted = training.model_copy(update={"federated": training.federated.model_copy(update={"data_file": source})})
    own, whole = (load_shards(each, [1])[1] for each in (mounted, training))
    assert own.train(b"", 0, print) == whole.train(b"", 0, print) and len(np.load(source)["x"]) == own.samples == 8
    with pytest.raises(edgebed.BadInput, match="run `edgebed compose` again"):
        load_shards(mounted.model_copy(update={"data_digest": "edited"}), [1])

"""Federated rounds whose shards and models travel in datagrams, on loopback."""

from pathlib import Path

import pytest

from edgebed import BadInput, audit_run

ENDS = Path(__file__).with_name("ends.py")
PIECES = "messages/federated_air/sent/PiecesIn"
SMALL = {
    "network": {"ues": 3, "nodes": 2},
    "grouping": {"slot_s": 0.1, "transmit_s": 0.1},
    "offloading": {"policy": "own.py:Places", "clients": 2, "rounds": 2, "local_cpu_hz": 2e8, "deadline_s": 20},
    "federated": {"train_slots": 0, "trusted_nodes": [0], "epochs": 1, "baselines": False},
}
UDP = {"channel": {"backend": "udp", "max_bps": 1e7}}
PAPER = {"federated.over_air": False, "grouping.enabled": False, "offloading.policy": "local-only"}


@pytest.fixture
def rounds(run):
    """Client 0 sends its shard to node 0, and client 1 its model to both nodes."""
    Path("own.py").write_text(
        "class Places:\n"
        "    def __init__(self, settings, rng): pass\n"
        "    def place(self, round): return [0 if 0 in round.nodes else 'local', 'local']\n"
    )
    return lambda settings, engine="inline": run(SMALL | settings, "federated-air", engine)


def weights(done):
    return (done.path / "model.safetensors").read_bytes()


def test_over_lossy_links_the_weights_equal_those_of_the_papers_rounds(rounds):
    done = rounds(UDP | {"channel.backend": f"{ENDS}:Lossy", "federated.train_slots": 7}, "processes")
    assert done.summary["status"] == "complete" and set(done.table("places").outcome) == {"done"}
    assert weights(done) == weights(rounds(PAPER | {"offloading.eval_episodes": 1}))

    figures, pieces = done.summary["federated_air"], done.table(PIECES)
    assert 0 < figures["streams_bps"] <= 2 * 1e7 and "cannot play the same slots" in figures["baselines_note"]
    assert set(pieces.query("receiver == 1").sender) == {0, 1}
    shard_bits = done.table("messages/federated_air/sent/Parcel").query("sender == 0").bits.iloc[-1]
    assert done.table("places").query("client == 0").delay_s.min() > shard_bits / 1e7

    # No byte of a shard went through the channel.
    for table in ("sent/Parcel", "received/ShardIn"):
        assert not done.table(f"messages/federated_air/{table}").payload.any()
    assert not pieces.query("private").data.any()
    found = audit_run(done)["claims"]["shards"]
    assert found["evidence"] == ["ue-0's shard went to node-0, which is trusted, 2 times"]


def test_what_is_trained_on_and_averaged_is_what_arrived(rounds):
    for policy in ("local-only", "offload-only"):
        once = {"offloading.policy": policy, "offloading.rounds": 1}
        spoilt = rounds(once | UDP | {"channel.backend": f"{ENDS}:Spoiling"})
        assert spoilt.summary["federated"]["rejected"] == [] and weights(spoilt) != weights(rounds(once))


def test_a_restarted_node_is_sent_its_shard_again_and_a_killed_client_is_late(rounds):
    faults = [{"kind": "restart", "role": "node-0", "slot": 1}, {"kind": "kill", "role": "ue-1", "slot": 1}]
    slow = {"offloading.local_cpu_hz": 2e6, "offloading.rounds": 1, "offloading.deadline_s": 1.5, "faults": faults}
    done = rounds(UDP | slow)
    assert done.summary["status"] == "degraded" and done.table("places").outcome.tolist() == ["done", "late"]
    assert done.table(PIECES).query("number == 0").slot.nunique() == 2
    assert done.summary["federated"]["rejected"] == [] and done.summary["federated"]["accuracy"] > 0.2


def test_a_radio_that_cannot_carry_bytes_is_refused(rounds):
    with pytest.raises(BadInput, match=r"needs the methods ends.py:Paper.ue.upload"):
        rounds({"channel.backend": f"{ENDS}:Paper"})

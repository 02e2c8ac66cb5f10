"""Runs in which each UE and node holds its own radio: a plug-in that takes no time, and `udp` on loopback."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgebed import BadInput, RunFailed, audit_run, check_radio
from support import EXAMPLES


def ends(name):
    return f"{Path(__file__).with_name('ends.py')}:{name}"


SMALL = {"network.ues": 2, "network.nodes": 3, "offloading.enabled": False, "grouping.learner": "fictitious"}
PAPER = SMALL | {"channel.backend": ends("Paper"), "grouping": {"slot_s": 0.002, "transmit_s": 0.001}, "slots": 14}
UDP = SMALL | {"channel.backend": "udp", "channel.max_bps": 2e6, "slots": 10}
UDP |= {"grouping": {"slot_s": 0.2, "transmit_s": 0.1}}


def assert_audit_passes(done):
    verdicts = audit_run(done.path)["claims"]
    assert [verdicts[claim]["verdict"] for claim in ("locality", "information")] == ["pass", "pass"], verdicts


def test_the_record_and_the_feedback_hold_what_the_nodes_measured(run):
    done = run(PAPER | {"channel.options.megabits": [1, 2, 4, 8]})
    used = done.links.query("power_w > 0")
    assert used.groupby(["slot", "node"]).rate_bps.sum().groupby("node").mean().tolist() == [1e6, 2e6, 4e6]
    cycles = used.groupby(["slot", "ue"]).rate_bps.sum() * 0.001 * 1900
    assert done.slots.cycles.tolist() == pytest.approx(cycles.tolist())
    feedback = done.table("messages/grouping/received/Feedback").sort_values(["for_slot", "receiver"])
    assert feedback.cycles.tolist() == pytest.approx(cycles.tolist()[:-2])
    assert done.summary["grouping"]["oracle_share"] is None and done.table("starts").start_s.is_monotonic_increasing


def test_a_report_that_is_lost_or_unknown_is_no_zero(run):
    lossy = {"unknown_in": [2], "mute_in": {"0": [4, 5], "1": [4]}}
    done = run(PAPER | {"network.nodes": 2, "channel.options": lossy})
    assert done.summary["status"] == "complete"
    assert done.slots[done.slots.utility.isna()].slot.tolist() == [2, 2]
    feedback = done.table("messages/grouping/received/Feedback").query("receiver == 0").set_index("for_slot")
    assert set(range(13)) - set(feedback.index) == {2, 4}
    assert np.isnan(feedback.cycles[5]) and (np.asarray(feedback.quality[5]) > 0).sum() == 1
    assert not (np.concatenate(feedback.quality.tolist()) == 0).any()


def test_fictitious_spreads_over_links_far_slower_than_max_bps(run):
    settings = {"network": {"ues": 3, "nodes": 5}, "grouping.group_size": 1, "slots": 100}
    links = run(PAPER | settings | {"channel.options.megabits": [0.1, 0.2, 0.3, 0.4, 0.5, 0.1]}).links
    assert links.query("slot >= 60").rate_bps.sum() / 40 > 0.9 * 1.2e6


def test_faults_queues_and_absences_work_and_replay(run):
    faults = [
        {"kind": "kill", "role": "node-0", "slot": 2, "slots": 3},
        {"kind": "restart", "role": "ue-0", "slot": 4},
        {"kind": "cut-off", "role": "ue-1", "slot": 6, "slots": 2},
        {"kind": "drop", "role": "node-1", "slot": 8, "slots": 3, "probability": 1},
    ]
    more = {"feedback.delay": "capacity", "network.visits": [{"ue": 0, "join": 0, "leave": 12}]}
    done = run(PAPER | more | {"faults": faults})
    links = done.links
    assert set(links.query("node == 0").slot) == set(range(14)) - {2, 3, 4}
    assert set(links.query("ue == 1 and power_w > 0").slot) == set(range(14)) - {6, 7}
    assert set(links.query("ue == 0 and power_w > 0").slot) == set(range(12))
    assert links.query("node == 1 and 8 <= slot < 11").rate_bps.sum() == 0
    figures = done.summary["grouping"]
    assert figures["sent_bits"] == pytest.approx(links.rate_bps.sum() * 0.001)
    assert figures["computed_bits"] > 0
    assert_audit_passes(done)


def test_notes_go_over_the_radio_and_are_charged(run):
    cooperative = {"grouping.learner": "fair", "node.policy": "pricing", "messages.bytes_per_slot": 20}
    done = run(PAPER | cooperative | {"channel.options.mute_in": {"1": list(range(14))}})
    assert set(done.table("traffic").sender) >= {"ue-0", "ue-1", "node-0", "node-1"}
    assert set(done.table("messages/grouping/received/NodeToUe").sender) <= {0, 2}
    assert set(done.table("messages/grouping/received/UeToNode").sender) == {0, 1}


def test_the_power_hook_is_told_each_change_of_power(run):
    done = run(PAPER | {"channel.power_hook": ends("note_power"), "grouping.learner": "random"})
    sent = [
        dict(zip(map(str, each.node), each.power_w))
        for _, each in done.links.query("ue == 1 and power_w > 0").groupby("slot")
    ]
    changes = [now for now, before in zip(sent, [None, *sent]) if now != before]
    assert list(map(json.loads, Path("power-1.jsonl").read_text().splitlines())) == changes
    assert done.links.power_w.nunique() > 2


def test_tasks_take_the_time_that_their_link_and_their_node_need(run):
    tasks = {"enabled": True, "policy": "offload-only", "rate_per_s": 20, "bits": 200, "cycles_per_bit": 1000}
    one_link = {"network": {"ues": 1, "nodes": 1}, "slots": 30, "grouping": {"slot_s": 0.02, "transmit_s": 0.001}}
    done = run(PAPER | one_link | {"tasks": tasks | {"node_cpu_hz": 1e9}})
    first = done.table("tasks").groupby("arrival_s").first()
    assert len(first) > 3 and first.latency_s.tolist() == pytest.approx([200 / 1e6 + 200_000 / 1e9] * len(first))
    assert_audit_passes(done)


@pytest.mark.parametrize("policy", ["offload-only", "group"])
def test_tasks_go_as_real_bytes_on_udp(run, policy):
    tasks = {"enabled": True, "policy": policy, "rate_per_s": 3, "bits": 100_000, "deadline_s": 5}
    done = run(UDP | {"tasks": tasks, "slots": 8})
    finished = done.table("tasks").query("outcome == 'done'")
    links = 2 if policy == "group" else 1
    assert len(finished) and finished.latency_s.min() >= 100_000 / (links * 2e6)
    assert done.summary["tasks"]["baselines"] == {} and "no baselines" in done.summary["tasks"]["baselines_note"]
    assert_audit_passes(done)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grouping.power_levels": 4}, "cannot set powers"),
        ({"channel.bands": 2}, "bands up to 1"),
        ({"network.speed_mps": 1}, "cannot move UEs"),
        ({"feedback.loss": 0.1}, "feedback.loss is for emulated radios"),
        ({"channel.link": "nr"}, "channel.link is for emulated radios"),
        ({"faults": [{"kind": "delay", "role": "ue-0", "slot": 1}]}, "a delay in faults"),
        ({"messages": {"bytes_per_slot": 1, "neighbour_range_m": 50}}, "knows no positions"),
        ({"grouping.learner": "q-learning"}, "decides for all UEs at once"),
        ({"channel.max_bps": 1e4}, "to time a link"),
        ({"channel.bandwidth_hz": 100}, "raise the bandwidth"),
        ({"channel.backend": "emulator", "channel.power_hook": ends("note_power")}, "is for a radio in two ends"),
    ],
)
def test_what_a_real_link_cannot_do_is_refused(run, settings, cause):
    with pytest.raises(BadInput, match=cause):
        run(UDP | settings)


@pytest.mark.parametrize(
    ("name", "cause"), [("Breaking", r"ue-\d: OSError: the antenna fell off"), ("Unreachable", "needs --address")]
)
def test_a_radio_that_fails_ends_the_run_with_the_cause(run, name, cause):
    with pytest.raises(RunFailed, match=cause):
        run(PAPER | {"channel.backend": ends(name), "clock.radio_s": 0.2})


def test_the_check_passes_the_example_and_fails_a_radio_that_imagines_data():
    quick = {"grouping": {"slot_s": 0.15, "transmit_s": 0.1}, "channel.max_bps": 2e6}
    assert set(check_radio(f"{EXAMPLES}/radio_ends.py:Ranked", quick).values()) == {None}
    assert "was sent nothing" in check_radio(ends("Imagining"), quick)["only the link in use is measured"]


def test_udp_runs_as_processes_with_a_wrong_clock_and_outlives_a_node(run):
    faults = [{"kind": "kill", "role": "node-0", "slot": 4}]
    done = run(UDP | {"channel.backend": ends("Ahead"), "faults": faults}, engine="processes")
    assert done.summary["status"] == "degraded" and done.links.query("node == 0").slot.max() == 3
    assert 0 < done.links.query("slot > 4 and ue == 1").rate_bps.max() <= 2e6
    for role, clock in done.summary["clocks"].items():
        assert clock["offset_s"] == pytest.approx(1000 if role == "ue-1" else 0, abs=clock["error_s"] + 1e-6)
    assert set(done.summary["clocks"]) == set(done.scenario.roles)


def test_late_replies_are_unmeasured_and_the_run_still_replays(run):
    late = {"channel.backend": ends("Dawdling"), "clock.mode": "real-time", "network.nodes": 2, "slots": 14}
    done = run(UDP | late, engine="processes")
    assert done.summary["status"] == "degraded" and {"node-0", "ue-0"} <= set(done.summary["late"])
    assert not (done.links.query("node == 0 and slot == 3 and power_w > 0").rate_bps >= 0).any()
    assert_audit_passes(done)

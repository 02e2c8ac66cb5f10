"""Delayed and lost feedback, and the nodes' queues."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebed import Scenario
from edgebed.jobs.grouping.parts import node_parts
from edgebed_core.grouping.messages import Arrival
from support import GROUPING, feedback_of


@pytest.mark.parametrize("policy", ["fifo", "shared"])
@given(st.lists(st.lists(st.floats(1, 400), max_size=3), min_size=1, max_size=20), st.integers(0, 4))
def test_a_queue_follows_lindleys_recursion_and_reports_in_order(policy, arrivals, max_slots):
    feedback = {"delay": "capacity", "capacity_hz": 400, "max_slots": max_slots}
    (part,) = node_parts(Scenario(grouping={"cycles_per_bit": 2}, feedback=feedback, node={"policy": policy}))
    node, backlog, reports = part.role(part.settings, part.members([0], [1])), 0, []
    for slot, bits in enumerate([*arrivals, *[[]] * 6]):
        zeros = np.zeros(len(bits), int)
        ones = np.ones(len(bits))
        arrival = Arrival(zeros, zeros, zeros + slot, np.arange(len(bits)), zeros + 1, ones, np.array(bits), ones)
        report, computed, load = node.step(slot, {Arrival: arrival})
        held = min(backlog + sum(bits), 100 * (max_slots + 1))
        backlog = max(held - 100, 0)
        assert computed.cycles.sum() == pytest.approx(2 * min(held, 100), abs=1e-6)
        assert load.queued_bits[0] == pytest.approx(backlog, abs=1e-6)
        reports += report.for_slot[report.cycles > 0].tolist()
    assert reports == sorted(reports)


def test_nodes_may_differ_in_capacity(run):
    crowded = {"network.nodes": 2, "network.area_m": 50, "feedback.delay": "capacity"}
    computed = run(GROUPING | crowded | {"feedback.capacity_hz": [1e7, 4e7]}).nodes.groupby("node").computed_bits
    assert (computed.max() * 1900 / 0.5).tolist() == pytest.approx([1e7, 4e7, 0])


@pytest.mark.parametrize(
    "faults", [[], [{"kind": "kill", "role": f"node-{n}", "slot": 20, "slots": 5} for n in range(4)]]
)
def test_bits_sent_are_computed_queued_or_dropped(run, faults):
    done = run(GROUPING | {"feedback.delay": "capacity", "feedback.capacity_hz": 2e8, "faults": faults})
    figures = done.summary["grouping"]
    parts = [figures[f"{kind}_bits"] for kind in ("computed", "queued", "dropped")]
    assert min(parts) > 0
    assert sum(parts) == pytest.approx(0.3 * done.links.rate_bps.sum()) == figures["sent_bits"]
    assert done.slots.cycles.sum() == pytest.approx(1900 * figures["computed_bits"])
    assert done.nodes.queued_bits.max() <= 10 * 2e8 * 0.5 / 1900 * (1 + 1e-9)


def test_sampled_delay_reorders_and_loss_loses(run):
    settings = {"slots": 2000, "feedback.delay": "exponential", "feedback.loss": 0.25, "grouping.learner": "random"}
    feedback = feedback_of(run(GROUPING | settings))
    delay = feedback.slot - feedback.for_slot - 1
    assert (delay.min(), delay.max()) == (0, 10)
    assert delay.mean() == pytest.approx(sum(np.exp(-(k - 0.5) / 3) for k in range(1, 11)), rel=0.04)
    assert len(feedback) == pytest.approx(0.75 * 8000, rel=0.03)
    assert not feedback.query("ue == 0").for_slot.is_monotonic_increasing
    assert not feedback.duplicated(["ue", "for_slot"]).any()

"""Faults that the scenario schedules, and the real-time clock."""

import time

import pytest

from edgebed.report.page import write_report
from support import BOTH, GROUPING, feedback_of, plugin


def fault(kind, role, **more):
    return {"faults": [{"kind": kind, "role": role, "slot": 20, **more}]}


def heard_about(done, ue):
    return feedback_of(done).query(f"ue == {ue}").set_index("for_slot").slot


@pytest.mark.parametrize("kind", ["kill", "freeze", "cut-off"])
def test_a_ue_is_off_the_air_for_as_long_as_the_fault_lasts(run, kind):
    done = run(GROUPING | fault(kind, "ue-1", slots=15))
    assert done.slots.query("energy_j == 0")[["slot", "ue"]].to_numpy().tolist() == [[at, 1] for at in range(20, 35)]
    assert done.summary["status"] == "degraded"
    assert done.summary["missing"] == [{"role": "ue-1", "cause": kind, "from_slot": 20, "to_slot": 35}]
    assert done.table("messages/grouping/steps").restarted.map(len).sum() == (kind == "kill")


def test_feedback_is_dropped_or_delayed(run):
    dropped = heard_about(run(GROUPING | fault("drop", "ue-1", probability=0.3) | {"slots": 1020}), 1)
    assert len(dropped[dropped.index >= 20]) == pytest.approx(1000 * 0.7**2, rel=0.1)  # there and back
    delayed = heard_about(run(GROUPING | fault("delay", "ue-1", slots=5, delay_slots=4)), 1)
    assert (delayed - delayed.index).sort_index().tolist() == [1] * 20 + [5] * 5 + [1] * 34


@pytest.mark.parametrize("learner", ["fictitious", "no-regret"])
def test_ues_leave_a_dead_node(run, learner):
    settings = GROUPING | {"grouping.learner": learner}
    busiest = run(settings).links.query("power_w > 0").node.mode()[0]
    done = run(settings | fault("kill", f"node-{busiest}", slot=25))
    assert not done.links.query(f"node == {busiest} and slot >= 25").rate_bps.any()
    assert busiest not in set(done.links.query("slot >= 40").node)
    write_report(done)
    assert f"node-{busiest}: kill" in (done.path / "figures" / "learning.svg").read_text()


def test_without_the_controller_clients_train_locally_and_grouping_is_unchanged(run):
    whole, headless = run(BOTH), run(BOTH | fault("kill", "controller", slot=30), engine="processes")
    assert headless.links.equals(whole.links)
    assert headless.rounds.groupby("episode").offloaded.any().tolist() == [True, False]
    assert headless.summary["offloading"]["uncontrolled_rounds"] == 6


def test_a_real_time_slot_has_a_fixed_length_and_does_not_wait(run):
    late = {"grouping.learner": ["random"] * 3 + [plugin("Slow")], "grouping.options.pause_s": 0.5}
    began = time.monotonic()
    done = run(
        GROUPING | late | {"clock.mode": "real-time", "grouping.slot_s": 0.1, "grouping.transmit_s": 0.1, "slots": 30},
        engine="processes",
    )
    assert time.monotonic() - began > 3
    silent = done.slots.query("ue == 3 and energy_j == 0").slot.tolist()
    assert {5, 6, 7} <= set(silent) and len(silent) < 20
    assert done.summary["dropped"]["late"] >= 3

"""The baselines and the optimum play in the same world as the run, and nothing that is lost is a gain."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from offloading_support import figures, played

from edgebed import BadInput, Scenario
from edgebed_channel.world import World
from edgebed_controller.policies import Exact
from edgebed_core.offloading.messages import Grant
from edgebed_core.offloading.registry import POLICIES

BASELINES = [name for name, policy in POLICIES.items() if policy.baseline]
LEARNS_NOTHING = f"{__name__}:LearnsNothing"


class LearnsNothing(Exact):
    def learn(self, round, delays_s, batteries_j):
        pass


def paper(policy="exact", faults=(), **offloading):
    short = {"policy": policy, "rounds": 10, "episodes": 3} | offloading
    return Scenario.load("paper-offloading", {"slots": 100, "faults": list(faults), "offloading": short})


def fault(kind, role, slot, **more):
    return {"kind": kind, "role": role, "slot": slot, **more}


FAULTS = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["kill", "freeze", "restart", "cut-off", "drop", "delay"]),
        "role": st.sampled_from(["ue-0", "ue-1", "macro", "controller"]),
        "slot": st.integers(1, 15),
        "slots": st.none() | st.integers(1, 10),
        "delay_slots": st.integers(1, 50),
    }
)
OFFLOADING = st.fixed_dictionaries(
    {
        "clients": st.integers(2, 4),
        "bandwidth_units": st.integers(1, 6),
        "cpu_units": st.integers(1, 6),
        "objective": st.sampled_from(["max", "sum"]),
        "battery_j": st.sampled_from([1e7, 1e5]),
        "deadline_s": st.none() | st.floats(80, 400),
        "offline_probability": st.sampled_from([0, 0.3]),
        "straggle_probability": st.sampled_from([0, 0.4]),
    }
)
NETWORKS = st.sampled_from([{}, {"speed_mps": 20}, {"mean_present_slots": 8, "mean_absent_slots": 3}])


@settings(max_examples=50)
@given(st.integers(0, 999), OFFLOADING, NETWORKS, st.lists(FAULTS, min_size=1, max_size=4), st.sampled_from(BASELINES))
def test_a_baseline_equals_itself_and_nothing_beats_the_optimum(seed, offloading, network, faults, name):
    # Under its class's name it is a plug-in, so the baseline is played again and not copied from the run.
    short = {"policy": POLICIES[name].home, "rounds": 4, "eval_episodes": 2}
    grouping = {"enabled": False, "slot_s": 1}
    found = figures(
        Scenario(seed=seed, slots=20, grouping=grouping, network=network, faults=faults, offloading=offloading | short)
    )
    assert found["delay_s"] == found["baselines_s"][name]
    assert found["optimum_s"] <= min(found["baselines_s"].values()) * (1 + 1e-9)


@pytest.mark.parametrize("name", BASELINES)
def test_losing_a_client_is_never_a_gain(name):
    never_joins = paper(name).replace({"network.visits": [{"ue": 0, "join": 1000}]})
    for scenario in (paper(name, [fault("kill", "ue-0", 0)]), never_joins):
        found = figures(scenario)
        assert found["delay_s"] == found["optimum_s"] == 2000  # ten times the local time of the client that is lost
        assert found["away"] == 10 and found["present_delay_s"] < 200
    assert figures(paper(name, offline_probability=0.3))["delay_s"] > figures(paper(name))["delay_s"]


def test_the_yardsticks_meet_a_real_failure():
    def ue_1_dies_over_its_work(step):
        return [1] if Grant in step.inbox and step.now >= 7 else []

    found = figures(paper("random"), ue_1_dies_over_its_work)
    assert found["optimum_s"] == pytest.approx(0.7 * 200 / 3 + 0.3 * 2000)
    assert found["baselines_s"]["local-only"] == pytest.approx(0.7 * 200 + 0.3 * 2000)


@pytest.mark.parametrize("kind", ["kill", "drop"])
@pytest.mark.parametrize("role", ["macro", "controller", "ue-1"])
def test_training_does_not_change_the_faults_of_the_evaluation(kind, role):
    faults = [fault(kind, role, 20, slots=60)]
    plain, trained = (played(paper(policy, faults)).metrics for policy in ("exact", LEARNS_NOTHING))
    assert trained.trained_rounds > 0 and plain.delay_s == trained.delay_s > 67


def test_a_policy_is_credited_only_if_it_decided():
    half = figures(paper(LEARNS_NOTHING, [fault("kill", "controller", 50)]))
    assert (half["trained_rounds"], half["decided_rounds"], half["evaluation_rounds"]) == (15, 5, 10)
    assert half["delay_s"] == pytest.approx((200 + 200 / 3) / 2)
    never = figures(paper(LEARNS_NOTHING, [fault("kill", "controller", 0)]))
    assert never["delay_s"] is never["optimum_s"] is None and "decided nothing" in never["delay_note"]
    forgetful = figures(paper(LEARNS_NOTHING, [fault("restart", "controller", 0)]))  # it saves no checkpoint
    assert forgetful["delay_s"] is None and "lost all of its training" in forgetful["delay_note"]


@pytest.mark.parametrize("policy", ["dqn", "dqn-shared", LEARNS_NOTHING])
def test_a_policy_that_learns_is_not_evaluated_untrained(run, policy):
    with pytest.raises(BadInput, match="evaluated untrained"):
        run({}, paper(policy, episodes=0))


@pytest.mark.parametrize("restart", [fault("restart", "ue-0", 30), fault("kill", "ue-0", 30, slots=20)])
def test_a_restart_does_not_refill_a_battery(restart):
    rows = played(paper("local-only", [restart], battery_j=1.1e5)).rows  # five rounds of 2e4 J
    assert [row.outcome for row in rows if row.client == 0].count("done") == 5


def test_movement_changes_the_uplink():
    network = {"ues": 1, "nodes": 0, "speed_mps": 30}
    offloading = {"policy": "offload-only", "clients": 1, "shadowing_db": 0, "rounds": 5, "eval_episodes": 1}
    scenario = Scenario(
        slots=500, network=network, channel={"fading": "none"}, grouping={"enabled": False}, offloading=offloading
    )
    world, distances_m = World(scenario, [scenario.seed]), []
    for slot in range(0, 500, 100):
        world.advance(slot)
        distances_m.append(np.linalg.norm(world.ue_m[0] - world.node_m[0, -1]))
    rate_bps = 8e5 * np.log2(1 + 1e-3 * np.array(distances_m) ** -3.5 / 1e-13)
    assert len(set(distances_m)) == 5
    assert [row.delay_s for row in played(scenario).rows] == pytest.approx(2e8 / rate_bps + 5)


@pytest.mark.parametrize(
    ("channel", "band_bps"), [({"link": "nr"}, 5.5547 * 8e5), ({"link": "fixed", "fixed_bps": 1e6}, 1e6)]
)
def test_the_uplink_follows_the_link_model(channel, band_bps):
    loud = {"policy": "offload-only", "clients": 1, "power_w": 1e9, "battery_j": 1e20, "rounds": 1, "eval_episodes": 1}
    scenario = Scenario(channel=channel, grouping={"enabled": False}, offloading=loud)
    assert played(scenario).metrics.delay_s == pytest.approx(2e8 / band_bps + 5)

"""What the policies reach, and the budgets that none may break."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from offloading_support import played

from edgebed import RunFailed, Scenario
from edgebed.envs import OffloadingEnv
from edgebed.jobs.offloading.permits import Terms
from edgebed_core.offloading.messages import Delivery, Effort, Grant, from_rows
from edgebed_core.offloading.registry import POLICIES
from support import EXAMPLES, plugin


@pytest.mark.slow
def test_the_dqn_finds_the_optimum_of_the_papers_case(run):
    done = run(scenario="paper-offloading")
    figures = done.summary["offloading"]
    assert figures["baselines_s"]["local-only"] == pytest.approx(200)
    assert figures["baselines_s"]["offload-only"] == pytest.approx(104.22, abs=0.005)
    assert figures["optimum_s"] == pytest.approx(66.67, abs=0.005)
    assert figures["delay_s"] == pytest.approx(66.67, rel=0.01)
    assert done.rounds.query("phase == 'eval'").groupby("client").offloaded.all().tolist() == [True, True, False]


@pytest.mark.slow
def test_the_shared_dqn_saves_batteries_for_when_they_count(run):
    figures = run({"seed": 31, "offloading.episodes": 100, "offloading.eval_episodes": 40}, "battery-3").summary[
        "offloading"
    ]
    assert figures["delay_s"] < min(figures["baselines_s"]["exact"], 1.02 * figures["optimum_s"])


@pytest.mark.parametrize("policy", [*POLICIES, f"{EXAMPLES}/policy.py:Thrifty"])
@settings(max_examples=12)
@given(
    st.fixed_dictionaries(
        {
            "clients": st.integers(1, 8),
            "bandwidth_units": st.integers(1, 9),
            "cpu_units": st.integers(1, 9),
            "objective": st.sampled_from(["max", "sum"]),
            "battery_j": st.lists(st.floats(1, 5e5), min_size=1, max_size=3),
            "deadline_s": st.none() | st.floats(20, 300),
            "offline_probability": st.sampled_from([0, 0.4]),
            "straggle_probability": st.sampled_from([0, 0.4]),
        }
    )
)
def test_no_budget_is_ever_broken(policy, offloading):
    short = {"policy": policy, "rounds": 6, "episodes": 3, "eval_episodes": 1, "batch_size": 4}
    scenario = Scenario(grouping={"enabled": False}, offloading=offloading | short)
    rows = pd.DataFrame(played(scenario).rows)
    totals = rows.groupby(["phase", "episode", "round"])[["bandwidth_units", "cpu_units"]].sum().max()
    assert totals.bandwidth_units <= offloading["bandwidth_units"] and totals.cpu_units <= offloading["cpu_units"]
    spent = rows.groupby(["phase", "episode", "client"]).energy_j.cumsum()
    left = np.resize(offloading["battery_j"], offloading["clients"])[rows.client] - spent
    assert (left > -1e-6).all()
    assert rows.battery_j.fillna(left).to_numpy() == pytest.approx(left.to_numpy(), abs=1e-6)
    assert not (rows.delay_s > (offloading["deadline_s"] or 2000)).any()


def test_sitting_out_is_counted_and_never_helps(run):
    figures = run({"offloading": {"policy": "local-only", "battery_j": 1}}, "paper-offloading").summary["offloading"]
    assert (figures["sat_out"], figures["delay_s"]) == (90, 2000)


def test_a_round_goes_on_without_a_straggler(run):
    late = {"policy": "local-only", "straggle_probability": 0.5, "deadline_s": 300}
    rounds = run({"offloading": late}, "paper-offloading").rounds.query("client == 0")
    assert set(zip(rounds.outcome, rounds.delay_s)) == {("done", 200), ("late", 300)}


def test_a_plug_in_has_global_generators_of_its_own(run):
    Path("coins.py").write_text(
        "import random, numpy\n"
        "class Coins:\n"
        "    def __init__(self, settings, rng): self.log = settings.log\n"
        "    def decide(self, round):\n"
        "        self.log(draw=random.random())\n"
        "        return numpy.random.rand(3) < 0.5\n"
    )
    settings = {"offloading.policy": "coins.py:Coins", "offloading.rounds": 8}
    inline, processes = (run(settings, "paper-offloading", engine) for engine in ("inline", "processes"))
    assert inline.rounds.equals(processes.rounds) and inline.rounds.offloaded.nunique() == 2
    assert inline.table("metrics").equals(processes.table("metrics")) and inline.table("metrics").value.nunique() == 8


def test_the_mask_of_flags_has_an_entry_for_each_value_of_each_flag():
    env = OffloadingEnv("paper-offloading", {"network.visits": [{"ue": 1, "join": 9999}]}, actions="flags")
    env.reset(seed=0)
    assert env.action_masks().tolist() == [True, True, True, False, True, True]


def test_an_illegal_decision_is_named(run):
    with pytest.raises(RunFailed, match=r"controller, episode 0, round 0: .*24 of 8 bandwidth units"):
        run({"offloading.policy": plugin("Greedy")}, "paper-offloading")


def test_the_router_refuses_what_was_not_granted():
    terms = Terms(Scenario.load("paper-offloading"), deadline_s=100)

    def refused(kind, rows):
        return terms.permits()[kind].check(from_rows(kind, rows))["malformed"].tolist()

    grants = [{"sender": 0, "receiver": client, "bandwidth_units": 4, "cpu_units": 4} for client in range(3)]
    assert refused(Grant, grants) == [True] * 3
    terms.grant(from_rows(Grant, [*grants[:2], grants[2] | {"bandwidth_units": 0, "cpu_units": 0}]))
    sent = {"sender": 0, "receiver": 0, "cpu_units": 4, "cycles": 1, "spare_s": 1, "samples": 1}
    sent |= {"payload": b"", "problem": ""}
    changes = [{}, {"cpu_units": 5}, {"sender": 2}, {"receiver": 1}]
    assert refused(Delivery, [sent | each for each in changes]) == [False, True, True, True]
    done = {
        "sender": 0,
        "receiver": 0,
        "outcome": "done",
        "offloaded": True,
        "delay_s": 9,
        "energy_j": 1,
        "battery_j": 1,
    }
    changes = [{}, {"delay_s": 101}, {"sender": 2}, {"outcome": "won"}]
    assert refused(Effort, [done | each for each in changes]) == [False, True, True, True]

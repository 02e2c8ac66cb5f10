"""Policies, their baselines, the engines, the environment and the pages."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test
from pytest import approx
from tasks_support import SMALL, choose, own

import edgebed
from edgebed import BadInput, Scenario
from edgebed.engines import session
from edgebed.engines.inline import run_inline
from edgebed.envs import TasksEnv, TasksWorlds
from edgebed.jobs.tasks import arrivals, conformance
from support import EXAMPLES

FIFTH = {"network.ues": 10, "network.nodes": 1, "slots": 600, "record.links": False}  # of tang-wong
POLICIES = ["local-only", "offload-only", "random", "greedy", "split", "group", "dqn", own("Anywhere"), own("Chatty")]
POLICIES += [f"{EXAMPLES}/task_policy.py:Frugal"]
faults = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["kill", "freeze", "restart", "cut-off", "drop", "delay"]),
        "role": st.sampled_from(["ue-0", "ue-3", "node-0", "node-1", "macro"]),
        "slot": st.integers(0, 80),
    },
    optional={"slots": st.integers(1, 30)},
)
situations = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "tasks.policy": st.lists(st.sampled_from(POLICIES), min_size=1, max_size=4),
        "tasks.rate_per_s": st.sampled_from([3, [20, 1]]),
        "tasks.max_open": st.sampled_from([1000, 3]),
        "node.policy": st.sampled_from(["fifo", "shared", "earliest-deadline", own("Picky")]),
        "grouping.learner": st.sampled_from(["no-regret", ["fictitious", "random"]]),
        "grouping.group_size": st.sampled_from([1, 2, "auto"]),
        "grouping.transmit_s": st.sampled_from([0.05, 0.02]),
        "grouping.max_power_w": st.sampled_from([0.1, [0.2, 0.02]]),
        "network.speed_mps": st.sampled_from([0, 100]),
        "network.mean_present_slots": st.sampled_from([None, 25]),
        "network.mean_absent_slots": st.just(5),
        "channel.bands": st.integers(1, 2),
        "channel.reuse": st.sampled_from([None, 2]),
        "channel.link": st.sampled_from(["shannon", "nr"]),
        "feedback": st.sampled_from([{"loss": 0}, {"delay": "exponential", "loss": 0.3, "pilots": False}]),
        "messages": st.just({"bytes_per_slot": 1, "neighbour_range_m": 300, "loss": 0.2}),
        "faults": st.lists(faults, max_size=4),
    }
)


def assert_same(one, other):
    names = {str(path.relative_to(one.path).with_suffix("")) for path in one.path.glob("**/[a-zA-Z]*.parquet")}
    assert {"tasks", "nodes", "links"} <= names
    for name in names:
        pd.testing.assert_frame_equal(one.table(name), other.table(name), check_exact=True, obj=name)
    assert one.summary["tasks"] == other.summary["tasks"]


@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(situations)
def test_the_engines_agree_in_any_situation(run, situation):
    assert_same(*(run(SMALL | situation, "tasks", engine) for engine in ("inline", "processes")))


def test_nothing_depends_on_how_the_run_is_cut_into_blocks(run, monkeypatch):
    faults = [
        {"kind": "freeze", "role": "node-1", "slot": 20, "slots": 40},
        {"kind": "kill", "role": "ue-1", "slot": 50},
    ]
    situation = SMALL | {"tasks.policy": own("Anywhere"), "faults": faults, "record.links": True}
    whole = run(situation, "tasks")
    monkeypatch.setattr(session, "FLUSH_S", 0.002)
    monkeypatch.setattr(arrivals, "BLOCK", 30)
    assert_same(whole, run(situation, "tasks"))


def test_a_seed_gives_the_same_in_any_batch():
    mixed = {
        "tasks.policy": ["greedy", "group", "random", "split"],
        "network.speed_mps": 50,
        "tasks.baselines": "random",
    }
    scenario, seeds = Scenario.load("tasks", SMALL | mixed), [5, 6, 7]
    alone = [run_inline(scenario, [seed], lambda: None, lambda *_: None)[0] for seed in seeds]
    batched = run_inline(scenario, seeds, lambda: None, lambda *_: None)
    assert [(summary["tasks"], curves) for summary, curves in batched] == [(s["tasks"], c) for s, c in alone]


def test_a_baseline_is_what_a_run_with_that_policy_gives(run):
    faults = [{"kind": "kill", "role": "ue-1", "slot": 30, "slots": 20}, {"kind": "drop", "role": "node-0", "slot": 0}]
    situation = SMALL | {"faults": faults, "network.speed_mps": 50}
    baselines = run(situation | {"tasks.baselines": ["random", "greedy"]}, "tasks").summary["tasks"]["baselines"]
    for policy in ("random", "greedy"):
        figures = run(situation | {"tasks.policy": policy}, "tasks").summary["tasks"]
        assert baselines[policy].items() <= figures.items()


def test_greedy_beats_the_fixed_rules_and_split_beats_it(run):
    figures = run(FIFTH | {"tasks.policy": "split"}, "tang-wong").summary["tasks"]
    missed = {name: each["miss_ratio"] for name, each in figures["baselines"].items()}
    assert missed["local-only"] == approx(0.5, abs=0.05)
    assert figures["miss_ratio"] <= missed["greedy"] < 0.02 < missed["random"]
    assert figures["mean_latency_s"] < 0.8 * figures["baselines"]["greedy"]["mean_latency_s"]


def test_greedy_learns_to_avoid_a_slow_node_and_a_dead_one(run):
    dead = {"network.nodes": 3, "network.scan_slots": 10**6, "faults": [{"kind": "kill", "role": "node-1", "slot": 1}]}
    settings = FIFTH | dead | {"tasks.node_cpu_hz": [1e9, 4e10, 4e10], "tasks.baselines": []}
    late = run(settings, "tang-wong").tasks.query("arrival_s > 20")
    assert late.place.isin(["node-0", "node-1"]).mean() < 0.05


def test_the_dqn_learns_and_acts_from_its_checkpoint(run):
    settings = FIFTH | {"network.ues": 2, "tasks.policy": "dqn", "tasks.baselines": []}
    trained = run(settings | {"slots": 1500}, "tang-wong")
    assert {"loss", "q_value"} == set(trained.table("metrics").name)
    frozen = {"seed": 2, "tasks.training": False, "tasks.checkpoint": trained.path, "tasks.baselines": "local-only"}
    tested = run(settings | frozen, "tang-wong")
    assert tested.summary["tasks"]["miss_ratio"] < 0.03 and tested.table("metrics").empty


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tasks.policy": "greddy"}, "did you mean greedy"),
        ({"tasks.bits": {"uniform": [5, 2]}}, "low end first"),
        ({"tasks.bits": {"normal": [5, 2]}}, "tasks.bits"),
        ({"tasks.rate_per_s": 1e9}, "the limit is"),
        ({"feedback.delay": "capacity"}, "tasks.node_cpu_hz"),
        ({"grouping.learner": "full-csi"}, "cannot carry tasks"),
        ({"tasks.policy": own("Picky")}, "no method place"),
        ({"tasks.policy": "dqn", "tasks.options": {"learning_rat": 1}}, "did you mean learning_rate"),
    ],
)
def test_what_cannot_run_is_refused(run, settings, cause):
    with pytest.raises(BadInput, match=cause):
        run(settings, "tasks")


def test_tasks_run_beside_offloading_and_with_the_stream_turned_off(run):
    offloading = {"enabled": True, "policy": "exact", "rounds": 2, "episodes": 1, "eval_episodes": 1}
    done = run(SMALL | {"offloading": offloading, "grouping.enabled": False}, "tasks")
    assert done.tasks.equals(run(SMALL, "tasks").tasks) and done.summary["offloading"]["delay_s"] > 0
    assert done.scenario.tasks == Scenario.load("tasks", SMALL).tasks


def test_check_finds_a_policy_that_needs_a_candidate(monkeypatch):
    class Careless:
        def __init__(self, settings, rng):
            pass

        def place(self, task, view):
            return next(iter(view.candidates))

    two = {name: conformance.SITUATIONS[name] for name in ("only the macro station", "no node in reach")}
    monkeypatch.setattr(conformance, "SITUATIONS", two)
    problems = edgebed.check_task_policy(Careless, {"slots": 60})
    assert [name for name, problem in problems.items() if problem] == ["no node in reach"]


def test_an_agent_gives_the_same_in_the_environment_and_on_real_ues(run):
    situation = SMALL | {"seed": 3, "network.speed_mps": 80, "network.nodes": 8, "tasks.rate_per_s": 12}
    env, earned = TasksEnv("tasks", situation), 0.0
    observations, _ = env.reset()
    while env.agents:
        observations, rewards, *_ = env.step({agent: choose(seen) for agent, seen in observations.items()})
        earned += sum(rewards.values())
    done = run(situation | {"tasks.policy": own("Agent")}, "tasks", "processes")
    assert env.summary() | {"policy": ""} == done.summary["tasks"] | {"policy": ""}
    assert earned == approx(done.table("metrics").value.sum())


def test_the_environment_keeps_to_pettingzoo_and_each_of_many_worlds_is_its_own():
    parallel_api_test(TasksEnv("tasks", SMALL | {"slots": 30}))

    def play(seed, count):
        worlds, over = TasksWorlds("tasks", SMALL, count), False
        observations, _ = worlds.reset(seed)
        while not over:
            assert all(worlds.observation_space.contains(seen) for seen in observations[0])
            observations, _, over, _ = worlds.step(np.apply_along_axis(choose, 2, observations))
        return worlds.summaries()

    assert play(4, 2) == play(4, 1) + play(5, 1)


def test_the_report_and_a_sweep_show_misses_beside_latency(tmp_path):
    settings = SMALL | {"tasks.baselines": ["local-only"]}
    done = edgebed.run("tasks", settings, engine="inline", out=tmp_path / "run")
    page = (done.path / "report.html").read_text()
    missed = f"{100 * done.summary['tasks']['baselines']['local-only']['miss_ratio']:.3g}% missed"
    assert all(words in page for words in ("Where the time went", "Tasks done within it", missed))
    table = edgebed.sweep(
        "tasks", {"tasks.policy": ["greedy", "local-only"]}, overrides=SMALL, seeds=2, out="s", plots=False
    )
    assert table["tasks.miss_ratio"][0] == done.summary["tasks"]["miss_ratio"]

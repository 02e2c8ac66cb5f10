"""The two engines, and batches of seeds, give the same numbers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from edgebed import Scenario
from edgebed.engines.inline import run_inline
from edgebed.engines.processes import run_processes
from edgebed_ue.learners import BUILT_IN
from support import BOTH, EXAMPLES, GROUPING, ROOT, assert_same_tables, plugin

ENGINES = ("inline", "processes")
LOCAL_LEARNERS = [*BUILT_IN, f"{EXAMPLES}/learner.py:Greedy", f"{EXAMPLES}/gossip.py:Gossip"]
LOCAL_LEARNERS += [
    f"{EXAMPLES}/batched_learner.py:Smooth",
    f"{ROOT}/tests/keeping.py:Counter",
    f"{ROOT}/tests/keeping.py:Hashing",
]

faults = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["kill", "freeze", "restart", "cut-off", "drop", "delay"]),
        "role": st.sampled_from(["ue-0", "ue-3", "node-0", "node-1", "macro", "controller"]),
        "slot": st.integers(0, 50),
    },
    optional={"slots": st.integers(1, 30)},
)
situations = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "grouping.learner": st.lists(st.sampled_from(LOCAL_LEARNERS), min_size=1, max_size=3),
        "grouping.group_size": st.sampled_from([1, 2, "auto"]),
        "grouping.awake": st.sampled_from([1, 0.3]),
        "grouping.max_power_w": st.sampled_from([0.1, [0.2, 0.02]]),
        "channel.reuse": st.sampled_from([None, 2]),
        "network.nodes": st.integers(2, 7),
        "network.area_m": st.sampled_from([500, 4000]),
        "network.speed_mps": st.sampled_from([0, 40]),
        "network.mean_present_slots": st.sampled_from([None, 25]),
        "network.mean_absent_slots": st.just(5),
        "channel.bands": st.integers(1, 2),
        "channel.fading": st.sampled_from(["rayleigh", "rician", "none"]),
        "channel.path_loss": st.sampled_from(["power-law", "umi"]),
        "feedback.delay": st.sampled_from(["none", "exponential", "capacity"]),
        "feedback.capacity_hz": st.sampled_from([3e8, [1e8, 6e8]]),
        "feedback.pilots": st.booleans(),
        "feedback.noise_db": st.sampled_from([0, 3]),
        "feedback.step_db": st.sampled_from([0, 2]),
        "channel.link": st.sampled_from(["shannon", "nr"]),
        "node.policy": st.sampled_from(["fifo", "pricing", f"{EXAMPLES}/load.py:Announcer"]),
        "messages": st.just({"bytes_per_slot": 1, "neighbour_range_m": 300, "loss": 0.2, "delay_slots": 1}),
        "feedback.loss": st.sampled_from([0, 0.3]),
        "offloading.policy": st.sampled_from(["exact", "random"]),
        "offloading.offline_probability": st.sampled_from([0, 0.3]),
        "faults": st.lists(faults, max_size=4),
    }
)


@pytest.mark.slow
def test_at_the_default_size(run):
    short = {"slots": 300, "offloading.episodes": 10, "offloading.eval_episodes": 2}
    assert_same_tables(*(run(short, engine=engine) for engine in ENGINES))


@settings(max_examples=8, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(situations)
def test_in_any_situation(run, situation):
    assert_same_tables(*(run(BOTH | situation, engine=engine) for engine in ENGINES))


@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.fixed_dictionaries(
        {
            "seed": st.integers(0, 10**6),
            "offloading.policy": st.sampled_from(["greedy", "random", "dqn"]),
            "network.speed_mps": st.sampled_from([0, 40]),
            "channel.link": st.sampled_from(["shannon", "nr"]),
            "feedback.pilots": st.booleans(),
            "feedback.loss": st.sampled_from([0, 0.3]),
            "faults": st.lists(faults, max_size=3),
        }
    )
)
def test_with_rounds_over_the_air(run, situation):
    small = {"network.ues": 4, "network.nodes": 3, "offloading.clients": 3, "offloading.rounds": 2}
    small |= {"offloading.deadline_s": 5, "federated": {"train_slots": 30, "trusted_nodes": [0], "baselines": False}}
    assert_same_tables(*(run(small | situation, "federated-air", engine) for engine in ENGINES))


def test_one_ues_scan_does_not_wake_another_in_its_batch(run):
    sparse = {"grouping.learner": LOCAL_LEARNERS[-1], "grouping.awake": 0.3, "network.area_m": 4000}
    sparse |= {"network.speed_mps": 40, "network.mean_present_slots": 25, "network.mean_absent_slots": 5}
    assert_same_tables(*(run(GROUPING | sparse | {"slots": 200}, engine=engine) for engine in ENGINES))


def test_on_tracks_in_a_city(run, tmp_path):
    rows = [f"{2 * ue + 9 * leg},{ue},{90 * ue + 40 * leg},{30 + 130 * leg}" for ue in range(4) for leg in range(3)]
    (tmp_path / "cars.csv").write_text("\n".join(["time,id,x,y", *rows]))
    city = {"network.ue_file": tmp_path / "cars.csv", "channel.path_loss": "umi", "channel.by_line_of_sight": True}
    assert_same_tables(*(run(BOTH | city, engine=engine) for engine in ENGINES))


def test_whatever_the_order_of_arrival(run):
    jittery = BOTH | {"grouping.learner": [plugin("Jittery"), "no-regret", plugin("Jittery")], "network.ues": 9}
    assert_same_tables(*(run(jittery, engine=engine) for engine in ENGINES))


@pytest.mark.slow
def test_four_runs_at_once_equal_their_solo_results(run):
    cases = [BOTH | {"seed": seed, "slots": 300} for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(lambda case: run(case, engine="processes"), cases))
    for case, done in zip(cases, together):
        assert_same_tables(done, run(case))


@pytest.mark.parametrize("delay", ["none", "exponential", "capacity"])
def test_a_seed_gives_the_same_in_any_batch(delay):
    mixed = {"grouping.learner": LOCAL_LEARNERS, "network.speed_mps": 20, "feedback.delay": delay}
    mixed |= {"node.policy": "pricing", "messages": {"bytes_per_slot": 1, "neighbour_range_m": 300, "loss": 0.2}}
    mixed |= {"network.ues": len(LOCAL_LEARNERS), "channel.reuse": 3 if delay == "none" else None}
    scenario, seeds = Scenario.load(None, GROUPING | mixed), [5, 6, 7]
    alone = [run_inline(scenario, [seed], lambda: None, lambda *_: None)[0] for seed in seeds]
    batched = run_inline(scenario, seeds, lambda: None, lambda *_: None)
    apart = run_processes(scenario, seeds, None, lambda _: None, lambda *_: None)
    for results in (batched, apart):
        assert [(summary["grouping"], curves) for summary, curves in results] == [(s["grouping"], c) for s, c in alone]


def test_every_learner_meets_the_same_fading(run):
    one, other = (run(GROUPING | {"grouping.learner": name}) for name in ("random", "courteous"))
    assert one.links.gain.equals(other.links.gain) and one.slots.oracle_utility.equals(other.slots.oracle_utility)


def test_whatever_the_caller_has_set_in_torch(run):
    settings = {"offloading": {"policy": "dqn", "episodes": 1, "rounds": 2}}
    usual = run(settings, "federated")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            unusual = run(settings, "federated")
            assert (torch.get_default_dtype(), torch.is_grad_enabled()) == (torch.float64, False)
    finally:
        torch.set_default_dtype(torch.float32)
    for name in ("model.safetensors", "checkpoint.safetensors"):
        assert (usual.path / name).read_bytes() == (unusual.path / name).read_bytes()

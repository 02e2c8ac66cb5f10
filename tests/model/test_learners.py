"""What the learners reach, and that they stay legal wherever they are put."""

from math import comb

import numpy as np
import pytest

from edgebed import BadInput, RunFailed, Scenario, check_learner
from edgebed.engines.inline import run_inline
from edgebed_core.grouping.game import Game
from edgebed_core.scenario.base import LEARNERS
from edgebed_ue.learners import make_learner
from edgebed_ue.learners.base import Observation
from support import EXAMPLES, GROUPING, plugin

HUGE = {"grouping.candidates": 20, "grouping.group_size": 6, "grouping.power_levels": 16, "channel.bands": 4}


def share(learner, slots, settings=()):
    scenario = Scenario.load("paper-grouping", {"grouping.learner": learner, "slots": slots, **dict(settings)})
    results = run_inline(scenario, range(7001, 7007), lambda: None, lambda *_: None)
    return np.mean([result.summary["grouping"]["oracle_share"] for result in results])


@pytest.mark.parametrize(
    ("learner", "slots", "settings", "least", "most"),
    [
        ("random", 200, {}, 0.45, 0.58),
        ("no-regret", 4000, {}, 0.84, 0.92),
        ("better-response", 2000, {}, 0.70, 0.95),
        ("queued-no-regret", 3000, {"feedback.delay": "exponential"}, 0.77, 0.92),
        ("fictitious", 1000, {}, 0.95, 1.02),
        ("fictitious", 1000, {"feedback.delay": "exponential"}, 0.94, 1.02),
        ("courteous", 1000, {}, 1.0, 1.15),
        ("q-learning", 500, {}, 0.45, 0.9),
        ("full-csi", 100, {}, 0.9999, 1.0001),
    ],
)
def test_share_of_the_oracle(learner, slots, settings, least, most):
    assert least < share(learner, slots, settings) < most


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "situation",
    [
        {"channel.bands": 2, "grouping.group_size": "auto", "feedback.delay": "capacity", "feedback.loss": 0.2},
        {"network.speed_mps": 30, "network.mean_present_slots": 20, "network.mean_absent_slots": 5},
        {"network.area_m": 3000, "network.speed_mps": 100, "feedback.delay": "exponential"},
        {"network.nodes": 0},
    ],
)
def test_every_action_is_legal(run, learner, situation):
    done = run(GROUPING | {"slots": 120, "grouping.learner": learner} | situation)
    links = done.links.assign(used=lambda t: t.power_w > 0)
    by_ue, sizes = links.groupby(["slot", "ue"]), done.scenario.grouping.sizes
    assert by_ue.power_w.sum().max() <= 0.1 + 1e-12
    assert links.groupby(["slot", "ue", "node"]).used.sum().max() == 1
    candidates = by_ue.node.nunique()
    assert by_ue.used.sum().between(candidates.clip(upper=sizes[0]), candidates.clip(upper=sizes[-1])).all()
    assert np.isfinite(done.slots.utility).all()


def test_a_ue_that_hears_no_node_falls_back_on_the_macro_station(run):
    assert set(run(GROUPING | {"grouping.sensitivity_dbm": 50}).links.query("power_w > 0").node) == {6}


def test_a_visitor_sends_only_while_it_is_present(run):
    slots = run(GROUPING | {"network.visits": [{"ue": 2, "join": 10, "leave": 30}]}).slots
    assert slots.query("ue == 2 and energy_j > 0").slot.tolist() == list(range(10, 30))


def test_poisson_counts_vary_with_the_seed_and_are_recorded(run):
    runs = [run(GROUPING | {"slots": 2, "network.counts": "poisson", "seed": seed}) for seed in range(6)]
    assert len({each.summary["nodes"] for each in runs}) > 1
    assert all(each.scenario.network.ues == each.slots.ue.nunique() for each in runs)


def test_what_was_learned_about_a_node_survives_its_absence():
    game = Game.of(Scenario(grouping={"learner": "fictitious", "candidates": 2, "group_size": 1}))
    learner = make_learner(game, [1], [0])

    def column_chosen_after_scan(slot, *nodes):
        learner.rescan(np.array([nodes]), np.array([[1e-10, 1e-7]]))  # the second looks far stronger
        return learner.act(slot)[0, :, 0].argmax()

    assert column_chosen_after_scan(0, 4, 9) == 1
    for slot in range(1, 40):
        quality = np.array([[[1e3], [1e-2]]])
        learner.learn(Observation(slice(None), np.array([slot - 1]), learner.level, quality, np.ones(1)))
        learner.act(slot)
    assert learner.level[0, 0, 0]
    assert column_chosen_after_scan(40, 4, 3) == 1, "a new node is taken at its signal strength"
    assert column_chosen_after_scan(41, 4, 9) == 0, "node 9 is still known to be poor"


def test_a_trillion_strategies_are_planned_and_never_listed(run):
    large = GROUPING | HUGE | {"slots": 20, "network.nodes": 25}
    assert run(large | {"grouping.learner": "fictitious"}).summary["grouping"]["oracle_share"] > 0.5
    with pytest.raises(BadInput, match=f"{comb(20, 6) * 4**6 * comb(16, 6):,}.*fictitious, courteous"):
        run(large)


def test_fictitious_recovers_from_losing_a_fifth_of_the_nodes(run):
    faults = [{"kind": "kill", "role": f"node-{node}", "slot": 300} for node in range(0, 25, 5)]
    slots = run({"slots": 400, "grouping.learner": "fictitious", "faults": faults}, "paper-grouping").slots
    late = slots.query("slot >= 380")
    assert late.utility.sum() > 0.9 * late.oracle_utility.sum()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("{nodes[0]: 4, nodes[1]: 1}", "more than the 4 power levels"),
        ("{nodes[0]: 1}", "group_size 2"),
        ("{99: 1, nodes[0]: 1}", "node 99 is not one of its candidates"),
        ("{nodes[0]: 0.5, nodes[1]: 1}", "whole numbers"),
        ("None", "must return"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_plugins_mistake_names_the_ue_the_slot_and_the_cause(run, action, cause):
    settings = {"grouping.learner": ["random", plugin("Scripted")], "grouping.options.action": action}
    with pytest.raises(RunFailed, match=f"ue-1, slot 7: .*{cause}"):
        run(GROUPING | settings)


@pytest.mark.slow
def test_the_conformance_check_passes_the_example_and_fails_a_cheat():
    assert set(check_learner(f"{EXAMPLES}/learner.py:Greedy", {"slots": 50}).values()) == {None}
    assert "acts differently" in check_learner(plugin("ReadsNeighbours"), {"slots": 10})["the default game"]

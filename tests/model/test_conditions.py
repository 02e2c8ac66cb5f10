"""Learners without the paper's assumptions, and UEs that differ."""

import numpy as np
import pytest

import edgebed
from edgebed import BadInput, Scenario
from edgebed.engines.inline import run_inline
from edgebed_core.grouping.colours import undisturbed_links, without_own_interference
from edgebed_core.grouping.game import Game
from edgebed_core.scenario.base import LEARNERS
from support import EXAMPLES, GROUPING

NO_PILOTS, SHARED = {"feedback.pilots": False}, {"channel.reuse": 3}
FIELD = NO_PILOTS | SHARED | {"feedback.noise_db": 3, "feedback.step_db": 2, "feedback.loss": 0.2, "channel.link": "nr"}
EVERY_LEARNER = [*LEARNERS, f"{EXAMPLES}/learner.py:Greedy"]


def share(learner, slots, settings):
    scenario = Scenario.load("paper-grouping", {"grouping.learner": learner, "slots": slots} | settings)
    results = run_inline(scenario, range(7001, 7005), lambda: None, lambda *_: None)
    return np.mean([result.summary["grouping"]["oracle_share"] for result in results])


@pytest.mark.parametrize(
    ("learner", "slots", "settings", "least"),
    [
        ("courteous", 1000, NO_PILOTS, 0.97),
        ("fictitious", 400, {"network.speed_mps": 5}, 0.92),
        ("fictitious", 300, SHARED, 0.93),
        ("fictitious", 600, FIELD | {"grouping.awake": 0.2}, 0.85),
    ],
)
def test_share_of_the_oracle(learner, slots, settings, least):
    assert share(learner, slots, settings) > least


@pytest.mark.parametrize("learner", EVERY_LEARNER)
@pytest.mark.parametrize(
    "settings",
    [
        FIELD | {"channel.bands": 2, "network.speed_mps": 30, "grouping.max_power_w": [0.2, 0.02]},
        {"channel.link": "fixed", "channel.fixed_bps": 1e5, "grouping.group_size": "auto"},
        {"channel.reuse": 1, "network.area_m": 3000, "network.mean_present_slots": 10, "network.mean_absent_slots": 5},
    ],
)
def test_every_learner_plays_legally_under_each_condition(run, learner, settings):
    done = run(GROUPING | {"slots": 30, "grouping.learner": learner, "grouping.candidates": 3} | settings)
    assert done.summary["status"] == "complete" and not any(done.summary["dropped"].values())
    assert np.isfinite(done.slots.utility).all()
    if learner == "full-csi":
        np.testing.assert_allclose(done.slots.utility, done.slots.oracle_utility, atol=1e-6)


@pytest.mark.parametrize("learner", [name for name in EVERY_LEARNER if name != "full-csi"])
def test_a_sleeping_ue_repeats_its_action_until_a_scan_rules_it_out(run, learner):
    asleep = {"grouping.awake": 1e-9, "faults": [{"kind": "kill", "role": "node-0", "slot": 10}]}
    links = run(GROUPING | asleep | {"slots": 40, "grouping.learner": learner}).links
    power_w = links.pivot(index="slot", columns=["ue", "node"], values="power_w").fillna(0)
    assert set(power_w.index[1:][power_w.diff().iloc[1:].any(axis=1)]) <= {20}
    assert ((power_w.iloc[-1] > 0).groupby("ue").sum() == 2).all()


def test_a_ue_is_awake_as_often_as_asked(run):
    links = run(GROUPING | {"slots": 1000, "grouping.learner": "random", "grouping.awake": 0.2}).links
    moved = links.pivot(index=["ue", "slot"], columns="node", values="power_w").diff().fillna(0).any(axis=1)
    assert moved.mean() == pytest.approx(0.2 * 59 / 60, abs=0.02)


def test_without_pilots_a_node_that_was_silent_is_tried_again(run):
    settings = GROUPING | NO_PILOTS | {"network.ues": 1, "grouping.learner": "fictitious", "channel.fading": "none"}
    best = run(settings | {"slots": 1}).links.node[0]
    blink = {"kind": "freeze", "role": f"node-{best}", "slot": 21, "slots": 5}  # between two scans
    links = run(settings | {"slots": 80, "faults": [blink]}).links
    used = links[links.node == best].set_index("slot").power_w > 0
    assert used[20] and not used[35] and used[79]


def test_a_ues_own_interference_is_taken_out_exactly():
    game = Game.of(Scenario(grouping={"candidates": 3}, channel={"reuse": 3}))
    node, level, gain = np.array([[1, 4, 2]]), np.array([[[3], [1], [0]]]), np.array([[[1e-9], [2e-10], [5e-11]]])
    quality = gain / (1e-12 + gain * np.array([[[0.025], [0.075], [0]]]))
    assert without_own_interference(game, node, level, quality) == pytest.approx(gain / 1e-12)
    assert undisturbed_links(game, node, game.link_values(gain / 1e-12)).ravel().tolist() == [True, False, True]


def test_each_ue_keeps_to_its_own_budget_and_passes_the_audit(run):
    done = run(GROUPING | {"grouping.learner": "strongest", "grouping.max_power_w": [0.2, 0.02]})
    spent_w = done.links.groupby(["ue", "slot"]).power_w.sum().groupby("ue").mean()
    assert spent_w.tolist() == pytest.approx([0.2, 0.02, 0.2, 0.02])
    assert done.slots.groupby("ue").energy_j.mean().tolist() == pytest.approx(0.3 * spent_w)
    assert edgebed.audit_run(done.path)["verdict"] == "pass"


def test_a_weak_ue_has_a_shorter_range(run):
    links = run(GROUPING | {"slots": 1, "grouping.max_power_w": [0.1, 1e-12]}).links
    assert links.groupby("ue").node.min().eq(6).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grouping.slot_s": 0.1}, "transmit_s, the time on the air, is 0.3 s.*set transmit_s to 0.1 or less"),
        ({"grouping.learner": "full-csi", "grouping.awake": 0.5}, "full-csi needs every UE to be free to move"),
        ({"grouping.learner": ["random", "q-learning"]}, "q-learning decides for all UEs"),
        ({"grouping.learner": "full-csi", "channel.bands": 16} | SHARED, "tries all 15,360 strategies"),
        ({"grouping.learner": "picky.py:Picky"} | NO_PILOTS, "Picky needs pilots"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(run, tmp_path, settings, cause):
    (tmp_path / "picky.py").write_text("class Picky:\n    needs_pilots = True\n    act = learn = None\n")
    with pytest.raises(BadInput, match=cause):
        run(GROUPING | settings)
    assert not list(tmp_path.glob("run-*"))

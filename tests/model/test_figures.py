"""A grouping figure is right, or null with the reason."""

from itertools import product

import numpy as np
import pytest

from edgebed import BadInput
from edgebed.jobs.statistics import jain_index
from edgebed_core.link import nr
from support import GROUPING, feedback_of, plugin

ALONE = GROUPING | {"network.ues": 1, "network.nodes": 1, "network.area_m": 100, "grouping.group_size": 1}


def figures(done):
    return done.summary["grouping"]


def test_an_oracle_that_would_overload_a_node_is_null_and_one_that_would_not_is_kept(run):
    tight, ample = (run(ALONE | {"feedback.delay": "capacity", "feedback.capacity_hz": hz}) for hz in (1e8, 1e12))
    assert [figures(tight)[key] for key in ("oracle_share", "oracle_worst_ue_utility", "regret")] == [None] * 3
    assert "capacity" in figures(tight)["oracle_note"] and "capacity" in figures(tight)["regret_note"]
    assert tight.slots.oracle_utility.isna().all()
    assert figures(ample)["oracle_share"] == pytest.approx(figures(run(ALONE))["oracle_share"])


@pytest.mark.parametrize(
    "blind", [{}, {"feedback.pilots": False, "feedback.noise_db": 6}, {"channel.backend": plugin("UsedLinksOnly")}]
)
def test_regret_is_that_of_the_true_gains_whatever_is_measured(run, blind):
    done = run(GROUPING | {"grouping.learner": "random"} | blind)
    links = done.links.assign(heard_w=lambda t: t.power_w * t.gain)
    links["quality"] = links.gain / (links.groupby(["slot", "node"]).heard_w.transform("sum") - links.heard_w + 1e-13)
    regrets = []
    for ue, own in links.groupby("ue"):
        value = {
            (node, level): (114 * np.log2(1 + rows.quality * level / 40) - 180 * level / 40).mean()
            for (node, rows), level in product(own.groupby("node"), (1, 2, 3))
        }
        best = max(value[a] + value[b] for a, b in product(value, value) if a[0] != b[0] and a[1] + b[1] <= 4)
        regrets.append(best - done.slots.query(f"ue == {ue}").utility.mean())
    assert figures(done)["regret"] == pytest.approx(np.mean(regrets)) and np.mean(regrets) > 100


def test_regret_is_null_where_unused_links_are_unknown(run):
    blind = figures(run(GROUPING | {"channel.backend": plugin("UsedLinksOnly"), "channel.options.gains": False}))
    assert blind["regret"] is None and "not in use" in blind["regret_note"]


def test_a_radio_whose_rates_do_not_follow_from_its_gains_has_no_oracle(run):
    halved = figures(run(GROUPING | {"channel.backend": plugin("UsedLinksOnly"), "channel.options.scale": 0.5}))
    assert halved["oracle_share"] is None and "50%" in halved["oracle_note"]


def test_shares_and_jains_index_are_null_where_they_would_mislead(run):
    losing = figures(run(GROUPING | {"grouping.energy_weight": 1e5}))
    assert losing["sum_utility"] < 0 and (losing["jain_index"], losing["oracle_share"]) == (None, None)
    assert losing["fairness_note"] and losing["oracle_note"] and losing["regret_share"] is None
    assert [jain_index(np.array(each)) for each in ([2.0, 2], [4.0, 0], [4.0, -3], [0.0, 0])] == [1, 0.5, None, None]


def test_a_ue_that_earns_nothing_counts_and_one_that_never_joins_does_not(run):
    dead = {"faults": [{"kind": "kill", "role": "ue-1", "slot": 0}], "network.visits": [{"ue": 2, "join": 999}]}
    found = figures(run(GROUPING | dead))
    assert (found["worst_ue"], found["worst_ue_utility"], found["oracle_worst_ue_utility"]) == (1, 0, 0)
    assert found["ue_utility"][2] is None and found["jain_index"] < 2 / 3


def test_ues_that_miss_every_deadline_count_and_the_oracle_has_them(run):
    slow = {"grouping.learner": ["random", plugin("Sluggish")], "clock.mode": "real-time", "slots": 5}
    done = run(GROUPING | slow, engine="processes")
    assert done.summary["status"] == "degraded" and done.summary["late"]["ue-1"] == 5
    assert figures(done)["worst_ue_utility"] == 0 < figures(done)["oracle_ue_utility"][1]
    with pytest.raises(BadInput, match="needs --engine processes"):
        run(GROUPING | slow)


def test_nr_rates_are_the_staircase_of_the_true_sinr_and_noise_changes_no_earnings(run):
    steps = nr(10 ** (np.array([-2.9, -2.79, 9.9, 10.01, 40, np.nan]) / 10))
    assert steps == pytest.approx([0, 0.4902, 2.5703, 2.7305, 5.5547, np.nan], nan_ok=True)
    settings = ALONE | {"channel.link": "nr", "channel.link_margin_db": 30, "grouping.learner": "strongest"}
    exact, coarse = run(settings), run(settings | {"feedback.noise_db": 3, "feedback.step_db": 2, "slots": 2000})
    links = coarse.links
    assert links.rate_bps.tolist() == (1e5 * nr((links.gain * 0.1 / 1e-13 / 1000).to_numpy())).tolist()
    assert coarse.slots[:60].equals(exact.slots) and links.rate_bps.nunique() > 5
    told_db = 10 * np.log10(np.stack(feedback_of(coarse).quality)[:, 0] * 0.1)
    error_db = told_db - 10 * np.log10(links.gain[:-1] * 0.1 / 1e-13)
    assert told_db / 2 == pytest.approx(np.round(told_db / 2))
    assert (error_db.mean(), error_db.var()) == pytest.approx((-1, 9 + 4 / 12), rel=0.2)


def test_without_pilots_only_the_links_in_use_are_reported(run):
    feedback = feedback_of(run(GROUPING | {"feedback.pilots": False}))
    assert (np.isnan(np.stack(feedback.quality)) == (np.stack(feedback.level) == 0)).all()


def test_a_fixed_link_has_its_rate_whoever_else_sends(run):
    links = run(GROUPING | {"channel.link": "fixed", "channel.fixed_bps": 3e5, "network.nodes": 2}).links
    assert set(links.query("power_w > 0").rate_bps) == {3e5}


def test_under_reuse_all_that_is_sent_on_a_colour_interferes(run):
    links = run(GROUPING | {"channel.reuse": 2, "network.nodes": 5, "slots": 5, "grouping.learner": "random"}).links
    gain = links.set_index(["slot", "ue", "node"]).gain  # every node is a candidate
    for link in (used := links.query("power_w > 0")).itertuples():
        others = used[(used.slot == link.slot) & (used.node % 2 == link.node % 2)].drop(link.Index)
        heard_w = sum(other.power_w * gain[link.slot, other.ue, link.node] for other in others.itertuples())
        assert link.rate_bps == pytest.approx(1e5 * np.log2(1 + link.power_w * link.gain / (heard_w + 1e-13)))

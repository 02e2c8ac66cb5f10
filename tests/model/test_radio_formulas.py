"""Fading, rates and path loss against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

from edgebed import Scenario
from edgebed_channel.fading import Fading, mean_spectral_efficiency, slot_correlation
from edgebed_channel.pathloss import urban_loss_db
from edgebed_channel.propagation import Propagation
from edgebed_channel.radios.emulator import link_quality
from edgebed_channel.world import World
from support import GROUPING


def gains(settings, slots=4000):
    scenario, node = Scenario.load(None, {"network.ues": 30} | settings), np.tile(np.arange(5), (30, 1))
    fading = Fading(scenario, Propagation(scenario, World(scenario, [5])), [5])
    return np.array([fading.next(node, np.full((30, 5), slot == 0)) for slot in range(slots)]).reshape(slots, -1)


@pytest.mark.parametrize(
    ("k", "second_moment", "deep_fades", "capacities"),
    [
        (0, 2, 0.09516, [0.8603, 2.9065, 5.8840]),
        (4, 1.36, 0.01630, [0.9391, 3.2261, 6.3547]),
        (10, 1.1736, 0.00074, [0.9695, 3.3503, 6.5242]),
    ],
)
def test_fading_has_the_textbook_moments_and_capacity(k, second_moment, deep_fades, capacities):
    settings = {"channel.fading": "rician" if k else "rayleigh", "channel.rician_k": k}
    gain, snr = gains(settings).ravel(), np.array([1.0, 10, 100])
    assert gain.mean() == pytest.approx(1, rel=0.005)
    assert (gain**2).mean() == pytest.approx(second_moment, rel=0.01)
    assert (gain < 0.1).mean() == pytest.approx(deep_fades, rel=0.03, abs=1e-4)
    assert np.log2(1 + snr[:, None] * gain).mean(1) == pytest.approx(capacities, rel=0.005)
    assert mean_spectral_efficiency(Scenario.load(None, settings).channel, snr) == pytest.approx(capacities, abs=1e-4)


def test_correlated_fading_keeps_its_law():
    gain = gains({"channel.correlation": 0.9})
    assert np.corrcoef(gain[1:].ravel(), gain[:-1].ravel())[0, 1] == pytest.approx(0.81, abs=0.01)
    assert stats.kstest(gain[::100].ravel(), "expon").pvalue > 0.01


@pytest.mark.parametrize(("cycles", "expected"), [(0.1, 0.9037), (0.2, 0.6425), (0.61, -0.4028)])
def test_correlation_follows_speed(cycles, expected):
    scenario = Scenario.load(None, {"network.speed_mps": cycles / 0.5 * 3e8 / 5e9})
    assert slot_correlation(scenario, World(scenario, [1]).speed_mps) == pytest.approx(expected, abs=1e-4)


def test_three_ues_interfere_as_equation_3_says():
    gain = gains({}).reshape(-1, 3) * [10, 3, 1]
    sinr = link_quality(gain, np.ones_like(gain), np.arange(len(gain)).repeat(3).reshape(-1, 3), 1.0)[:, 0]
    assert np.log2(1 + sinr).mean() == pytest.approx(1.51523, rel=0.005)
    assert (sinr < 1).mean() == pytest.approx(0.36725, rel=0.01)


@pytest.mark.parametrize(
    ("model", "clear_db", "blocked_db"),
    [
        ("uma", [72.9380, 86.2362, 109.7252], [82.5131, 106.1356, 144.7641]),
        ("umi", [69.8591, 88.4122, 119.3114], [76.7563, 107.9432, 143.1886]),
    ],
)
def test_tr_38_901(model, clear_db, blocked_db):
    channel, ground_m = Scenario.load(None, {"channel.path_loss": model}).channel, np.array([10.0, 100, 1000])
    assert urban_loss_db(channel, ground_m, True) == pytest.approx(clear_db, abs=1e-3)
    assert urban_loss_db(channel, ground_m, False) == pytest.approx(blocked_db, abs=1e-3)


def test_shadowing_has_the_spread_that_is_asked_for(run):
    everyone = {"slots": 1, "network.ues": 200, "grouping.candidates": 6, "grouping.sensitivity_dbm": -300}
    plain, shadowed = (
        run(GROUPING | everyone | {"channel.shadowing_db": db}).links.set_index(["ue", "node"]).mean_gain
        for db in (0, 8)
    )
    assert (10 * np.log10(shadowed / plain)).std() == pytest.approx(8, rel=0.06)


@pytest.mark.parametrize(("bands", "nodes"), [(1, 6), (3, 6), (2, 3)])
def test_recorded_rates_and_utilities_follow_from_recorded_gains(run, bands, nodes):
    done = run(GROUPING | {"channel.bands": bands, "network.ues": 8, "network.nodes": nodes})
    links = done.links.assign(heard=lambda t: t.power_w * t.gain)
    others = links.groupby(["slot", "node", "band"]).heard.transform("sum") - links.heard
    assert links.rate_bps.to_numpy() == pytest.approx(1e5 * np.log2(1 + links.heard / (others + 1e-13)), rel=1e-6)
    totals = links.groupby(["slot", "ue"])[["rate_bps", "power_w"]].sum()
    utility = 2e-6 * 1900 * 0.3 * totals.rate_bps - 600 * 0.3 * totals.power_w
    assert done.slots.utility.to_numpy() == pytest.approx(utility.to_numpy())
    assert done.summary["grouping"]["sum_utility"] == pytest.approx(utility.sum() / 60)
    each = utility.groupby("ue").mean()
    assert done.summary["grouping"]["jain_index"] == pytest.approx(each.sum() ** 2 / (8 * (each**2).sum()))
    assert done.summary["grouping"]["worst_ue_utility"] == pytest.approx(each.min())


def test_a_lone_ue_gets_the_ergodic_rayleigh_rate(run):
    links = run(GROUPING | {"slots": 5000, "network.ues": 1, "grouping.learner": "strongest"}).links.query(
        "power_w > 0"
    )
    snr = links.power_w * links.mean_gain / 1e-13
    assert links.rate_bps.mean() == pytest.approx(
        (1e5 * np.exp(1 / snr) * special.exp1(1 / snr)).mean() / np.log(2), 0.02
    )

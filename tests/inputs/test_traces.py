from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgebed import BadInput
from support import GROUPING

TRACE = {"channel.backend": "trace", "channel.trace_file": "trace.csv", "offloading.enabled": False}


@pytest.fixture
def gains_db(run):
    def gains_db(text, settings=()):
        Path("trace.csv").write_text(text, encoding="utf-8")
        links = run(TRACE | {"grouping.group_size": 1, **dict(settings)}).links
        return 10 * np.log10(links.pivot(index="slot", columns="node", values="gain")).round(9)

    return gains_db


@pytest.mark.parametrize(
    "text",
    [
        "time,ue,node,gain_db\n0,0,0,-80\n0,0,1,-90.5\n0.7,0,0,-82\n1.5,0,1,-91\n",
        "\ufeffWalk\n\nTime (s);UE;Node;Gain (dB)\n11,5;1;2;-91\n10;1;1;-80\n;;;\n10,7;1;1;-82\n10;1;2;-90,5\n",
        "time;ue;node;gain_db\n04.03.2024 9:00:00;0;0;-80\n04.03.2024 9:00:00;0;1;-90,5\n"
        "04.03.2024 9:00:01;0;0;-82\n04.03.2024 9:00:01,5;0;1;-91\n",
        "timestamp,tx,rx,path_loss_db\n2024-05-01 09:00:00,a,n9,80\n2024-05-01 09:00:00,A,n10,90.5\n"
        "2024-05-01 09:00:00.7,a,n9,82\n2024-05-01 09:00:01.5,a,n10,91\n",
    ],
)
def test_each_sample_holds_until_the_next(gains_db, text):
    assert gains_db(text).to_numpy() == pytest.approx(np.array([[-80, -90.5], [-80, -90.5], [-82, -90.5], [-82, -91]]))


def test_a_gap_is_unknown_and_never_0_db(gains_db):
    rows = [(t, 0, n, "" if (t, n) == (2, 1) else -80) for t in range(20) for n in (0, 1) if n or not 5 < t < 15]
    found = gains_db(pd.DataFrame(rows, columns=["time", "ue", "node", "gain_db"]).to_csv(index=False))
    assert found.max().max() == pytest.approx(-80)
    assert found[1].isna().to_numpy().nonzero()[0].tolist() == [4, 5]
    assert found[0][:17].notna().all() and found[0][17:30].isna().all()


def test_fast_fading_goes_on_top(gains_db):
    found = gains_db("time,ue,node,gain_db\n0,0,0,-80\n2000,0,0,-80\n", {"channel.trace_fading": True})[0]
    gain = 10 ** (found / 10 + 8)
    assert (gain.mean(), gain.std()) == pytest.approx((1, 1), rel=0.08)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("time,ue,node,gain_db\n1/2/2024 23:59:59,0,0,-80\n2/2/2024 0:00:01,0,0,-80\n", {}, "line 3.*day and month"),
        ("time,ue,node,gain_db\n45366.5,0,0,-80\n45366.50001,0,0,-80\n", {}, "count of days"),
        ("time,ue,node,gain\n0,0,0,1e-8\n", {}, "could be linear"),
        ("time,ue,node,gain_db\n0,0,0,-80\n1,0,0,-80\n", {"slots": 500}, "covers only 3"),
        ("time,ue,node,gain_db\n0,0,0,-80\n", {"network.speed_mps": 1}, "cannot move UEs"),
    ],
)
def test_a_bad_trace_is_refused(gains_db, text, settings, cause):
    with pytest.raises(BadInput, match=cause):
        gains_db(text, settings)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"channel.bands": 2, "grouping.learner": "courteous", "feedback.delay": "exponential"},
        {
            "network.speed_mps": 20,
            "network.nodes": 12,
            "network.mean_present_slots": 30,
            "network.mean_absent_slots": 9,
        },
        {"network.area_m": 4000, "grouping.sensitivity_dbm": -110},
        {"faults": [{"kind": "kill", "role": "node-1", "slot": 7}, {"kind": "cut-off", "role": "ue-2", "slot": 9}]},
        {"faults": [{"kind": "freeze", "role": "node-0", "slot": 15, "slots": 10}], "feedback.delay": "capacity"},
        {"network.visits": [{"ue": ue, "join": 3, "leave": 50} for ue in range(3)] + [{"ue": 3, "join": 99}]},
        {"channel.path_loss": "umi", "channel.by_line_of_sight": True, "network.speed_mps": 10},
        {"channel.link": "nr", "feedback.noise_db": 2, "channel.correlation": 0.5},
    ],
)
def test_a_runs_own_links_replay_to_the_same_results(run, settings):
    first = run(GROUPING | settings)
    again = run(GROUPING | settings | TRACE | {"channel.trace_file": first.path / "links.parquet"})
    pd.testing.assert_frame_equal(again.slots, first.slots, check_exact=True)
    pd.testing.assert_frame_equal(again.links, first.links, check_exact=True)


def test_a_run_on_a_trace_with_fading_and_gaps_replays_too(run):
    times = [*range(10), *range(22, 40)]
    rows = [
        (t, ue, node, -85 - 3 * node - ue) for t in times for ue in (0, 1) for node in range(4) if t % 20 < 17 - node
    ]
    pd.DataFrame(rows, columns=["time", "ue", "node", "gain_db"]).to_csv("trace.csv", index=False)
    first = run(TRACE | {"channel.trace_fading": True})
    again = run({"channel.trace_file": first.path / "links.parquet"}, first.scenario)
    assert 0 < first.summary["grouping"]["unmeasured_share"] < 0.5
    pd.testing.assert_frame_equal(again.slots, first.slots, check_exact=True)


def test_under_reuse_a_trace_interferes_and_a_replay_is_refused(run):
    Path("trace.csv").write_text("time,ue,node,gain_db\n0,0,0,-80\n0,0,1,-90\n0,1,0,-90\n0,1,1,-80\n")
    settings = {"slots": 3, "channel.reuse": 1, "grouping.learner": "strongest", "grouping.group_size": 1}
    first = run(TRACE | settings)
    used, channel = first.links.query("power_w > 0"), first.scenario.channel
    sinr = used.power_w * 1e-8 / (used.power_w * 1e-9 + channel.noise_w)
    assert used.rate_bps.to_numpy() == pytest.approx(channel.bandwidth_hz * np.log2(1 + sinr))
    with pytest.raises(BadInput, match="cannot replay under"):
        run({"channel.trace_file": first.path / "links.parquet"}, first.scenario)

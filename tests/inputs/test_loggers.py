"""Traces as loggers write them."""

from pathlib import Path

import pytest

from edgebed import BadInput

LEVELS_DB = {"barn": -118, "mill": -96, "silo": -84}
SETTINGS = {"channel.backend": "trace", "channel.trace_file": "log.csv", "grouping.learner": "strongest"}


def log(header="time,ue,node,gain_db", row="{time},{ue},{node},{db}", times=range(8), lag_s=0, ue="a", sent_dbm=0):
    lines = [header] if header else []
    for time in times:
        for turn, (node, db) in enumerate(LEVELS_DB.items()):
            lines.append(row.format(time=time + turn * lag_s, ue=ue, node=node, db=db + sent_dbm))
    return "\n".join(lines) + "\n"


@pytest.fixture
def play(run):
    def play(text, **channel):
        Path("log.csv").write_text(text, encoding="utf-8")
        return run(SETTINGS | {"channel": channel} if channel else SETTINGS, "paper-grouping")

    return play


def figures(done):
    return done.summary["ues"], done.summary["grouping"]["sum_utility"], done.summary["grouping"]["unmeasured_share"]


@pytest.mark.parametrize(
    ("text", "channel"),
    [
        (log(lag_s=0.002), {}),
        (log(lag_s=0.3), {}),
        (log(times=[time + burst for time in range(8) for burst in (0, 0.001, 0.002)]), {}),
        (log(ue="Ren\u00e9", times=range(4)) + log("", ue="RENE\u0301", times=range(4, 8)), {}),
        (log(times=[0], sent_dbm=-9) + log(""), {}),
        (log("time,ue,node,RSSI (dBm)", sent_dbm=23), {"trace_power_dbm": 23}),
        (log("time,ue,node,rssi,tx_power_dbm", "{time},a,{node},{db},14", sent_dbm=14), {}),
        (
            log("", "170000000{time}.5,{node},{ue},{db},0.1"),
            {"trace_power_dbm": 0, "trace_columns": ["time", "node", "ue", "rssi_dbm"]},
        ),
        (
            log("Timestamp,CellID,RSSI,RSRP,Band", "2024.05.01_09.00.0{time},{node},-50,{db},B{node}")
            + "2024.05.01_09.00.03,-,-,-,-\n",
            {"trace_power_dbm": 0},
        ),
    ],
    ids=["staggered", "in turn", "bursts", "accent", "repeated", "rssi", "sent", "no header", "drive test"],
)
def test_a_log_gives_what_a_clean_trace_gives(play, text, channel):
    assert figures(play(text, **channel)) == pytest.approx(figures(play(log())))


def test_a_pause_is_unmeasured_and_changes_no_figure(play):
    done = play(log(times=[*range(8), *range(43, 50)], lag_s=0.001))
    # The last samples before the pause hold for three seconds.
    assert done.slots.slot[done.slots.utility.isna()].tolist() == list(range(21, 86))
    assert figures(done) == pytest.approx((1, figures(play(log()))[1], 65 / 99))
    assert done.summary["grouping"]["oracle_share"] == pytest.approx(play(log()).summary["grouping"]["oracle_share"])


def test_ues_logged_one_after_the_other_do_not_disturb_each_other(play):
    alone = figures(play(log()))[1]
    utility = play(log() + log("", ue="b", times=range(33, 41))).slots.dropna(subset="utility").groupby("ue").utility
    assert utility.size().tolist() == [21, 15]
    assert utility.mean().tolist() == pytest.approx([alone, alone])


@pytest.mark.parametrize(
    ("text", "channel", "cause"),
    [
        (log("time,ue,node,rssi_dbm"), {}, "set channel.trace_power_dbm"),
        (log(), {"trace_power_dbm": 20}, "holds gains"),
        (log(""), {}, "line 1 holds data.*channel.trace_columns"),
        (log(""), {"trace_columns": ["time", "ue"]}, "trace_columns must name"),
        (log("time,who,node,gain_db") + log("", ue="b"), {}, "tells UEs apart"),
    ],
    ids=range(5),
)
def test_a_log_that_needs_a_setting_asks_for_it(play, text, channel, cause):
    with pytest.raises(BadInput, match=cause):
        play(text, **channel)

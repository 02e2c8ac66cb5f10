"""Backends that we did not write: plug-ins, a separate program, and GNU Radio."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from edgebed import BadInput, RunFailed, Scenario, check_radio, load_run
from edgebed_channel.radios import open_radio
from edgebed_channel.radios.gnuradio import FLOWGRAPH
from support import EXAMPLES, GROUPING, assert_same_tables, plugin, sets, summary_of, until

GNU_RADIO = {"channel.backend": "gnuradio"}
FLAT = GROUPING | {"channel.backend": plugin("Flat")}
needs_gnu_radio = pytest.mark.skipif(
    subprocess.run("/usr/bin/python3 -c 'import gnuradio'", shell=True, capture_output=True).returncode != 0,
    reason="GNU Radio is not installed",
)


def test_the_example_conforms_and_runs_on_both_engines(run):
    name = f"{EXAMPLES}/radio.py:Nakagami"
    assert set(check_radio(name).values()) == {None}
    assert_same_tables(*(run(GROUPING | {"channel.backend": name}, engine=each) for each in ("inline", "processes")))


def test_the_check_fails_a_radio_that_ignores_power():
    assert "at a tenth of the power" in check_radio(plugin("Flat"))["more power gives more rate"]


def test_without_gains_there_is_no_oracle_and_missing_reports_are_not_zeros(run):
    done = run(FLAT | {"channel.options.then": "skips"})
    figures = done.summary["grouping"]
    assert figures["oracle_share"] is None and "no oracle" in figures["oracle_note"]
    assert done.links.gain.isna().all()
    assert figures["unmeasured_share"] == pytest.approx(25 / 60)
    assert figures["cycles"] == pytest.approx(4 * 2 * 1e5 * 0.3 * 1900)


def test_a_scenario_that_needs_more_than_the_backend_offers_is_refused(run):
    with pytest.raises(BadInput, match=r"takes channel\.bands up to 1, and the scenario needs 2"):
        run(FLAT | {"channel.bands": 2}, engine="processes")


@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ("raises", "failed in slot 10: OSError: the antenna fell off"),
        ("stalls", "stalled in slot 10"),
        ("repeats", "at most once"),
        ("is negative", "negative"),
        ("is misshapen", "shape"),
    ],
)
def test_a_failing_backend_ends_the_run_clearly(run, then, cause):
    with pytest.raises(RunFailed, match=cause):
        run(FLAT | {"channel.options.then": then, "clock.radio_s": 0.5})
    assert load_run("run-0").summary["status"] == "failed"
    assert len(load_run("run-0").slots) == 40


def test_a_separate_program_with_late_reports(run, start):
    program = start(EXAMPLES / "remote_radio.py", "ipc://radio", program=[sys.executable])
    remote = GROUPING | {
        "channel.backend": "remote",
        "channel.endpoint": "ipc://radio",
        "grouping.learner": "fictitious",
    }
    assert set(check_radio("remote", {"channel.endpoint": "ipc://radio"}).values()) == {None}
    assert_same_tables(run(remote), done := run(remote, engine="processes"))
    feedback = done.table("messages/feedback")
    assert set(feedback.slot - feedback.for_slot) == {2}
    program.kill()
    with pytest.raises(RunFailed, match=r"did not answer open within 0\.5 s"):
        run(remote | {"clock.radio_s": 0.5})


def test_without_gnu_radio_one_line_says_how_to_install_it(run):
    with pytest.raises(BadInput, match="apt-get install gnuradio"):
        run(GROUPING | GNU_RADIO | {"channel.gnuradio_python": sys.executable})


@needs_gnu_radio
def test_three_ues_through_gnu_radio():
    flat = {"network.ues": 3, "network.nodes": 1, "channel.path_loss_exponent": 0, "channel.gain_at_1m_db": -110}
    radio = open_radio(Scenario.load("paper-grouping", GNU_RADIO | flat | {"grouping.max_power_w": 0.01}), [1])
    node, power_w = np.zeros((3, 1), int), np.array([0.1, 0.03, 0.01]).reshape(3, 1, 1)  # SNRs of 10, 3 and 1
    rates = [radio.transmit(slot, node, power_w)[0].rate_bps[0, 0, 0] for slot in range(6000)]
    radio.close()
    assert np.mean(rates) / 1e5 == pytest.approx(1.51523, rel=0.03)


@needs_gnu_radio
def test_fictitious_does_as_well_through_gnu_radio(run):
    settings = GROUPING | {"slots": 1000, "network.ues": 5, "network.nodes": 8, "grouping.learner": "fictitious"}
    emulated, measured = (run(settings | more).summary["grouping"] for more in ({}, GNU_RADIO))
    assert abs(measured["sum_utility"] - emulated["sum_utility"]) < 0.03 * emulated["oracle_sum_utility"]
    assert not [each for each in psutil.Process().children() if str(FLOWGRAPH) in each.cmdline()]


@needs_gnu_radio
def test_gnu_radio_takes_its_largest_network(run):
    large = {
        "slots": 30,
        "network.ues": 32,
        "channel.bands": 3,
        "channel.fading": "none",
        "grouping.learner": "strongest",
    }
    emulated, measured = (run(large | more, "paper-grouping").slots.utility.sum() for more in ({}, GNU_RADIO))
    assert measured == pytest.approx(emulated, rel=0.02)


@needs_gnu_radio
def test_the_users_own_flowgraph_carries_a_run_until_it_dies(start):
    flowgraph = start(FLOWGRAPH, "ipc://out", "ipc://back", "--ues=4", program=["/usr/bin/python3"])
    assert flowgraph.stdout.readline() == "ready\n"
    own = {"channel.endpoint": "ipc://out", "channel.return_endpoint": "ipc://back", "clock.radio_s": 2, "slots": 10**6}
    launcher = start("run", "--out=own", *sets(GROUPING | GNU_RADIO | own))
    until(lambda: summary_of(Path("own"))["slots"])
    flowgraph.kill()
    assert "the GNU Radio flowgraph returned no samples for 2 s" in launcher.communicate(timeout=30)[1]
    assert (launcher.returncode, load_run("own").summary["status"]) == (1, "failed")

"""GNU Radio: its software channel, a receiver that runs freely, and files that stand in for a device."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from edgebed import BadInput, Scenario, load_run
from edgebed_channel.radios import open_radio
from edgebed_channel.radios.gnuradio import FLOWGRAPH
from support import GROUPING, sets, summary_of, until


def needs(module):
    found = subprocess.run(f"/usr/bin/python3 -c 'import {module}'", shell=True, capture_output=True).returncode == 0
    return pytest.mark.skipif(not found, reason=f"{module} is not installed")


GNU_RADIO = {"channel.backend": "gnuradio"}
STEADY = GROUPING | GNU_RADIO | {"slots": 30, "channel.fading": "none", "grouping.learner": "strongest"}
needs_gnu_radio = needs("gnuradio")


def test_without_gnu_radio_one_line_says_how_to_install_it(run):
    with pytest.raises(BadInput, match="apt-get install gnuradio"):
        run(GROUPING | GNU_RADIO | {"channel.gnuradio_python": sys.executable})


@needs_gnu_radio
def test_three_ues_through_gnu_radio():
    flat = {"network.ues": 3, "network.nodes": 1, "channel.path_loss_exponent": 0, "channel.gain_at_1m_db": -110}
    radio = open_radio(Scenario.load("paper-grouping", GNU_RADIO | flat | {"grouping.max_power_w": 1.0}), [1])
    node, power_w = np.zeros((3, 1), int), np.array([0.1, 0.03, 0.01]).reshape(3, 1, 1)  # SNRs of 10, 3 and 1
    rates = [radio.transmit(slot, node, power_w)[0].rate_bps[0, 0, 0] for slot in range(3000)]
    radio.close()
    assert np.nanmean(rates) / 1e5 == pytest.approx(1.51523, rel=0.03)


@needs_gnu_radio
def test_fictitious_does_as_well_through_gnu_radio(run):
    settings = GROUPING | {"slots": 600, "network.ues": 5, "network.nodes": 8, "grouping.learner": "fictitious"}
    emulated, measured = (run(settings | more).summary["grouping"] for more in ({}, GNU_RADIO))
    assert abs(measured["sum_utility"] - emulated["sum_utility"]) < 0.03 * emulated["oracle_sum_utility"]
    assert not [each for each in psutil.Process().children() if str(FLOWGRAPH) in each.cmdline()]


@needs_gnu_radio
def test_gnu_radio_takes_its_largest_network(run):
    large = {
        "slots": 12,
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


@needs_gnu_radio
def test_a_late_mistuned_receiver_that_runs_freely_measures_the_same(run):
    free = {"channel.options": {"delay": 5000, "frequency_offset": 0.001, "free_running": True}}
    aligned, found = (run(STEADY | more).summary["grouping"] for more in ({}, free))
    assert found["sum_utility"] == pytest.approx(aligned["sum_utility"], rel=0.01)
    assert found["unmeasured_share"] < 0.2


@needs_gnu_radio
def test_bursts_that_come_too_late_are_unmeasured(run, caplog):
    late = {"channel.options.delay": 20_000, "channel.max_delay_samples": 1000}
    figures = run(STEADY | late).summary["grouping"]
    assert (figures["sum_utility"], figures["unmeasured_share"]) == (None, 1)
    assert "max_delay_samples" in caplog.text


@needs_gnu_radio
def test_a_wrong_option_or_a_device_for_many_nodes_is_refused(run):
    with pytest.raises(BadInput, match="unrecognized arguments: --dealy"):
        run(STEADY | {"channel.options.dealy": 20})
    with pytest.raises(BadInput, match=r"takes network\.nodes up to 1"):
        run(STEADY | {"channel.options.device": "file=unused"})


@needs("osmosdr")
def test_a_device_sends_at_full_scale_and_is_heard_through_its_receiver():
    """Files stand in for the device. What it sent once is played back in a loop, through air with an SNR of 100."""
    device = {"device": "file=sent,rate=1e6,throttle=false", "receive_device": "file=heard,rate=1e6,repeat=true"}
    scenario = Scenario.load(None, STEADY | {"network.ues": 1, "network.nodes": 1, "channel.options": device})

    def efficiency():
        with closing(open_radio(scenario, [1])) as radio:
            report = radio.transmit(0, np.zeros((1, 1), int), np.full((1, 1, 1), scenario.grouping.max_power_w))[0]
        return report.rate_bps.item() / scenario.channel.bandwidth_hz

    noise = np.random.default_rng(1).normal(0, 1e-3 / 2**0.5, 20_000).view(complex)
    noise.astype("<c8").tofile("heard")
    assert np.isnan(efficiency())
    sent = np.fromfile("sent", "<c8", len(noise))
    assert 0.99 < np.abs(sent).max() <= 1
    (sent / 100 * np.exp(2e-3j * np.pi * np.arange(len(sent))) + noise).astype("<c8").tofile("heard")
    assert efficiency() == pytest.approx(np.log2(101), rel=0.04)

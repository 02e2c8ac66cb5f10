"""Backends that we did not write: plug-ins, and a separate program."""

import shutil
import sys
from pathlib import Path

import pytest

from edgebed import BadInput, RunFailed, check_radio, load_run
from edgebed_core.wire.transport import make_keys
from support import EXAMPLES, GROUPING, assert_same_tables, command, plugin, sets

FLAT = GROUPING | {"channel.backend": plugin("Flat")}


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
    feedback = done.table("messages/grouping/received/Feedback")
    assert set(feedback.slot - feedback.for_slot) == {2}
    program.kill()
    with pytest.raises(RunFailed, match=r"did not answer open within 0\.5 s"):
        run(remote | {"clock.radio_s": 0.5})


def test_a_separate_program_beyond_this_host_needs_keys(run):
    with pytest.raises(BadInput, match=r"needs channel\.radio_keys"):
        run(GROUPING | {"channel.backend": "remote", "channel.endpoint": "tcp://192.0.2.1:5800"})


def test_a_separate_program_and_its_channel_know_each_other_by_their_keys(run, start):
    remote = GROUPING | {"channel.backend": "remote", "channel.endpoint": "ipc://radio", "slots": 5}
    assert command("keys", *sets(remote)).returncode == 0
    make_keys(Path("other"), ["radio"])
    shutil.copytree("other/channel", "stranger")
    shutil.copy("keys/channel/radio.key", "stranger")
    start(EXAMPLES / "remote_radio.py", "ipc://radio", "keys/radio", program=[sys.executable])
    done = run(remote | {"channel.radio_keys": "keys/channel"})
    assert done.summary["status"] == "complete" and not list(done.path.glob("**/*.key*"))
    for keys in ({}, {"channel.radio_keys": "stranger"}, {"channel.radio_keys": "other/channel"}):
        with pytest.raises(RunFailed, match="did not answer open"):
            run(remote | keys | {"clock.radio_s": 0.3})

"""Real signals to real processes, and a disk that fills."""

import json
import os
import resource
import signal
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from safetensors.numpy import load_file

from edgebed import RunFailed, load_run
from support import BOTH, GROUPING, ROOT, alive, command, plugin, sets, summary_of, until

ENDLESS = GROUPING | {"slots": 10**7}
FOLDER = Path("run")


@pytest.fixture
def running(start):
    def running(settings, **options):
        launcher = start("run", f"--out={FOLDER}", *sets(settings), **options)
        until(lambda: summary_of(FOLDER)["slots"])
        return SimpleNamespace(launcher=launcher, **json.loads((FOLDER / "processes.json").read_text()))

    return running


def assert_left_tidy(job, status):
    until(lambda: not alive(job.pids.values()), 15)
    until(lambda: not Path(job.endpoint.removeprefix("ipc://")).parent.exists(), 5)
    done = load_run(FOLDER)
    assert done.summary["status"] == status
    assert len(done.slots) == 4 * done.summary["slots"] > 0
    assert done.links.slot.nunique() == done.summary["slots"]
    return done


def missing():
    return {each["role"]: each for each in summary_of(FOLDER)["missing"]}


def test_ctrl_c_leaves_a_readable_run_and_no_process(running):
    job = running(ENDLESS, start_new_session=True)
    os.killpg(job.launcher.pid, signal.SIGINT)
    errors = job.launcher.communicate(timeout=30)[1]
    assert job.launcher.returncode == 1 and "interrupted" in errors and "Traceback" not in errors
    assert not alive(job.pids.values())
    assert_left_tidy(job, "interrupted")
    assert (FOLDER / "report.html").exists()


def test_a_killed_launcher_takes_everything_with_it(running):
    job = running(ENDLESS)
    job.launcher.kill()
    assert_left_tidy(job, "interrupted")


def test_a_killed_channel_takes_everything_with_it(running):
    job = running(ENDLESS)
    os.kill(job.pids["channel"], signal.SIGKILL)
    assert "the channel died" in job.launcher.communicate(timeout=30)[1]
    assert_left_tidy(job, "failed")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, "interrupted"), (signal.SIGSTOP, "complete")])
@pytest.mark.slow
def test_the_roles_parent_can_die_or_freeze_too(running, number, status):
    job = running(GROUPING | {"slots": 3000})
    psutil.Process(job.pids["channel"]).parent().send_signal(number)
    job.launcher.communicate(timeout=60)
    assert_left_tidy(job, status)


@pytest.mark.slow
def test_a_frozen_channel_is_given_up_when_its_parent_is_dead(running):
    job = running(ENDLESS)
    channel = psutil.Process(job.pids["channel"])
    channel.suspend()
    channel.parent().kill()
    assert "froze" in job.launcher.communicate(timeout=40)[1]
    assert_left_tidy(job, "failed")


@pytest.mark.slow
def test_roles_that_are_left_alone_tidy_up(running):
    job = running(ENDLESS)
    channel = psutil.Process(job.pids["channel"])
    doomed = [psutil.Process(job.launcher.pid), channel.parent(), channel]
    for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none sees another die
        for process in doomed:
            process.send_signal(number)
    assert_left_tidy(job, "interrupted")


def test_a_frozen_channel_is_given_up(running):
    job = running(ENDLESS | {"clock.reply_s": 2})
    os.kill(job.pids["channel"], signal.SIGSTOP)
    assert "froze" in job.launcher.communicate(timeout=40)[1]
    assert_left_tidy(job, "failed")


def test_the_others_carry_on_without_the_dead_and_the_frozen(running):
    slow = {"slots": 4000, "clock.silence_s": 1.5, "clock.rejoin_s": 0, "offloading.eval_episodes": 100}
    job = running(BOTH | slow | {"offloading.rounds": 2})
    for role, number in (("ue-1", signal.SIGKILL), ("node-2", signal.SIGSTOP), ("controller", signal.SIGKILL)):
        os.kill(job.pids[role], number)
    output = job.launcher.communicate(timeout=120)[0]
    assert job.launcher.returncode == 0 and "ue-1 from slot" in output
    done = assert_left_tidy(job, "degraded")
    assert {role: each["to_slot"] for role, each in missing().items()} == dict.fromkeys(
        ["ue-1", "node-2", "controller"]
    )
    assert done.slots.query("slot == 3999").energy_j.gt(0).tolist() == [True, False, True, True]


def test_a_thawed_role_and_a_restarted_one_rejoin(running, start):
    learners = [f"{ROOT}/tests/keeping.py:Counter", *["no-regret"] * 3]
    job = running(ENDLESS | {"clock.silence_s": 1.5, "grouping.learner": learners})
    until((FOLDER / "checkpoints" / "grouping.safetensors").exists)
    os.kill(job.pids["ue-0"], signal.SIGKILL)
    os.kill(job.pids["ue-1"], signal.SIGSTOP)
    until(lambda: {"ue-0", "ue-1"} <= missing().keys())
    os.kill(job.pids["ue-1"], signal.SIGCONT)
    again = start("ue", "--index=0", f"--connect={job.endpoint}")
    until(
        lambda: all(
            each["to_slot"] and each["to_slot"] + 5 < summary_of(FOLDER)["slots"] for each in missing().values()
        )
    )
    job.launcher.terminate()
    assert again.wait(30) == 0
    assert assert_left_tidy(job, "interrupted").slots.tail(4).energy_j.gt(0).all()
    counted = load_run(FOLDER).table("metrics").query("name == 'Counter.count'").set_index("slot").value
    assert counted.loc[missing()["ue-0"]["to_slot"] + 2] >= 10  # it resumed from a save, and not from 0
    assert command("audit", FOLDER, "--trust").returncode == 0


@pytest.mark.slow
def test_a_restarted_controller_resumes_from_its_checkpoint(start):
    launcher = start("run", "paper-offloading", "--out=run", *sets({"offloading.episodes": 100, "clock.rejoin_s": 60}))
    until((FOLDER / "checkpoint.safetensors").exists)
    job = json.loads((FOLDER / "processes.json").read_text())
    os.kill(job["pids"]["controller"], signal.SIGKILL)
    start("controller", f"--connect={job['endpoint']}")
    assert launcher.wait(120) == 0
    summary = summary_of(FOLDER)
    assert summary["status"] == "degraded" and missing()["controller"]["to_slot"] is not None
    assert summary["offloading"]["uncontrolled_rounds"] == 0
    # A controller that began afresh would have made far fewer than the 2,800 updates of an unbroken run.
    assert load_file(FOLDER / "checkpoint.safetensors")["updates"] >= 2800 - 6 * 30


@pytest.mark.parametrize("learner", ["Slow", "HoldsTheInterpreter"])
def test_a_slow_role_is_not_declared_dead(run, learner):
    slow = {"grouping.learner": plugin(learner), "grouping.options.pause_s": 3, "clock.silence_s": 1}
    assert run(GROUPING | slow, engine="processes").summary["status"] == "complete"


def test_a_role_that_dies_before_the_run_is_named(run):
    with pytest.raises(RunFailed, match="ue-2 died before the run began"):
        run(GROUPING | {"grouping.learner": ["random", "random", plugin("DiesAtOnce")]}, engine="processes")


def test_a_role_that_raises_ends_the_run_with_its_name(run):
    faulty = {"grouping.learner": ["random"] * 3 + [plugin("Scripted")], "grouping.options.action": "1 / 0"}
    with pytest.raises(RunFailed, match="ue-3, slot 7: ZeroDivisionError"):
        run(GROUPING | faulty, engine="processes")
    assert load_run("run-0").summary["slots"] == 7


def test_a_full_disk_is_a_clear_error_and_what_was_written_opens(running):
    job = running(ENDLESS)
    resource.prlimit(job.pids["channel"], resource.RLIMIT_FSIZE, (12_000, 12_000))  # no part of a table fits
    assert "the disk is full" in job.launcher.communicate(timeout=60)[1]
    assert job.launcher.returncode == 1
    assert_left_tidy(job, "failed")

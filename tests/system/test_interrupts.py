"""Ctrl-C where it could tear something or be lost: in mid-message, in mid-count, in a destructor, in a hang."""

import signal
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgebed import Scenario, load_run
from edgebed.engines.channel import run_channel
from edgebed.engines.inline import InlineEngine
from edgebed.engines.roles import play_role
from edgebed.jobs.offloading.rounds import Rounds
from edgebed.runs.claim import claim, reserve
from edgebed.runs.writer import Writer
from edgebed_core.wire.transport import Listener
from support import sets, until

# With one UE and one node, no other message is on its way to make up for a torn one.
SLOTS = {"slots": 200, "network.ues": 1, "network.nodes": 0, "offloading.enabled": False}
ROUNDS = {"grouping.enabled": False, "offloading": {"policy": "local-only", "clients": 1, "eval_episodes": 1}}


class Interrupter:
    """Counts the visits to each line of a function, and presses Ctrl-C at one of them."""

    def __init__(self, function, line=None, visit=None):
        self.code, self.target, self.visits = function.__code__, (line, visit), Counter()

    def __enter__(self):
        # A job in the background inherits a SIGINT that is ignored.
        self.before = sys.gettrace(), signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.settrace(self)

    def __exit__(self, *_):
        sys.settrace(self.before[0])
        signal.signal(signal.SIGINT, self.before[1])

    def __call__(self, frame, event, _):
        if frame.f_code is not self.code:
            return None
        if event == "line":
            self.visits[frame.f_lineno] += 1
            if (frame.f_lineno, self.visits[frame.f_lineno]) == self.target:
                signal.raise_signal(signal.SIGINT)
        return self


def play(scenario, name, interrupter):
    """The channel in this thread and the roles in others, each of which must be told to stop and end well."""
    endpoint = f"ipc://{name}.air"
    with ThreadPoolExecutor(len(scenario.roles)) as threads:
        roles = [threads.submit(play_role, role, endpoint, None, 30) for role in scenario.roles]
        try:
            with reserve(scenario, name, False) as place, interrupter:
                run_channel(scenario, [1], lambda: claim(place), lambda *_: None, endpoint)
        finally:
            for role in roles:
                role.result()


@pytest.mark.parametrize(
    ("function", "settings", "visit"),
    [(Listener.send, SLOTS, 200), (Listener.receive, SLOTS, 200), (Rounds._record, ROUNDS, 1)],
    ids=["send", "receive", "tally"],
)
def test_ctrl_c_tears_nothing(function, settings, visit):
    scenario = Scenario.load(None, settings)
    play(scenario, "whole", counter := Interrupter(function))
    lines = [line for line, visits in counter.visits.items() if visits > visit + 10]
    assert len(lines) > 2
    for line in lines:
        with pytest.raises(KeyboardInterrupt):
            play(scenario, str(line), Interrupter(function, line, visit))
        done = load_run(str(line))
        assert done.summary["status"] == "interrupted"
        assert len(done.slots) == done.summary["slots"]
        assert len(done.rounds) == (done.summary["offloading"] or {"rounds": 0})["rounds"]


def test_ctrl_c_as_the_folder_is_made_leaves_one_that_opens(run):
    with pytest.raises(KeyboardInterrupt), Interrupter(Writer.__init__, Writer.__init__.__code__.co_firstlineno + 2, 1):
        run(SLOTS)
    done = load_run("run-0")
    assert done.summary["status"] == "interrupted" and done.slots.empty


def test_ctrl_c_in_a_destructor_is_not_lost(run, monkeypatch):
    class Litter:
        def __del__(self):
            pass

    def littering(engine, play=InlineEngine.play):
        for _ in play(engine):
            Litter()
            yield

    monkeypatch.setattr(InlineEngine, "play", littering)
    with pytest.raises(KeyboardInterrupt), Interrupter(Litter.__del__, Litter.__del__.__code__.co_firstlineno + 1, 7):
        run(SLOTS)
    assert load_run("run-0").summary["slots"] == 7


@pytest.mark.parametrize("engine", ["inline", "processes"])
def test_one_ctrl_c_ends_a_learner_that_hangs(start, engine):
    Path("stuck.py").write_text(
        "import time\n"
        "class Stuck:\n"
        "    __init__ = learn = lambda *_: None\n"
        "    act = lambda *_: (open('stuck', 'w'), time.sleep(1000))\n"
    )
    launcher = start("run", f"--engine={engine}", "--out=run", *sets(SLOTS | {"grouping.learner": "stuck.py:Stuck"}))
    until(Path("stuck").exists)
    launcher.send_signal(signal.SIGINT)
    assert "interrupted" in launcher.communicate(timeout=60)[1]
    assert load_run("run").summary["status"] == "interrupted"

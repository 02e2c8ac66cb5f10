"""Who is alive: the rules, and a hub that applies them to real sockets."""

from contextlib import closing
from functools import reduce

import pytest

from edgebed_channel.faults import Health
from edgebed_channel.hub import Hub
from edgebed_channel.liveness import Event, State, after
from edgebed_core.scenario.running import Clock
from edgebed_core.wire import codec
from edgebed_core.wire.frames import Call, Hello, Here, Reply
from edgebed_core.wire.peer import echo_route
from edgebed_core.wire.transport import Connection
from support import until


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ("HELLO HEARTBEAT", "JOINING"),
        ("HELLO READY", "ALIVE"),
        ("HELLO SILENT HEARTBEAT", "REJOINING"),
        ("HELLO READY SILENT", "MISSING"),
        ("HELLO READY SILENT HEARTBEAT", "ALIVE"),
        ("HELLO READY NO_REPLY HEARTBEAT", "GIVEN_UP"),
        ("HELLO READY NO_REPLY SILENT HEARTBEAT", "GIVEN_UP"),
        ("HELLO READY NO_REPLY REPLY", "ALIVE"),
        ("HELLO READY DISCONNECTED HELLO HEARTBEAT REPLY", "REJOINING"),
        ("HELLO READY DISCONNECTED HELLO READY", "ALIVE"),
        ("HELLO READY KILL DISCONNECTED HELLO READY", "KILLED"),
    ],
)
def test_the_rules(events, state):
    assert reduce(after, [Event[name] for name in events.split()], State.EXPECTED) is State[state]


class Bench:
    """A hub with one role, which the test plays by hand."""

    def __init__(self, **clock):
        self.health = Health()
        self.hub = Hub("ipc://air", None, ["ue-0"], Clock(**clock), lambda _: "{}", self.health)
        self.join(1)

    def join(self, incarnation):
        self.wire, self.hello = Connection("ipc://air", 10), Hello("ue-0", incarnation, 0)
        self.say(self.hello, Here())

    def say(self, *frames):
        for frame in frames:
            self.wire.send(codec.encode(frame))

    def wait(self, condition):
        until(lambda: self.hub.pump() is None or condition())

    def call(self):
        calls = self.hub.open_calls()
        assert self.hub.call("ue-0", Call(calls.number, "job", 0, False, ()))
        return calls

    def close(self):
        self.wire.close()
        self.hub.close()


def causes(bench):
    return [(each["cause"], each["to_slot"]) for each in bench.health.absences]


def test_a_silent_role_is_missing_until_it_is_heard_again():
    with closing(Bench(silence_s=0.5)) as bench:
        bench.hub.gather(lambda _: False)
        calls = bench.call()
        bench.wait(lambda: not calls.owed)
        assert causes(bench) == [("silent", None)] and not calls.replies
        bench.health.slot = 9
        bench.say(bench.hello)
        bench.wait(lambda: not bench.health.missing)
        assert causes(bench) == [("silent", 9)]


def test_a_role_that_echoes_is_waited_for_but_not_for_ever():
    with closing(Bench(silence_s=1, reply_s=2.5)) as bench:
        bench.hub.gather(lambda _: False)
        bench.wire.echo(echo_route(bench.hello))
        calls = bench.call()
        bench.wait(lambda: not calls.owed)
        assert causes(bench) == [("no reply", None)]
        bench.hub.close_calls(calls)
        bench.say(Reply(calls.number, ()))
        bench.wait(lambda: not bench.health.missing)
        assert bench.health.dropped == {"stale": 1}


def test_a_name_is_taken_over_only_when_its_holder_has_gone():
    with closing(Bench(silence_s=60)) as bench:
        bench.hub.gather(lambda _: False)
        first = bench.wire
        bench.join(2)
        bench.wait(lambda: bench.health.dropped["name in use"])
        assert not bench.health.restarts
        first.close()
        bench.wait(lambda: bench.say(bench.hello) or bench.health.restarts)
        bench.say(Here())
        bench.wait(lambda: not bench.health.missing)
        assert causes(bench) == [("connection lost", 0)]

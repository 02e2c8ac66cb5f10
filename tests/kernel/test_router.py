"""The router, with a kind of message that no job or engine knows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebed_channel.faults import FaultState, Health
from edgebed_channel.journal import Journal, read_message
from edgebed_channel.router import NEVER, Permit, Router
from edgebed_channel.steps import Replies
from edgebed_core.messages import Amounts, Bytes, Message, Scan, objects


class Crate(Message):
    to = "node"
    weight: Amounts
    label: Bytes


def crates(*rows):
    sender, receiver, weight = zip(*rows)
    return Crate(np.array(sender), np.array(receiver), np.array(weight, float), objects(b"%d" % s for s in sender))


def make(**terms):
    health = Health()
    return Router({Crate: Permit("ue", **terms)}, {"ue": 4, "node": 3}, 1, health), health


def step(router, kind, *outbox):
    """Returns what the engine was asked to do, and what the job was told."""
    play = router.step(kind)
    asked = next(play)
    with pytest.raises(StopIteration) as stopped:
        play.send(Replies(list(outbox)))
    return asked, stopped.value.value


def received(router):
    inbox = step(router, "node")[0].inbox
    return inbox[Crate].weight.tolist() if inbox else []


@given(st.permutations(range(4)))
def test_the_order_of_arrival_changes_nothing(order):
    router, _ = make()
    step(router, "ue", *(crates((ue, 0, 10 * ue), (ue, 1, 10 * ue + 1)) for ue in order))
    assert received(router) == [0, 1, 10, 11, 20, 21, 30, 31]


@given(st.lists(st.lists(st.sampled_from([0, 1, 2, 5, NEVER]), min_size=1, max_size=4), min_size=1, max_size=6))
def test_each_row_arrives_once_and_when_it_is_due(delays):
    router, _ = make(due=lambda crate: np.array([d if d == NEVER else router.now + d for d in delays[router.now]]))
    arrived, expected = {}, {}
    for now in range(12):
        router.begin(now)
        if now < len(delays):
            step(router, "ue", crates(*((ue, 0, 10 * now + ue) for ue in range(len(delays[now])))))
            expected |= {10 * now + ue: now + delay for ue, delay in enumerate(delays[now]) if delay != NEVER}
        for weight in received(router):
            assert arrived.setdefault(weight, now) == now
    assert arrived == expected


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (crates((1, 0, -1)), "malformed"),
        (crates((1, 0, np.nan)), "malformed"),
        (crates((1, 3, 1)), "malformed"),
        (crates((1, 0, [1, 2])), "malformed"),
        (crates((1, 0, 99)), "too heavy"),
        (Scan(np.array([1]), np.array([2]), np.array([0]), np.array([1.0])), "unexpected"),
    ],
)
def test_what_breaks_a_rule_is_counted_and_the_rest_goes_on(bad, cause):
    router, health = make(check=lambda crate: {"too heavy": crate.weight > 50})
    _, sent = step(router, "ue", crates((0, 0, 7)), bad)
    assert (received(router), sent.unanswered, dict(health.dropped)) == ([7], [1], {cause: 1})


def test_a_kind_comes_only_from_the_roles_that_may_send_it():
    router, health = make()
    step(router, "node", crates((0, 0, 7)))
    assert (received(router), dict(health.dropped)) == ([], {"unexpected": 1})


@pytest.mark.parametrize("fault", ["cut", "asleep"])
def test_nothing_gets_from_or_to_a_role_that_is_away(fault):
    router, _ = make()
    router.begin(0, FaultState(**{fault: {"ue-1", "node-2"}}))
    step(router, "ue", crates((0, 0, 1), (1, 0, 2), (2, 2, 3)))
    assert received(router) == [1]
    router.begin(1)
    assert received(router) == []


def test_a_ue_that_is_cut_off_still_scans():
    router, _ = make()
    router.begin(0, FaultState(cut={"ue-1"}))
    router.post(Scan(np.array([1]), np.array([1]), np.array([[0]]), np.array([[1.0]])))
    assert Scan in step(router, "ue")[0].inbox


def test_a_restart_loses_what_was_on_its_way_and_is_told_once_the_role_is_awake():
    router, health = make(due=lambda _: 5)
    step(router, "ue", crates((0, 0, 1), (0, 1, 2)))
    health.restarts.append("node-1")
    told = []
    for now in range(1, 5):
        router.begin(now, FaultState(asleep={"node-1"} if now < 3 else set()))
        told.append(step(router, "node")[0].restarted)
    router.begin(5)
    assert told == [[], [], [1], []] and received(router) == [1]


def test_the_journal_holds_what_was_sent_and_what_was_received():
    router, _ = make(due=lambda crate: np.where(crate.weight > 1, NEVER, 1))
    router.journal = Journal("slot")
    step(router, "ue", crates((0, 2, 1), (3, 1, 2)))
    router.begin(1)
    received(router)
    tables = router.journal.take()
    assert read_message(Crate, tables["sent/Crate"]).label.tolist() == [b"0", b"3"]
    row = {"slot": 1, "step": 1, "sender": 0, "receiver": 2, "weight": 1.0, "label": b"0"}
    assert tables["received/Crate"].to_pylist() == [row]
    assert tables["steps"]["kind"].to_pylist() == ["ue", "node"]

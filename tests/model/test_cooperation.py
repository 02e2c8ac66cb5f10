"""Notes between roles, node policies, and the `fair` learner with its prices."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebed import BadInput, RunFailed, Scenario
from edgebed.engines.inline import run_inline
from edgebed_core.link import LinkModel
from edgebed_node.pricing import harm
from support import EXAMPLES, GROUPING, assert_same_tables, plugin

TALKING = GROUPING | {"grouping.learner": plugin("Talks"), "messages.bytes_per_slot": 2}
QUEUED = {"feedback.delay": "capacity", "feedback.capacity_hz": 2e8}


def says(expression):
    return TALKING | {"grouping.options.says": expression}


def heard(done):
    """For each note that a UE got: the slot, and the slot in which it was sent."""
    return done.table("metrics").query("name == 'sent_in'").rename(columns={"value": "sent_in"})


def test_neighbours_are_candidates_and_those_in_range_and_every_note_is_listed(run):
    done = run(says("dict.fromkeys(neighbours, b'ab')") | {"messages.neighbour_range_m": 250, "slots": 3})
    ue_m, traffic = np.array(done.overview["ue_m"]), done.table("traffic")
    near = {(a, b) for a, b in product(range(4), repeat=2) if 0 < np.linalg.norm(ue_m[a] - ue_m[b]) <= 250}
    expected = {(f"ue-{a}", f"ue-{b}") for a, b in near}
    expected |= {(f"ue-{link.ue}", f"node-{link.node}") for link in done.links.itertuples()}
    assert 0 < len(near) < 12 and set(zip(traffic.sender, traffic.receiver)) == expected
    assert done.summary["messages"] == {"count": 3 * len(expected), "bytes": 6 * len(expected)}
    assert traffic.bytes.sum() == 6 * len(expected)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("{neighbours[0]: bytes(3)}", r"ue-0, slot 0: 3 bytes to node-\d are over its allowance, which holds 2"),
        ("{neighbours[0]: bytes(20)} if slot in (9, 18) else {}", "slot 18: 20 bytes .* holds 18"),
        ("{neighbours[0]: bytes(201)} if slot == 140 else {}", "slot 140: 201 bytes .* holds 200"),
        ("{'ue-1': b'x'} if slot == 4 else {}", "ue-0, slot 4: it wrote to ue-1, which is not its neighbour"),
        ("{'node-999': b'x'}", "node-999, which is not its neighbour"),
        ("{'controller': b'x'}", "ue-0, slot 0: it wrote to 'controller'"),
        ("{neighbours[0]: 'text'}", "ue-0, slot 0: .*send must return bytes"),
    ],
)
def test_breaking_the_terms_ends_the_run_with_the_role_the_slot_and_the_cause(run, expression, cause):
    with pytest.raises(RunFailed, match=cause):
        run(says(expression) | {"slots": 150})


def test_an_empty_note_is_not_free_and_there_is_no_allowance_by_default(run):
    with pytest.raises(RunFailed, match=r"bytes_per_slot is 0"):
        run(says("{'node-0': b''}") | {"messages.bytes_per_slot": 0}, engine="processes")


def test_notes_are_delayed_lost_and_stopped_by_faults(run):
    chat = says("{name: bytes([slot]) for name in neighbours if 'ue' in name}") | {"messages.neighbour_range_m": 1e4}
    prompt = heard(run(chat))
    assert set(prompt.slot - prompt.sent_in) == {1} and len(prompt) == 59 * 12
    rough = heard(run(chat | {"messages.delay_slots": 4, "messages.loss": 0.3}))
    assert set(rough.slot - rough.sent_in) == {5} and len(rough) == pytest.approx(0.7 * 55 * 12, rel=0.08)
    faults = [{"kind": "cut-off", "role": "ue-0", "slot": 0}, {"kind": "delay", "role": "ue-1", "slot": 0}]
    faulty = heard(run(chat | {"faults": faults}))
    waits = (faulty.slot - faulty.sent_in).groupby(faulty.role).agg(set).to_dict()
    assert waits == {"ue-1": {4}, "ue-2": {1, 4}, "ue-3": {1, 4}}


def test_a_node_hears_every_link_to_it_and_may_refuse_work(run):
    done = run(GROUPING | {"node.policy": plugin("Picky")})
    logged = done.table("metrics").pivot_table("value", ["slot", "role"], "name").query("links > 0")
    by_node = done.links.groupby(["slot", "node"])
    assert logged.links.tolist() == by_node.size().tolist()
    assert logged.bits.tolist() == pytest.approx((0.3 * by_node.rate_bps.sum()).tolist())
    sent = 0.3 * 1900 * done.links.groupby("ue").rate_bps.sum()
    assert (done.slots.groupby("ue").cycles.sum() / sent).tolist() == pytest.approx([0, 0.5, 1, 1])
    assert done.summary["grouping"]["regret"] is None


def test_a_schedule_decides_who_is_served(run):
    crowded = GROUPING | QUEUED | {"network.nodes": 1, "grouping.learner": "strongest", "feedback.capacity_hz": 1e5}
    shared, strict = (run(crowded | {"node.policy": name}).slots for name in ("shared", plugin("LastUeFirst")))
    assert shared.query("slot == 0").cycles.max() < 5e4 == pytest.approx(shared.query("slot == 0").cycles.sum())
    served = strict.query("slot == 0").cycles.tolist()
    assert sum(served) == pytest.approx(5e4) and served[0] == 0 < served[3]


def test_a_policy_that_cannot_act_or_goes_wrong_is_named(run):
    for policy, cause in (("shared", "capacity"), ("earliest-deadline", "is for tasks")):
        with pytest.raises(BadInput, match=cause):
            run(GROUPING | {"node.policy": policy})
    with pytest.raises(RunFailed, match=r"node-\d, slot 0: .*schedule must return"):
        run(GROUPING | QUEUED | {"node.policy": plugin("LastUeFirst"), "node.options.wrong": True})


def test_the_examples_talk_alike_on_both_engines(run):
    learners = [f"{EXAMPLES}/gossip.py:Gossip", f"{EXAMPLES}/load.py:Listener"]
    settings = GROUPING | QUEUED | {"grouping.learner": learners, "node.policy": f"{EXAMPLES}/load.py:Announcer"}
    settings |= {"messages": {"bytes_per_slot": 1, "neighbour_range_m": 400, "loss": 0.2}, "network.speed_mps": 20}
    inline, processes = (run(settings, engine=engine) for engine in ("inline", "processes"))
    assert_same_tables(inline, processes)
    assert {name.partition("-")[0] for name in inline.table("traffic").sender} == {"ue", "node"}


@given(st.integers(0, 2**32), st.sampled_from(["shannon", "nr"]))
def test_the_price_is_the_weighted_rate_that_the_others_would_lose(seed, name):
    rng, link = np.random.default_rng(seed), LinkModel(name=name, bandwidth_hz=1)
    receiver, power_w = np.sort(rng.integers(3, size=7)), rng.integers(3, size=7) * 1.0
    gain, weight, levels_w = rng.exponential(5, 7), rng.random(7), np.tile([1.0, 2.0], (7, 1))

    def quality(power_w):
        return gain / (np.bincount(receiver, power_w * gain)[receiver] - power_w * gain + 1)

    def others(row, watts):
        changed = np.where(np.arange(7) == row, watts, power_w)
        return np.delete(weight * link.rate_bps(quality(changed) * changed), row).sum()

    expected = [[others(row, 0) - others(row, watts) for watts in levels_w[row]] for row in range(7)]
    assert harm(link, receiver, power_w, quality(power_w), levels_w, weight) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("silence", [{"node.policy": "fifo"}, {"messages.bytes_per_slot": 0}, {"messages.loss": 1}])
def test_without_prices_fair_is_fictitious(run, silence):
    fair = run(GROUPING | silence, "cooperative")
    assert fair.links.equals(run(GROUPING | {"grouping.learner": "fictitious"}).links)


def test_fair_beats_the_oracles_total_and_starves_nobody():
    scenario = Scenario.load("cooperative", {"slots": 600, "network.ues": 30})
    for summary, _ in run_inline(scenario, [7001, 7002], lambda: None, lambda *_: None):
        found = summary["grouping"]
        assert found["oracle_share"] > 1 and found["jain_index"] > found["oracle_jain_index"] + 0.1
        assert found["worst_ue_utility"] > max(0, 2 * found["oracle_worst_ue_utility"])

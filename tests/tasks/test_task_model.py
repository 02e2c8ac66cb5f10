"""The task model against arithmetic, queueing theory and its own books."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from tasks_support import ROUND, SMALL, own

from edgebed import BadInput, RunFailed
from edgebed_node.cpu import Cpu, Held
from edgebed_node.policies import Shared, cpu_shares
from edgebed_ue.tasks.queues import LocalCpu, TaskPart


@pytest.fixture
def told(run):
    """Run the tasks of these rows, `arrival_s,ue[,bits,deadline_s]`, placed as told."""

    def told(rows, places, settings=None):
        header = ["arrival_s", "ue", "bits", "deadline_s"][: len(rows[0])]
        Path("tasks.csv").write_text("\n".join(",".join(map(str, row)) for row in (header, *rows)))
        given = {"tasks.file": "tasks.csv", "tasks.policy": own("Told"), "tasks.options": {"places": places}}
        return run(ROUND | given | (settings or {}), "tang-wong")

    return told


def latencies(done):
    return done.tasks.latency_s.fillna(-1).tolist()


def test_a_local_cpu_is_first_in_first_out_and_drops_at_the_deadline(told):
    done = told([(0.25, 0)] * 4 + [(2, 0)], ["local"], {"slots": 50})
    assert latencies(done) == approx([1, 2, 3, -1, 2.75])
    assert done.tasks.local_cycles.tolist() == approx([1e9, 1e9, 1e9, 5e8, 1e9])
    assert done.tasks.energy_j.tolist() == approx([1, 1, 1, 0.5, 1])
    figures = done.summary["tasks"]
    assert (figures["miss_ratio"], figures["mean_latency_s"]) == approx((0.2, 8.75 / 4))
    assert (figures["penalised_latency_s"], figures["energy_j"]) == approx(((8.75 + 3.5) / 5, 4.5))


def test_a_task_that_ends_on_its_deadline_is_done_and_one_that_outlasts_the_run_is_unfinished(told):
    done = told([(0.3, 0, 1e6, 1), (3, 0, 1e6, 2), (3.5, 1, 1e6, 1)], ["local"])
    assert done.tasks.outcome.tolist() == ["done", "done", "unfinished"]
    assert done.summary["tasks"]["miss_ratio"] == 0


def test_a_link_changes_its_node_only_between_slots(told):
    rows = [(0, 0, 1.5e6), (0, 0, 2e5)]
    assert latencies(told(rows, [0])) == approx([0.3, 0.32])
    other = told(rows, [0, 1])
    assert latencies(other) == approx([0.3, 0.24])
    assert other.tasks.energy_j.tolist() == approx([0.1 * 0.15, 0.1 * 0.02])
    assert other.tasks.loc[1, ["radio_wait_s", "upload_s", "cpu_wait_s", "compute_s"]].tolist() == approx(
        [0.2, 0.02, 0, 0.02]
    )


def test_the_air_is_on_for_part_of_a_slot_and_two_links_share_the_power(told):
    done = told([(0, 0), (0, 0)], [0, 1], {"grouping.transmit_s": 0.04, "grouping.group_size": 2})
    assert latencies(done) == approx([0.32, 0.32])
    assert done.tasks.energy_j.tolist() == approx([0.005, 0.005])
    assert set(done.links.query("slot > 2").power_w) == {0}


def test_a_task_in_shares_is_done_when_its_last_part_is(told):
    done = told([(0, 0), (2, 0)], [{"local": 0.1, "0": 0.9}, {"local": 0.5, "1": 0.5}])
    assert latencies(done) == approx([0.18, 0.5])
    assert done.tasks.place.tolist() == ["local+node-0", "local+node-1"]


@pytest.mark.parametrize(
    ("policy", "expected_s"), [("fifo", [1.1, 2.1]), ("shared", [2.05, 2.1]), ("earliest-deadline", [2.1, 1.15])]
)
def test_the_schedulers(told, policy, expected_s):
    done = told([(0, 0, 1e6, 3), (0.05, 1, 1e6, 2.5)], [0], {"node.policy": policy, "tasks.node_cpu_hz": 1e9})
    assert (done.tasks.arrival_s + done.tasks.latency_s).tolist() == approx(expected_s)


def test_a_node_plug_in_hears_admits_and_schedules(told):
    done = told([(0, 0), (0, 0), (0, 1)], [0], {"node.policy": own("Picky"), "tasks.node_cpu_hz": 1e9})
    assert latencies(done) == approx([2.1, 1.2, -1])
    assert done.table("metrics").value.sum() == approx(3e6)


def test_tasks_on_the_group_flow_as_a_stream_does(run):
    busy = SMALL | {"tasks.policy": "group", "tasks.rate_per_s": 400, "tasks.deadline_s": 100, "tasks.max_open": 50}
    tasks, stream = run(busy, "tasks"), run(busy | {"tasks.enabled": False}, "tasks")
    assert tasks.links.equals(stream.links)
    assert tasks.tasks.sent_bits.sum() == approx(stream.links.rate_bps.sum() * 0.05)


@pytest.mark.parametrize(
    ("fault", "expected_s"),
    [
        ({"kind": "kill", "role": "node-0", "slot": 5, "slots": 2}, -1),  # while it computes
        ({"kind": "restart", "role": "node-0", "slot": 1}, -1),  # with half of the upload
        ({"kind": "kill", "role": "ue-0", "slot": 5, "slots": 2}, -1),
        ({"kind": "kill", "role": "ue-0", "slot": 0, "slots": 2}, -1),
        ({"kind": "kill", "role": "ue-0", "slot": 22}, 2.2),  # just after the result
        ({"kind": "cut-off", "role": "ue-0", "slot": 21, "slots": 1}, -1),  # as the result returns
        ({"kind": "cut-off", "role": "node-0", "slot": 1, "slots": 3}, 2.5),
        ({"kind": "freeze", "role": "ue-0", "slot": 1, "slots": 3}, 2.5),
        ({"kind": "freeze", "role": "node-0", "slot": 5, "slots": 4}, 2.6),
        ({"kind": "delay", "role": "node-0", "slot": 0, "delay_slots": 3}, 2.5),
        ({"kind": "delay", "role": "node-0", "slot": 0, "delay_slots": 14}, -1),
    ],
)
def test_faults_delay_a_task_or_lose_it(told, fault, expected_s):
    done = told([(0, 0, 2e6)], [0], {"tasks.node_cpu_hz": 1e9, "faults": [fault]})
    assert latencies(done) == approx([expected_s])
    assert done.summary["tasks"]["miss_ratio"] == (expected_s < 0)


def test_a_link_that_was_not_measured_delivers_nothing_and_a_late_radio_is_refused(told):
    done = told([(0, 0, 2e6)], [0], {"channel.backend": own("Deaf"), "tasks.baselines": ["random"]})
    figures = done.summary["tasks"]
    assert latencies(done) == approx([0.5]) and figures["unmeasured_share"] == approx(1 / 3)
    assert figures["baselines"] == {} and "same channel" in figures["baselines_note"]
    with pytest.raises(BadInput, match="may report them later"):
        told([(0, 0)], [0], {"channel.backend": own("Late")})


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        (7, "not one of its candidates"),
        ("cloud", "must return"),
        (True, "must return"),
        ({"local": 0.5}, "add up to 1"),
    ],
)
def test_an_illegal_place_is_named(told, place, cause):
    with pytest.raises(RunFailed, match=f"ue-1, slot 3: illegal place.*{cause}"):
        told([(0.3, 1)], [place])


def poisson_s(rate_per_s, count):
    return np.random.default_rng(1).exponential(1 / rate_per_s, count).cumsum().tolist()


def test_one_cpu_is_m_d_1():
    cpu, load = LocalCpu(1.0), 0.5
    cpu.parts.extend(TaskPart(0, "local", 1, 1, arrival_s, np.inf, 1) for arrival_s in poisson_s(load, 100_000))
    latency_s = [finished_s - part.ready_s for part, _, finished_s in cpu.run(0, 1e9)]
    assert np.mean(latency_s) == approx(1 + load / (2 * (1 - load)), rel=0.02)


def test_a_shared_node_has_the_mean_of_processor_sharing():
    load, policy = 0.4, Shared(None, None)
    cpu = Cpu(1.0, lambda work: True, lambda queue: cpu_shares(policy, queue))
    arrivals = [Held(ue, 0, 1, 1, arrival_s, np.inf, 1) for ue, arrival_s in enumerate(poisson_s(load, 50_000))]
    latency_s = [ended.time_s - ended.held.arrived_s for ended in cpu.run(0, 1e9, arrivals)]
    assert np.mean(latency_s) == approx(1 / (1 - load), rel=0.02)


def test_arrivals_are_poisson_with_the_sizes_asked_for_whatever_the_policy(run):
    settings = SMALL | {"slots": 250, "tasks.rate_per_s": [0, 80], "tasks.max_open": 2}
    one, other = (run(settings | {"tasks.policy": name}, "tasks").tasks for name in ("local-only", "random"))
    given = ["task", "ue", "arrival_s", "bits", "cycles", "deadline_s"]
    assert one[given].equals(other[given]) and set(one.ue) == {1, 3}
    counts = one.groupby(["ue", "arrival_s"]).size()
    assert len(one) == approx(2000, rel=0.07) and (counts**2).sum() / 500 == approx(4 + 16, rel=0.15)
    assert one.bits.between(0.5e6, 3e6).all() and one.bits.mean() == approx(1.75e6, rel=0.04)
    assert set((one.cycles / one.bits).round()) == {200, 600, 1000}


@pytest.mark.parametrize("seed", range(4))
def test_every_task_has_an_outcome_and_bits_and_cycles_add_up(run, seed):
    faults = [{"kind": "kill", "role": "node-1", "slot": 50, "slots": 9}, {"kind": "drop", "role": "ue-2", "slot": 9}]
    moving = {"network.speed_mps": 50, "network.mean_present_slots": 80, "network.mean_absent_slots": 5}
    settings = {"seed": seed, "slots": 200, "tasks.policy": own("Anywhere"), "grouping.transmit_s": 0.03}
    done = run(SMALL | settings | (moving | {"faults": faults} if seed % 2 else {}), "tasks")
    tasks, figures, nodes = done.table("tasks"), done.summary["tasks"], done.nodes
    assert tasks.task.tolist() == list(range(figures["tasks"]))
    assert tasks.outcome.value_counts().to_dict() == {name: figures[name] for name in ("done", "missed", "unfinished")}
    assert (tasks.query("outcome == 'unfinished'").eval("arrival_s + deadline_s") > 10).all()

    finished = tasks.query("outcome == 'done'")
    assert (finished.latency_s <= finished.deadline_s).all() and tasks.latency_s.count() == len(finished)
    assert np.allclose(finished.local_cycles + finished.node_cycles, finished.cycles)
    assert np.allclose(finished.sent_bits / finished.bits, finished.node_cycles / finished.cycles)
    assert np.allclose(finished.eval("radio_wait_s + upload_s + cpu_wait_s + compute_s"), finished.latency_s)
    assert (tasks.local_cycles + tasks.node_cycles <= tasks.cycles * (1 + 1e-9)).all()
    assert tasks.sent_bits.sum() <= done.links.rate_bps.sum() * 0.03
    assert figures["p95_latency_s"] == approx(finished.latency_s.quantile(0.95))

    books = nodes.groupby("node").sum().eval("received_cycles - computed_cycles - dropped_cycles")
    assert np.allclose(books, nodes.query("slot == 199").queued_cycles, atol=1)
    assert (nodes.computed_cycles <= np.take([20e9, 4e9, 10e9], nodes.node % 3) * 0.05 + 100).all()

    # What each policy was told agrees with the record, which the channel keeps apart from it.
    told = done.table("metrics").groupby(["role", "name"]).value.apply(np.array)
    for ue, own_tasks in tasks.groupby("ue") if seed % 2 == 0 else ():
        recorded = own_tasks.iloc[told[f"ue-{ue}", "number"].astype(int)]
        assert np.allclose(told[f"ue-{ue}", "latency_s"], recorded.latency_s.fillna(-1))
        assert np.allclose(told[f"ue-{ue}", "energy_j"], recorded.energy_j)


def test_overload_ends_in_misses_however_far_the_deadline(run):
    flood = {"tasks.rate_per_s": 500, "tasks.deadline_s": 1e9, "tasks.max_open": 20, "tasks.policy": "random"}
    figures = run(SMALL | flood, "tasks").summary["tasks"]
    assert figures["unfinished"] <= 4 * 20 and figures["miss_ratio"] > 0.9
    assert figures["places"]["nowhere"] == figures["missed"] / figures["tasks"]


def test_with_no_tasks_the_figures_are_null_with_the_reason(run):
    figures = run(SMALL | {"slots": 5, "tasks.rate_per_s": 0, "tasks.baselines": ["random"]}, "tasks").summary["tasks"]
    assert (figures["miss_ratio"], figures["mean_latency_s"], figures["p95_latency_s"]) == (None, None, None)
    assert figures["miss_ratio_note"] and figures["latency_note"]

"""Information and the measurements of equilibrium, in each world that a run can have. Nothing is replayed here."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from edgebed import BadInput, audit_run, load_run
from edgebed.audit.format_1 import migrate_journal
from edgebed_core.grouping.messages import Feedback
from support import EXAMPLES, GROUPING, ROOT

# Without trust, a plug-in's run is checked and measured, and not replayed.
SMALL = GROUPING | {"slots": 30, "grouping.learner": f"{EXAMPLES}/learner.py:Greedy"}
NODE_DIES = [{"kind": "kill", "role": "node-1", "slot": 9, "slots": 9}, {"kind": "drop", "role": "ue-1", "slot": 3}]
WORLDS = {
    "paper": {},
    "nr": {"channel.link": "nr", "channel.bands": 2},
    "fixed": {"channel.link": "fixed", "channel.fixed_bps": 1e5},
    "reuse": {"channel.reuse": 2},
    "no pilots": {"feedback.pilots": False, "grouping.awake": 0.5},
    "coarse": {"feedback.noise_db": 3, "feedback.step_db": 2},
    "late": {"feedback.delay": "exponential", "feedback.loss": 0.2, "network.speed_mps": 30, "faults": NODE_DIES},
    "capacity": {"feedback.delay": "capacity", "feedback.capacity_hz": 1e8, "faults": NODE_DIES},
}


def claims(run):
    return audit_run(run)["claims"]


def forge(run, table, column, change):
    """Replace a column's values, as `[row, ...]`."""
    folder = run.path / f"{table}.parquet"
    whole = pq.read_table(folder)
    values = pa.array(change(np.array(whole[column].to_pylist())).tolist(), whole[column].type)
    for part in folder.iterdir():
        part.unlink()
    pq.write_table(whole.set_column(whole.column_names.index(column), column, values), folder / "0.parquet")


def swapped(values):
    """Between the first two UEs, in the first slot."""
    return np.concatenate([values[1::-1], values[2:]])


@pytest.mark.parametrize("world", WORLDS)
def test_honest_messages_pass_and_another_ues_quality_fails(run, world):
    done = run(SMALL | WORLDS[world])
    assert claims(done)["information"]["verdict"] == "pass"
    forge(done, "messages/grouping/received/Feedback", "quality", swapped)
    found = claims(done)["information"]
    assert found["verdict"] == "fail" and "Feedback" in found["evidence"][0] and "quality" in found["evidence"][0]


@pytest.mark.parametrize(
    ("kind", "field", "change"),
    [
        ("Feedback", "cycles", swapped),
        ("Feedback", "level", lambda level: np.roll(level, 1, 1)),
        ("Feedback", "for_slot", lambda slot: slot + 1),
        ("Scan", "mean_gain", swapped),
        ("Scan", "node", lambda node: np.where(node == node[0, 0], -1, node)),
        ("Arrival", "bits", lambda bits: bits * 1.001),
        ("Arrival", "quality", swapped),
    ],
)
def test_each_field_is_held_against_the_record(run, kind, field, change):
    done = run(SMALL)
    forge(done, f"messages/grouping/received/{kind}", field, change)
    found = claims(done)["information"]
    assert found["verdict"] == "fail" and f"got {kind} in slot" in found["evidence"][0]
    assert f"whose {field} is" in found["evidence"][0]


def test_each_kind_of_message_of_tasks_is_held_against_the_record(run):
    settings = {"slots": 30, "network.ues": 4, "network.nodes": 5, "tasks.rate_per_s": 8, "tasks.baselines": []}
    settings |= {"tasks.policy": ["random", "group"], "node.policy": f"{EXAMPLES}/load.py:Announcer"}
    done = run(settings | {"messages.bytes_per_slot": 1, "faults": NODE_DIES}, "tasks")
    assert claims(done)["information"]["verdict"] == "pass"
    forged = {"NewTask": "bits", "Carried": "bits", "Sounded": "quality", "Upload": "due_s", "Returned": "cycles"}
    for kind, field in forged.items():
        forge(done, f"messages/tasks/received/{kind}", field, lambda values: values * 1.01)
    faults = [line.split() for line in claims(done)["information"]["evidence"] if "not its own" in line]
    assert {words[2]: words[7] for words in faults} == forged


def test_a_note_that_nobody_sent_fails(run):
    talking = {"messages.bytes_per_slot": 1, "node.policy": f"{EXAMPLES}/load.py:Announcer"}
    done = run(SMALL | talking)
    assert claims(done)["information"]["verdict"] == "pass"
    forge(done, "traffic", "bytes", lambda size: size - 1)
    forge(done, "messages/grouping/received/NodeToUe", "data", lambda data: np.full(len(data), b"psst"))
    unsent, unlisted, *_ = claims(done)["information"]["evidence"]
    assert "had not sent" in unsent and "traffic.parquet lacks" in unlisted


def test_an_earlier_run_of_the_same_seed_is_no_fair_input(run):
    earlier = {"grouping.options.data": str(run(SMALL).path / "links.parquet")}
    assert "true gains" in claims(run(SMALL | earlier))["information"]["evidence"][0]
    assert claims(run(SMALL | earlier | {"seed": 2}))["information"]["verdict"] == "pass"


def test_it_lists_what_was_told_of_the_whole_network_and_counts_bytes(run):
    found = claims(run(SMALL))["information"]
    assert found["whole_network"] == {"ue": ["inertia = 0.25 follows the number of UEs"], "node": []}
    assert "guess" in found["not_checked"][0]
    assert found["bytes_a_slot"]["ue"]["Feedback"] == pytest.approx((8 + 5 + 5 * 8 + 8) * 29 / 30)
    assert found["bytes_a_slot"]["central solver"]["gains"] == 4 * 5 * 8
    found = claims(run(SMALL | {"grouping.inertia": 0.3, "seed": 2**60 + 12345}))["information"]
    assert found["whole_network"]["ue"] == found["not_checked"] == []


def test_damaged_messages_are_refused(run):
    done = run(SMALL)
    forge(done, "messages/grouping/received/Feedback", "step", lambda step: step + 1000)
    with pytest.raises(BadInput, match="damaged"):
        audit_run(done)


@pytest.mark.parametrize(
    ("world", "left_out"),
    [
        ("nr", {"potential"}),
        ("fixed", {"potential"}),
        ("coarse", set()),
        ("no pilots", set()),
        ("reuse", {"deviation_gain", "regret", "potential", "small_game"}),
        ("capacity", {"deviation_gain", "regret", "potential", "small_game"}),
    ],
)
def test_a_figure_that_would_be_untrue_is_left_out_with_the_reason(run, world, left_out):
    found = claims(run(SMALL | WORLDS[world] | {"network.ues": 2, "network.nodes": 3}))["equilibrium"]
    assert {name for name, figure in found.items() if figure is None and f"{name}_note" in found} == left_out


@pytest.mark.parametrize("world", ["paper", "nr", "coarse", "no pilots"])
def test_the_gain_from_deviating_is_what_the_best_fixed_strategy_really_earns(run, world):
    """UE 0 has two strategies, and is run with each. The others hold still."""
    Path("fixed.py").write_text(
        "class Fixed:\n"
        "    def __init__(self, game, rng): self.at = game.options['at'] if game.name == 'ue-0' else 0\n"
        "    def act(self, slot, candidates): return {list(candidates)[self.at]: 1}\n"
        "    def learn(self, feedback): pass\n"
    )
    tiny = {"grouping.candidates": 2, "grouping.group_size": 1, "grouping.power_levels": 1, "network.nodes": 2}
    settings = SMALL | WORLDS[world] | tiny | {"grouping.learner": "fixed.py:Fixed", "channel.bands": 1}
    runs = [run(settings | {"grouping.options.at": at}) for at in (0, 1)]
    earned = np.array([each.slots.query("ue == 0 and slot >= 24").utility.mean() for each in runs])
    gains = [claims(each)["equilibrium"]["deviation_gain"][0] for each in runs]
    assert gains == pytest.approx(earned.max() - earned, abs=1e-6) and max(gains) > 1


def test_a_small_game_is_counted_and_a_learner_is_near_an_equilibrium(run):
    small = GROUPING | {"network.ues": 3, "network.nodes": 3, "slots": 400}
    learned, random = (
        claims(run(small | {"grouping.learner": name}))["equilibrium"] for name in ("fictitious", "random")
    )
    assert learned["small_game"]["profiles"] == 18**3
    assert learned["small_game"]["equilibria"] >= 1 and learned["small_game"]["price_of_anarchy"] >= 1
    assert max(learned["deviation_gain"]) < 0.2 * min(random["deviation_gain"])
    assert learned["potential"][-1] > random["potential"][-1]


def test_format_1_rates_become_qualities_and_are_checked():
    shutil.unpack_archive(ROOT / "tests/system/released/format-1-dqn.zip", "old")
    old = load_run("old")
    feedback, table = migrate_journal(old).received[Feedback].message, old.table("messages/feedback")
    grouping = old.scenario.grouping
    sent_w = np.where(feedback.level, feedback.level * 0.1 / grouping.power_levels, grouping.pilot_power_w)
    rate_bps = old.scenario.channel.bandwidth_hz * np.log2(1 + feedback.quality * sent_w)
    assert rate_bps[:, :, 0] == pytest.approx(np.stack(table.rate_bps))
    assert audit_run(old)["verdict"] == "pass"

    forge(old, "messages/feedback", "rate_bps", lambda rate: rate * 1.01)
    found = claims(old)
    assert found["information"]["verdict"] == "fail" and found["locality"]["verdict"] != "fail"

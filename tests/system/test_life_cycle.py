import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file, save_file

import edgebed
from edgebed.compose import compose_file
from edgebed.runs.settle import settle
from support import GROUPING, assert_same_tables


def keeping(name):
    return f"{Path(__file__).parents[1] / 'keeping.py'}:{name}"


SMALL = GROUPING | {"slots": 25, "network.ues": 3, "network.nodes": 5, "grouping.learner": keeping("Counter")}
RESTART = {"faults": [{"kind": "restart", "role": "ue-1", "slot": 14}]}


def play(out, settings, engine="inline"):
    return edgebed.run(None, SMALL | settings, engine=engine, out=out, report=False)


def logged(done, name, role):
    table = done.table("metrics")
    return table[(table.name == name) & (table.role == role)].value.tolist()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return play(tmp_path_factory.mktemp("trained"), {"node.policy": keeping("Doorman")})


def frozen(done, section="grouping"):
    return {f"{section}.checkpoint": str(done.path), f"{section}.training": False, "seed": 7}


def test_each_role_is_saved_at_the_end(trained):
    assert trained.states("grouping") == {f"ue-{ue}": {"count": 25, "owner": ue} for ue in range(3)}
    assert trained.states("node")["node-5"] == {"count": 25, "owner": 5}
    assert trained.summary["checkpoints"]["grouping"]["saved"] == 3


def test_more_ues_take_the_states_in_turn_and_stay_frozen(trained):
    done = play("out", frozen(trained) | RESTART | {"network.ues": 5})
    assert [logged(done, "owner", f"ue-{ue}") for ue in range(5)] == [[ue % 3] * 25 for ue in range(5)]
    assert logged(done, "Counter.count", "ue-1") == [25] * 25
    assert done.summary["checkpoints"]["grouping"]["changed_while_frozen"] == []
    assert {path.name for path in (done.path / "inputs").iterdir()} == {"keeping.py", "grouping.safetensors"}


def test_training_goes_on_from_a_checkpoint_even_if_a_ue_starts_late(trained):
    late = {"faults": [{"kind": "freeze", "role": "ue-0", "slot": 0, "slots": 5}]}
    done = play("out", late | {"grouping.checkpoint": str(trained.path / "checkpoints")})
    assert [state["count"] for state in done.states("grouping").values()] == [45, 50, 50]


@pytest.mark.parametrize(("every", "kept"), [(None, 10), (4, 12), (99, 0)])
def test_a_restarted_ue_resumes_from_its_last_save(every, kept):
    done = play("out", RESTART | {"grouping.save_slots": every})
    assert logged(done, "Counter.count", "ue-1") == [*range(14), *range(kept, kept + 11)]


def test_a_batched_learner_has_the_same_life_cycle():
    learner = {"grouping.learner": keeping("Batched")}
    done = play("frozen", learner | frozen(play("trained", learner | RESTART)))
    assert [logged(done, "count", f"ue-{ue}")[-1] for ue in range(3)] == [25, 21, 25]


def test_in_a_mixed_run_a_ue_gets_a_state_of_its_own_class():
    counter, other = keeping("Counter"), keeping("Other")
    trained = play("trained", {"grouping.learner": [counter, other, "random"]})
    done = play("frozen", frozen(trained) | {"grouping.learner": [other, "fictitious", counter]})
    assert [logged(done, "owner", f"ue-{ue}")[:1] for ue in range(3)] == [[1], [], [0]]


def test_tasks_groups_and_nodes_resume_alike_on_both_engines_and_in_the_audit():
    settings = {"tasks": {"enabled": True, "policy": keeping("Placer"), "baselines": []}, "network.nodes": 2}
    settings |= {"node.policy": keeping("Doorman")}
    trained = play("trained", settings)
    settings |= {f"{section}.checkpoint": str(trained.path) for section in ("grouping", "tasks", "node")}
    settings["faults"] = [*RESTART["faults"], {"kind": "kill", "role": "node-0", "slot": 12, "slots": 3}]
    inline, processes = play("inline", settings), play("processes", settings, "processes")
    assert_same_tables(inline, processes)
    assert logged(inline, "Placer.count", "ue-2")[0] == trained.states("tasks")["ue-2"]["count"] > 0
    assert logged(inline, "Doorman.count", "node-0") == [*range(25, 37), *range(35, 45)]
    files = {path: path.read_bytes() for path in processes.path.glob("checkpoints/*")}
    assert [(inline.path / "checkpoints" / path.name).read_bytes() for path in files] == [*files.values()]

    rows = len(processes.table("metrics"))
    claims = edgebed.audit_run(processes.path, trust=True)["claims"]
    assert [claims[name]["verdict"] for name in ("locality", "information")] == ["pass", "pass"]
    assert len(processes.table("metrics")) == rows and all(path.read_bytes() == files[path] for path in files)


def test_a_learner_that_ignores_training_is_named(caplog):
    learner = {"grouping.learner": keeping("Restless")}
    done = play("frozen", learner | frozen(play("trained", learner)))
    assert done.summary["checkpoints"]["grouping"]["changed_while_frozen"] == ["count"]
    assert "Restless changed its count" in caplog.text


def test_a_sweep_evaluates_a_checkpoint_beside_a_built_in_learner(trained):
    settings, vary = SMALL | frozen(trained), {"grouping.learner": [keeping("Counter"), "fictitious"]}
    table = edgebed.sweep(None, vary, overrides=settings, seeds=2, out="sweep", workers=1, plots=False)
    assert table.error.isna().all() and table["metrics.Counter.count"].tolist()[:2] == [25, 25]
    assert table["grouping.sum_utility"][0] == play("one", frozen(trained)).summary["grouping"]["sum_utility"]


def test_under_compose_only_the_channel_has_the_checkpoint(trained):
    scenario = settle(edgebed.Scenario.load(None, SMALL | frozen(trained)))
    services = yaml.safe_load(compose_file(scenario, None))["services"]
    assert [name for name, service in services.items() if "safetensors" in str(service)] == ["channel"]


def rewritten(trained, **about):
    arrays = load_file(trained.path / "checkpoints/grouping.safetensors")
    text = json.dumps(json.loads(arrays["edgebed"].tobytes()) | about)
    save_file(arrays | {"edgebed": np.frombuffer(text.encode(), np.uint8)}, "edited.safetensors")
    return "edited.safetensors"


def test_what_does_not_fit_is_refused_at_the_start(trained):
    table = {"grouping.learner": keeping("Table")}
    table |= frozen(play("table", table))
    Path("junk.pt").write_bytes(b"\x80\x04 a pickle")
    Path("empty").mkdir()
    for settings, cause in [
        (table | {"grouping.candidates": 3}, "trained with grouping.candidates = 5, not 3"),
        (table | {"grouping.options": {"width": 2}}, "does not fit Table.*another width"),
        (table | {"grouping.learner": keeping("Other")}, "holds the states of Table"),
        (table | {"grouping.learner": [keeping("Table"), keeping("Other")]}, "none for Other"),
        ({"grouping.checkpoint": str(trained.path), "grouping.learner": "no-regret"}, "grouping.learner is no-regret"),
        ({"grouping.training": False, "grouping.learner": "fictitious"}, "learns afresh"),
        ({"tasks": {"enabled": True, "policy": "dqn", "training": False}}, "untrained"),
        ({"grouping.checkpoint": str(trained.path / "checkpoints/node.safetensors")}, r"of \[node\]"),
        ({"grouping.checkpoint": "junk.pt"}, "not an edgebed checkpoint"),
        ({"grouping.checkpoint": "empty"}, "there is no"),
        ({"grouping.checkpoint": rewritten(trained, format=2)}, "upgrade edgebed"),
    ]:
        with pytest.raises(edgebed.BadInput, match=cause):
            play("refused", settings)
    assert not Path("refused").exists()


def test_a_state_that_does_not_depend_on_the_candidates_fits_any_number():
    learner = {"grouping.learner": keeping("Growing")}
    done = play("frozen", learner | frozen(play("trained", learner)) | {"grouping.candidates": 3})
    assert done.summary["checkpoints"]["grouping"]["restored"] == 3


def test_a_state_that_is_not_numbers_is_named():
    with pytest.raises(edgebed.RunFailed, match=r"ue-0, slot 9.*mood is 'fine'"):
        play("out", {"grouping.learner": keeping("Wordy")})

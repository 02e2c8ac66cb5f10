import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebed import BadInput, Scenario
from edgebed_core.scenario.whole import BUILT_IN
from support import GROUPING, command


@pytest.mark.parametrize("name", [path.stem for path in BUILT_IN.glob("*.toml")])
def test_a_printed_scenario_reads_back(name):
    Path("printed.toml").write_text(Scenario.load(name).to_toml())
    assert Scenario.load("printed.toml").model_dump() == Scenario.load(name).model_dump()


@given(st.dictionaries(st.text(), st.text() | st.floats(allow_nan=False) | st.lists(st.integers(-9, 9)), max_size=3))
def test_any_option_survives_printing(options):
    assert tomllib.loads(Scenario(grouping={"options": options}).to_toml())["grouping"]["options"] == options


def test_spelling_does_not_matter():
    typed = '\ufeffSEED = 3\r\n\r\n[Network]\r\nUEs = "4"\r\nArea-M = 1e2\r\n[CHANNEL]\r\nFading = "Rician"\r\n'
    Path("typed.toml").write_text(typed + '[grouping]\r\nlearner = "No_Regret"\r\n', newline="")
    clean = Scenario(seed=3, network={"ues": 4, "area_m": 100}, channel={"fading": "rician"})
    assert Scenario.load("typed.toml").model_dump() == clean.model_dump()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ues": 3}, "did you mean network.ues"),
        ({"grouping.learner": "fictitous"}, "did you mean fictitious"),
        ({"channel.correlation": 1.5}, "channel.correlation.*1.5"),
        ({"slots": True}, "not true or false"),
        ({"network.area_m": float("nan")}, "network.area_m"),
        ({"grouping.group_size": 5}, "power_levels is 4"),
        ({"offloading.clients": 16}, "only 15 UEs"),
        ({"network.ues": 10**9}, "2000"),
        ({"network.nodes": 1500}, "the limit is 1000; use --engine inline"),
        ({"grouping.learner": "full-csi"}, "privileged.*--engine inline"),
        ({"grouping.learner": "nowhere.py:X"}, "nowhere.py does not exist"),
        ({"faults": [{"kind": "kill", "role": "node-99", "slot": 1}]}, "no role 'node-99'"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_made(run, settings, cause):
    with pytest.raises(BadInput, match=cause):
        run(settings, engine="processes")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "channel.fadng=none"], "unknown key channel.fadng; did you mean channel.fading?"),
        (["--set", "grouping.group_size=6"], "more than the 5 candidates"),
        (["--set", "slots"], "KEY=VALUE"),
        (["paper-groupin"], "did you mean paper-grouping?"),
    ],
)
def test_the_command_exits_2_with_one_line(arguments, cause):
    done = command("run", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_paths_start_at_the_scenario_and_the_run_keeps_its_inputs(run):
    Path("study").mkdir()
    Path("study/sites.csv").write_text("x,y\n0,0\n100,50\n200,300\n")
    Path("study/own.toml").write_text('slots = 20\n[network]\nnode_file = "sites.csv"\n[offloading]\nenabled = false')
    first = run(scenario="study/own.toml")
    Path("study/sites.csv").unlink()
    assert first.summary["nodes"] == 3
    assert run(scenario=first.path / "scenario.toml").links.equals(first.links)


def test_a_scenario_object_runs_like_its_settings(run):
    assert run(scenario=Scenario.load(None, GROUPING)).slots.equals(run(GROUPING).slots)

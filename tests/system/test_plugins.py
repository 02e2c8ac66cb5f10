"""A plug-in's code and files: they are found, they travel with the run, and each run starts them afresh."""

import importlib
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import edgebed
from edgebed import BadInput, Scenario
from edgebed.sweeps import fingerprint
from edgebed_core.plugins import fresh_plugins, load_plugin
from support import BOTH, GROUPING

TINY = GROUPING | {"slots": 8, "network.ues": 2, "network.nodes": 2, "grouping.group_size": 1}
LEARNER = """
{top}
class Learner:
    def __init__(self, game, rng):
        self.options = game.options
    def act(self, slot, candidates):
        {first}
        return {{min(candidates): {level}}}
    def learn(self, feedback):
        pass
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def learner(name, level, top="", first="pass"):
    write(name, LEARNER.format(top=top, level=level, first=first))
    return f"{name}:Learner"


def levels(run):
    """The power levels that each UE used."""
    used = run.links.query("power_w > 0")
    return [sorted({round(power_w / 0.025) for power_w in rows.power_w}) for _, rows in used.groupby("ue")]


def sweep(settings, out="sweep", seeds=1, **options):
    table = edgebed.sweep(None, overrides=TINY | settings, out=out, seeds=seeds, workers=1, plots=False, **options)
    assert not table.error.any()
    return table["grouping.sum_utility"].tolist()


@pytest.mark.parametrize("engine", ["inline", "processes"])
def test_the_folder_keeps_all_the_code_and_files_that_ran(run, engine):
    write("code/helper.py", "from tools.deep import ONE")
    write("code/tools/__init__.py", "")
    write("code/tools/deep.py", "from .deeper import ONE")
    write("code/tools/deeper.py", "ONE = 1")
    write("code/late.py", "ZERO = 0")
    write("code/unused.py", "")
    write("lib/far.py", "ONE = 1")
    write("weights/a.txt", "1")
    top = "import sys, helper\nsys.path.append('lib')\nimport far"
    level = "helper.ONE + far.ONE + late.ZERO + int(open(self.options['files'][0]).read())"
    name = learner("code/learner.py", level, top, "import late")
    done = run(TINY | {"grouping.learner": name, "grouping.options.files": ["weights/a.txt"]}, engine=engine)
    assert levels(done) == [[3], [3]]
    assert not {"helper", "tools", "far"} & set(sys.modules) and "lib" not in sys.path
    for folder in ("code", "lib", "weights"):
        shutil.rmtree(folder)
    kept = {path.stem for path in done.inputs("grouping.learner")}
    assert kept == {"learner", "helper", "__init__", "deep", "deeper", "late", "far"}
    assert levels(run(scenario=done.path / "scenario.toml")) == [[3], [3]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("mine.py", "name the class too"), ("mine.py:learner", "has no learner; its classes are Learner")],
)
def test_a_missing_class_is_named(run, name, cause):
    learner("mine.py", 1)
    with pytest.raises(BadInput, match=cause):
        run(TINY | {"grouping.learner": name})


def test_a_computed_import_brings_the_files_beside_it(run):
    write("code/two.py", "LEVEL = 2")
    name = learner("code/learner.py", "importlib.import_module(self.options['module']).LEVEL", "import importlib")
    done = run(TINY | {"grouping.learner": name, "grouping.options.module": "two"})
    assert levels(run(scenario=done.path / "scenario.toml")) == [[2], [2]]


def test_two_plugins_each_get_their_own_helper(run):
    for level in (1, 2):
        write(f"v{level}/helper.py", f"LEVEL = {level}")
    names = [learner(f"v{level}/learner.py", "helper.LEVEL", "import helper") for level in (1, 2)]
    done = run(TINY | {"grouping.learner": names})
    assert levels(done) == levels(run(scenario=done.path / "scenario.toml")) == [[1], [2]]
    learner("v1/learner.py", "helper.LEVEL", first="import helper")
    with pytest.raises(BadInput, match="inside a function"):
        run(TINY | {"grouping.learner": names})


def test_a_plugin_may_lie_in_a_package_or_be_named_after_a_library(run):
    write("pack/__init__.py", "")
    write("pack/helper.py", "LEVEL = 2")
    top = "from . import helper\nimport msgpack"
    done = run(TINY | {"grouping.learner": learner("pack/msgpack.py", "msgpack.packb(helper.LEVEL)[0]", top)})
    assert levels(done) == levels(run(scenario=done.path / "scenario.toml")) == [[2], [2]]


@pytest.mark.parametrize("name", ["counting.py:Learner", "counting:Learner"])
def test_no_state_carries_from_a_run_or_a_seed_to_the_next(run, monkeypatch, name):
    write("tally.py", "acts = []")
    first = "tally.acts.append(slot); Learner.acts = getattr(Learner, 'acts', 0) + 1"
    learner("counting.py", "1 + (len(tally.acts) > 16) + (Learner.acts > 16)", "import tally", first)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "tally", callers := importlib.import_module("tally"))
    callers.acts += range(100)
    runs = [run(TINY | {"grouping.learner": name, "seed": seed}) for seed in (1, 2)]
    assert [levels(each) for each in runs] == [[[1], [1]]] * 2
    assert sys.modules.pop("tally") is callers
    assert sweep({"grouping.learner": name}, seeds=2) == [each.summary["grouping"]["sum_utility"] for each in runs]
    assert runs[0].scenario.grouping.learner.endswith("inputs/counting.py:Learner")


def test_outside_a_run_each_load_sees_the_latest_edit():
    for level in (1, 2):
        write("own.py", f"LEVEL = {level}")
        assert load_plugin("own.py:LEVEL", "radios") == level
    with fresh_plugins():
        assert load_plugin("own.py:__dict__", "radios") is load_plugin("own.py:__dict__", "radios")


def test_a_sweep_reuses_nothing_that_an_edit_outdates(monkeypatch):
    for name, text in (("helper.py", "LEVEL = 1"), ("named.txt", "0"), ("unnamed.txt", "0")):
        write(name, text)
    level = "helper.LEVEL + int(open(self.options['file']).read()) + int(open('unnamed.txt').read())"
    settings = {"grouping.learner": learner("a.py", level, "import helper"), "grouping.options.file": "named.txt"}
    results = sweep(settings)
    for name, text in (("helper.py", "LEVEL = 2"), ("named.txt", "1")):
        write(name, text)
        with pytest.raises(BadInput, match="other settings, files or code"):
            sweep(settings)
        results += sweep(settings, overwrite=True)
    write("unnamed.txt", "1")
    results += sweep(settings)
    assert len(set(results)) == 4
    write("source/edited.py", "")
    monkeypatch.setattr(fingerprint, "_our_folders", lambda ours=fingerprint._our_folders: [*ours(), Path("source")])
    with pytest.raises(BadInput, match="other settings, files or code"):
        sweep(settings)


def test_a_sweep_stops_if_its_code_is_edited_under_it():
    name = learner("a.py", 1, first="open(__file__, 'a').write('#')")
    with pytest.raises(edgebed.RunFailed, match=r"a\.py changed during the sweep"):
        sweep({"grouping.learner": name})
    assert not Path("sweep/points").exists()


def test_only_options_that_are_spelled_as_paths_are_files():
    for name in ("ppo/a.txt", "fast", "study/w.npy"):
        write(name, "")
    words = {"algorithm": "ppo", "mode": "fast", "out": ".", "new": "new.log", "text": "a/b" * 5000, "nul": "\0."}
    assert Scenario.load(None, {"grouping.options": words}).grouping.options == words
    write("study/s.toml", "offloading.options = {deep = {weights = 'w.npy'}, folder = '../ppo'}")
    options = Scenario.load("study/s.toml").offloading.options
    assert Path(options["deep"]["weights"]).samefile("study/w.npy") and Path(options["folder"]).samefile("ppo")


SCRIPT = """
import edgebed, helper
EXTRA = 1
class Learner:
    acts = 0
    def __init__(self, game, rng): pass
    def learn(self, feedback): pass
    def act(self, slot, candidates):
        Learner.acts += 1
        return {min(candidates): helper.LEVEL + EXTRA + (Learner.acts > 16)}
class Louder(Learner):
    def act(self, slot, candidates):
        return {node: level + 1 for node, level in super().act(slot, candidates).items()}
"""


def test_a_class_of_a_script_is_passed_as_it_is():
    write("helper.py", "LEVEL = 1")
    script = f"""{SCRIPT}
for out, engine in (("a", "inline"), ("b", "inline"), ("c", "processes")):
    edgebed.run(None, {TINY} | {{"grouping.learner": [Learner, Louder]}}, engine=engine, out=out, report=False)
assert Learner.acts == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    Path("helper.py").unlink()
    again = edgebed.run("c/scenario.toml", engine="inline", out="d", report=False)
    assert [levels(edgebed.load_run(out)) for out in "abcd"] == [[[2], [3]]] * 4
    assert edgebed.audit_run(again, True)["claims"]["locality"]["verdict"] == "pass"


def test_a_sweep_of_a_scripts_classes_resumes_in_another_process():
    write("helper.py", "LEVEL = 1")
    call = f"edgebed.sweep(None, {{'grouping.learner': [Learner, Louder]}}, overrides={TINY}, out='o', seeds=1"
    write("study.py", f"{SCRIPT}\nprint(*{call}, workers=1, plots=False)['grouping.learner'])")
    stamps = []
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "study.py"], text=True) == "Learner Louder\n"
        stamps.append({path: path.stat().st_mtime_ns for path in Path("o/points").iterdir()})
    assert stamps[0] == stamps[1] and len(stamps[0]) == 2


def test_any_plugin_key_takes_a_class(run):
    class Local:
        def __init__(self, settings, rng):
            self.clients = settings.clients

        def decide(self, round):
            return edgebed.Allocation([0] * self.clients, [0] * self.clients)

    scenario = Scenario(offloading={"policy": Local})
    settings = {key: value for key, value in BOTH.items() if key != "offloading.policy"}
    assert not run(settings, scenario).rounds.offloaded.any()
    Local.lock = threading.Lock()
    with pytest.raises(BadInput, match="Local refers to something that cannot be sent"):
        run(BOTH | {"offloading.policy": Local})

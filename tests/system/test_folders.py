"""edgebed deletes only what it wrote, and one command at a time writes a folder."""

import json
import shutil
from pathlib import Path

import pytest

import edgebed
from edgebed import BadInput
from edgebed.runs.locks import reading
from edgebed_core.files import MANIFEST, NotOurs, write_bytes
from support import GROUPING, sets, summary_of, until

TINY = GROUPING | {"slots": 5}
RELEASED = Path(__file__).parent / "released"
OUT = Path("out")


def run(settings=None, out=OUT, **options):
    return edgebed.run(None, TINY | (settings or {}), engine="inline", out=out, report=False, **options)


def sweep(settings=None, **options):
    return edgebed.sweep(None, overrides=TINY | (settings or {}), out=OUT, seeds=1, plots=False, **options)


def plant(*names):
    for name in names:
        (OUT / name).parent.mkdir(parents=True, exist_ok=True)
        (OUT / name).write_text("mine")


def contents(folder=OUT):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mine():
    return {name for name, data in contents().items() if data == b"mine"}


@pytest.mark.parametrize("earlier", ["this format", "format 1"])
def test_overwriting_a_run_removes_all_of_it_and_nothing_else(earlier):
    if earlier == "format 1":
        shutil.unpack_archive(RELEASED / "format-1-dqn.zip", OUT)
    else:
        Path("sites.csv").write_text("x,y\n1,2\n")
        run({"network.node_file": "sites.csv", "network.nodes": 1})
        write_bytes(OUT / "figures" / "map.svg", b"ours")
    planted = {"figures/thesis.svg", "figures/load.svg", "inputs/survey.csv", "messages/notes.txt", "survey.parquet"}
    plant(*planted)
    run({"record.links": False}, overwrite=True)
    assert mine() == planted
    assert contents().keys() - planted == contents(run({"record.links": False}, "clean").path).keys()


@pytest.mark.parametrize(
    "names",
    [
        ["scenario.toml", "summary.json", "figures/a.svg"],
        ["report.html"],
        ["slots.parquet"],
        ["links.parquet/a.parquet"],
    ],
)
def test_a_users_file_of_a_name_that_a_run_wants_is_refused(names):
    plant(*names)
    with pytest.raises(BadInput, match=f"did not write out/{names[0]}"):
        run(overwrite=True)
    assert set(contents()) == mine() == set(names)


def test_a_later_write_spares_a_users_file_and_keeps_an_edited_one():
    run()
    plant("figures/map.svg")
    with pytest.raises(NotOurs):
        write_bytes(OUT / "figures" / "map.svg", b"ours")
    for name in ("a.svg", "b.svg"):
        write_bytes(OUT / name, b"ours")
        plant(name)
    write_bytes(OUT / "a.svg", b"ours")
    run(overwrite=True)
    assert sorted(Path(name).name for name in mine()) == ["a.svg", "b.svg", "map.svg"]


def test_an_input_in_the_folder_is_neither_replaced_nor_deleted():
    (OUT / "inputs").mkdir(parents=True)
    (OUT / "inputs/sites.csv").write_text("x,y\n1,2\n")
    settings = {"network.node_file": "out/inputs/sites.csv", "network.nodes": 1}
    run(settings)
    copy = run(settings, overwrite=True).scenario.network.node_file
    assert Path(copy).read_text() == (OUT / "inputs/sites.csv").read_text()
    with pytest.raises(BadInput, match="which this run reads"):
        run(settings | {"network.node_file": copy}, overwrite=True)


def test_a_manifest_cannot_reach_outside_its_folder():
    run()
    Path("thesis.tex").write_text("mine")
    (OUT / "up").symlink_to("..")
    with (OUT / MANIFEST).open("a") as manifest:
        for name in ("../thesis.tex", str(Path("thesis.tex").absolute()), "up/thesis.tex"):
            print("00000000", json.dumps(name), file=manifest)
    run(overwrite=True)
    assert Path("thesis.tex").read_text() == "mine"


def test_a_run_that_cannot_start_leaves_the_earlier_one():
    run()
    before = contents()
    Path("radio.py").write_text("import edgebed\nclass Broken(edgebed.Radio):\n    __init__ = None")
    for out in (OUT, "new/deep"):
        with pytest.raises((BadInput, edgebed.RunFailed)):
            run({"channel.backend": "radio.py:Broken"}, out, overwrite=True)
    assert contents() == before and not Path("new").exists()


def test_a_folder_in_use_is_refused_to_writers_and_open_to_readers(start):
    launcher = start("run", "--engine=inline", f"--out={OUT}", *sets(GROUPING | {"slots": 10**7}))
    until(lambda: summary_of(OUT)["slots"])
    for write in (run, sweep):
        with pytest.raises(BadInput, match="in use"):
            write(overwrite=True)
    with reading(OUT):
        launcher.kill()
        launcher.wait()
        with pytest.raises(BadInput, match="in use"):
            run(overwrite=True)
    assert run(overwrite=True).summary["slots"] == 5


def test_a_sweep_of_format_1_is_replaced_and_the_users_files_stay():
    stored = "0123456789abcdef-1.json"
    plant("points/notes.json", "figures/thesis.svg")
    (OUT / "sweep.json").write_text(json.dumps({"format": 1, "runs": [stored]}))
    (OUT / "points" / stored).write_text("[{}, {}]")
    (OUT / "results.csv").write_text("seed,status\n")
    with pytest.raises(BadInput, match="other settings, files or code"):
        sweep()
    assert sweep(overwrite=True).status.tolist() == ["complete"]
    assert mine() == {"points/notes.json", "figures/thesis.svg"} and f"points/{stored}" not in contents()
    with pytest.raises(BadInput, match="holds a sweep"):
        run(overwrite=True)


def test_a_sweep_never_replaces_a_users_results():
    plant("results.csv")
    with pytest.raises(NotOurs):
        sweep(overwrite=True)
    assert set(contents()) == mine()

"""Tasks from a table."""

from pathlib import Path

import pytest
from pytest import approx
from tasks_support import SMALL

from edgebed import BadInput

PLAIN = {"tasks.enabled": True, "offloading.enabled": False, "tasks.baselines": [], "tasks.policy": "local-only"}


def from_text(run, text, settings=None):
    Path("tasks.csv").write_text(text, "utf-8")
    return run(PLAIN | {"tasks.file": "tasks.csv"} | (settings or {}))


@pytest.mark.parametrize(
    "text",
    [
        "arrival_s,ue,bits,cycles,deadline_s\n0,0,8e5,4e8,0.5\n1.25,1,16e5,8e8,2\n",
        "\ufeffUE;Arrival (ms);kbytes;Megacycles;Deadline (ms)\r\nue-1;1250;200;800;2000\r\nue-0;0;100;400;500\r\n",
        "# mine\nDevice\tTime\tMbit\tcycles/bit\tDeadline\nphone 9\t0\t0,8\t500\t0,5\nPhone 10\t1,25\t1,6\t500\t2\n",
        "timestamp,user_id,bytes,cycles,deadline\n2024-03-31 14:05:09,a,1e5,4e8,.5\n2024-03-31 14:05:10.25,b,2e5,8e8,2",
        "time,ue,bits,cycles,deadline_s\n1711893909000,0,8e5,4e8,0.5\n1711893910250,1,16e5,8e8,2\n",
    ],
)
def test_a_table_as_people_save_it(run, text):
    done = from_text(run, text)
    given = done.tasks[["arrival_s", "ue", "bits", "cycles", "deadline_s", "latency_s"]].to_numpy().ravel()
    assert given == approx([0, 0, 8e5, 4e8, 0.5, 0.16, 1.25, 1, 16e5, 8e8, 2, 0.32])
    assert (done.summary["ues"], done.summary["slots"]) == (2, 7)


def test_what_a_table_leaves_out_is_drawn(run):
    tasks = from_text(run, "slot,ue\n3,2\n3,2\n").tasks
    assert tasks.arrival_s.tolist() == [1.5, 1.5] and tasks.bits.between(2e6, 5e6).all() and tasks.bits.is_unique


def test_a_runs_own_table_replays_it(run):
    first = run(SMALL, "tasks")
    assert run(SMALL | {"tasks.file": first.path / "tasks.parquet"}, "tasks").tasks.equals(first.tasks)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bits,ue\n1,0\n", "no header with arrival_s and ue"),
        ("arrival_s,ue,size\n0,0,5\n", "unit of the column size is not clear"),
        ("arrival_s,ue,size (MB)\n0,0,5\n", "unit of the column sizemb is not clear"),
        ("arrival_s,ue,bits\n0,0,5\n1,0,\n", "3: bits '' should be a number above 0"),
        ("arrival_s,ue\n0,0\n-1,0\n", "3: time '-1' should be a number that is not negative"),
        ("arrival_s,ue\n0,4\n", "tasks for UE 4, counting from 0, and the run has only 4"),
    ],
)
def test_a_doubtful_table_is_refused(run, text, cause):
    with pytest.raises(BadInput, match=cause):
        from_text(run, text, {"network.ues": 4})


def test_names_must_cover_the_tracks_and_an_absent_ue_gets_no_tasks(run):
    Path("cars.csv").write_text("time,id,x,y\n0,bus,0,0\n4,bus,40,0\n2,car,0,50\n4,car,40,50\n")
    tasks = from_text(run, "time,ue\n1,car\n1,bus\n3,car\n", {"network.ue_file": "cars.csv"}).tasks
    assert tasks[["arrival_s", "ue"]].to_numpy().tolist() == [[1, 0], [3, 1]]
    with pytest.raises(BadInput, match="names 1 of the 2 UEs"):
        from_text(run, "time,ue\n3,car\n", {"network.ue_file": "cars.csv"})

import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from scipy import stats

import edgebed
from edgebed.sweeps.plan import EXPERIMENTS, flattened, make_plan
from edgebed.sweeps.statistics import interval
from support import BOTH, EXAMPLES, GROUPING, alive, command, plugin, sets, until

LEARNERS = {"grouping.learner": ["no-regret", f"{EXAMPLES}/learner.py:Greedy"]}


def sweep(out, vary=LEARNERS, settings=GROUPING, **options):
    return edgebed.sweep(None, vary, overrides=settings, out=out, **{"seeds": 3, "plots": False} | options)


def figures(table):
    return table.filter(regex=r"^(grouping|offloading)\.|^seed$")


def test_a_row_equals_the_single_run_whatever_the_batch(run):
    table = sweep("all")
    assert figures(table).equals(figures(sweep("each", batch=1, workers=1)))
    assert table.equals(pd.read_parquet("all/results.parquet"))
    for row in table.to_dict("records"):
        single = run(GROUPING | {key: row[key] for key in ("seed", "grouping.learner")}).summary["grouping"]
        for name in ("sum_utility", "oracle_share", "jain_index", "regret"):
            assert row[f"grouping.{name}"] == single[name]


def test_offloading_sweeps_too(run):
    row = sweep("out", {"offloading.policy": ["random"]}, BOTH, seeds=2).iloc[1]
    single = run(BOTH | {"offloading.policy": "random", "seed": 2}).summary
    assert row["offloading.delay_s"] == dict(flattened(single))["offloading.delay_s"]


def test_failing_points_do_not_stop_the_rest_and_their_text_stays_text():
    learners = f"grouping.learner=random,{plugin('DiesAtOnce')},=cmd()"
    done = command(
        "sweep", "--vary", learners, "--vary=grouping.group_size=2,9", "--seeds=2", "--out=o", *sets(GROUPING)
    )
    table = pd.read_csv("o/results.csv")
    assert done.returncode == 1 and "10 of 12 runs failed" in done.stderr
    assert table.status.tolist() == ["complete"] * 2 + ["failed"] * 10
    assert table["grouping.learner"].iloc[-1] == "'=cmd()"
    assert {"grouping-oracle_share.pdf", "learning.svg"} <= {path.name for path in Path("o/figures").iterdir()}


@pytest.mark.slow
def test_a_killed_sweep_resumes_without_redoing_its_work(start):
    settings = GROUPING | {"slots": 1500}
    arguments = ["sweep", "--seeds=12", "--batch=1", "--workers=1", "--out=out", *sets(settings)]
    first = start(*arguments)
    until(lambda: len(list(Path("out/points").glob("[!.]*.json"))) >= 2)
    workers = [each.pid for each in psutil.Process(first.pid).children()]
    first.kill()
    until(lambda: not alive(workers))
    kept = {path: path.stat().st_mtime_ns for path in Path("out/points").glob("[!.]*.json")}
    assert len(kept) < 12 and command(*arguments).returncode == 0
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert figures(pd.read_parquet("out/results.parquet")).equals(figures(sweep("whole", {}, settings, seeds=12)))
    with pytest.raises(edgebed.BadInput, match="other settings"):
        sweep("out")


def test_a_dask_cluster_gets_the_plugin_and_gives_the_same_table(start, tmp_path):
    Path("far").mkdir()
    dask = [Path(sys.executable).with_name("dask")]
    options = ["--host=127.0.0.1", f"--scheduler-file={tmp_path}/scheduler.json", "--dashboard-address=127.0.0.1:0"]
    start("scheduler", "--port=0", "--no-dashboard", *options, program=dask, cwd="far")
    for _ in range(2):
        start("worker", "--nthreads=1", "--no-nanny", "--no-dashboard", *options, program=dask, cwd="far")
    written = Path("scheduler.json")
    until(lambda: written.exists() and written.read_text().endswith("}"))
    address = pd.read_json(written, typ="series")["address"]
    # The copy that a worker runs is the one that was sent, and not the file on this disk.
    Path("own.py").write_text(
        (EXAMPLES / "learner.py").read_text()
        + f"\nimport os\nassert os.path.basename(os.getcwd()) != 'far' or __file__ != '{tmp_path}/own.py'\n"
    )
    vary = {"grouping.learner": ["fictitious", "own.py:Greedy"]}
    table = sweep("there", vary, cluster=address)
    assert set(table.status) == {"complete"}
    assert figures(table).equals(figures(sweep("here", vary)))


def test_intervals_are_students():
    values = pd.Series([1.0, 4, 2, 8, 5])
    assert values.mean() + interval(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval().high)


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_experiment_is_an_ordinary_sweep_file(path):
    plan = make_plan(path, {}, {}, {}, "inline")
    assert [point.error for point in plan.points] == [None] * len(plan.points)
    assert plan.table.published
    for published in plan.table.published:
        assert any(dict(flattened(published.where)).items() <= point.columns.items() for point in plan.points)


def test_reproduce_sets_the_published_value_beside_ours():
    assert command("reproduce", "fading", "--quick", "--out=out").returncode == 0
    row = pd.read_csv("out/comparison.csv").iloc[0]
    runs = pd.read_parquet("out/fading/results.parquet").query(
        "method == 'no-regret' and `channel.fading` == 'rayleigh'"
    )
    assert (row.published, row.edgebed) == pytest.approx((0.8763, runs["grouping.oracle_share"].mean()))
    assert row.fictitious > row.edgebed

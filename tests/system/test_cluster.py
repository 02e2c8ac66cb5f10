"""One command runs the roles on a Dask cluster's workers."""

import json
import os
import sys
from pathlib import Path

import psutil
import pytest

import edgebed
from edgebed import BadInput, Scenario, load_run
from edgebed.cluster.placing import check_places, place_roles
from hosts import Hosts, can_make_hosts
from support import BOTH, EDGEBED, EXAMPLES, GROUPING, alive, assert_same_tables, sets, summary_of, until

DASK = str(Path(sys.executable).with_name("dask"))
ENDLESS = GROUPING | {"slots": 10**7, "network.ues": 2, "network.nodes": 1}


def start_cluster(start, addresses, on=lambda host: []):
    """A scheduler on the first host and a worker on each, with a temporary folder that should stay free of ours."""
    Path("far").mkdir()
    quiet = ["--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={Path.cwd()}/scheduler.json"]

    def dask(host, *arguments):
        with open(f"{arguments[0]}-{host}.log", "w") as log:
            environment = os.environ | {"TMPDIR": str(Path("far").absolute())}
            options = {"program": [*on(host), DASK], "cwd": "far", "env": environment, "stderr": log}
            return start(*arguments, f"--host={addresses[host]}", *quiet, **options)

    scheduler = dask(0, "scheduler", "--port=0")
    workers = [dask(host, "worker", f"--name=w{host}", "--nthreads=1", "--no-nanny") for host in range(len(addresses))]
    until(lambda: all("Registered to" in Path(f"worker-{host}.log").read_text() for host in range(len(addresses))))
    return json.loads(Path("scheduler.json").read_text())["address"], scheduler, workers


def left_behind(workers):
    children = [child.pid for worker in workers for child in psutil.Process(worker.pid).children(recursive=True)]
    return [*alive(children), *Path("far").glob("edgebed-*")]


@pytest.mark.skipif(not can_make_hosts(), reason="network namespaces need root and iproute2")
def test_a_run_over_three_hosts_gives_the_same_tables(start, run):
    Path("helper.py").write_text((EXAMPLES / "learner.py").read_text())
    Path("note.txt").write_text("sent")
    Path("own.py").write_text(
        "import os, helper\n"
        "class Own(helper.Greedy):\n"
        "    def __init__(self, game, rng):\n"
        "        super().__init__(game, rng)\n"
        "        paths = __file__, helper.__file__, game.options['note']\n"
        "        assert all(path.startswith(os.getcwd()) for path in paths) and open(paths[2]).read() == 'sent'\n"
    )
    settings = BOTH | {"grouping.learner": ["own.py:Own", "no-regret"], "grouping.options.note": "note.txt"}
    with Hosts(3) as hosts:
        address, _, workers = start_cluster(start, hosts.addresses, hosts.on)
        places = ["--place=ue-*=w1", "--place=ue-0=192.0.2.3"]
        arguments = ["run", f"--cluster={address}", *places, "--out=run", *sets(settings)]
        launcher = start(*arguments, program=[*hosts.on(0), EDGEBED])
        errors = launcher.communicate(timeout=120)[1]
    assert launcher.returncode == 0, errors
    assert not left_behind(workers)
    placed = load_run("run").read_json("processes.json")["workers"]
    assert "192.0.2.3:" in placed["ue-0"] and "192.0.2.2:" in placed["ue-3"] and len(set(placed.values())) == 3
    assert_same_tables(load_run("run"), run(settings))


@pytest.mark.slow
def test_a_lost_worker_degrades_a_run_and_a_lost_scheduler_is_one_line(start):
    address, scheduler, workers = start_cluster(start, ["127.0.0.1"] * 2)
    Path("gate.py").write_text(
        "import os, time\nfrom plugins import Steady\n"
        "class Gate(Steady):\n"
        "    def learn(self, feedback):\n"
        f"        time.sleep(0.1 * os.path.exists({str(Path('shut').absolute())!r}))\n"
    )
    Path("plugins.py").write_text((Path(__file__).parents[1] / "plugins.py").read_text())
    Path("shut").touch()
    settings = ENDLESS | {"slots": 1000, "grouping.learner": "gate.py:Gate"}
    launcher = start("run", f"--cluster={address}", "--place=*=w0", "--place=ue-1=w1", "--out=run", *sets(settings))
    until(lambda: summary_of(Path("run"))["slots"])
    roles = [child.pid for child in psutil.Process(workers[1].pid).children(recursive=True)]
    workers.pop().kill()
    until(lambda: not alive(roles))
    psutil.Process(workers[0].pid).children()[0].suspend()  # a frozen parent of roles must not stay behind
    Path("shut").unlink()
    assert launcher.wait(120) == 0
    summary = load_run("run").summary
    assert (summary["status"], [each["role"] for each in summary["missing"]]) == ("degraded", ["ue-1"])
    assert not left_behind(workers)

    launcher = start("run", f"--cluster={address}", "--out=lost", *sets(ENDLESS))
    until(lambda: summary_of(Path("lost"))["slots"])
    sweep = start("sweep", f"--cluster={address}", "--out=sweep", "--seeds=1", *sets(ENDLESS))
    until(lambda: len(psutil.Process(workers[0].pid).children()) == 2)
    scheduler.kill()
    for command in (launcher, sweep):
        errors = command.communicate(timeout=120)[1]
        assert command.returncode == 1 and "Traceback" not in errors
        assert errors.splitlines()[-1].startswith("edgebed: lost the Dask scheduler")
    assert load_run("lost").summary["status"] == "failed"


def test_roles_are_spread_evenly_around_those_that_are_placed():
    scenario = Scenario.load(None, GROUPING)
    workers = {f"tcp://192.0.2.{n}:1": {"name": n, "host": f"192.0.2.{n}"} for n in (1, 2, 3)}
    placed = place_roles(scenario.roles, check_places(scenario, {"ue-*": "1", "Macro": "192.0.2.3:1"}), workers)
    assert placed["node-6"] == "tcp://192.0.2.3:1"
    assert [list(placed.values()).count(address) for address in workers] == [4, 4, 3]
    with pytest.raises(BadInput, match=r"no worker 'pi'; it has 1 on 192\.0\.2\.1"):
        place_roles(scenario.roles, {"ue-0": "pi"}, workers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"place": {"ue-0": "w0"}}, "needs --cluster"),
        ({"cluster": "tcp://127.0.0.1:1", "engine": "inline"}, "does not go with"),
        ({"cluster": "tcp://127.0.0.1:1", "place": {"ue-9": "w0"}}, "no role 'ue-9'"),
    ],
)
def test_what_cannot_be_placed_is_refused_at_once(options, message):
    with pytest.raises(BadInput, match=message):
        edgebed.run(None, GROUPING, **options)
    assert not Path("runs").exists()

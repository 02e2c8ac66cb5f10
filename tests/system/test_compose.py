"""The compose file, and real containers."""

import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

import psutil
import pytest
import yaml

from edgebed import BadInput, Scenario, container, load_run
from edgebed.compose import compose_file
from support import BOTH, EXAMPLES, GROUPING, ROOT, assert_same_tables, command, plugin, sets, summary_of, until

pytestmark = pytest.mark.timeout(900)  # the first test with containers builds the image
SMALL = BOTH | {"network.ues": 3, "network.nodes": 2}


def test_the_committed_file_is_the_default_scenarios():
    assert command("compose", cwd=ROOT).stdout == (ROOT / "docker-compose.yml").read_text()


def test_each_role_has_a_container_with_no_network_and_only_its_own_files():
    Path("weights").mkdir()
    for name, text in (("own.py", "import helper"), ("helper.py", ""), ("weights/a.npy", ""), ("sites.csv", "")):
        Path(name).write_text(text)
    settings = {
        "grouping.learner": "own.py:Greedy",
        "grouping.options.weights": "weights/",
        "offloading.policy": f"{EXAMPLES}/policy.py:Thrifty",
        "network.node_file": "sites.csv",
    }
    scenario = Scenario.load(None, settings)
    services = yaml.safe_load(compose_file(scenario, "."))["services"]
    assert set(services) == {*scenario.roles, "channel", "watch"} and len(services) == 44
    expected = {"ue": ["own.py", "helper.py", "weights"], "node": [], "controller": ["policy.py"]}
    for role in scenario.roles:
        link, *files = services[role]["volumes"]
        assert (services[role]["network_mode"], link) == ("none", "air:/air:ro")
        assert [Path(each["source"]).name for each in files] == expected[role.partition("-")[0]]


def test_the_file_for_several_hosts_needs_no_clone():
    Path("keys").mkdir()
    services = yaml.safe_load(compose_file(Scenario(), str(ROOT), "tcp://192.0.2.1:5790", Path("keys")))["services"]
    assert str(ROOT) not in str(services)
    assert not any({"build", "depends_on"} & service.keys() for service in services.values())


def test_an_image_of_other_code_is_refused(monkeypatch):
    for name in ("CLONE", "BUILT_FROM"):
        Path(name, "ue").mkdir(parents=True)
        Path(name, "pyproject.toml").touch()
        monkeypatch.setattr(container, name, Path(name))
    container.refuse_stale_image()
    Path("CLONE/ue/learner.py").touch()
    with pytest.raises(BadInput, match=r"ue/learner\.py has changed.*--build"):
        container.refuse_stale_image()
    Path("BUILT_FROM/ue/learner.py").touch()
    monkeypatch.setenv(container.CODE, "another")
    with pytest.raises(BadInput, match="different edgebed code"):
        container.refuse_stale_image()


def test_a_users_text_stays_text():
    text = '${HOME} "quoted"\n  privileged: true # \u2028'
    channel = yaml.safe_load(compose_file(Scenario(grouping={"options": {"note": text}}), "."))["services"]["channel"]
    assert "privileged" not in channel and "$${HOME}" in channel["command"][-1]
    printed = command("scenario", channel["command"][-1].replace("$$", "$")).stdout
    assert printed == Scenario(grouping={"options": {"note": text}}).to_toml()


@pytest.fixture(scope="module")
def image():
    subprocess.run(["docker", "build", "--quiet", "--tag=edgebed", ROOT], check=True, timeout=800)


@pytest.fixture
def compose(tmp_path, image):
    project = f"edgebed-test-{os.getpid()}"

    def compose(*arguments, check=True):
        line = ["docker", "compose", "--project-name", project, *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, timeout=800, cwd=tmp_path)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    yield compose
    compose("--profile=watch", "down", "--volumes", "--timeout=1", check=False)


def write_compose(settings, *more):
    done = command("compose", "--out=compose.yml", *more, *sets(settings))
    assert done.returncode == 0, done.stderr


def runs():
    return sorted(path.parent for path in Path("runs").glob("*/summary.json"))


@pytest.mark.containers
def test_each_up_makes_a_run_that_the_hosts_user_owns(compose, run):
    shutil.copy(EXAMPLES / "learner.py", "helper.py")
    Path("my $learner.py").write_text(
        "import helper\nclass Own(helper.Greedy):\n    def __init__(self, game, rng):\n"
        "        super().__init__(game, rng)\n        open(game.options['file']).close()\n"
    )
    Path("sites.csv").write_text("X;Y\n10,5;20\n300;400\n")
    Path("weights.npy").touch()
    own = {"grouping.learner": ["my $learner.py:Own", "no-regret"], "network.node_file": "sites.csv"}
    write_compose(settings := SMALL | own | {"offloading.policy": "dqn", "grouping.options.file": "weights.npy"})
    os.chown(".", user := os.getuid() or 4321, -1)
    os.chmod(".", 0o755)
    for script in ([], ["--exit-code-from=channel"]):
        assert "of the oracle" in compose("up", *script).stdout
    written = [path.stat() for path in (Path("runs"), *Path("runs").rglob("*"))]
    assert len(runs()) == 2 and {(each.st_uid, each.st_mode & 0o022) for each in written} == {(user, 0)}
    expected = run(settings)
    for folder in runs():
        assert load_run(folder).links.equals(expected.links) and (folder / "report.html").exists()
    assert command("audit", runs()[0], "--trust").returncode == 0


@pytest.mark.containers
def test_when_the_channel_fails_the_roles_stop_and_a_script_can_tell(compose):
    patient = GROUPING | {"network.ues": 1, "network.nodes": 1, "clock.join_s": 10_000}
    Path("sites.csv").write_text("x,y\n1,2\n")
    write_compose(patient | {"network.node_file": "sites.csv"})
    Path("sites.csv").write_text("")
    said = compose("up").stderr
    assert "sites.csv" in said and said.count("the channel has ended") == 3
    write_compose(patient | {"grouping.learner": plugin("Scripted"), "grouping.options.action": "1 / 0"}, "--overwrite")
    assert compose("up", "--exit-code-from=channel", check=False).returncode == 1
    assert "ZeroDivisionError" in summary_of(runs()[0])["error"]


@pytest.mark.containers
def test_the_clones_own_file_builds_once_and_notices_an_edit(compose):
    for name in ("Dockerfile", ".dockerignore", "pyproject.toml", "README.md", "LICENSE", "docker-compose.yml"):
        shutil.copy(ROOT / name, name)
    for name in ("scripts", "edgebed", "core", "ue", "node", "channel", "controller"):
        shutil.copytree(ROOT / name, name)
    subprocess.run(["docker", "rmi", "--no-prune", "edgebed"], check=True)
    compose("up", "--no-start", "channel")
    Path("Dockerfile").write_text("no build may be tried")
    Path("ue/edgebed_ue/mine.py").touch()
    done = compose("up", "--exit-code-from=channel", "ue-0", "channel", check=False)
    assert done.returncode == 2 and "mine.py has changed since the image was built" in done.stderr


@pytest.mark.containers
def test_federated_training(compose):
    assert command("compose", "federated", "--set=offloading.clients=3", "--out=compose.yml").returncode == 0
    compose("up")
    assert load_run(runs()[0]).summary["federated"]["accuracy"] > 0.9


@pytest.mark.containers
def test_a_ue_is_walled_in_and_the_run_outlives_it(compose):
    write_compose(GROUPING | {"network.ues": 2, "network.nodes": 1, "slots": 10**7})
    Path("runs").mkdir()
    compose("--profile=watch", "up", "--detach")
    folder = until(runs)[0]
    until(lambda: summary_of(folder)["slots"])
    look = (
        "import json, os, socket; print(json.dumps([os.getuid(), [name for _, name in socket.if_nameindex() "
        "if open(f'/sys/class/net/{name}/flags').read().strip()[-1] in '13579bdf'], os.listdir('/work/runs'), "
        "os.listdir('/air'), os.access('/air', os.W_OK), sum(name.isdigit() for name in os.listdir('/proc'))]))"
    )
    user, interfaces_up, records, shared, writable, processes = json.loads(
        compose("exec", "-T", "ue-0", "python", "-c", look).stdout
    )
    assert (user, interfaces_up, records, shared, writable, processes) == (10001, ["lo"], [], ["channel"], False, 2)
    until(lambda: "http://127.0.0.1:8765" in compose("logs", "watch").stdout)  # it prints this once it listens
    assert b"Learning against the oracle" in urllib.request.urlopen("http://127.0.0.1:8765", timeout=60).read()

    compose("kill", "ue-1")
    assert until(lambda: summary_of(folder)["missing"])[0]["role"] == "ue-1"
    compose("start", "ue-1")
    until(lambda: summary_of(folder)["missing"][0]["to_slot"])
    compose("stop", "channel")
    assert load_run(folder).summary["status"] == "interrupted"


@pytest.mark.containers
def test_containers_join_over_tcp_with_keys(compose, run):
    gateway = psutil.net_if_addrs()["docker0"][0].address
    assert command("keys", *sets(SMALL)).returncode == 0
    write_compose(SMALL, "--keys=keys", f"--connect=tcp://{gateway}:5790")
    compose("up")
    assert_same_tables(load_run(runs()[0]), run(SMALL))

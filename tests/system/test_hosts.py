"""Roles started by hand, with CURVE, and across network namespaces."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import zmq.auth

from edgebed import BadInput, Scenario, load_run
from edgebed_core.wire.transport import Listener
from support import EDGEBED, GROUPING, assert_same_tables, command, sets

TINY = GROUPING | {"network.ues": 2, "network.nodes": 1, "slots": 30}
ROLES = Scenario.load(None, TINY).roles


def role_arguments(role, endpoint, keys=None):
    kind, index = role.split("-")
    return kind, f"--index={index}", f"--connect={endpoint}", f"--keys={keys or f'keys/{role}'}"


@pytest.fixture
def keys():
    assert command("keys", *sets(TINY)).returncode == 0


@pytest.fixture
def two_hosts():
    """The commands that run edgebed in each of two namespaces, which a cable joins to each other alone."""
    names = [f"edgebed-{os.getpid()}-{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("network namespaces need root and iproute2")
    try:
        lines = [f"netns add {names[1]}", f"link add air netns {names[0]} type veth peer name air netns {names[1]}"]
        for host, name in enumerate(names, 1):
            lines += [f"-n {name} addr add 192.0.2.{host}/24 dev air", f"-n {name} link set air up"]
        for line in lines:
            subprocess.run(["ip", *line.split()], check=True)
        yield [["ip", "netns", "exec", name, EDGEBED] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_a_run_spans_two_hosts(two_hosts, keys, start, run):
    endpoint = "tcp://192.0.2.1:5790"
    refused = start("channel", f"--bind={endpoint}", *sets(TINY), program=two_hosts[0])
    assert "needs --keys" in refused.communicate(timeout=60)[1] and refused.returncode == 2
    roles = [start(*role_arguments(role, endpoint), program=two_hosts[1]) for role in ROLES]
    channel = start(
        "channel", f"--bind={endpoint}", "--keys=keys/channel", "--out=run", *sets(TINY), program=two_hosts[0]
    )
    assert [each.wait(60) for each in (channel, *roles)] == [0] * 5
    assert_same_tables(load_run("run"), run(TINY))


def test_only_a_roles_own_key_speaks_for_it(keys, start):
    for name in ("stranger", "impostor"):
        shutil.copytree("keys/ue-1", name)
    zmq.auth.create_certificates("stranger", "ue-0")
    Path("impostor/ue-1.key_secret").rename("impostor/ue-0.key_secret")
    channel = start("channel", "--bind=tcp://127.0.0.1:*", "--keys=keys/channel", "--out=run", *sets(TINY))
    endpoint = channel.stderr.readline().split()[-1]
    for turned_away in [
        start(*role_arguments("ue-0", endpoint, each), "--join-s=2") for each in ("stranger", "impostor")
    ]:
        assert "no channel admitted it" in turned_away.communicate(timeout=60)[1]
    for role in ROLES:
        start(*role_arguments(role, endpoint))
    assert channel.wait(60) == 0
    summary = load_run("run").summary
    assert (summary["status"], set(summary["dropped"])) == ("complete", {"unknown key", "unknown sender"})


def test_secret_keys_are_private_and_never_replaced(keys):
    assert {path.stat().st_mode & 0o777 for path in Path("keys").glob("*/*.key_secret")} == {0o600}
    assert sorted(path.name for path in Path("keys/ue-0").iterdir()) == ["channel.key", "ue-0.key_secret"]
    assert command("keys", *sets(TINY)).returncode == 2


def test_a_role_that_never_joins_is_named(start):
    start("ue", "--index=0", "--connect=ipc://air")
    done = command("channel", "--bind=ipc://air", "--out=run", *sets(TINY | {"clock.join_s": 2}))
    assert done.returncode == 1 and "ue-1, node-0, node-1 did not join within 2 s" in done.stderr
    assert load_run("run").summary["status"] == "failed"


def test_by_default_roles_meet_where_no_other_user_can(start, monkeypatch):
    with tempfile.TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        channel = start("channel", "--out=run", *sets(TINY))
        folder = Path(channel.stderr.readline().split("ipc://")[-1].strip()).parent
        assert (folder.parent, folder.stat().st_mode & 0o777) == (Path(temporary), 0o700)
        assert "another program is listening" in command("channel", *sets(TINY)).stderr
        for role in ROLES:
            start(*role_arguments(role, "")[:2])
        assert channel.wait(60) == 0
        folder.chmod(0o755)
        assert "yours alone" in command("controller").stderr


def test_listening_never_deletes_a_file():
    Path("air").write_text("mine")
    with pytest.raises(BadInput, match="a file of that name exists"):
        Listener("ipc://air", 1, 1)
    assert Path("air").read_text() == "mine"

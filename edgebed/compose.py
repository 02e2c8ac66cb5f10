"""Write a Docker Compose file for a scenario: a container for each role, none with a path to another."""

import json
import os
import re
from pathlib import Path
from typing import Any

from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import BACKENDS, LEARNERS, POLICIES
from edgebed_core.scenario.text import toml_value
from edgebed_core.wire.transport import is_local

SOCKET = "ipc:///air/channel"
IMAGE_USER = 10001  # as in the Dockerfile
_HEAD = """\
# Written by `edgebed compose`. `docker compose up` makes one run, in ./runs.
# `docker compose --profile watch up` also serves a live page on 127.0.0.1:8765.
"""


def become_owner(folder: Path, keys: Path | None) -> None:
    """Give up root for whoever owns the mounted `folder`, so that the host's user owns the results."""
    owner = folder.stat()
    user, group = owner.st_uid, owner.st_gid
    if user == 0:  # Docker made the folder, or maps the host's user to root: let whoever that is delete the results
        folder.chmod(0o777)
        os.umask(0)
        user = group = keys.stat().st_uid if keys else IMAGE_USER  # only their owner can read the keys
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)


def _flow(value: Any) -> str:
    """JSON is YAML, and quoted text stays text. Compose would expand a single dollar."""
    text = json.dumps(value, ensure_ascii=False).replace("$", "$$")
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)


def _block(fields: dict[str, Any], indent: int) -> str:
    return "".join(f"{' ' * indent}{key}: {_flow(value)}\n" for key, value in fields.items())


def _bind(source: str | Path, target: str) -> dict[str, Any]:
    return {"type": "bind", "source": str(source), "target": target, "read_only": True}


def _settings(scenario: Scenario) -> list[str]:
    arguments = []
    for name, value in scenario.model_dump(exclude_unset=True).items():
        pairs = {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
        arguments += [f"--set={key}={toml_value(item)}" for key, item in pairs.items() if item is not None]
    return arguments


def _refuse_what_the_image_lacks(scenario: Scenario) -> None:
    channel = scenario.channel
    if channel.backend == "gnuradio" and not channel.endpoint:
        raise BadInput(
            "the image has no GNU Radio; run the flowgraph on the host, and set channel.endpoint and return_endpoint"
        )
    names = (
        *scenario.grouping.learners,
        scenario.offloading.policy,
        channel.backend,
        scenario.federated.model or "x.py:",
    )
    for name in names:
        if name not in LEARNERS + POLICIES + BACKENDS and ".py:" not in name.lower():
            raise BadInput(f"the image does not hold {name}; give it as file.py:Class, which is mounted")


def compose_file(scenario: Scenario, context: str | None, address: str | None = None, keys: Path | None = None) -> str:
    """`context` is the folder with the Dockerfile. With `address` and `keys`, roles connect over tcp with CURVE."""
    _refuse_what_the_image_lacks(scenario)
    if bool(address) != bool(keys) or (address and not re.fullmatch(r"tcp://.+:\d+", address)):
        raise BadInput("for several hosts, give both --connect tcp://HOST:PORT and --keys")
    mounts: dict[str, tuple[set[str], dict[str, Any]]] = {}

    def mounted(key: str, path: str) -> str:
        users, mount = mounts.setdefault(path, (set(), _bind(path, f"/inputs/{len(mounts)}/{Path(path).name}")))
        users.add(key)
        return mount["target"]

    inside = scenario.with_files(mounted)
    clients = {scenario.macro, *scenario.roles[: scenario.offloading.clients]}

    def volumes(role: str) -> list[Any]:
        """A role gets only the files that it reads. The channel copies them all into the run folder."""
        wanted = (
            {"offloading.policy"} if role == "controller" else {"grouping.learner"} if role.startswith("ue") else set()
        )
        wanted |= {"federated.data_file", "federated.model"} if role in clients else set()
        own = [mount for users, mount in mounts.values() if role == "channel" or users & wanted]
        link = _bind(keys.absolute() / role, "/keys") if keys else "air:/air" + ":ro" * (role != "channel")
        return [link, *own]

    shared = {
        "image": "edgebed",
        "pull_policy": "never",
        "network_mode": "bridge" if keys else "none",
        "read_only": True,
        "tmpfs": ["/tmp"],
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
    }
    secure = ["--keys=/keys"] if keys else []
    if keys:
        shared["user"] = f"{keys.stat().st_uid}:{keys.stat().st_gid}"  # only their owner can read them
    port = address and address.rpartition(":")[2]
    channel: dict[str, Any] = {"build": context, "pull_policy": "build"} if context else {}
    channel |= {
        "user": "0",  # for a moment: --as-owner gives it up before anything is read
        "cap_add": ["SETUID", "SETGID"],
        "stop_grace_period": "20s",
        "command": [
            "channel",
            f"--bind={f'tcp://0.0.0.0:{port}' if keys else SOCKET}",
            *secure,
            "--as-owner",
            *_settings(inside),
        ],
        "volumes": ["./runs:/work/runs", *volumes("channel")],
    }
    radios = [each for each in (scenario.channel.endpoint, scenario.channel.return_endpoint) if each]
    if any(not each.startswith("tcp://") for each in radios):
        raise BadInput("under compose, a radio's endpoints must be tcp:// addresses")
    if keys or radios:  # the only container on the host's network
        channel["network_mode"] = "host"
    if address and is_local(address):
        raise BadInput(f"containers cannot reach the channel at {address}; give its host's own address")

    services = {"channel": channel}
    for role in scenario.roles:
        kind, _, index = role.partition("-")
        command = [kind, *[f"--index={index}"] * bool(index), f"--connect={address or SOCKET}", *secure]
        services[role] = {"command": [*command, f"--join-s={scenario.clock.join_s:g}"], "volumes": volumes(role)}
    services["watch"] = {
        "profiles": ["watch"],
        "network_mode": "host",
        "command": ["watch", "runs", "--port=8765"],
        "volumes": ["./runs:/work/runs:ro"],
    }
    listed = "".join(f"  {name}:\n    <<: *role\n{_block(fields, 4)}" for name, fields in services.items())
    hint = "" if context else "# Build the image first, in a clone of edgebed: docker build -t edgebed .\n"
    return f"{_HEAD}{hint}x-role: &role\n{_block(shared, 2)}\nservices:\n{listed}" + "\nvolumes:\n  air:\n" * (not keys)

"""Write a Docker Compose file for a scenario: a container for each role, none with a path to another."""

import hashlib
import re
from pathlib import Path
from typing import Any

import yaml

from edgebed import container
from edgebed.runs.bundle import Bundle, pack
from edgebed.sweeps.fingerprint import source_digest
from edgebed_core.errors import BadInput
from edgebed_core.offloading.datasets import load_dataset, shard_file
from edgebed_core.offloading.settings import training_settings
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.text import toml_value
from edgebed_core.wire.transport import is_local

SOCKET = f"ipc://{container.AIR}/channel"
WATCH_PORT = 8765
_HEAD = f"""\
# Written by `edgebed compose`. `docker compose up` makes one run, in ./runs.
# `docker compose --profile watch up` also serves a live page on 127.0.0.1:{WATCH_PORT}.
"""
_NO_BUILD = "# Build the image first, in a clone of edgebed: docker build -t edgebed .\n"

Service = dict[str, Any]
_MERGE = object()  # YAML's `<<` key


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if data is _MERGE:
            return yaml.ScalarNode("tag:yaml.org,2002:merge", "<<")
        if isinstance(data, str):
            data = data.replace("$", "$$")  # or Compose would expand it
        return super().represent_data(data)


def compose_file(scenario: Scenario, context: str | None, address: str | None = None, keys: Path | None = None) -> str:
    """`context` is the folder with the Dockerfile. With `address` and `keys`, roles connect over tcp with CURVE."""
    bundle = pack(scenario)
    _refuse_what_cannot_run(scenario, bundle, address, keys)
    context = None if address else context  # the other hosts have the image, and may have no clone
    locked_down: Service = {
        "image": "edgebed",
        "pull_policy": "never",  # and it is built only if it is missing, so a second run needs no internet
        "read_only": True,
        "tmpfs": ["/tmp"],
        "cap_drop": ["ALL"],
        # SELinux would block the shared socket, and relabelling for it would change the user's own files.
        "security_opt": ["no-new-privileges", "label=disable"],
    }
    if keys:
        locked_down["user"] = f"{keys.stat().st_uid}:{keys.stat().st_gid}"  # only their owner can read them
    if not context:
        locked_down["environment"] = {container.CODE: f"digest-{source_digest()}"}
    services = {"channel": _channel(scenario, bundle, context, address, keys)}
    services |= {role: _role(role, scenario, bundle, address, keys) for role in scenario.roles}
    services["watch"] = {  # alone on the project's network
        "profiles": ["watch"],
        "ports": [f"127.0.0.1:{WATCH_PORT}:{WATCH_PORT}"],
        "command": ["watch", "runs", f"--port={WATCH_PORT}", "--in-container"],
        "volumes": ["./runs:/work/runs:ro"],
    }
    document: dict[str, Any] = {"x-locked-down": locked_down}
    document["services"] = {name: {_MERGE: locked_down, **own} for name, own in services.items()}
    if not keys:
        document["volumes"] = {"air": {}}
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=120)
    return _HEAD + text if context else _HEAD + _NO_BUILD + text


def _refuse_what_cannot_run(scenario: Scenario, bundle: Bundle, address: str | None, keys: Path | None) -> None:
    channel = scenario.channel
    if channel.backend == "gnuradio" and not channel.endpoint:
        raise BadInput(
            "the image has no GNU Radio; run the flowgraph on the host, and set channel.endpoint and return_endpoint"
        )
    if channel.backend == "udp":
        raise BadInput("udp needs a path from each UE to each node, which containers lack; use `edgebed run --cluster`")
    if any(not each.startswith("tcp://") for each in _radio_endpoints(scenario)):
        raise BadInput("under compose, a radio's endpoints must be tcp:// addresses")
    if bundle.installed:
        raise BadInput(f"the image does not hold {bundle.installed[0]}; give it as file.py:Class, which is mounted")
    if bool(address) != bool(keys) or (address and not re.fullmatch(r"tcp://.+:\d+", address)):
        raise BadInput("for several hosts, give both --connect tcp://HOST:PORT and --keys")
    if address and is_local(address):
        raise BadInput(f"containers cannot reach the channel at {address}; give its host's own address")


def _radio_endpoints(scenario: Scenario) -> list[str]:
    return [each for each in (scenario.channel.endpoint, scenario.channel.return_endpoint) if each]


def _channel(
    scenario: Scenario, bundle: Bundle, context: str | None, address: str | None, keys: Path | None
) -> Service:
    tables = bundle.scenario().model_dump(exclude_unset=True)
    volumes = ["./runs:/work/runs", _bind(".", container.PROJECT), *_inputs(bundle, list(bundle.places))]
    service: Service = {
        "user": "0",  # for a moment: --as-owner gives it up before anything is read
        "cap_add": ["SETUID", "SETGID", "CHOWN"],
        "stop_grace_period": "20s",
    }
    if context:
        service["build"] = context
        volumes.append(_bind(context, container.CLONE))
    if address and keys:
        port = address.rpartition(":")[2]
        meeting = [f"--bind=tcp://0.0.0.0:{port}", f"--keys={container.KEYS}"]
        service |= {"network_mode": "bridge", "ports": [f"{port}:{port}"]}
        volumes.append(_bind(keys.absolute() / "channel", container.KEYS))
    else:
        meeting = [f"--bind={SOCKET}"]
        # It holds this lock from its first moment to its last, which tells the roles when it has ended.
        service |= {"network_mode": "none", "entrypoint": ["flock", "--no-fork", str(container.AIR), "edgebed"]}
        volumes.append(f"air:{container.AIR}")
    if _radio_endpoints(scenario):  # the radio is on the host
        service["network_mode"] = "host"
        service.pop("ports", None)
    if scenario.channel.radio_keys:
        volumes.append(_bind(Path(scenario.channel.radio_keys).absolute(), "/radio-keys"))
        tables["channel"]["radio_keys"] = "/radio-keys"
    return service | {"command": ["channel", *meeting, "--as-owner", *_settings(tables)], "volumes": volumes}


def _role(role: str, scenario: Scenario, bundle: Bundle, address: str | None, keys: Path | None) -> Service:
    kind, _, index = role.partition("-")
    command = [kind, f"--index={index}"] if index else [kind]
    command += [f"--connect={address or SOCKET}", f"--join-s={scenario.clock.join_s:g}", "--in-container"]
    inputs = _inputs(bundle, _keys_read_by(role, scenario))
    if role in _clients(scenario):  # its own shard stands in for the data file
        shard = f"./{shard_folder(scenario)}/{role}.npz"
        inputs += [_bind(shard, f"/work/{place}") for place in bundle.places.get("federated.data_file", [])]
    if keys:
        own_keys = _bind(keys.absolute() / role, container.KEYS)
        command.append(f"--keys={container.KEYS}")
        return {"network_mode": "bridge", "command": command, "volumes": [own_keys, *inputs]}
    return {
        "network_mode": "none",
        "depends_on": ["channel"],
        "command": command,
        "volumes": [f"air:{container.AIR}:ro", *inputs],
    }


def _clients(scenario: Scenario) -> list[str]:
    return scenario.roles[: scenario.offloading.clients] if scenario.federated.enabled else []


def shard_folder(scenario: Scenario) -> str:
    """Beside the compose file. Its name follows from its contents, so no scenario replaces another's shards."""
    return f"shards-{hashlib.sha256(training_settings(scenario).model_dump_json().encode()).hexdigest()[:12]}"


def write_shards(scenario: Scenario, beside: Path) -> None:
    """Deal the data file to the clients, each of which mounts its own shard alone."""
    if not (scenario.federated.enabled and scenario.federated.data_file):
        return
    training, folder = training_settings(scenario), beside / shard_folder(scenario)
    data = load_dataset(training)
    folder.mkdir(mode=0o700, exist_ok=True)
    for client, role in enumerate(_clients(scenario)):
        (folder / f"{role}.npz").write_bytes(shard_file(training, data, client))


def _keys_read_by(role: str, scenario: Scenario) -> list[str]:
    """The scenario keys whose files the role gets. A trace or a table of positions would tell a UE of the others."""
    kind = role.partition("-")[0]
    if kind == "controller":
        return ["offloading.policy", "offloading.options"]
    keys = ["channel.backend", "channel.options", "channel.power_hook"]  # for its end of a radio
    if kind == "ue":
        keys += ["grouping.learner", "grouping.defector", "grouping.options"]
        keys += ["tasks.policy", "tasks.options"]
    else:
        keys += ["node.policy", "node.options", "node.checkpoint"]
    trusted = scenario.federated.trusted_nodes if scenario.federated.over_air else []
    if role in (scenario.macro, *(f"node-{node}" for node in trusted)):
        keys += [f"federated.{name}" for name in ("data_file", "model", "trainer", "aggregator", "options")]
    elif role in _clients(scenario):
        keys += [f"federated.{name}" for name in ("model", "trainer", "options")]
    return keys


def _inputs(bundle: Bundle, keys: list[str]) -> list[dict[str, Any]]:
    """Each file at its place under the working folder. A folder that is read whole is mounted whole."""
    mounts = {}
    for place in (place for key in keys for place in bundle.places.get(key, [])):
        folder = next((each for each in bundle.folders if place.startswith(f"{each}/")), None)
        mounts[folder or place] = bundle.folders[folder] if folder else bundle.files[place]
    return [_bind(source, f"/work/{place}") for place, source in mounts.items()]


def _bind(source: str | Path, target: str | Path) -> dict[str, Any]:
    return {"type": "bind", "source": str(source), "target": str(target), "read_only": True}


def _settings(tables: dict[str, Any]) -> list[str]:
    arguments = []
    for name, value in tables.items():
        pairs = {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
        arguments += [f"--set={key}={toml_value(item)}" for key, item in pairs.items() if item is not None]
    return arguments

"""Commands for running the roles by hand, in containers or on several hosts."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from edgebed.cli.options import Json, Keys, Out, Overwrite, Settings, Source, app, load, print_run, stdout_kept_clean
from edgebed_core.errors import BadInput

Index = Annotated[int, typer.Option(min=0, help="Its number, from 0.")]
Connect = Annotated[
    str | None, typer.Option(metavar="ENDPOINT", help="The channel's address; this user's own socket if not given.")
]
InContainer = Annotated[bool, typer.Option("--in-container", hidden=True)]
Join = Annotated[float, typer.Option(min=0, help="Seconds to wait for the channel.")]


@app.command()
def compose(
    source: Source = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Standard output if not given.")] = None,
    connect: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="For several hosts: the channel's address.")
    ] = None,
    keys: Keys = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a compose file for a scenario."""
    scenario = load(source, settings)
    from edgebed.compose import compose_file, write_shards
    from edgebed.runs.prepare import check_engine
    from edgebed.runs.settle import settle

    scenario = settle(scenario)
    check_engine(scenario, "processes")
    if keys and (lacking := [role for role in ("channel", *scenario.roles) if not (keys / role).is_dir()]):
        raise BadInput(f"{keys} has no key for {lacking[0]}; make them with `edgebed keys`")
    text = compose_file(scenario, _build_context(out, is_default=not (source or settings)), connect, keys)
    if out and out.exists() and not overwrite:
        raise BadInput(f"{out} exists; choose another file, or pass --overwrite")
    try:
        write_shards(scenario, out.parent if out else Path())
        if out:
            out.write_text(text, encoding="utf-8")
        else:
            print(text, end="")
    except OSError as error:
        raise BadInput(f"cannot write {out}: {error.strerror}") from None


def _build_context(out: Path | None, is_default: bool) -> str | None:
    """The clone with the Dockerfile: as "." for a file that will lie in it, and None if there is no clone."""
    candidates = Path(__file__).parents[2], Path.cwd()
    clone = next((folder for folder in candidates if (folder / "core" / "edgebed_core").is_dir()), None)
    if clone is None:
        return None
    in_the_clone = out.parent.resolve() == clone.resolve() if out else is_default and clone.samefile(".")
    return "." if in_the_clone else str(clone)


@app.command()
def keys(
    source: Source = None,
    settings: Settings = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")] = Path("keys"),
) -> None:
    """Make a CURVE key for the channel and for each role."""
    scenario = load(source, settings)
    from edgebed.runs.settle import settle
    from edgebed_core.wire.transport import make_keys

    roles = settle(scenario).roles
    if scenario.channel.backend == "remote":
        roles.append("radio")
    try:
        make_keys(out, roles)
    except OSError as error:
        raise BadInput(f"cannot make keys in {out}: {error.strerror}") from None
    print(f"{out} has a folder for the channel and for each of {len(roles)} roles. Give each host only its own.")


@app.command()
def channel(
    source: Source = None,
    settings: Settings = None,
    bind: Annotated[
        str | None,
        typer.Option(metavar="ENDPOINT", help="This user's own socket if not given. Beyond loopback, it needs --keys."),
    ] = None,
    keys: Keys = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    as_owner: Annotated[bool, typer.Option("--as-owner", help="In a container: become the owner of ./runs.")] = False,
) -> None:
    """Be the channel: wait for the roles, then run and record."""
    from edgebed import container

    if as_owner:
        container.become_owner(Path("runs"))
        container.refuse_stale_image()
    scenario = load(source, settings)
    from edgebed.api import reporting
    from edgebed.engines.channel import run_channel
    from edgebed.progress import progress_bars
    from edgebed.runs.claim import claim, reserve
    from edgebed.runs.folder import Run
    from edgebed.runs.prepare import prepare
    from edgebed_core.plugins import fresh_plugins
    from edgebed_core.wire.transport import own_endpoint

    def listening(endpoint: str) -> None:
        if as_owner and endpoint.startswith("ipc://"):  # the volume decides who can reach it
            os.chmod(endpoint.removeprefix("ipc://"), 0o666)
        print(f"Waiting for {len(scenario.roles)} roles on {endpoint}", file=sys.stderr)

    bind = bind or own_endpoint()
    with stdout_kept_clean():
        with fresh_plugins():
            scenario = prepare(scenario, "processes")
        with reserve(scenario, out, overwrite) as place, reporting(True, True) as claimed, progress_bars(True) as show:
            run_channel(scenario, [scenario.seed], lambda: claimed(claim(place)), show, bind, keys, listening=listening)
    print_run(Run(place.folder), as_json)


def _play(name: str, connect: str | None, keys: Path | None, join_s: float, in_container: bool) -> None:
    from edgebed import container
    from edgebed.engines.roles import play_role
    from edgebed_core.wire.transport import own_endpoint

    if in_container:
        container.refuse_stale_image()
    with container.following_the_channel() if in_container and not keys else nullcontext():
        play_role(name, connect or own_endpoint(), keys, join_s)


@app.command()
def node(
    index: Index,
    connect: Connect = None,
    keys: Keys = None,
    join_s: Join = 120,
    address: Annotated[str, typer.Option(metavar="HOST", help="Where it takes datagrams.")] = "127.0.0.1",
    in_container: InContainer = False,
) -> None:
    """Be one edge node; the one after the last is the macro station."""
    os.environ["EDGEBED_ADDRESS"] = address
    _play(f"node-{index}", connect, keys, join_s, in_container)


@app.command()
def ue(
    index: Index, connect: Connect = None, keys: Keys = None, join_s: Join = 120, in_container: InContainer = False
) -> None:
    """Be one UE."""
    _play(f"ue-{index}", connect, keys, join_s, in_container)


@app.command()
def controller(
    connect: Connect = None, keys: Keys = None, join_s: Join = 120, in_container: InContainer = False
) -> None:
    """Be the controller."""
    _play("controller", connect, keys, join_s, in_container)

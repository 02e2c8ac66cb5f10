"""Commands for running the roles by hand, in containers or on several hosts."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from edgebed.cli.options import Json, Keys, Out, Overwrite, Settings, Source, app, load, print_run, stdout_kept_clean
from edgebed_core.errors import BadInput

ENDPOINT = "tcp://127.0.0.1:5790"
Index = Annotated[int, typer.Option(min=0, help="Its number, from 0.")]
Connect = Annotated[str, typer.Option(metavar="ENDPOINT", help="The channel's address.")]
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
    from edgebed.compose import compose_file
    from edgebed.runs.prepare import check_engine
    from edgebed.runs.settle import settle

    scenario = settle(scenario)
    check_engine(scenario, "processes")
    if keys and (lacking := [role for role in ("channel", *scenario.roles) if not (keys / role).is_dir()]):
        raise BadInput(f"{keys} has no key for {lacking[0]}; make them with `edgebed keys`")
    clones = (
        folder for folder in (Path(__file__).parents[2], Path.cwd()) if (folder / "core" / "edgebed_core").is_dir()
    )
    context = next((str(each) for each in clones), None)
    here = context and Path(context).resolve() == (out.parent if out else Path.cwd()).resolve()
    text = compose_file(scenario, "." if here and (out or not (source or settings)) else context, connect, keys)
    if out is None:
        print(text, end="")
        return
    try:
        with out.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise BadInput(f"cannot write {out}: {error.strerror}" + "; pass --overwrite" * out.exists()) from None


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
    bind: Annotated[str, typer.Option(metavar="ENDPOINT", help="Beyond loopback, it needs --keys.")] = ENDPOINT,
    keys: Keys = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    as_owner: Annotated[bool, typer.Option("--as-owner", help="In a container: become the owner of ./runs.")] = False,
) -> None:
    """Be the channel: wait for the roles, then run and record."""
    if as_owner:
        from edgebed.compose import become_owner

        become_owner(Path("runs"), keys)
    scenario = load(source, settings)
    from edgebed.api import reporting
    from edgebed.engines.channel import run_channel
    from edgebed.progress import progress_bars
    from edgebed.runs.claim import claim, reserve
    from edgebed.runs.folder import Run
    from edgebed.runs.prepare import prepare
    from edgebed_core.plugins import fresh_plugins

    def listening(endpoint: str) -> None:
        if as_owner and endpoint.startswith("ipc://"):  # the volume decides who can reach it
            os.chmod(endpoint.removeprefix("ipc://"), 0o666)
        print(f"Waiting for {len(scenario.roles)} roles on {endpoint}", file=sys.stderr)

    with stdout_kept_clean():
        with fresh_plugins():
            scenario = prepare(scenario, "processes")
        with reserve(scenario, out, overwrite) as place, reporting(True, True) as claimed, progress_bars(True) as show:
            run_channel(scenario, [scenario.seed], lambda: claimed(claim(place)), show, bind, keys, listening=listening)
    print_run(Run(place.folder), as_json)


def _play(name: str, connect: str, keys: Path | None, join_s: float) -> None:
    from edgebed.engines.roles import play_role

    play_role(name, connect, keys, join_s)


@app.command()
def node(
    index: Index,
    connect: Connect = ENDPOINT,
    keys: Keys = None,
    join_s: Join = 120,
    address: Annotated[str, typer.Option(metavar="HOST", help="Where it takes datagrams.")] = "127.0.0.1",
) -> None:
    """Be one edge node; the one after the last is the macro station."""
    os.environ["EDGEBED_ADDRESS"] = address
    _play(f"node-{index}", connect, keys, join_s)


@app.command()
def ue(index: Index, connect: Connect = ENDPOINT, keys: Keys = None, join_s: Join = 120) -> None:
    """Be one UE."""
    _play(f"ue-{index}", connect, keys, join_s)


@app.command()
def controller(connect: Connect = ENDPOINT, keys: Keys = None, join_s: Join = 120) -> None:
    """Be the controller."""
    _play("controller", connect, keys, join_s)

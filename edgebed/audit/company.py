"""Replay a role beside others, with chance held still, to see whether what they were told changes what it does."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing import Pipe

from edgebed.audit.chance import HeldChance
from edgebed.audit.solo import Script, take_steps
from edgebed_core.roles import Host

MOST_ROLES = 100


def play_in_company(script: Script, company: Sequence[Script], one_process: bool) -> Iterator[bytes]:
    """All share a folder and take their steps in turn. Yields the actions of the role that `script` is for."""
    chance = HeldChance()
    others = [_turns(other, place, chance) for place, other in enumerate(company, 1)]
    if not one_process:
        others = list(map(_in_own_process, others))
    own = _turns(script, 0, chance)
    for _ in range(len(script.step) + 1):
        for other in others:
            with suppress(Exception):  # only what it leaves for the others matters
                next(other)
        yield next(own)


def _turns(script: Script, place: int, chance: HeldChance) -> Iterator[bytes]:
    """The first turn builds the role, and each of the others is a step."""
    chance.set_to(place)
    actions = take_steps(Host.described(script.description), script)
    yield b""
    for turn in range(1, len(script.step) + 1):
        chance.set_to(turn * MOST_ROLES + place)
        yield next(actions)


def _in_own_process(turns: Iterator[bytes]) -> Iterator[bytes]:
    near, far = Pipe()
    if not os.fork():
        try:
            near.close()
            while far.recv_bytes():
                far.send_bytes(next(turns))
        finally:
            os._exit(0)
    far.close()

    def take_turn() -> bytes:
        near.send_bytes(b"go")
        return near.recv_bytes()

    return iter(take_turn, None)

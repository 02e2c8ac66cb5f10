"""Which worker starts which role."""

from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import nearest, plain_word


def check_places(scenario: Scenario, wanted: Mapping[str, str]) -> dict[str, str]:
    """Each placed role with the worker as it was named. A role may be a pattern, and the last that fits it holds."""
    placed: dict[str, str] = {}
    for given, worker in wanted.items():
        pattern = scenario.macro if plain_word(given) == "macro" else plain_word(given)
        if pattern == "channel":
            raise BadInput("--place: the channel runs where this command does, beside the run folder")
        roles = [role for role in scenario.roles if fnmatchcase(role, pattern)]
        if not roles:
            raise BadInput(f"--place: this run has no role {given!r}; {nearest(pattern, scenario.roles)}")
        placed |= dict.fromkeys(roles, str(worker).strip())
    return placed


def place_roles(roles: list[str], placed: Mapping[str, str], workers: Mapping[str, Any]) -> dict[str, str]:
    """Each role's worker, by address. `workers` is as the scheduler lists them.

    A role that is not placed goes to the worker that has the fewest so far.
    """
    addresses = {role: _address_of(name, workers) for role, name in placed.items()}
    load = Counter(addresses.values())
    for role in (role for role in roles if role not in placed):
        addresses[role] = min(sorted(workers), key=load.__getitem__)
        load[addresses[role]] += 1
    return {role: addresses[role] for role in roles}


def _address_of(name: str, workers: Mapping[str, Any]) -> str:
    """A worker is known by its name, its address, or its host."""
    for address, worker in sorted(workers.items()):
        if name in (str(worker["name"]), address, address.partition("://")[2], worker["host"]):
            return address
    known = ", ".join(f"{worker['name']} on {worker['host']}" for worker in list(workers.values())[:12])
    raise BadInput(f"--place: the cluster has no worker {name!r}; it has {known}")

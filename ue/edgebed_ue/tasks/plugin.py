"""Load a task policy, and check what it returns."""

import operator
import pkgutil
from collections.abc import Mapping
from typing import Any

from edgebed_core.plugins import load_plugin
from edgebed_core.scenario.tasks import TASK_POLICIES
from edgebed_core.tasks.model import GROUP, LOCAL, Place

SMALLEST_SHARE = 1e-6  # a smaller one is left out
FORMS = "place must return edgebed.LOCAL, a candidate's number, edgebed.GROUP or {place: share}"


def policy_class(name: str) -> Any:
    return pkgutil.resolve_name(TASK_POLICIES[name]) if name in TASK_POLICIES else load_plugin(name, "task_policies")


def shares_of(placement: Any, candidates: Mapping[int, float], has_group: bool) -> dict[Place, float]:
    """Raises `ValueError`, with the cause, if the placement is illegal."""
    if not isinstance(placement, dict):
        return {_place(placement, candidates, has_group): 1.0}
    try:
        shares = {_place(place, candidates, has_group): float(share) for place, share in placement.items()}
    except TypeError:
        raise ValueError("a share must be a number") from None
    if not (all(share > -SMALLEST_SHARE for share in shares.values()) and abs(sum(shares.values()) - 1) < 1e-4):
        raise ValueError("shares must be from 0 to 1, and add up to 1")
    shares = {place: share for place, share in shares.items() if share >= SMALLEST_SHARE}
    total = sum(shares.values())
    return {place: share / total for place, share in shares.items()}


def _place(place: Any, candidates: Mapping[int, float], has_group: bool) -> Place:
    if isinstance(place, str) and place in (LOCAL, GROUP):
        if place == GROUP and not has_group:
            raise ValueError("the policy says uses_group = False")
        return str(place)
    if isinstance(place, bool):
        raise ValueError(FORMS)
    try:
        node = operator.index(place)
    except TypeError:
        raise ValueError(FORMS) from None
    if node not in candidates:
        raise ValueError(f"node {node} is not one of its candidates, {list(candidates)}")
    return node

"""How a round addresses single roles, and hears their replies."""

from collections.abc import Generator
from typing import Any

import numpy as np

from edgebed_channel.router import Router
from edgebed_channel.steps import Sent, Step
from edgebed_core.messages import Inbox, Message, RoleKind
from edgebed_core.offloading.messages import from_rows
from edgebed_core.roles import indices_of

Steps = Generator[Step, Any, Any]


def post(router: Router, kind: type[Message], receiver: int, **fields: Any) -> None:
    """A message of one row."""
    router.post(from_rows(kind, [{"sender": receiver, "receiver": receiver, **fields}]))


def heard(router: Router, kind: RoleKind, sent: Sent) -> Inbox:
    """What roles of this kind sent, without those that are cut off."""
    cut = indices_of(router.faults.cut, kind)
    return {name: each.where(~np.isin(each.sender, cut)) if cut else each for name, each in sent.messages.items()}


def ask(router: Router, kind: RoleKind, everyone: bool = False) -> Generator[Step, Any, Inbox]:
    """Step the roles of this kind that have a message, or all of them."""
    return heard(router, kind, (yield from router.step(kind, only_addressed=not everyone)))

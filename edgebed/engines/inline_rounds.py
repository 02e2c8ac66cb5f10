"""The offloading roles in this process."""

from contextlib import closing
from typing import Any, Self

from edgebed_channel.rounds import CONTROLLER, Exchange, Rounds, Uplink
from edgebed_controller.role import Controller
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.scenario import Scenario
from edgebed_core.settings import client_settings, controller_settings, node_settings
from edgebed_core.wire.messages import Grant, Serve
from edgebed_node.server import Server
from edgebed_ue.client import Client


class InlineRounds:
    def __init__(self, scenario: Scenario, kind: Any = None, learn: bool = True) -> None:
        """Without `learn`, federated rounds take their time and energy but train nothing."""
        self._learn = learn
        self._controller = Controller(controller_settings(scenario), kind)
        macro = node_settings(scenario, 1, scenario.network.nodes)
        self._handlers: dict[str, Any] = {
            CONTROLLER: self._controller.handle,
            scenario.macro: Server(scenario.offloading, macro.training).handle,
        }
        for index in range(scenario.offloading.clients):
            settings = client_settings(scenario, index)
            assert settings
            self._handlers[f"ue-{index}"] = Client(settings).handle
        self.asked: dict[str, Any] | None = None

    def start(self, exchange: Exchange) -> Self:
        self._exchange, self.asked = exchange, next(exchange)
        return self

    def step(self, replies: dict[str, Any] | None = None) -> None:
        """Deliver what is asked, unless `replies` answers it, and move on. `asked` is None at the end."""
        assert self.asked is not None
        if replies is None:
            replies = {}
            for name, message in self.asked.items():
                if not self._learn and type(message) in (Grant, Serve):
                    message = message._replace(train=False)
                try:
                    replies[name] = self._handlers[name](message)
                except (BadInput, RunFailed):
                    raise
                except Exception as error:
                    raise RunFailed(f"{name}: {describe(error)}") from error
        try:
            self.asked = self._exchange.send(replies)
        except StopIteration:
            self.asked = None

    def close(self) -> None:
        self._controller.close()


def play_alone(scenario: Scenario, uplink_bps: Uplink, kind: Any = None, learn: bool = False) -> Rounds:
    """Play all the rounds, recording nothing."""
    rounds = Rounds(scenario, uplink_bps)
    with closing(InlineRounds(scenario, kind, learn).start(rounds.play())) as roles:
        while roles.asked is not None:
            roles.step()
            rounds.rows.clear()
    return rounds

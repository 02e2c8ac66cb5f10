"""The controller as the rounds meet it: it is started, asked for places, taught and saved."""

from collections.abc import Sequence
from math import nan

from edgebed.jobs.federated_air.calls import Steps, ask, post
from edgebed_channel.router import Router
from edgebed_controller.checkpoint import read_checkpoint
from edgebed_core.messages import Message
from edgebed_core.offloading.air import Place, Placement
from edgebed_core.offloading.messages import Begin, Checkpoint, Outcome, Ready, Save
from edgebed_core.scenario.offloading import Offloading

CONTROLLER = "controller"
SAVE_ROUNDS = 20


class Control:
    def __init__(self, settings: Offloading, router: Router) -> None:
        self._settings, self._router = settings, router
        self.checkpoint = read_checkpoint(settings)
        self.trained_rounds = 0
        self._is_new, self._learns, self._trained = True, False, False

    @property
    def untrained(self) -> bool:
        return self._learns and not self._trained

    def begin_slot(self) -> None:
        self._is_new |= CONTROLLER in self._router.faults.restarted

    def place(self, opening: Place, reports: Sequence[Message]) -> Steps:
        """Returns the `Placement`, or None if the controller gave none."""
        router = self._router
        if self._is_new and CONTROLLER not in router.faults.away:
            post(router, Begin, 0, checkpoint=self.checkpoint)
            if ready := (yield from ask(router, "controller")).get(Ready):
                self._is_new, self._learns, self._trained = False, bool(ready.learns[0]), bool(self.checkpoint)
            for report in reports:  # they went with `Begin`, before there was a policy
                router.post(report)
        router.post(opening)
        return (yield from ask(router, "controller")).get(Placement)

    def teach(self, delays_s: Sequence[float]) -> Steps:
        """Tell a policy that learns how its round ended."""
        if self._learns and self._settings.episodes:
            post(self._router, Outcome, 0, delay_s=delays_s, battery_j=[nan for _ in delays_s])
            self.trained_rounds, self._trained = self.trained_rounds + 1, True
            if self.trained_rounds % SAVE_ROUNDS == 0:
                yield from self.save()

    def save(self) -> Steps:
        if self.trained_rounds:
            post(self._router, Save, 0, episodes_done=1)
            if saved := (yield from ask(self._router, "controller")).get(Checkpoint):
                self.checkpoint = saved.data[0]

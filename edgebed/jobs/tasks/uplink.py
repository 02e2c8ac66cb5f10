"""One slot of the uplink in continuous time: which bits of the UEs' offers go, when, and for how much energy."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.tasks.messages import ON_GROUP, Carried, Offer, Upload, from_rows, rows_of
from edgebed_core.tasks.model import SLACK_S


class Pipe(NamedTuple):
    """A link, or all the links of a group."""

    node: int  # or ON_GROUP
    rate_bps: float
    power_w: float
    shares: list[tuple[int, float]]  # of a group's bits, by node


class Uplink:
    def __init__(self, game: Game, budget_w: Array, runs: int) -> None:
        """`budget_w` is each entity's."""
        self._game, self._runs, self._most_w = game, runs, budget_w * (1 + 1e-9)
        self._shape = (len(budget_w), game.candidates, game.bands)

    def power_w(self, offer: Offer) -> Array:
        """`[entity, candidate, band]`, of the links that placed parts are offered to."""
        power_w, placed = np.zeros(self._shape), offer.link != ON_GROUP
        power_w.reshape(len(power_w), -1)[offer.sender[placed], offer.link[placed]] = offer.power_w[placed]
        return power_w

    def illegal(self, offer: Offer, node: Array) -> Mapping[str, Array]:
        """The rows to refuse, by cause, if the UEs' candidates are `node[entity, candidate]`."""
        game = self._game
        no_link = (offer.link < ON_GROUP) | (offer.link >= game.candidates * game.bands) | (offer.part_bits == 0)
        if np.count_nonzero(no_link):
            return {"malformed": np.isin(offer.sender, offer.sender[no_link])}
        power_w = self.power_w(offer)
        used = power_w > 0
        too_many = used.sum((1, 2)) > game.sizes[-1]
        no_node = (used & (node < 0)[:, :, None]).any((1, 2))
        over_power = power_w.sum((1, 2)) > self._most_w
        return {"over power": over_power[offer.sender], "illegal group": (too_many | no_node)[offer.sender]}

    def carry(self, slot: int, offer: Offer, node: Array, power_w: Array, rate_bps: Array) -> tuple[Carried, Upload]:
        """Send each link's parts one after another. A part stops at its deadline, and a link when it has no more."""
        start_s = slot * self._game.slot_s
        end_s = start_s + self._game.transmit_s
        carried, uploads = [], []
        free_s: dict[tuple[int, int], float] = {}
        for ue, _, task, link, _, left_bits, part_bits, part_cycles, ready_s, due_s in rows_of(offer):
            from_s, stop_s = max(free_s.get((ue, link), start_s), ready_s), min(end_s, due_s)
            if from_s >= stop_s - SLACK_S:
                continue
            pipe = self._pipe(ue, link, node, power_w, rate_bps)
            finish_s = from_s + left_bits / pipe.rate_bps if pipe.rate_bps else inf
            whole = finish_s <= stop_s + SLACK_S
            free_s[ue, link] = to_s = min(finish_s, stop_s)
            bits = left_bits if whole else pipe.rate_bps * (to_s - from_s)
            carried.append((ue, ue, task, pipe.node, bits, from_s, to_s, pipe.power_w * (to_s - from_s)))
            run = ue % self._runs
            if pipe.node != ON_GROUP and whole:
                started_s = ready_s if left_bits < part_bits else from_s
                uploads.append((ue, pipe.node * self._runs + run, task, part_bits, part_cycles, started_s, to_s, due_s))
            for target, share in pipe.shares:
                cycles = part_cycles * (share * bits / part_bits)
                uploads.append((ue, target * self._runs + run, task, share * bits, cycles, from_s, to_s, due_s))
        return from_rows(Carried, carried), from_rows(Upload, uploads)

    def _pipe(self, ue: int, link: int, node: Array, power_w: Array, rate_bps: Array) -> Pipe:
        if link != ON_GROUP:
            column, band = divmod(link, self._game.bands)
            return Pipe(node.item(ue, column), rate_bps.item(ue, column, band), power_w.item(ue, column, band), [])
        rates = rate_bps[ue].sum(1).tolist()
        total_bps = sum(rates)
        shares = [(target, rate / total_bps) for target, rate in zip(node[ue].tolist(), rates) if rate]
        return Pipe(ON_GROUP, total_bps, power_w[ue].sum().item(), shares)

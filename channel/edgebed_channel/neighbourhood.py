"""The terms on which roles send each other notes: who is a neighbour, the allowance, delay and loss."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from edgebed_channel.faults import FaultState
from edgebed_channel.router import NEVER, Permit, Router
from edgebed_channel.world import World
from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed
from edgebed_core.messages import objects
from edgebed_core.notes import NEIGHBOURS, NOTES, Note
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.cooperation import SAVED_SLOTS
from edgebed_core.streams import stream

TRAFFIC = pa.schema({"slot": pa.int64(), "sender": pa.string(), "receiver": pa.string(), "bytes": pa.int64()})
Member = tuple[str, int]  # a role's name, and the run


def within(points_m: Array, range_m: float) -> Array:
    """`[pair, 2]`: the points that are this near each other, both ways round."""
    from scipy.spatial import KDTree

    pairs = KDTree(points_m).query_pairs(range_m, output_type="ndarray")
    return np.concatenate([pairs, pairs[:, ::-1]])


class Neighbourhood:
    """A UE and each of its candidates are neighbours; so are two UEs, or two nodes, within range at the last scan."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], world: World, router: Router) -> None:
        self._scenario, self._settings, self._world, self._router = scenario, scenario.messages, world, router
        self._runs, self._losses = len(seeds), [stream(seed, "message loss") for seed in seeds]
        self._neighbours: dict[Member, list[str]] = {}
        self._told: dict[Member, list[str]] = {}
        self._found_from: tuple[Any, ...] = (None, None, None)
        self._ue_m, self._were_asleep = world.ue_m, False
        self._spent: dict[tuple[Member, str], float] = defaultdict(float)  # of all that was ever gained, or lapsed
        self._traffic: list[tuple[int, str, str, int]] = []
        self._totals = [{"count": 0, "bytes": 0} for _ in seeds]
        for note in NOTES.values():
            router.permits[note] = Permit(note.by, check=self._charge, due=self._due)

    def begin_slot(self, slot: int, candidates: Array, faults: FaultState) -> None:
        """Tell each role its neighbours, if they are news to it."""
        if not self._settings.bytes_per_slot:
            return
        if slot % self._scenario.network.scan_slots == 0:
            self._ue_m = self._world.ue_m
        found_from = candidates, self._ue_m, self._world.present
        moved = any(now is not before for now, before in zip(found_from, self._found_from))
        if moved:
            self._found_from, self._neighbours = found_from, self._find(candidates)
        if moved or faults.restarted or self._were_asleep:
            self._tell(faults)
        self._were_asleep = bool(faults.asleep)

    def _find(self, candidates: Array) -> dict[Member, list[str]]:
        found = defaultdict(list)
        for run in range(self._runs):
            for role, other in self._pairs(run, candidates[run :: self._runs]):
                found[role, run].append(other)
        return found

    def _pairs(self, run: int, candidates: Array) -> Iterator[tuple[str, str]]:
        for ue, nodes in enumerate(np.sort(candidates).tolist()):
            for node in (node for node in nodes if node >= 0):
                yield from ((f"ue-{ue}", f"node-{node}"), (f"node-{node}", f"ue-{ue}"))
        if range_m := self._settings.neighbour_range_m:
            ues = np.flatnonzero(self._world.present[run :: self._runs])
            near_ues = ues[within(self._ue_m[run :: self._runs][ues], range_m)]
            for kind, pairs in (("ue", near_ues), ("node", within(self._world.node_m[run], range_m))):
                yield from ((f"{kind}-{one}", f"{kind}-{other}") for one, other in sorted(pairs.tolist()))

    def _tell(self, faults: FaultState) -> None:
        news = defaultdict(list)
        for member in sorted(self._neighbours.keys() | self._told.keys()):
            (name, run), neighbours = member, self._neighbours.get(member, [])
            if name not in faults.asleep and (name in faults.restarted or neighbours != self._told.get(member, [])):
                kind, _, index = name.partition("-")
                news[kind].append((int(index) * self._runs + run, " ".join(neighbours)))
                self._told[member] = neighbours
        for kind, rows in news.items():
            entities, names = zip(*rows)
            self._router.post(NEIGHBOURS[kind](np.array(entities), np.array(entities), objects(names)))

    def _charge(self, notes: Note) -> Mapping[str, Array]:
        """Take each note from its sender's allowance. Breaking the terms ends the run."""
        slot, rate = self._router.now, self._settings.bytes_per_slot
        gained = (slot + 1) * rate
        for sender, receiver, data in zip(notes.sender.tolist(), notes.receiver.tolist(), notes.data):
            index, run = divmod(sender, self._runs)
            name, other = f"{notes.by}-{index}", f"{notes.to}-{receiver // self._runs}"
            size = max(1, len(data))  # even an empty note says something
            if rate and other not in self._neighbours.get((name, run), ()):
                raise RunFailed(f"{name}, slot {slot}: it wrote to {other}, which is not its neighbour")
            spent = max(self._spent[(name, run), other], gained - SAVED_SLOTS * rate)
            if spent + size > gained + 1e-6:
                raise RunFailed(
                    f"{name}, slot {slot}: {size} bytes to {other} are over its allowance, which holds "
                    f"{gained - spent:g} (messages.bytes_per_slot is {rate:g})"
                )
            self._spent[(name, run), other] = spent + size
            self._traffic.append((slot, name, other, size))
            self._totals[run]["count"] += 1
            self._totals[run]["bytes"] += size
        return {}

    def _due(self, notes: Note) -> Array:
        router, settings = self._router, self._settings
        ends = (notes.by, notes.sender), (notes.to, notes.receiver)
        held = np.maximum(*(router.faults.delay_slots(kind, entity // self._runs) for kind, entity in ends))
        due = router.now + 1 + settings.delay_slots + held
        if settings.loss:
            for run, losses in enumerate(self._losses):
                own = np.flatnonzero(notes.sender % self._runs == run)
                due[own[losses.random(len(own)) < settings.loss]] = NEVER
        return due

    def take_traffic(self) -> dict[str, Sequence[Any]]:
        """The rows of `traffic.parquet` since the last call."""
        rows, self._traffic = self._traffic, []
        return dict(zip(TRAFFIC.names, zip(*rows)))

    def summary(self, run: int) -> dict[str, int]:
        return dict(self._totals[run])

"""A node's policy in the grouping job, where work is a stream and nodes act as a batch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Arrival
from edgebed_core.hosting import Plugins
from edgebed_core.link import LinkModel
from edgebed_core.notes import Letter
from edgebed_core.roles import Role
from edgebed_core.scenario.cooperation import NODE_POLICIES
from edgebed_core.states import Keeper
from edgebed_node.policies import Fifo, Heard, PolicySettings, Work, admitted_share, cpu_shares, policy_class
from edgebed_node.queues import Waiting


class NodeSettings(PolicySettings):
    cycles_per_bit: float
    max_slots: int  # of waiting work
    bands: int
    power_levels: int
    link: LinkModel

    @property
    def slot_bits(self) -> float:
        """What a node with a capacity computes in a slot."""
        assert self.capacity_hz
        return self.capacity_hz * self.slot_s / self.cycles_per_bit


class BatchedPolicy:
    """Decides for all the nodes of a role at once. This one takes all the work, and has nothing to say."""

    schedules = False

    def __init__(self, role: Role, neighbours: list[list[str]]) -> None:
        self.role, self.neighbours = role, neighbours
        self.settings: NodeSettings = role.settings

    def receive(self, slot: int, letters: Iterable[Letter]) -> None:
        pass

    def admit(self, slot: int, arrival: Arrival) -> Array:
        """Hear what has arrived, and return the bits to take of each row."""
        return arrival.bits

    def schedule(self, slot: int, waiting: Waiting) -> Array:
        """If it `schedules`: the bits of each row to compute in this slot."""
        raise NotImplementedError

    def send(self, slot: int) -> Iterable[Letter]:
        return ()

    def keepers(self) -> Mapping[str, Keeper]:
        return {}

    def close(self) -> None:
        pass


class PlainPolicies(BatchedPolicy):
    """An instance of a one-node class for each node."""

    def __init__(self, role: Role, neighbours: list[list[str]], kind: type) -> None:
        super().__init__(role, neighbours)
        self._plugins = Plugins(role, kind, self.settings, neighbours, built_in=self.settings.policy in NODE_POLICIES)
        self.schedules = self._plugins.has("schedule")

    def receive(self, slot: int, letters: Iterable[Letter]) -> None:
        self._plugins.receive(slot, letters)

    def admit(self, slot: int, arrival: Arrival) -> Array:
        plugins, settings = self._plugins, self.settings
        hears, admits = plugins.has("hear"), plugins.has("admit")
        if not (hears or admits):
            return arrival.bits
        ue, band = arrival.sender // self.role.members.runs, arrival.link % settings.bands
        columns = ue, band, arrival.level * arrival.level_w, arrival.quality, arrival.bits
        heard = list(map(Heard, *(column.tolist() for column in columns)))
        places, bits = _places(self.role.rows(arrival)), arrival.bits.copy()
        with plugins.batch():
            for row in range(len(self.role.entities)):
                with plugins.turn(row, slot) as policy:
                    if hears:
                        policy.hear(slot, [heard[at] for at in places[row]])
                    for at in places[row]:
                        if admits and heard[at].bits:
                            bits[at] *= admitted_share(policy, self._work(heard[at].ue, heard[at].bits, slot))
        return bits

    def _work(self, ue: int, bits: float, slot: int) -> Work:
        return Work(ue, bits, bits * self.settings.cycles_per_bit, slot * self.settings.slot_s)

    def schedule(self, slot: int, waiting: Waiting) -> Array:
        ue, left_bits = (waiting.arrival.sender // self.role.members.runs).tolist(), waiting.left_bits.tolist()
        arrived = waiting.admitted_in.tolist()
        with self._plugins.batch():
            for row, places in _places(waiting.queue).items():
                queue = {self._work(ue[at], left_bits[at], arrived[at]): at for at in places if left_bits[at]}
                with self._plugins.turn(row, slot) as policy:
                    self._serve(policy, queue, left_bits)
        return waiting.left_bits - left_bits

    def _serve(self, policy: object, queue: dict[Work, int], left_bits: list[float]) -> None:
        """Spend one node's slot, from each finished work to the next."""
        budget = self.settings.slot_bits
        while queue and budget > 0:
            shares = cpu_shares(policy, list(queue))
            finish = {work: left_bits[queue[work]] / share for work, share in shares.items()}
            spent = min(budget, *finish.values())
            budget -= spent
            for work, share in shares.items():
                at = queue[work]
                left_bits[at] = 0.0 if finish[work] <= spent else max(0.0, left_bits[at] - share * spent)
                work.bits, work.cycles = left_bits[at], left_bits[at] * self.settings.cycles_per_bit
                if not left_bits[at]:
                    del queue[work]

    def send(self, slot: int) -> Iterable[Letter]:
        return self._plugins.send(slot)

    def keepers(self) -> Mapping[str, Keeper]:
        return {"node": self._plugins}

    def close(self) -> None:
        self._plugins.close()


def _places(rows: Array) -> dict[int, list[int]]:
    places = defaultdict(list)
    for at, row in enumerate(rows.tolist()):
        places[row].append(at)
    return places


def make_policy(role: Role, neighbours: list[list[str]]) -> BatchedPolicy:
    kind = policy_class(role.settings.policy)
    if kind is Fifo:
        return BatchedPolicy(role, neighbours)
    if isinstance(kind, type) and issubclass(kind, BatchedPolicy):
        return kind(role, neighbours)
    return PlainPolicies(role, neighbours, kind)

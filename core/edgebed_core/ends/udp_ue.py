"""The UE's end of the `udp` backend: it probes nodes, and offers each chosen one datagrams at `max_bps`."""

import random
import secrets
import selectors
import socket
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from time import monotonic, sleep

from edgebed_core.ends.base import EndSettings, Link, UeEnd
from edgebed_core.ends.datagrams import (
    DATA,
    DATAGRAM_BYTES,
    FROM_NODE,
    HEADER,
    LABEL_BYTES,
    TAG_BYTES,
    Kind,
    Refused,
    Signer,
    arrivals,
    open_socket,
    split_address,
)
from edgebed_core.streams import derive

PATIENCE_S = 1.5  # a node that leaves it unanswered for this long gets nothing but probes
FIRST_ANSWER_S = 0.5  # the first scan waits this long, so that the first slot has candidates
WIRE_BYTES = 66  # IPv6, UDP and Ethernet, which count toward max_bps
BURST_S = 0.02  # the most sending that it catches up on after a stall
MAX_WAITING_NOTES = 10_000
FILLER = random.Random(0).randbytes(DATAGRAM_BYTES - HEADER.size - DATA.size - TAG_BYTES)  # no link can compress it


class Path:
    """The way to one node. Each has its own socket, so that a slow link's queue holds up no other."""

    def __init__(self, node: int, address: str, settings: EndSettings) -> None:
        self.node, self.address = node, address
        self.signer = Signer(settings.keys[node], settings.index, FROM_NODE)
        self.socket = open_socket(socket.AF_INET6 if "[" in address else socket.AF_INET)
        self.connected = False
        self.has_answered = False
        self.asked_at: float | None = None  # when the oldest datagram that is still unanswered left
        self.finished_slot = -1
        self.free_at = 0.0  # when what it has sent would have gone, at max_bps
        self._max_bps = settings.max_bps

    def answers(self) -> bool:
        return self.has_answered and (self.asked_at is None or monotonic() - self.asked_at < PATIENCE_S)

    def send(self, kind: Kind, body: bytes = b"") -> None:
        datagram, now = self.signer.sign(kind, body), monotonic()
        self.free_at = max(self.free_at, now - BURST_S) + 8 * (len(datagram) + WIRE_BYTES) / self._max_bps
        self.asked_at = self.asked_at or now
        try:
            if not self.connected:  # there may be no route until a modem has attached
                self.socket.connect(split_address(self.address))
                self.connected = True
            self.socket.send(datagram)
        except ConnectionRefusedError:
            self.has_answered = False
        except OSError:
            pass  # a full queue or a lost route is a loss like any other


class UdpUe(UeEnd):
    def __init__(self, settings: EndSettings) -> None:
        super().__init__(settings)
        self._paths: dict[int, Path] = {}
        self._selector = selectors.DefaultSelector()
        self._notes: deque[tuple[int, bytes]] = deque(maxlen=MAX_WAITING_NOTES)
        self._unreceipted: OrderedDict[bytes, bytes] = OrderedDict()  # the pieces of the upload, by label

    def scan(self, addresses: dict[int, str]) -> list[int]:
        first = not self._paths
        for node, path in list(self._paths.items()):
            if addresses.get(node) != path.address:
                self._forget(node)
        for node in addresses.keys() - self._paths.keys():
            self._paths[node] = path = Path(node, addresses[node], self.settings)
            self._selector.register(path.socket, selectors.EVENT_READ, path)
        self._listen()
        for path in self._paths.values():
            path.send(Kind.PROBE)
        deadline = monotonic() + FIRST_ANSWER_S
        while first and monotonic() < deadline and not all(path.has_answered for path in self._paths.values()):
            self._listen(0.01)
        # A probe cannot rank nodes. Each UE has its own fixed order, so that short lists still cover them all.
        reached = [node for node, path in self._paths.items() if path.answers()]
        return sorted(reached, key=lambda node: derive(self.settings.index, "order", node))

    def transmit(self, slot: int, links: dict[int, Link]) -> None:
        bodies = {node: DATA.pack(slot, link.bits) + FILLER for node, link in links.items()}
        for path in self._turns(links, self.settings.transmit_s, lambda path: path.finished_slot != slot):
            path.send(Kind.DATA, bodies[path.node])

    def upload(self, pieces: list[bytes], links: dict[int, Link], within_s: float) -> None:
        """It goes round the pieces that have no receipt. So a lost one is sent again, and no link stands idle."""
        self._unreceipted = waiting = OrderedDict((secrets.token_bytes(LABEL_BYTES), piece) for piece in pieces)
        for path in self._turns(links, within_s, lambda path: bool(waiting)):
            label = next(iter(waiting))
            waiting.move_to_end(label)
            path.send(Kind.PIECE, label + waiting[label])

    def _turns(self, nodes: Iterable[int], within_s: float, has_more: Callable[[Path], bool]) -> Iterator[Path]:
        """The path to each of these nodes, whenever `max_bps` lets another datagram go on it."""
        began, paths = monotonic(), [self._paths[node] for node in nodes]
        for path in paths:
            path.free_at = max(path.free_at, began) + 8 * (DATAGRAM_BYTES + WIRE_BYTES) / self.settings.max_bps
        while paths and (now := monotonic()) < began + within_s:
            paths = [path for path in paths if path.answers() and has_more(path)]
            while due := [path for path in paths if path.free_at <= now]:
                yield from due
            # UEs that woke in step would meet a full queue in the same order every time, and share it unfairly.
            sleep(random.uniform(0.001, 0.005))
            self._listen()

    def send(self, peer: int, note: bytes) -> None:
        if peer in self._paths and self._paths[peer].answers():
            self._paths[peer].send(Kind.UE_NOTE, note)

    def receive(self) -> list[tuple[int, bytes]]:
        self._listen()
        notes = list(self._notes)
        self._notes.clear()
        return notes

    def _listen(self, wait_s: float = 0) -> None:
        for ready, _ in self._selector.select(wait_s):
            path: Path = ready.data
            try:
                for arrival in arrivals(path.socket, MAX_WAITING_NOTES):
                    self._take(path, arrival.datagram)
            except OSError:  # word came back that nothing listens there
                path.has_answered = False

    def _take(self, path: Path, datagram: bytes) -> None:
        try:
            kind, body = path.signer.open(datagram)
        except Refused as cause:
            self.ignored[str(cause)] += 1
            return
        if kind == Kind.NODE_NOTE:  # it does not show that the node can hear
            self._notes.append((path.node, body))
            return
        path.has_answered, path.asked_at = True, None
        if kind == Kind.RECEIPT:
            self._unreceipted.pop(body, None)
        else:
            path.finished_slot = int.from_bytes(body, signed=True)

    def _forget(self, node: int) -> None:
        path = self._paths.pop(node)
        self._selector.unregister(path.socket)
        path.socket.close()

    def close(self) -> None:
        for node in list(self._paths):
            self._forget(node)
        self._selector.close()

"""ZeroMQ sockets, with the options that keep every wait bounded. No other module imports zmq."""

import ipaddress
import os
import resource
import socket
import stat
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import zmq
import zmq.auth

from edgebed_core.errors import BadInput
from edgebed_core.wire.codec import MAX_FRAME_BYTES

# Plain ints: enum arithmetic costs more than the call.
_NOW, _MORE_NOW = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)
_send, _receive = zmq.backend.Socket.send, zmq.backend.Socket.recv
_DOMAIN = "edgebed"


def is_local(endpoint: str) -> bool:
    if not endpoint.startswith("tcp://"):
        return endpoint.startswith("ipc://")
    try:
        return ipaddress.ip_address(endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")).is_loopback
    except ValueError:
        return False


def socket_folder(name: str) -> Path:
    """A temporary folder's path that leaves room within the hundred or so characters of a socket's."""
    temporary = tempfile.gettempdir()
    return Path(temporary if len(temporary) < 70 else "/tmp", name)


def own_endpoint() -> str:
    """Where roles that are started by hand meet: a socket in a folder that no other user can enter."""
    folder = socket_folder(f"edgebed-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise BadInput(f"{folder} is not a folder that is yours alone; remove it, or give --bind and --connect")
    return f"ipc://{folder}/air"


def _refuse_if_taken(endpoint: str) -> None:
    """Binding to a path deletes whatever is there, be it a file or another channel's socket."""
    path = endpoint.removeprefix("ipc://")
    if not (endpoint.startswith("ipc://") and os.path.exists(path)):
        return
    if not Path(path).is_socket():
        raise BadInput(f"cannot listen on {endpoint}: a file of that name exists")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        if probe.connect_ex(path) == 0:
            raise BadInput(f"cannot listen on {endpoint}: another program is listening there")


def make_keys(folder: Path, roles: list[str]) -> None:
    """A folder for the channel and for each role, with its secret key and the public keys that it needs."""
    for name in ("channel", *roles):
        (folder / name).mkdir(mode=0o700, parents=True)
        zmq.auth.create_certificates(folder / name, name)
        (folder / name / f"{name}.key_secret").chmod(0o600)
        if name != "channel":
            (folder / name / f"{name}.key").rename(folder / "channel" / f"{name}.key")
            (folder / name / "channel.key").write_bytes((folder / "channel" / "channel.key").read_bytes())


def _certificate(path: Path) -> tuple[bytes, Any]:
    try:
        return zmq.auth.load_certificate(path)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read the key {path} ({error}); `edgebed keys` makes a folder for each role") from None


class _Socket:
    def __init__(self, kind: int, wait_s: float) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(kind)
        self._socket.linger = 500
        self._socket.sndtimeo = self._socket.rcvtimeo = max(1, round(wait_s * 1000))

    def _attach(self, endpoint: str, bind: bool) -> None:
        try:
            self._socket.ipv6 = "[" in endpoint
            (self._socket.bind if bind else self._socket.connect)(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise BadInput(f"cannot {'listen on' if bind else 'connect to'} {endpoint}: {error.strerror}") from None

    def close(self) -> None:
        self._context.destroy()


class Connection(_Socket):
    """One connection that we open: a role's to the channel, or the channel's to a radio."""

    def __init__(
        self, endpoint: str, wait_s: float, kind: str = "DEALER", key: Path | None = None, server: str = "channel"
    ) -> None:
        """`key` is our secret key, with the public key of `server` beside it.

        A PUSH socket listens instead, because GNU Radio's sources can only connect.
        """
        if kind == "PUSH" and not is_local(endpoint):
            raise BadInput(f"edgebed would listen on {endpoint} without authentication; use ipc or a loopback address")
        if kind == "PUSH":
            _refuse_if_taken(endpoint)
        keys = key and (*_certificate(key), _certificate(key.with_name(f"{server}.key"))[0])
        super().__init__(getattr(zmq, kind), wait_s)
        self._socket.immediate = True  # so that a send fails while there is nobody to take it
        self._socket.sndhwm = self._socket.rcvhwm = 4096
        if keys:
            self._socket.curve_publickey, self._socket.curve_secretkey, self._socket.curve_serverkey = keys
        self._keys, self._endpoint = keys, endpoint
        self._attach(endpoint, bind=kind == "PUSH")

    def echo(self, route: bytes) -> None:
        """Open a second connection of this name, which sends back whatever it gets until this one closes."""
        socket = self._context.socket(zmq.DEALER)
        socket.linger, socket.routing_id, socket.ipv6 = 0, route, self._socket.ipv6
        if self._keys:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = self._keys
        socket.connect(self._endpoint)

        def send_back() -> None:
            with socket, suppress(zmq.ContextTerminated):
                zmq.proxy(socket, socket)

        threading.Thread(target=send_back, daemon=True).start()

    def close(self) -> None:
        self._socket.close()
        self._context.term()  # which waits for the echo to close its own socket

    def send(self, frame: bytes, wait: bool = True) -> bool:
        try:
            _send(self._socket, frame, 0 if wait else _NOW)
        except zmq.Again:
            return False
        return True

    def receive(self, wait: bool = True) -> bytes | None:
        try:
            return _receive(self._socket, 0 if wait else _NOW)
        except zmq.Again:
            return None


class Listener(_Socket):
    """The channel's ROUTER. With `keys` it admits only known keys, and says whose each message is."""

    def __init__(self, endpoint: str, wait_s: float, peers: int, keys: Path | None = None) -> None:
        if keys is None and not is_local(endpoint):
            raise BadInput(f"{endpoint} is not ipc or a loopback address, so it needs --keys; see `edgebed keys`")
        _refuse_if_taken(endpoint)
        _allow_descriptors(2 * peers + 256)
        own = keys and _certificate(keys / "channel.key_secret")
        self._names = keys and {_certificate(path)[0].decode(): path.stem for path in keys.glob("*.key")}
        super().__init__(zmq.ROUTER, wait_s)
        self._socket.router_mandatory = True
        self._socket.backlog = peers + 100
        self._socket.sndhwm = 4096
        # Past this libzmq cuts the connection; shorter frames that are still too long get counted.
        self._socket.maxmsgsize = 4 * MAX_FRAME_BYTES
        self._guard = None
        self.strangers = 0
        if own:
            from zmq.auth.thread import ThreadAuthenticator

            self._guard = ThreadAuthenticator(self._context)
            self._guard.start()
            self._guard.configure_curve_callback(_DOMAIN, self)
            self._socket.curve_publickey, self._socket.curve_secretkey = own
            self._socket.curve_server = True
            self._socket.zap_domain = _DOMAIN.encode()
            self._socket.setsockopt(zmq.ZAP_ENFORCE_DOMAIN, 1)
        self._attach(endpoint, bind=True)
        self.endpoint = self._socket.last_endpoint.decode()  # type: ignore[union-attr]

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator's question: may this key connect?"""
        known = bool(self._names) and key.decode() in self._names  # type: ignore[operator]
        self.strangers += not known
        return known

    def send(self, route: bytes, frame: bytes) -> bool:
        """False if the peer is gone or has stopped reading."""
        try:
            _send(self._socket, route, _MORE_NOW)
            _send(self._socket, frame, _NOW)
        except zmq.ZMQError:
            return False
        return True

    def receive(self, wait: bool = True) -> tuple[bytes, bytes, str | None] | None:
        """The sender's route, its frame and its authenticated name; None if nothing came in time."""
        router = self._socket
        try:
            route = _receive(router, 0 if wait else _NOW)
        except zmq.Again:
            return None
        frame = _receive(router, 0, False)
        name = self._names.get(str(frame.get("User-Id"))) if self._names else None
        data = frame.bytes
        while frame.more:  # a message is one frame, so this is no message
            frame, data = _receive(router, 0, False), b""
        return route, data, name

    def ready(self, within_s: float) -> bool:
        return bool(self._socket.poll(int(within_s * 1000)))

    def close(self) -> None:
        if self._guard:
            self._guard.stop()
        super().close()


def _allow_descriptors(count: int) -> None:
    """A listener aborts the process when descriptors run out, so make sure of them first."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    count += len(os.listdir("/dev/fd"))
    if hard != resource.RLIM_INFINITY and hard < count:
        raise BadInput(f"this run needs {count} open files and the limit is {hard}; raise it with ulimit -n")
    if soft != resource.RLIM_INFINITY and soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))

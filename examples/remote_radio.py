"""A radio as a separate program, without edgebed. Like a real one, it reports late and has no true gains.

python examples/remote_radio.py tcp://127.0.0.1:5800 &
edgebed run paper-grouping --set channel.backend=remote --set channel.endpoint=tcp://127.0.0.1:5800

On any other address it needs its folder from `edgebed keys` as a second argument, and answers only that channel.
"""

import sys

import msgpack
import numpy as np
import zmq
import zmq.auth
from zmq.auth.thread import ThreadAuthenticator


class Radio:
    def open(self, seed, ue_m, node_m, bandwidth_hz, noise_w, pilot_power_w, **_):
        distance_m = np.linalg.norm(np.array(ue_m)[:, None] - node_m, axis=2)
        self.mean_gain = 1e-3 * np.maximum(distance_m, 1) ** -3.5
        self.bandwidth_hz, self.noise_w, self.pilot_w = bandwidth_hz, noise_w, pilot_power_w
        self.rng, self.waiting = np.random.default_rng(seed), []
        return {"capabilities": {"max_delay_slots": 1}}

    def scan(self, **_):
        return {"gain": self.mean_gain.tolist()}

    def transmit(self, slot, node, power_w, **_):
        node, power_w = np.array(node), np.array(power_w)[:, :, 0]
        gain = np.take_along_axis(self.mean_gain, node, 1) * (node >= 0) * self.rng.exponential(size=node.shape)
        received_w = np.bincount(node.ravel() + 1, (power_w * gain).ravel())[node + 1]
        sinr = np.where(power_w > 0, power_w, self.pilot_w) * gain / (received_w - power_w * gain + self.noise_w)
        report = {"slot": slot, "rate_bps": (self.bandwidth_hz * np.log2(1 + sinr))[:, :, None].tolist()}
        ready, self.waiting = self.waiting, [report]
        return {"reports": ready}

    def close(self, **_):
        return {}


def listen(endpoint, keys=None):
    socket = zmq.Context().socket(zmq.REP)
    if keys:
        guard = ThreadAuthenticator(socket.context)
        guard.start()
        guard.configure_curve(location=keys)  # admits the public keys in that folder: the channel's
        socket.curve_publickey, socket.curve_secretkey = zmq.auth.load_certificate(f"{keys}/radio.key_secret")
        socket.curve_server = True
    elif not endpoint.startswith(("ipc://", "tcp://127.0.0.1:")):
        sys.exit(f"anyone could reach {endpoint}; give the folder keys/radio too")
    socket.bind(endpoint)
    return socket


if __name__ == "__main__":
    radio, socket = Radio(), listen(*sys.argv[1:])
    while True:  # one run after another, until Ctrl-C
        request = msgpack.unpackb(socket.recv())
        answer = {"open": radio.open, "scan": radio.scan, "transmit": radio.transmit, "close": radio.close}
        socket.send(msgpack.packb(answer[request["kind"]](**request)))

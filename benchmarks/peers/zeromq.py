"""The floor: the four hops of a slot as raw ZeroMQ messages, with no codec and no model. Prints slots/s."""

import multiprocessing
import tempfile
import time

import zmq

UES, NODES, WARM_UP, SLOTS = 15, 25, 10, 1500
MESSAGE = bytes(108)


def open_socket(kind):
    socket = zmq.Context().socket(kind)
    socket.rcvtimeo = socket.sndtimeo = 20_000
    return socket


def echo(endpoint, name):
    socket = open_socket(zmq.DEALER)
    socket.identity = name
    socket.connect(endpoint)
    send, receive = socket.send, socket.recv
    while True:
        send(MESSAGE)
        receive()


def main(endpoint):
    groups = [[f"{kind}{at}".encode() for at in range(count)] for kind, count in (("ue", UES), ("node", NODES))]
    for name in groups[0] + groups[1]:
        multiprocessing.get_context("fork").Process(target=echo, args=(endpoint, name), daemon=True).start()
    socket = open_socket(zmq.ROUTER)
    socket.bind(endpoint)
    send, receive, more = socket.send, socket.recv, int(zmq.SNDMORE)
    for _ in range(UES + NODES):
        socket.recv_multipart()
    for slots in (WARM_UP, SLOTS):
        began = time.perf_counter()
        for group in groups * slots:
            for name in group:
                send(name, more)
                send(MESSAGE)
            for _ in group:
                receive()
                receive()
    print(SLOTS / (time.perf_counter() - began))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"ipc://{folder}/floor")

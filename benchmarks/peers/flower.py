"""Flower's FedAvg on loopback: 1,000 parameters, and clients that train nothing. Prints rounds/s."""

import multiprocessing
import os
import socket
import sys
import time

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_LOG_LEVEL": "ERROR"}

import flwr
import numpy as np

WARM_UP, ROUNDS = 10, 200


class Idle(flwr.client.NumPyClient):
    def fit(self, parameters, config):
        return parameters, 1, {}


def join(address):
    time.sleep(1)
    flwr.client.start_client(server_address=address, client=Idle().to_client(), max_wait_time=30)


def main(clients):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    for _ in range(clients):
        multiprocessing.get_context("spawn").Process(target=join, args=[address], daemon=True).start()
    times = []
    strategy = flwr.server.strategy.FedAvg(
        fraction_evaluate=0,
        min_fit_clients=clients,
        min_available_clients=clients,
        initial_parameters=flwr.common.ndarrays_to_parameters([np.zeros(1000, np.float32)]),
        evaluate_fn=lambda *_: times.append(time.perf_counter()),
    )
    config = flwr.server.ServerConfig(num_rounds=WARM_UP + ROUNDS)
    flwr.server.start_server(server_address=address, config=config, strategy=strategy)
    print(ROUNDS / (times[-1] - times[WARM_UP]))


if __name__ == "__main__":
    main(int(sys.argv[1]))

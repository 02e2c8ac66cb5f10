"""Flower's FedAvg on loopback: flower.py CLIENTS training|idle prints rounds/s.

Training clients take the step that edgebed's take. Idle ones hand back 1,000 parameters untouched.
"""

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


class Training(flwr.client.NumPyClient):
    def __init__(self):
        import torch
        from torch import nn

        self.torch, self.model = torch, nn.Sequential(nn.Linear(96, 10), nn.ReLU(), nn.Linear(10, 3))
        self.x, self.y = torch.randn(1, 96), torch.zeros(1, dtype=torch.int64)

    def get_parameters(self, config):
        return [tensor.numpy() for tensor in self.model.state_dict().values()]

    def fit(self, parameters, config):
        torch, model = self.torch, self.model
        model.load_state_dict(dict(zip(model.state_dict(), map(torch.from_numpy, parameters))))
        loss = torch.nn.functional.cross_entropy(model(self.x), self.y)
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        with torch.no_grad():
            for parameter, gradient in zip(model.parameters(), gradients):
                parameter.sub_(gradient, alpha=0.01)
        return self.get_parameters(config), 1, {}


def join(address, work):
    time.sleep(1)
    client = Training() if work == "training" else Idle()
    flwr.client.start_client(server_address=address, client=client.to_client(), max_wait_time=30)


def main(clients, work):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    for _ in range(clients):
        multiprocessing.get_context("spawn").Process(target=join, args=[address, work], daemon=True).start()
    times = []
    initial = Training().get_parameters({}) if work == "training" else [np.zeros(1000, np.float32)]
    strategy = flwr.server.strategy.FedAvg(
        fraction_evaluate=0,
        min_fit_clients=clients,
        min_available_clients=clients,
        initial_parameters=flwr.common.ndarrays_to_parameters(initial),
        evaluate_fn=lambda *_: times.append(time.perf_counter()),
    )
    config = flwr.server.ServerConfig(num_rounds=WARM_UP + ROUNDS)
    flwr.server.start_server(server_address=address, config=config, strategy=strategy)
    print(ROUNDS / (times[-1] - times[WARM_UP]))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])

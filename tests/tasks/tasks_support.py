"""A tiny network with round numbers, and policies to try on it."""

from pathlib import Path

import numpy as np

import edgebed

# 1 Mbit takes 0.1 s on a link, 1 s on a UE's CPU and 0.1 s at a node.
ROUND = {
    "slots": 40,
    "network.ues": 2,
    "network.nodes": 2,
    "channel.fixed_bps": 1e7,
    "node.policy": "fifo",
    "tasks.bits": 1e6,
    "tasks.cycles_per_bit": 1000,
    "tasks.deadline_s": 3.5,
    "tasks.local_cpu_hz": 1e9,
    "tasks.node_cpu_hz": 1e10,
    "tasks.baselines": [],
}
SMALL = {"slots": 100, "network.ues": 4, "network.nodes": 4, "tasks.rate_per_s": 5, "tasks.baselines": []}


def own(name):
    return f"{Path(__file__)}:{name}"


class Told:
    """Each UE places its tasks as the list `options.places` says, in turn."""

    def __init__(self, settings, rng):
        self.settings = settings

    def place(self, task, view):
        places = self.settings.options["places"]
        place = places[task.id % len(places)]
        if isinstance(place, dict):
            return {int(key) if key.isdecimal() else key: share for key, share in place.items()}
        return place


class Anywhere:
    """Every form of place, from the global generator. It logs what it is told of each task."""

    def __init__(self, settings, rng):
        self.settings = settings

    def place(self, task, view):
        places = [edgebed.LOCAL, edgebed.GROUP, *view.candidates]
        chosen = np.random.permutation(len(places))[: np.random.randint(1, 4)]
        return {places[at]: share for at, share in zip(chosen, np.random.dirichlet(np.ones(len(chosen))))}

    def learn(self, task, result):
        self.settings.log(number=task.id, latency_s=result.latency_s or -1, energy_j=result.energy_j)


class Chatty(Anywhere):
    def send(self, slot):
        return dict.fromkeys(self.settings.neighbours, b"x")

    def receive(self, sender, data):
        self.settings.log(heard=len(data))


class Picky:
    """A node that turns away UE 1, serves the newest work first, and logs how many links it hears."""

    def __init__(self, settings, rng):
        self.settings = settings

    def hear(self, slot, links):
        self.settings.log(bits=sum(link.bits for link in links))

    def admit(self, work):
        return work.ue != 1

    def schedule(self, queue):
        return queue[-1]


def choose(observation):
    return int(observation.sum() * 1000) % 6


class Agent(edgebed.TaskAgent):
    def act(self, observation):
        return choose(observation)

    def rewarded(self, observation, action, reward):
        self.settings.log(reward=reward)


class Deaf(edgebed.Radio):
    """10 Mbit/s in even slots, and no report of the odd ones."""

    def transmit(self, slot, node, power_w):
        return [] if slot % 2 else [edgebed.Report(slot, np.full(power_w.shape, 1e6))]


class Late(Deaf):
    capabilities = edgebed.Capabilities(max_delay_slots=2)

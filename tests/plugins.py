"""Plug-ins that misbehave in one way each, and a few that behave."""

import ctypes
import os
import random
import time

import numpy as np

import edgebed


class Steady:
    def __init__(self, game, rng):
        self.game, self.rng = game, rng

    def act(self, slot, candidates):
        return self.pick(candidates, 0)

    def pick(self, candidates, shift):
        nodes = list(candidates)
        return {nodes[(shift + at) % len(nodes)]: 1 for at in range(min(len(nodes), self.game.sizes[0]))}

    def learn(self, feedback):
        pass


class Jittery(Steady):
    """Answers after a random pause, which shuffles the order in which messages arrive."""

    def act(self, slot, candidates):
        time.sleep(random.SystemRandom().random() / 300)
        return self.pick(candidates, int(self.rng.integers(5)))


class Slow(Steady):
    def act(self, slot, candidates):
        time.sleep(self.game.options["pause_s"] * (slot == 5))
        return super().act(slot, candidates)


class Sluggish(Steady):
    def act(self, slot, candidates):
        time.sleep(1)
        return super().act(slot, candidates)


class HoldsTheInterpreter(Steady):
    def act(self, slot, candidates):
        if slot == 5:
            ctypes.PyDLL(None).sleep(3)
        return super().act(slot, candidates)


class Scripted(Steady):
    """From slot 7 it returns what `grouping.options.action` evaluates to."""

    def act(self, slot, candidates):
        return eval(self.game.options["action"], {"nodes": list(candidates)}) if slot >= 7 else self.pick(candidates, 0)


class Talks(Steady):
    """It sends what `grouping.options.says` evaluates to, and logs the first byte of what it gets."""

    def send(self, slot):
        return eval(self.game.options["says"], {"slot": slot, "neighbours": self.game.neighbours})

    def receive(self, sender, data):
        self.game.log(sent_in=data[0])


class Picky:
    """A node that refuses UE 0's work, and half of UE 1's."""

    def __init__(self, settings, rng):
        self.settings = settings

    def hear(self, slot, links):
        self.settings.log(links=len(links), bits=sum(link.bits for link in links))

    def admit(self, work):
        return {0: False, 1: 0.5}.get(work.ue, True)


class LastUeFirst:
    def __init__(self, settings, rng):
        self.options = settings.options

    def schedule(self, queue):
        return queue if self.options else max(queue, key=lambda work: work.ue)


class DiesAtOnce(Steady):
    def __init__(self, game, rng):
        os._exit(3)


class ReadsNeighbours(Steady):
    everyone = []  # noqa: RUF012

    def __init__(self, game, rng):
        super().__init__(game, rng)
        self.everyone.append(self)
        self.utility = 0

    def act(self, slot, candidates):
        return self.pick(candidates, sum(other.utility > self.utility for other in self.everyone))

    def learn(self, feedback):
        self.utility = feedback.utility


class Greedy:
    """A policy that hands out more than there is."""

    def __init__(self, settings, rng):
        self.settings = settings

    def decide(self, round):
        return edgebed.Allocation([self.settings.bandwidth_units] * self.settings.clients, [1] * self.settings.clients)


class Flat(edgebed.Radio):
    """Every rate is the same. `channel.options.then` says what it does from slot 10."""

    def transmit(self, slot, node, power_w):
        rates = np.full(power_w.shape, 1e5)
        then = self.scenario.channel.options.get("then") if slot >= 10 else None
        if then == "raises":
            raise OSError("the antenna fell off")
        if then == "stalls":
            time.sleep(30)
        reports = {
            "skips": [edgebed.Report(slot, rates)] * (slot % 2),
            "repeats": [edgebed.Report(slot, rates)] * 2,
            "is negative": [edgebed.Report(slot, -rates)],
            "is misshapen": [edgebed.Report(slot, rates[0])],
        }
        return reports.get(then, [edgebed.Report(slot, rates)])


class UsedLinksOnly(edgebed.Radio):
    """It sends no pilots. Its options scale its rates, and withhold its gains."""

    def __init__(self, scenario, seeds):
        super().__init__(scenario, seeds)
        self.rng, self.options = np.random.default_rng(seeds[0]), scenario.channel.options
        self.capabilities = edgebed.Capabilities(true_gains=self.options.get("gains", True))

    def transmit(self, slot, node, power_w):
        gain = self.layout.mean_gain(node)[:, :, None] * self.rng.exponential(size=power_w.shape)
        total_w = np.bincount(node.ravel(), (power_w * gain).ravel())[node][:, :, None]
        rate_bps = 1e5 * np.log2(1 + power_w * gain / (total_w - power_w * gain + 1e-13))
        return [edgebed.Report(slot, np.where(power_w > 0, rate_bps * self.options.get("scale", 1), np.nan), gain)]


def wide_model():
    from torch import nn

    return nn.Sequential(nn.Linear(300, 1000), nn.ReLU(), nn.Linear(1000, 3))


def convolutional_model():
    """With buffers of two types, dropout, and a frozen layer."""
    from torch import nn

    layers = nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 5, 3), nn.BatchNorm2d(5), nn.ReLU(), nn.Dropout(0.1), nn.Flatten()
    return nn.Sequential(nn.LayerNorm(64).requires_grad_(False), *layers, nn.Linear(180, 10))


def max_norm_model():
    """It gives its weights new storage in every pass, as max-norm layers do."""
    from torch import nn

    def constrain(layer, _):
        layer.weight.data = layer.weight.data.renorm(2, 0, 5.0)

    model = nn.Linear(64, 10)
    model.register_forward_pre_hook(constrain)
    return model

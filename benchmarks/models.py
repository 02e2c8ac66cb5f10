"""A model of 1,003 parameters, for timing federated rounds."""

from torch import nn

from edgebed_core.offloading.training import Trainer


def trained():
    """Each client takes one step on one sample, and the server tests the average: more than Flower's side does."""
    return nn.Sequential(nn.Linear(96, 10), nn.ReLU(), nn.Linear(10, 3))


def untrained():
    """The overhead alone, as on Flower's side: weights are sent, loaded, saved, returned and averaged."""
    Trainer._descend = lambda *_: None
    Trainer.accuracy = lambda *_: 0.0
    return trained()

"""A model of 1,003 parameters, for timing federated rounds."""

from torch import nn


def small():
    """Each client takes one step on one sample, and the server tests the average on one."""
    return nn.Sequential(nn.Linear(96, 10), nn.ReLU(), nn.Linear(10, 3))

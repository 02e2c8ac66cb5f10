"""The parts of a deep Q-network that the controller and the UEs share. They import torch."""

"""Stable-Baselines3's DQN on the same problem, network, batch and updates a step. Prints steps/s."""

import time

import torch
from stable_baselines3 import DQN

from edgebed.envs import OffloadingEnv

STEPS = 6000

torch.set_num_threads(1)
model = DQN(
    "MlpPolicy",
    OffloadingEnv("paper-offloading"),
    learning_rate=1e-3,
    buffer_size=20_000,
    learning_starts=200,
    batch_size=64,
    gamma=0.9,
    train_freq=1,
    gradient_steps=1,
    target_update_interval=100,
    exploration_fraction=0.5,
    policy_kwargs={"net_arch": [32, 64]},
    device="cpu",
)
began = time.perf_counter()
model.learn(STEPS)
print(STEPS / (time.perf_counter() - began))

"""A DQN on each UE, which is trained, saved, evaluated on other layouts and audited.

python examples/dqn_agent.py OUT [TRAINING_SLOTS [UES [SEEDS]]]
"""

import copy
import sys
from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import nn

import edgebed

DISCOUNT, BATCH, TRAIN_EVERY, TARGET_EVERY = 0.3, 64, 4, 200


class Dqn(edgebed.GroupingAgent):
    """One network scores each link at each power, and an action is worth the sum over its links.

    So what a UE learns of one node holds for any other, and carries over to a new layout.
    """

    def __init__(self, game, rng):
        super().__init__(game, rng)
        self.network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, game.power_levels))
        self.target = copy.deepcopy(self.network)
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=0.01)
        self.memory, self.steps = deque(maxlen=5000), 0
        uses = self.strategies[..., None] == np.arange(1, game.power_levels + 1)  # [action, candidate, band, level]
        self.uses = torch.tensor(uses, dtype=torch.float32).flatten(1)

    def q_values(self, network, observations):
        links = observations.unflatten(1, (3, -1)).mT  # [observation, link, (signal, latest feedback, power)]
        return network(links[..., :2] / 4).flatten(1) @ self.uses.T

    def act(self, observation):
        if self.game.training and self.rng.random() < max(0.05, 0.995**self.steps):
            return self.rng.integers(self.actions)
        with torch.no_grad():
            return int(self.q_values(self.network, torch.tensor(observation)[None]).argmax())

    def learn(self, observation, action, reward, next_observation):
        self.memory.append((observation, action, np.float32(reward / self.game.rate_worth / 4), next_observation))
        self.steps += 1
        if self.steps % TRAIN_EVERY == 0:
            self.update([self.memory[at] for at in self.rng.integers(len(self.memory), size=BATCH)])
        if self.steps % TARGET_EVERY == 0:
            self.target.load_state_dict(self.network.state_dict())

    def update(self, batch):
        observations, actions, rewards, following = (torch.tensor(np.array(column)) for column in zip(*batch))
        with torch.no_grad():
            targets = rewards + DISCOUNT * self.q_values(self.target, following).amax(1)
        loss = nn.functional.mse_loss(self.q_values(self.network, observations)[range(BATCH), actions], targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.game.log(loss=loss.item())

    def state(self):
        return self.network.state_dict() | {"steps": self.steps}

    def restore(self, arrays):
        self.steps = int(arrays.pop("steps"))
        for network in (self.network, self.target):
            network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def main(out, slots=2000, ues=15, seeds=10):
    learner, scenario = f"{__file__}:Dqn", edgebed.Scenario.load("paper-grouping", {"network.ues": ues})
    training = {"grouping.learner": learner, "slots": slots, "network.speed_mps": 10}  # moving, it meets many nodes
    edgebed.run(scenario, training, engine="inline", out=out / "trained")

    frozen = {"grouping.checkpoint": out / "trained", "grouping.training": False, "seed": 9001, "slots": 200}
    vary = {"grouping.learner": [learner, "random", "no-regret"]}
    results = edgebed.sweep(scenario, vary, overrides=frozen, seeds=seeds, out=out / "evaluated", plots=False)
    print(results.groupby("grouping.learner")["grouping.oracle_share"].mean())

    deployed = edgebed.run(scenario, frozen | {"grouping.learner": learner}, out=out / "deployed", report=False)
    print("audit:", edgebed.audit_run(deployed, trust=True)["verdict"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))

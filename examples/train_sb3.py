"""Train Stable-Baselines3 on the offloading environment, then make that model the controller of a multi-process run.

python examples/train_sb3.py OUT [STEPS]
"""

import sys
from pathlib import Path

from stable_baselines3 import PPO

import edgebed
from edgebed.envs import OffloadingEnv


class Trained(edgebed.AgentPolicy):
    actions = "flags"

    def __init__(self, settings, rng):
        super().__init__(settings, rng)
        self.model = PPO.load(settings.options["model"], device="cpu")

    def act(self, observation):
        return self.model.predict(observation, deterministic=True)[0]


if __name__ == "__main__":
    out, steps = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 8000
    env = OffloadingEnv("paper-offloading", actions="flags")
    PPO("MlpPolicy", env, n_steps=256, gamma=0.5, seed=1, device="cpu").learn(steps).save(out / "ppo.zip")
    settings = {"offloading.policy": f"{__file__}:Trained", "offloading.options.model": str(out / "ppo.zip")}
    result = edgebed.run("paper-offloading", settings, out=out / "run").summary["offloading"]
    print(f"The model takes {result['delay_s']:.2f} s a round, and the optimum is {result['optimum_s']:.2f} s")

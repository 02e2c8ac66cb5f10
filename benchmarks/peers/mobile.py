"""The default grouping job in mobile-env, with regret matching over 60 strategies. Prints slots/s.

The channel is computed for all links at once, which spares mobile-env most of its per-link work.
"""

import time
from itertools import combinations, permutations

import numpy as np
from gymnasium import spaces
from mobile_env.core.base import MComCore
from mobile_env.core.channels import Channel
from mobile_env.core.entities import BaseStation, UserEquipment
from mobile_env.core.schedules import Scheduler
from mobile_env.handlers.multi_agent import MComMAHandler

UES, NODES, SLOTS = 15, 25, 3000
HZ, NOISE_W, BIT_WORTH, WATT_COST = 1e5, 1e-13, 2e-6 * 1900 * 0.3, 600 * 0.3
SPLITS = sorted({pair for pair in permutations((1, 1, 2, 2, 3), 2) if sum(pair) <= 4})
POWERS_W = np.array([0.025 * np.bincount(pair, split, 5) for pair in combinations(range(5), 2) for split in SPLITS])


class Air:
    """What the channel and the handler share."""

    def place(self, env):
        ue_m, node_m = (np.array([(each.x, each.y) for each in kind.values()]) for kind in (env.users, env.stations))
        distance_m = np.maximum(np.linalg.norm(ue_m[:, None] - node_m, axis=2), 1)
        self.mean_gain, self.candidates = 1e-3 * distance_m**-3.5, distance_m.argsort(1)[:, :5]

    def play(self, strategies, rng):
        self.power_w, gain = np.zeros((UES, NODES)), self.mean_gain * rng.exponential(size=(UES, NODES))
        for ue, strategy in strategies.items():
            self.power_w[ue, self.candidates[ue]] = POWERS_W[strategy]
        heard_w = self.power_w * gain
        self.quality = gain / (heard_w.sum(0) - heard_w + NOISE_W)


air = Air()


class Interference(Channel):
    def snr(self, node, ue):
        return air.power_w[ue.ue_id, node.bs_id] * air.quality[ue.ue_id, node.bs_id]

    @classmethod
    def datarate(cls, node, ue, snr):
        return HZ * np.log2(1 + snr)


class Unshared(Scheduler):
    def share(self, node, rates):
        return rates


class Handler(MComMAHandler):
    @classmethod
    def action_space(cls, env):
        return spaces.Dict(dict.fromkeys(env.users, spaces.Discrete(len(POWERS_W))))

    @classmethod
    def action(cls, env, strategies):
        air.play(strategies, env.rng)
        for at, node in env.stations.items():
            env.connections[node] = {env.users[ue] for ue in air.power_w[:, at].nonzero()[0]}
        return {}

    @classmethod
    def reward(cls, env):
        return {at: BIT_WORTH * env.macro[ue] - WATT_COST * air.power_w[at].sum() for at, ue in env.users.items()}

    @classmethod
    def observation(cls, env):
        return {ue: air.quality[ue, air.candidates[ue]] for ue in env.users} if hasattr(air, "quality") else {}


class InRange(MComCore):
    def check_connectivity(self, node, ue):
        return True


def main():
    rng, config = np.random.default_rng(1), MComCore.default_config()
    config |= {"channel": Interference, "scheduler": Unshared, "handler": Handler, "EP_MAX_TIME": SLOTS}
    config["arrival_params"]["ep_time"], config["ue"]["velocity"] = SLOTS, 0
    nodes = [BaseStation(at, tuple(rng.uniform(0, 200, 2)), **config["bs"]) for at in range(NODES)]
    env = InRange(nodes, [UserEquipment(at, **config["ue"]) for at in range(UES)], config)
    env.reset()
    air.place(env)
    strategies, regrets = dict.fromkeys(range(UES), 0), np.zeros((UES, len(POWERS_W)))
    began = time.perf_counter()
    for _ in range(SLOTS):
        for ue, quality in env.step(strategies)[0].items():
            worth = BIT_WORTH * HZ * np.log2(1 + POWERS_W * quality).sum(1) - WATT_COST * POWERS_W.sum(1)
            regrets[ue] += 0.91 * (worth - worth[strategies[ue]] - regrets[ue])
            positive = np.maximum(regrets[ue], 0)
            if rng.random() > 1 / UES and positive.sum() > 0:
                strategies[ue] = int(rng.choice(len(positive), p=positive / positive.sum()))
    print(SLOTS / (time.perf_counter() - began))


if __name__ == "__main__":
    main()

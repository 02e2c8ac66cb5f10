"""An environment's agent on real UEs, and many worlds at once."""

import numpy as np
import pytest

import keeping
from edgebed import BadInput
from edgebed.envs import GroupingEnv, GroupingWorlds
from keeping import remember
from support import GROUPING

SITUATIONS = [
    {"network.speed_mps": 40, "network.nodes": 12, "feedback.delay": "exponential", "grouping.awake": 0.5},
    {"network.area_m": 6000, "network.speed_mps": 200, "network.mean_present_slots": 15, "channel.bands": 2},
    {"feedback": {"pilots": False, "delay": "capacity"}, "faults": [{"kind": "kill", "role": "node-1", "slot": 9}]},
]


def hashing_rewards(env, seed):
    observations, _ = env.reset(seed=seed)
    memory, rewards = dict.fromkeys(env.agents, 0), []
    while env.agents:
        memory = {agent: remember(memory[agent], observations[agent]) for agent in env.agents}
        observations, earned, *_ = env.step({agent: memory[agent] % len(env.strategies) for agent in env.agents})
        rewards.append(list(earned.values()))
    return rewards


@pytest.mark.parametrize(("more", "engine"), [*zip(SITUATIONS, ("processes", "inline", "inline"))])
def test_an_agent_earns_on_a_ue_what_it_earns_in_the_environment(run, more, engine):
    done = run(GROUPING | more | {"seed": 8, "grouping.learner": f"{keeping.__file__}:Hashing"}, engine=engine)
    on_ues = done.table("metrics").pivot(index="slot", columns="role", values="value")
    assert on_ues.to_numpy().tolist() == hashing_rewards(GroupingEnv(None, GROUPING | more), 8)[:-1]
    assert on_ues.to_numpy().any() and not done.summary["dropped"]


@pytest.mark.parametrize("more", SITUATIONS)
def test_each_of_many_worlds_is_the_run_of_its_seed(more):
    worlds, env = GroupingWorlds(None, GROUPING | more, worlds=3), GroupingEnv(None, GROUPING | more)
    worlds.reset(seed=2)
    observations, infos = worlds.reset()
    assert list(worlds.seeds) == [5, 6, 7] and infos["candidates"].shape == (3, 4, 5)
    memory, rewards, over = np.zeros((3, 4), int), [], False
    while not over:
        for at in np.ndindex(3, 4):
            memory[at] = remember(int(memory[at]), observations[at])
        observations, earned, over, _ = worlds.step(memory % len(worlds.strategies))
        rewards.append(earned)
    assert np.stack(rewards, 1).tolist() == [hashing_rewards(env, seed) for seed in worlds.seeds]


def test_worlds_refuse_bad_actions():
    worlds = GroupingWorlds(None, GROUPING, worlds=2)
    with pytest.raises(BadInput, match="reset first"):
        worlds.step(np.zeros((2, 4), int))
    worlds.reset()
    for actions, cause in (
        (np.zeros((4, 2), int), "shape"),
        (np.full((2, 4), -1), "0 to 59"),
        (np.ones((2, 4)), "whole"),
    ):
        with pytest.raises(BadInput, match=cause):
            worlds.step(actions)

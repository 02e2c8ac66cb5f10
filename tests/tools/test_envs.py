import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test

from edgebed.envs import GroupingEnv, OffloadingEnv
from support import GROUPING


@pytest.mark.parametrize("more", [{}, {"feedback.delay": "exponential", "network.speed_mps": 20, "channel.bands": 2}])
def test_grouping_passes_pettingzoos_checks(more):
    parallel_api_test(GroupingEnv(None, GROUPING | more), 100)
    parallel_seed_test(lambda: GroupingEnv(None, GROUPING | more))


@pytest.mark.parametrize("actions", ["moves", "flags"])
def test_offloading_passes_gymnasiums_checks(actions):
    check_env(OffloadingEnv("battery-3", actions=actions), skip_render_check=True)


def test_a_runs_actions_earn_the_same_in_the_environment(run):
    done, env = run(GROUPING | {"seed": 8}), GroupingEnv(None, GROUPING)
    index = {level.tobytes(): at for at, level in enumerate(env.strategies)}
    env.reset(seed=8)
    rewards = []
    for _, ticks in done.table("messages/grouping/sent/Transmit").groupby("slot"):
        rewards += env.step({f"ue_{t.sender}": index[t.level.tobytes()] for t in ticks.itertuples()})[1].values()
    assert rewards == done.slots.utility.tolist() and not env.agents


def test_offloading_has_the_papers_delays():
    env = OffloadingEnv("paper-offloading", actions="flags")
    env.reset(seed=0)
    delays_s = [env.step(np.array(flags))[4]["delay_s"] for flags in ([0, 0, 0], [1, 1, 1], [1, 1, 0])]
    assert delays_s == pytest.approx([200, 104.22, 66.67], abs=0.005)

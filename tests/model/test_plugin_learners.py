"""Batched plug-ins, and plug-ins that draw from the global generators."""

import random

import numpy as np
import pytest
import torch

from edgebed import RunFailed, audit_run
from support import EXAMPLES, GROUPING

SMOOTH = f"{EXAMPLES}/batched_learner.py:Smooth"
DROPOUT = """
import random
import numpy as np

class Dropout:
    def __init__(self, game, rng):
        import torch
        self.net = torch.nn.Sequential(torch.nn.Linear(1, 5), torch.nn.Dropout())
        self.ones = torch.ones(1)

    def act(self, slot, candidates):
        score = self.net(self.ones).detach().numpy() + np.random.normal(size=5)
        return {list(candidates)[at]: random.randint(1, 2) for at in score.argsort()[:2]}

    def learn(self, feedback):
        random.gauss(0, 1)
"""
MISTAKEN = """
import numpy as np
import edgebed

class Mistaken(edgebed.BatchedLearner):
    def choose(self, slot, awake):
        level = np.zeros(self.level.shape, int)
        level[:, :2] = 1
        return level if slot < 3 else eval(self.game.options["action"])
"""


def test_dropout_and_sampling_give_one_result_and_leave_the_callers_generators_alone(run, tmp_path):
    (tmp_path / "dropout.py").write_text(DROPOUT)
    settings = GROUPING | {"slots": 15, "network.ues": 2, "grouping.learner": "dropout.py:Dropout"}
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    inline = run(settings)
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
    assert inline.links.equals(run(settings, engine="processes").links)
    first, second = (inline.links.query(f"ue == {ue}").power_w.tolist() for ue in range(2))
    assert first != second
    assert run(settings | {"seed": 2}).links.power_w.tolist() != inline.links.power_w.tolist()


def test_the_batched_example_learns_and_passes_the_audit(run):
    assert run({"slots": 300, "grouping.learner": SMOOTH}, "paper-grouping").summary["grouping"]["oracle_share"] > 0.9
    late = {"grouping.learner": SMOOTH, "network.speed_mps": 30, "feedback.delay": "exponential"}
    assert audit_run(run(GROUPING | late).path, trust=True)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("3 * level", "more than the 4 power levels"),
        ("level + 256", "a power level must be from 0 to 4"),
        ("level * 0", "group_size 2"),
        ("level / 2", "whole numbers"),
        ("level[:, :, 0]", r"\[entity, candidate, band\]"),
        ("None", "must return"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_batched_plugins_mistake_names_the_slot_and_the_cause(run, tmp_path, action, cause):
    (tmp_path / "mistaken.py").write_text(MISTAKEN)
    with pytest.raises(RunFailed, match=f"ue-0, slot 3: .*{cause}"):
        run(GROUPING | {"grouping.learner": "mistaken.py:Mistaken", "grouping.options.action": action})

"""Each owner has its own state of the global generators."""

import random
import subprocess
import sys

import numpy as np
import torch

from edgebed_core.generators import OwnGenerators, callers_generators_kept

DRAWS = (
    random.random,
    lambda: random.gauss(0, 1),
    np.random.random,
    np.random.standard_normal,
    lambda: torch.rand(1).item(),
)


def turns(owners, draw):
    drawn = []
    for _ in range(5):
        with callers_generators_kept():
            for owner in owners:
                with owner:
                    drawn.append(draw())
    return drawn


def test_an_owners_draws_never_repeat_and_do_not_depend_on_the_others():
    for draw in DRAWS:
        together = turns([OwnGenerators(1), OwnGenerators(2)], draw)
        assert together[1::2] == turns([OwnGenerators(2)], draw)
        assert len(set(together)) == 10


def test_the_caller_draws_what_it_would_have_drawn():
    def callers_draws(owners):
        random.seed(3), np.random.seed(3), torch.manual_seed(3)
        before = [draw() for draw in DRAWS]
        turns(owners, lambda: [draw() for draw in DRAWS] + [np.random.seed(0), torch.manual_seed(0)])
        return before + [draw() for draw in DRAWS]

    random.seed(3), np.random.seed(3), torch.manual_seed(3)
    undisturbed = [draw() for draw in DRAWS + DRAWS]
    assert callers_draws([OwnGenerators(1)]) == undisturbed


def test_torch_may_be_imported_in_the_middle_of_a_turn():
    program = """
from edgebed_core.generators import OwnGenerators
with OwnGenerators(7):
    import torch
    print(torch.rand(1).item())
"""
    late = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True, timeout=200)
    assert float(late.stdout) == turns([OwnGenerators(7)], DRAWS[-1])[0]

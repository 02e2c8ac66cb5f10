import subprocess
import sys
from importlib.util import find_spec

import pandas as pd
import pytest

from support import EXAMPLES


@pytest.mark.skipif(not find_spec("sionna"), reason="sionna-rt is not installed")
def test_learners_are_compared_in_a_ray_traced_city():
    subprocess.run([sys.executable, EXAMPLES / "ray_tracing.py", "out", "20000"], check=True)
    shares = pd.read_parquet("out/sweep/results.parquet").groupby("grouping.learner")["grouping.oracle_share"].mean()
    assert shares["fictitious"] > shares["random"]
    assert pd.read_csv("out/munich.csv").gain_db.max() < -40

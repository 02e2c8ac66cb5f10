"""Paired comparisons, against SciPy, and the tables that they are printed in."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import edgebed
from edgebed.sweeps.compare import Comparison
from edgebed.sweeps.labels import value_name
from edgebed.sweeps.statistics import Estimate
from support import command

LEARNER, UTILITY = "grouping.learner", "grouping.sum_utility"


def save(points, seeds=6):
    """A sweep's table in which layouts differ by far more than the points do."""
    rng = np.random.default_rng(1)
    layouts = rng.normal(15_000, 3_000, seeds)
    rows = [
        point | {"seed": seed, "status": "complete", "error": None, UTILITY: layout + 500 * at + rng.normal(0, 100)}
        for at, point in enumerate(points)
        for seed, layout in enumerate(layouts)
    ]
    (table := pd.DataFrame(rows)).to_parquet("results.parquet")
    return table


def test_a_difference_is_a_paired_t_interval_over_the_seeds_that_both_finished():
    table = save([{LEARNER: name, "network.ues": ues} for ues in (5, 15) for name in ("a", "b")])
    table.loc[20, [UTILITY, "status", "error"]] = None, "failed", "it died"
    table.sample(frac=1, random_state=0).to_parquet("results.parquet")
    found = edgebed.compare(".", {LEARNER: "a"}).set_index("network.ues")
    assert found.seeds.to_dict() == {5: 6, 15: 5}
    for ues, rows in table.groupby("network.ues"):
        both = rows.pivot(index="seed", columns=LEARNER, values=UTILITY).dropna()
        expected, row = stats.ttest_rel(both.b, both.a).confidence_interval(), found.loc[ues]
        assert (row.difference - row.interval, row.difference + row.interval) == pytest.approx(tuple(expected))
        assert row["mean"] - row.baseline_mean == pytest.approx(row.difference)
        assert row.verdict == "better" and stats.ttest_ind(both.b, both.a).pvalue > 0.5


def test_less_delay_is_better_and_one_seed_settles_nothing():
    table = save([{"offloading.policy": name} for name in ("exact", "random")])
    table.rename(columns={UTILITY: "offloading.delay_s"}).to_parquet("results.parquet")
    assert edgebed.compare(".", {"offloading.policy": "Random"}).verdict.tolist() == ["better"]
    save([{"channel.bands": 1}, {"channel.bands": 2}], seeds=1)
    assert edgebed.compare(".", {"channel.bands": 1.0}).verdict.tolist() == ["too few seeds"]


def test_a_baseline_may_be_a_key_that_a_case_sets_or_the_end_of_a_path():
    cases = {"plain": "a", "delayed": "a", "mine": "/home/x/mine.py:Mine"}
    save([{"method": name, LEARNER: learner} for name, learner in cases.items()])
    assert edgebed.compare(".", {LEARNER: "mine.py:Mine"}).method.tolist() == ["plain", "delayed"]
    for baseline, words in (
        ({LEARNER: "a"}, "choose method=plain or method=delayed"),
        ({LEARNER: "z"}, "choose from a, mine.py:Mine"),
        ({"methods": "plain"}, "did you mean method"),
    ):
        with pytest.raises(edgebed.BadInput, match=words):
            edgebed.compare(".", baseline)
    with pytest.raises(edgebed.BadInput, match=r"no results\.parquet"):
        edgebed.compare("elsewhere", {LEARNER: "a"})


def test_users_text_stays_text_in_latex():
    save([{"case": name} for name in ("50% & $1", r"[\input{x}]_#^~")])
    done = command("compare", ".", "--baseline", "case=50% & $1", "--latex")
    assert done.stdout == Comparison(".", {"case": "50% & $1"}).latex() + "\n"
    assert r"from 50\% \& \$1 on" in done.stdout
    name = r"{[}\textbackslash{}input\{x\}]\_\#\textasciicircum{}\textasciitilde{}"
    assert re.search(re.escape(name) + r" & 6 & \$\+\d+ \\pm \d+\^\{\*\}\$ \\\\", done.stdout)


def test_a_mean_is_given_to_the_place_of_its_interval():
    assert Estimate(878.3, 330.2, 10).text(signed=True) == "+878 ± 330"
    assert Estimate(0.97321, 0.00412, 10).text(100) == "97.32 ± 0.41"
    assert Estimate.of(pd.Series([None, 2.5])).text() == "2.5"


def test_files_of_one_name_keep_enough_of_their_paths():
    values = ["/x/one/a.py:A", "/x/two/a.py:A", "/x/b.py:B", "1/2 load", "load 1/2.5"]
    assert [value_name(each, values) for each in values] == ["one/a.py:A", "two/a.py:A", "b.py:B", *values[3:]]

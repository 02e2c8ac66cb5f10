"""The exact solver against brute force, and the optimal policy against search."""

from collections import namedtuple
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgebed_channel.radios import open_radio
from edgebed_controller.problem import Round
from edgebed_controller.solver import solve, split
from edgebed_core.offloading.messages import Decide, Status, from_rows
from edgebed_core.scenario.offloading import Offloading

Report = namedtuple("Report", "battery_j cpu_hz bits cycles unit_rate_bps")


def deadline_of(statuses):
    return 10 * max((each.cycles / each.cpu_hz for each in statuses if each), default=0)


def round_of(offloading, statuses):
    rows = [{"sender": client, "receiver": 0, **each._asdict()} for client, each in enumerate(statuses) if each]
    opening = {"phase": "eval", "episode": 0, "round": 0, "deadline_s": deadline_of(statuses), "server_up": True}
    return Round(offloading, from_rows(Decide, [{"sender": 0, "receiver": 0, **opening}]), from_rows(Status, rows))


def random_round(rng, objective):
    clients, band, cpu = rng.integers(1, 5), *rng.integers(1, 6, 2)
    offloading = Offloading(clients=clients, bandwidth_units=band, cpu_units=cpu, objective=objective)
    statuses = [
        Report(10 ** rng.uniform(1.5, 6.5), rng.uniform(5e8, 3e9), 2e8, 2e11, 10 ** rng.uniform(5.5, 7.5))
        if rng.random() < 0.9
        else None
        for _ in range(clients)
    ]
    return round_of(offloading, statuses), statuses


def score(offloading, statuses, band, cpu):
    """The paper's equations, written out."""
    present = [(status, *units) for status, *units in zip(statuses, band, cpu) if status]
    deadline_s, delays = deadline_of(statuses), [0]
    for status, band_units, cpu_units in present:
        upload_s = status.bits / (status.unit_rate_bps * band_units) if band_units else np.inf
        if upload_s <= status.battery_j:
            delays.append(min(deadline_s, upload_s + status.cycles / (4e10 * cpu_units / offloading.cpu_units)))
        else:
            payable = 1e-25 * status.cpu_hz**2 * status.cycles <= status.battery_j
            delays.append(status.cycles / status.cpu_hz if payable else deadline_s)
    return max(delays) if offloading.objective == "max" else sum(delays)


def allocations(offloading):
    bands, cpus = (
        [each for each in product(range(total + 1), repeat=offloading.clients) if sum(each) <= total]
        for total in (offloading.bandwidth_units, offloading.cpu_units)
    )
    return [(band, cpu) for band, cpu in product(bands, cpus) if list(map(bool, band)) == list(map(bool, cpu))]


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from(["max", "sum"]))
def test_exact_equals_brute_force(seed, objective):
    round, statuses = random_round(np.random.default_rng(seed), objective)
    legal, found = allocations(round.settings), solve(round)
    assert tuple(map(tuple, found)) in legal
    best_s = min(score(round.settings, statuses, *each) for each in legal)
    assert score(round.settings, statuses, *found) == pytest.approx(best_s, rel=1e-9)


def test_flags_get_their_best_split():
    offloading = Offloading(bandwidth_units=6, cpu_units=5)
    statuses = [Report(1e9, 1e9, 2e8, 2e11, rate) for rate in (2e6, 9e6, 4e6)]
    found = split(round_of(offloading, statuses), np.ones(3, bool))
    best_s = min(score(offloading, statuses, band, cpu) for band, cpu in allocations(offloading) if all(band))
    assert score(offloading, statuses, *found) == pytest.approx(best_s)


def test_the_optimal_policy_equals_a_search_over_whole_episodes(run):
    # Without shadowing every round is alike, and each client can pay for one local round in three.
    small = {"shadowing_db": 0, "rounds": 3, "eval_episodes": 1, "battery_j": [3e4, 1e5, 2e5], "policy": "exact"}
    done = run({"offloading": small | {"bandwidth_units": 4, "cpu_units": 4, "bandwidth_hz": 3e5}}, "battery-3")
    offloading = done.scenario.offloading
    rates = open_radio(done.scenario, [1]).uplink_bps("eval", 0)[0]
    statuses = [Report(1e9, hz, 2e8, 2e11, rate) for hz, rate in zip((1e9, 2e9, 3e9), rates)]
    best_s = {}
    for band, cpu in allocations(offloading):
        local = tuple(not units for units in band)
        best_s[local] = min(best_s.get(local, np.inf), score(offloading, statuses, band, cpu))
    searched_s = min(sum(map(best_s.get, plan)) for plan in product(best_s, repeat=3) if np.sum(plan, 0).max() <= 1)
    assert done.summary["offloading"]["optimum_kind"] == "optimal policy by dynamic programming"
    assert done.summary["offloading"]["optimum_s"] == pytest.approx(searched_s / 3)

"""`udp` between real processes in network namespaces, over links that `tc` shapes."""

import numpy as np
import pytest

from hosts import can_make_hosts
from shaped import shaped_run

pytestmark = pytest.mark.skipif(not can_make_hosts(), reason="network namespaces need root and iproute2")


@pytest.mark.slow
def test_the_measured_rate_is_the_set_one(tmp_path):
    rates_bps = np.array([0.5e6, 2e6, 10e6])
    with shaped_run(tmp_path, rates_bps, {"network.ues": 1, "grouping.group_size": 3, "slots": 12}) as running:
        done = running.finish()
    assert done.summary["status"] == "complete"
    assert done.links.groupby("node").rate_bps.median().tolist() == pytest.approx(rates_bps, rel=0.1)


@pytest.mark.alone
def test_fictitious_finds_the_fast_links_and_leaves_one_that_is_cut(tmp_path):
    rates_bps = np.array([3.6e6, 6e6, 0.3e6, 0.6e6, 4.8e6])  # six links can use all five
    grouping = {"learner": "fictitious", "slot_s": 0.16, "transmit_s": 0.09}
    settings = {"network.ues": 3, "grouping": grouping, "channel.max_bps": 8e6, "slots": 150}
    with shaped_run(tmp_path, rates_bps, settings, burst="1600") as running:
        cut = running.reach(95)
        running.shape(1, rates_bps[1] / 10)
        used = running.finish().links.query("power_w > 0")
    assert used.groupby("slot").rate_bps.sum().loc[cut - 30 : cut - 1].median() > 0.9 * rates_bps.sum()
    on_it = used.query("node == 1")
    cut = on_it.slot[on_it.rate_bps > 1e6].max()
    users = on_it.groupby("slot").size().reindex(range(150), fill_value=0)
    assert users.loc[cut - 30 : cut].median() >= 2 and users.loc[cut + 30 :].median() == 0

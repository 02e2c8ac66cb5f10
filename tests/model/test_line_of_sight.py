"""TR 38.901's shadowing and Rician factor by each link's state."""

import numpy as np
import pytest

from edgebed import BadInput, Scenario
from edgebed_channel.fading import Fading, mean_spectral_efficiency
from edgebed_channel.propagation import Propagation
from edgebed_channel.world import World


def links(model, by_line_of_sight):
    channel = {"path_loss": model, "by_line_of_sight": by_line_of_sight}
    scenario = Scenario.load(None, {"channel": channel, "network": {"ues": 200, "nodes": 99, "area_m": 200}})
    return scenario, Propagation(scenario, World(scenario, [4]))


@pytest.mark.parametrize(("model", "blocked_db"), [("uma", 6), ("umi", 7.82)])
def test_shadowing_has_the_spread_of_each_state(model, blocked_db):
    layout = links(model, True)[1]
    shadow_db = 10 * np.log10(layout.mean_gain() / links(model, False)[1].mean_gain())
    clear = layout.rician_k(np.arange(100)[None]) > 0
    assert (shadow_db[clear].std(), shadow_db[~clear].std()) == pytest.approx((4, blocked_db), rel=0.03)


def test_only_links_in_sight_fade_as_rician():
    scenario, layout = links("umi", True)
    fading, node = Fading(scenario, layout, [4]), np.arange(5)[None]
    gain, k = np.array([fading.next(node)[..., 0] for _ in range(200)]), layout.rician_k(node)
    efficiency = mean_spectral_efficiency(scenario.channel, np.full(k.shape, 10.0), k)
    for state, factor in ((k > 0, 10**0.9), (k == 0, 0)):
        assert gain[:, state].mean() == pytest.approx(1, rel=0.02)
        assert gain[:, state].var() == pytest.approx((1 + 2 * factor) / (1 + factor) ** 2, rel=0.04)
        assert np.log2(1 + 10 * gain[:, state]).mean() == pytest.approx(efficiency[state].mean(), rel=0.01)


@pytest.mark.parametrize("channel", [{}, {"path_loss": "uma", "shadowing_db": 3}])
def test_it_is_refused_where_it_would_mean_nothing(channel):
    with pytest.raises(BadInput, match="by_line_of_sight"):
        Scenario.load(None, {"channel": channel | {"by_line_of_sight": True}})

"""A radio of your own: edgebed run --set channel.backend=examples/radio.py:Nakagami"""

import numpy as np

import edgebed


class Nakagami(edgebed.Radio):
    """Nakagami-m fading on the scenario's own layout and path loss. Set m with channel.options.m."""

    capabilities = edgebed.Capabilities(true_gains=True, max_bands=None, mobility=True)

    def __init__(self, scenario, seeds):
        super().__init__(scenario, seeds)
        self.rng = np.random.default_rng(seeds[0])
        self.m = scenario.channel.options.get("m", 2)

    def transmit(self, slot, node, power_w):
        channel, pilot_w = self.scenario.channel, self.scenario.grouping.pilot_power_w
        mean_gain = self.layout.mean_gain(node) * (node >= 0)
        gain = mean_gain[:, :, None] * self.rng.gamma(self.m, 1 / self.m, power_w.shape)
        received_w = np.zeros((self.scenario.network.nodes + 1, channel.bands))
        np.add.at(received_w, node, power_w * gain)
        others_w = np.maximum(received_w[node] - power_w * gain, 0)
        sinr = np.where(power_w > 0, power_w, pilot_w) * gain / (others_w + channel.noise_w)
        return [edgebed.Report(slot, channel.bandwidth_hz * np.log2(1 + sinr), gain)]

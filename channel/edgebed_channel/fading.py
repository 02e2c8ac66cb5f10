"""Rayleigh and Rician fast fading with mean power 1, and the rate that it leaves on average."""

from collections.abc import Sequence

import numpy as np

from edgebed_channel.pathloss import LIGHT_MPS
from edgebed_channel.propagation import Propagation
from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.channel import Channel
from edgebed_core.streams import Draws, ue_streams


def slot_correlation(scenario: Scenario) -> float:
    """For moving UEs, Jakes's J0(2 pi fD tau) at a lag of one slot."""
    if not scenario.network.speed_mps:
        return scenario.channel.correlation
    from scipy.special import j0

    doppler_hz = scenario.network.speed_mps * scenario.channel.carrier_hz / LIGHT_MPS
    return float(j0(2 * np.pi * doppler_hz * scenario.grouping.slot_s))


def k_factor(channel: Channel) -> float:
    return channel.rician_k if channel.fading == "rician" else 0.0


class Fading:
    """Power gains `[entity, candidate, band]`. The scattered part is a first-order autoregression.

    Another `purpose` gives an independent stream, which may have other `columns` than the candidates.
    """

    def __init__(
        self,
        scenario: Scenario,
        layout: Propagation,
        seeds: Sequence[int],
        purpose: str = "fading",
        columns: int | None = None,
    ) -> None:
        self._layout = layout
        streams = ue_streams(seeds, scenario.network.ues, purpose)
        shape = (columns or scenario.grouping.candidates, scenario.channel.bands)
        self._k, self._correlation = k_factor(scenario.channel), slot_correlation(scenario)
        self._memoryless = not (self._k or self._correlation)
        if self._memoryless:
            self._draws = Draws(streams, shape, np.random.Generator.standard_exponential)
        else:
            self._draws = Draws(streams, (2, *shape), np.random.Generator.standard_normal)
            self._scatter = np.zeros((len(streams), 2, *shape))

    def next(self, node: Array, new: Array | None = None) -> Array:
        """For the links to `node[entity, candidate]`. `new` marks those that have just appeared, with no past."""
        draws = self._draws.next()
        if self._memoryless:
            return draws
        scatter = self._correlation * self._scatter + (1 - self._correlation**2) ** 0.5 * draws
        self._scatter = scatter if new is None else np.where(new[:, None, :, None], draws, scatter)
        real, imaginary = self._scatter[:, 0] + (2 * self._k) ** 0.5, self._scatter[:, 1]
        return (real * real + imaginary * imaginary) / (2 * self._k + 2)


def mean_spectral_efficiency(channel: Channel, snr: Array) -> Array:
    """The mean of log2(1 + snr g) over the fading g, by the trapezoid rule in log g."""
    k = k_factor(channel)
    if channel.fading == "none" or k > 1e9:
        return np.log1p(snr) / np.log(2)
    spread = 9 * (2 / max(k, 1e-9)) ** 0.5
    gain = np.exp(np.linspace(-30 if k < 50 else -2 * spread, min(4, spread), 200))
    weight = gain * np.exp(-((((k + 1) * gain) ** 0.5 - k**0.5) ** 2))
    if k:
        from scipy.special import i0e

        weight *= i0e(2 * (k * (k + 1) * gain) ** 0.5)
    weight /= weight.sum() * np.log(2)
    return np.array([(np.log1p(row[..., None] * gain) * weight).sum(-1) for row in snr])

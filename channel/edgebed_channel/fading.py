"""Rayleigh and Rician fast fading with mean power 1, and the rate that it leaves on average."""

from collections.abc import Callable, Sequence

import numpy as np

from edgebed_channel.pathloss import LIGHT_MPS
from edgebed_channel.propagation import Propagation
from edgebed_core.arrays import Array
from edgebed_core.link import shannon
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.channel import Channel
from edgebed_core.streams import Draws, ue_streams


def slot_correlation(scenario: Scenario, speed_mps: Array) -> Array:
    """For a UE that moves, Jakes's J0(2 pi fD tau) at a lag of one slot."""
    if not speed_mps.any():
        return np.full(speed_mps.shape, scenario.channel.correlation)
    from scipy.special import j0

    doppler_hz = speed_mps * scenario.channel.carrier_hz / LIGHT_MPS
    return np.where(speed_mps > 0, j0(2 * np.pi * doppler_hz * scenario.grouping.slot_s), scenario.channel.correlation)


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
        self._scenario, self._layout = scenario, layout
        self._speed_mps: Array | None = None
        streams = ue_streams(seeds, scenario.network.ues, purpose)
        shape = (columns or scenario.grouping.candidates, scenario.channel.bands)
        channel = scenario.channel
        self._memoryless = not (
            k_factor(channel) or channel.by_line_of_sight or channel.correlation or layout.world.moves
        )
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
        channel, speed_mps = self._scenario.channel, self._layout.world.speed_mps
        if speed_mps is not self._speed_mps:
            self._speed_mps = speed_mps
            self._kept = slot_correlation(self._scenario, speed_mps)[:, None, None, None]
            self._renewed = (1 - self._kept**2) ** 0.5
        scatter = self._kept * self._scatter + self._renewed * draws
        self._scatter = scatter if new is None else np.where(new[:, None, :, None], draws, scatter)
        k = self._layout.rician_k(node)[:, :, None] if channel.by_line_of_sight else k_factor(channel)
        real, imaginary = self._scatter[:, 0] + (2 * k) ** 0.5, self._scatter[:, 1]
        return (real * real + imaginary * imaginary) / (2 * k + 2)


def mean_spectral_efficiency(
    channel: Channel, snr: Array, rician_k: Array | None = None, link: Callable[[Array], Array] = shannon
) -> Array:
    """The mean of link(snr g) over the fading g. `rician_k` gives each link a factor of its own."""
    if rician_k is None:
        return _mean_efficiency(channel, snr, k_factor(channel), link)
    efficiency = np.zeros_like(snr)
    for k in np.unique(rician_k):
        efficiency = np.where(rician_k == k, _mean_efficiency(channel, snr, k, link), efficiency)
    return efficiency


def _mean_efficiency(channel: Channel, snr: Array, k: float, link: Callable[[Array], Array]) -> Array:
    """By the trapezoid rule in log g."""
    if channel.fading == "none" or k > 1e9:
        return link(snr)
    spread = 9 * (2 / max(k, 1e-9)) ** 0.5
    gain = np.exp(np.linspace(-30 if k < 50 else -2 * spread, min(4, spread), 200))
    weight = gain * np.exp(-((((k + 1) * gain) ** 0.5 - k**0.5) ** 2))
    if k:
        from scipy.special import i0e

        weight *= i0e(2 * (k * (k + 1) * gain) ** 0.5)
    weight /= weight.sum()
    return np.array([(link(row[..., None] * gain) * weight).sum(-1) for row in snr])

"""Mean power gain over a ground distance: a power law, or 3GPP TR 38.901's urban models."""

from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.scenario.channel import Channel

LIGHT_MPS = 3e8  # as TR 38.901 rounds it
LOS_SHADOWING_DB = 4.0
LOS_RICIAN_K = 10**0.9  # the mean of Table 7.5-6, 9 dB


class _Urban(NamedTuple):
    """The constants of Tables 7.4.1-1 and 7.4.2-1."""

    mast_m: float
    los_db: float
    near_slope: float
    breakpoint_slope: float
    nlos: tuple[float, float, float, float]  # constant; slopes of distance, frequency and UE height
    los_decay_m: float
    nlos_shadowing_db: float


_URBAN = {
    "uma": _Urban(25.0, 28.0, 22.0, 9.0, (13.54, 39.08, 20.0, 0.6), 63.0, 6.0),
    "umi": _Urban(10.0, 32.4, 21.0, 9.5, (22.4, 35.3, 21.3, 0.3), 36.0, 7.82),
}


def urban_loss_db(channel: Channel, ground_m: Array, line_of_sight: Array | bool) -> Array:
    model = _URBAN[channel.path_loss]
    mast_m, ue_m = channel.node_height_m or model.mast_m, channel.ue_height_m
    ground_m = np.maximum(ground_m, 10.0)  # the models start there
    distance, frequency = np.log10(np.hypot(ground_m, mast_m - ue_m)), np.log10(channel.carrier_hz / 1e9)
    breakpoint_m = 4 * (mast_m - 1) * (ue_m - 1) * channel.carrier_hz / LIGHT_MPS
    far = 40 * distance - model.breakpoint_slope * np.log10(breakpoint_m**2 + (mast_m - ue_m) ** 2)
    clear = model.los_db + 20 * frequency + np.where(ground_m <= breakpoint_m, model.near_slope * distance, far)
    constant, per_distance, per_frequency, per_height = model.nlos
    blocked = constant + per_distance * distance + per_frequency * frequency - per_height * (ue_m - 1.5)
    return np.where(line_of_sight, clear, np.maximum(clear, blocked))


def has_sight(channel: Channel, ground_m: Array, sight_draw: Array) -> Array:
    """A link has line of sight while its fixed uniform `sight_draw` is below the model's probability."""
    if channel.line_of_sight != "random":
        return np.full(ground_m.shape, channel.line_of_sight == "always")
    near = 18 / np.maximum(ground_m, 18.0)
    return sight_draw < near + np.exp(-ground_m / _URBAN[channel.path_loss].los_decay_m) * (1 - near)


def mean_gain(channel: Channel, ground_m: Array, sight_draw: Array, shadow_draw: Array) -> Array:
    """Path loss, and shadowing by each link's fixed normal `shadow_draw`."""
    shadowing_db: Array | float = channel.shadowing_db
    if channel.path_loss == "power-law":
        gain = 10 ** (channel.gain_at_1m_db / 10) * np.maximum(ground_m, 1.0) ** -channel.path_loss_exponent
    else:
        clear = has_sight(channel, ground_m, sight_draw)
        gain = 10 ** (-urban_loss_db(channel, ground_m, clear) / 10)
        if channel.by_line_of_sight:
            shadowing_db = np.where(clear, LOS_SHADOWING_DB, _URBAN[channel.path_loss].nlos_shadowing_db)
    if channel.shadowing_db or channel.by_line_of_sight:
        gain *= 10 ** (shadowing_db / 10 * shadow_draw)
    return gain

"""Link models: the bits that a link carries at a given SINR. Nothing else knows a rate formula."""

from typing import Literal

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.channel import Channel

# The 64QAM table of 3GPP TS 38.214, as (SINR in dB, bit/s/Hz). The SINR is where each MCS reaches
# 10% block errors in the PDSCH curves of Sionna 2.2 (NVIDIA, Apache-2.0).
NR_TABLE = (
    *((-2.8, 0.4902), (-2.4, 0.6016), (-1.0, 0.7402), (0.5, 0.877), (0.8, 1.0273), (2.5, 1.1758), (2.6, 1.3262)),
    *((3.1, 1.3281), (4.3, 1.4766), (4.7, 1.6953), (6.1, 1.9141), (6.4, 2.1602), (8.0, 2.4062), (8.1, 2.5703)),
    *((10.0, 2.7305), (10.4, 3.0293), (11.9, 3.3223), (12.9, 3.6094), (13.7, 3.9023), (14.8, 4.2129)),
    *((15.2, 4.5234), (16.9, 4.8164), (17.5, 5.1152), (18.7, 5.332), (19.5, 5.5547)),
)
# NaN sorts after infinity, so an unknown SINR reaches the last step, which is an unknown rate.
_NR_SINR = np.array([*(10 ** (sinr_db / 10) for sinr_db, _ in NR_TABLE), np.nan])
_NR_EFFICIENCY = np.array([0.0, *(efficiency for _, efficiency in NR_TABLE), np.nan])


def shannon(sinr: Array | float) -> Array:
    """Bit/s/Hz (Li et al., Eq. 3; Chen et al., Eq. 1)."""
    return np.log2(1.0 + sinr)


def shannon_sinr(efficiency: Array | float) -> Array:
    """The SINR at which `shannon` gives this many bit/s/Hz (Li et al., Eq. 10)."""
    return np.exp2(efficiency) - 1.0


def nr(sinr: Array | float, margin_db: float = 0.0) -> Array:
    """Bit/s/Hz of the last row of `NR_TABLE` that the SINR reaches, and 0 below the first."""
    return _NR_EFFICIENCY.take(_NR_SINR.searchsorted(sinr * 10 ** (-margin_db / 10), "right"))


class LinkModel(Section):
    name: Literal["shannon", "nr", "fixed"] = "shannon"
    bandwidth_hz: float
    margin_db: float = 0.0
    fixed_bps: float = 0.0

    @classmethod
    def of(cls, channel: Channel) -> "LinkModel":
        return cls(
            name=channel.link,
            bandwidth_hz=channel.bandwidth_hz,
            margin_db=channel.link_margin_db,
            fixed_bps=channel.fixed_bps or 0.0,
        )

    @property
    def interferes(self) -> bool:
        """Whether what others send lowers a link's SINR."""
        return self.name != "fixed"

    def efficiency(self, sinr: Array | float) -> Array:
        """Bit/s/Hz; NaN where the SINR is."""
        if self.name == "shannon":
            return shannon(sinr)
        if self.name == "nr":
            return nr(sinr, self.margin_db)
        return self.fixed_bps / self.bandwidth_hz * np.sign(sinr)

    def rate_bps(self, sinr: Array | float) -> Array:
        return self.bandwidth_hz * self.efficiency(sinr)

"""The radio."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import model_validator

from edgebed_core.scenario.base import (
    BACKENDS,
    Count,
    Decibels,
    Int,
    NonNegative,
    Positive,
    Real,
    Section,
    Word,
    part_name,
    setting,
)

if TYPE_CHECKING:
    pass


class Channel(Section):
    backend: Annotated[str, part_name(BACKENDS, "radios")] = setting("emulator", f"{', '.join(BACKENDS)} or a plug-in")
    fading: Annotated[Literal["rayleigh", "rician", "none"], Word] = setting("rayleigh", "rayleigh, rician or none")
    rician_k: NonNegative = setting(4.0, "linear")
    correlation: Real = setting(0.0, "of the complex gain from one slot to the next, for UEs at rest", ge=-1, le=1)
    path_loss: Annotated[Literal["power-law", "uma", "umi"], Word] = setting("power-law", "or TR 38.901's uma, umi")
    gain_at_1m_db: Decibels = setting(-30.0, "power law")
    path_loss_exponent: Real = setting(3.5, "power law", ge=0, le=10)
    line_of_sight: Annotated[Literal["random", "always", "never"], Word] = setting(
        "random", "uma, umi: random, always or never"
    )
    node_height_m: Real | None = setting(None, "uma, umi: 25 and 10 if unset", gt=1, le=200)
    ue_height_m: Real = setting(1.5, "uma, umi", ge=1.5, le=13)
    carrier_hz: Real = setting(5e9, "for uma, umi and the Doppler shift", ge=1e6, le=1e11)
    shadowing_db: Real = setting(0.0, "log-normal, drawn once for each UE and node", ge=0, le=30)
    by_line_of_sight: bool = setting(False, "uma, umi: TR 38.901's shadowing and Rician factor for each link's state")
    noise_dbm: Decibels = setting(-100.0, "on each link")
    bandwidth_hz: Positive = setting(1e5, "of each band")
    bands: Int = setting(1, "at each node", ge=1, le=16)
    reuse: Count | None = setting(None, "node j has the bands of colour j mod this; private bands if unset")
    link: Annotated[Literal["shannon", "nr", "fixed"], Word] = setting("shannon", "shannon, nr or fixed")
    link_margin_db: Real = setting(0.0, "nr: the SINR that each rate needs beyond the table's", ge=-30, le=30)
    fixed_bps: Positive | None = setting(None, "fixed: the rate of every link in use")
    trace_file: str | None = setting(None, "trace: CSV or Parquet with time, ue, node, gain_db; or a links.parquet")
    trace_columns: list[str] = setting([], 'trace: for a file with no header, e.g. ["time", "node", "ue", "rssi_dbm"]')
    trace_power_dbm: Decibels | None = setting(None, "trace: the power that was sent, if the file has received power")
    trace_fading: bool = setting(False, "trace: put the fading above on top of the measured gains")
    trace_max_gap_s: Positive | None = setting(None, "trace: how long a sample holds; 3 median intervals if unset")
    max_bps: Real = setting(2e7, "udp: the most that a UE offers on a link", ge=1, le=1e10)
    power_hook: Annotated[str, part_name((), "power_hooks")] | None = setting(
        None, "udp: file.py:function, called in a UE to set its powers; without it there is no power control"
    )
    endpoint: str | None = setting(None, "remote: the program's address; gnuradio: where your flowgraph takes samples")
    radio_keys: str | None = setting(None, "remote: the channel's folder from `edgebed keys`; needed beyond this host")
    return_endpoint: str | None = setting(None, "gnuradio: where your flowgraph returns samples")
    max_delay_samples: Int = setting(50_000, "gnuradio: a burst that takes longer is unmeasured", ge=0, le=10**8)
    gnuradio_python: str = setting("/usr/bin/python3", "gnuradio: an interpreter that can import it")
    options: dict[str, Any] = setting({}, "handed to a plug-in, a remote backend or the GNU Radio flowgraph")

    @property
    def emulated(self) -> bool:
        """Whether rates follow from gains that the seed decides, with no hardware or plug-in: so it can be repeated."""
        return self.backend in ("emulator", "trace")

    @property
    def noise_w(self) -> float:
        return 10 ** (self.noise_dbm / 10 - 3)

    @model_validator(mode="after")
    def _has_its_source(self) -> Self:
        if (self.backend == "trace") != (self.trace_file is not None) and self.backend in BACKENDS:
            raise ValueError('backend = "trace" and trace_file go together')
        if self.by_line_of_sight and self.path_loss == "power-law":
            raise ValueError('by_line_of_sight needs path_loss = "uma" or "umi"')
        if self.by_line_of_sight and (self.shadowing_db or self.fading == "rician"):
            raise ValueError('by_line_of_sight sets shadowing and the Rician factor; drop shadowing_db and "rician"')
        if self.by_line_of_sight and (self.backend == "gnuradio" or self.trace_fading):
            raise ValueError("by_line_of_sight does not go with gnuradio or trace_fading, which know no link's state")
        if self.backend == "remote" and not self.endpoint:
            raise ValueError('backend = "remote" needs endpoint')
        if self.backend == "gnuradio" and bool(self.endpoint) != bool(self.return_endpoint):
            raise ValueError("your own flowgraph needs both endpoint and return_endpoint")
        if (self.link == "fixed") != (self.fixed_bps is not None):
            raise ValueError('link = "fixed" and fixed_bps go together')
        if self.link == "fixed" and self.reuse:
            raise ValueError('link = "fixed" has no interference, so reuse would change nothing')
        return self

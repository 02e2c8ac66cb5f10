"""The rows of a table of measured gains or received powers."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs.formats import File
from edgebed_core.inputs.labels import Labels, read_labels
from edgebed_core.inputs.tables import Table, first_known
from edgebed_core.inputs.times import seconds, time_columns

_UES = ("ue", "user", "tx", "transmitter", "device", "tag", "beacon", "vehicle", "imsi", "imei")
_NODES = ("node", "site", "rx", "receiver", "bs", "cell", "pci", "gateway", "ap", "bssid", "anchor", "sensor")
_GAINS = ("gaindb", "gainindb", "pathgaindb", "channelgaindb", "gain", "pathlossdb", "pathloss")
# RSRP comes before RSSI, which in a cellular log counts every cell's power.
_POWERS = ("rxpower", "receivedpower", "rsrp", "ssrsrp", "rssi", "rss", "rxlev", "level", "signal", "signalstrength")
_COLUMNS = {
    "ue": [word + end for word in _UES for end in ("", "id", "index")],
    "node": [word + end for word in _NODES for end in ("", "id", "index")],
    "gain": [*_GAINS, *(word + unit for word in _POWERS for unit in ("dbm", "")), "rxdbm"],
    "sent": ["txpowerdbm", "transmitpowerdbm", "txdbm"],
    "band": ["band"],
    "power": ["powerw"],
    "mean_gain": ["meangain"],
}
_UNAVAILABLE = 2**31 - 1  # what Android reports for a level that it has not measured


class Samples(NamedTuple):
    time_s: Array
    ue: Labels
    node: Labels
    band: Labels
    gain: Array  # linear; NaN where the row has none
    mean_gain: Array  # what a scan finds
    replay: bool  # the table is a run's own links.parquet
    skipped_rows: int


def _pick(names: list[str]) -> dict[str, str] | None:
    found = first_known(names, _COLUMNS) | time_columns(names)
    return found if {"time", "node", "gain"} <= found.keys() else None


@lru_cache(maxsize=1)
def read_samples(file: File, columns: tuple[str, ...], power_dbm: float | None, slot_s: float) -> Samples:
    table = Table(file.path, _pick, "time, ue, node and gain_db or rssi_dbm", columns, "channel.trace_columns")
    replay = table.names["time"] == "slot" and table.names["gain"] == "gain" and "power" in table.names
    if table.empty("gain").all():
        raise BadInput(f"{table.path} holds no gains")
    no_node = table.empty("node")  # a phone that has no cell still writes rows
    table.require(~no_node | ~no_node.all(), "node", "a number or a name")
    table.keep(~no_node)
    if replay:
        time_s, gain = table.numbers("time") * slot_s, table.numbers("gain")
        table.require(time_s >= 0, "time", "a slot")
        table.require(~(gain < 0) & ~np.isinf(gain), "gain", "a linear power gain")
    else:
        time_s, gain = seconds(table, slot_s), 10 ** (_gains_db(table, power_dbm) / 10)
    mean_gain = table.numbers("mean_gain") if replay and "mean_gain" in table.names else gain
    ue, node, band = (read_labels(table, column, numbers=True) for column in ("ue", "node", "band"))
    if table.names["gain"] not in _GAINS and len(np.unique(node.place * len(band.names) + band.place)) == len(
        node.names
    ):
        band = Labels(["0"], np.zeros_like(band.place))  # a logger's band only says which one the cell is on
    if "ue" not in table.names and table.width > len(table.names):
        _require_one_ue(table, time_s, node, band)
    return Samples(time_s, ue, node, band, gain, mean_gain, replay, int(no_node.sum()))


def _require_one_ue(table: Table, time_s: Array, node: Labels, band: Labels) -> None:
    """A drive test has no column for its one UE. If most times repeat, the column has a name that we do not know."""
    _, repeats = np.unique(np.stack([time_s, node.place, band.place], 1), axis=0, return_counts=True)
    if (repeats > 1).mean() > 0.9:
        raise BadInput(
            f"{table.path} has several rows for each time and node; "
            "name the column that tells UEs apart ue, or add one if there is a single UE"
        )


def _gains_db(table: Table, power_dbm: float | None) -> Array:
    name, values = table.names["gain"], table.numbers("gain")
    values = np.where(values == _UNAVAILABLE, np.nan, values)
    if name not in _GAINS:
        if power_dbm is None and "sent" not in table.names:
            raise BadInput(
                f"{table.path} holds received power ({name}); set channel.trace_power_dbm to the power that was sent"
            )
        values = values - (table.numbers("sent") if power_dbm is None else power_dbm)
        table.require(~(values > 0), "gain", "a received power in dBm, no more than was sent")
        return values
    if power_dbm is not None:
        raise BadInput(f"{table.path} holds gains, and channel.trace_power_dbm is for received power; leave it unset")
    if name == "gain" and not (values < 0).any():
        raise BadInput(f"{table.path}: gain has no negative value, so it could be linear; give it in dB, as gain_db")
    if name.startswith("pathloss"):
        values = -values
    table.require(~(values > 100), "gain", "in dB, and at most 100")
    return values

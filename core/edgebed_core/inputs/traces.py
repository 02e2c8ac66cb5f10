"""Tables of measured gains, and the gain of any link at any time."""

import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from dateutil import parser

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs.tables import Table
from edgebed_core.scenario import Scenario

_SECONDS = {word + unit: 1.0 for word in ("time", "t", "timestamp") for unit in ("", "s", "sec", "secs", "seconds")}
_SECONDS |= {"seconds": 1.0, "datetime": 1.0, "timeutc": 1.0, "timems": 1e-3, "tms": 1e-3, "timestampms": 1e-3}
_COLUMNS = {
    "time": [*_SECONDS, "slot"],
    "ue": [word + end for word in ("ue", "user", "tx", "transmitter") for end in ("", "id", "index")],
    "node": [word + end for word in ("node", "site", "rx", "receiver", "bs") for end in ("", "id", "index")],
    "gain": ["gaindb", "gainindb", "pathgaindb", "channelgaindb", "gain", "pathlossdb"],
    "band": ["band"],
    "power": ["powerw"],
    "mean_gain": ["meangain"],
}
_SLACK_S = 1e-6  # slot times and sample times that differ by rounding alone are equal


def _pick(names: list[str]) -> dict[str, str] | None:
    found = {ours: name for ours, known in _COLUMNS.items() for name in reversed(known) if name in names}
    return found if {"time", "ue", "node", "gain"} <= found.keys() else None


class Trace:
    """Each sample holds until the link's next one, for at most `hold_s`. After that the gain is unknown."""

    def __init__(self, scenario: Scenario) -> None:
        assert scenario.channel.trace_file
        table = Table(Path(scenario.channel.trace_file), _pick, "time, ue, node and gain_db")
        network, slot_s = scenario.network, scenario.grouping.slot_s
        self.replay = table.names["time"] == "slot" and table.names["gain"] == "gain" and "power" in table.names
        given = {key: getattr(network, key) if key in network.model_fields_set else 0 for key in ("ues", "nodes")}
        ue, self.ues = _number(table, "ue", given["ues"], self.replay)
        node, self.nodes = _number(table, "node", given["nodes"], self.replay)
        band = _number(table, "band", 0, False)[0] if "band" in table.names else np.zeros_like(ue)
        self.bands = int(band.max()) + 1
        time_s, gain = _seconds(table, slot_s), _gains(table, self.replay)

        self._times, rank = np.unique(time_s, return_inverse=True)
        key = self._link(ue, node, band) * len(self._times) + rank
        order = key.argsort(kind="stable")
        self._key, self._gain = key[order], gain[order]
        clash = (np.diff(self._key) == 0) & (np.abs(np.diff(self._gain)) > 0)
        if clash.any():
            raise table.error(order[clash.argmax() + 1], "an earlier row gives this time, UE and node another gain")
        self._mean = table.numbers("mean_gain")[order] if self.replay and "mean_gain" in table.names else self._gain
        self.pairs = np.divmod(np.unique(ue * self.nodes + node), self.nodes)

        steps = np.diff(time_s[order])[np.diff(self._key // len(self._times)) == 0]
        steps = steps[steps > 0] if steps.any() else np.diff(self._times)
        usual_s = float(np.median(steps)) if len(steps) else np.inf
        self.hold_s = 0.0 if self.replay else scenario.channel.trace_max_gap_s or 3 * usual_s
        self.slots = None if np.isinf(self.hold_s) else int((self._times[-1] + _SLACK_S) / slot_s) + 1
        self.longest_run = self.slots and int((self._times[-1] + self.hold_s + _SLACK_S) / slot_s) + 1

    def _link(self, ue: Array, node: Array, band: Array) -> Array:
        return (ue * self.nodes + node) * self.bands + band

    def gain(self, time_s: float, ue: Array, node: Array, band: Array, mean: bool = False) -> Array:
        """Linear gains, NaN where unknown. A table without bands serves every band."""
        link = self._link(ue, node, band % self.bands)
        latest = self._times.searchsorted(time_s + _SLACK_S) - 1
        at = self._key.searchsorted(link * len(self._times) + latest, "right") - 1
        found, rank = np.divmod(self._key[at], len(self._times))
        known = (
            (at >= 0) & (found == link) & (node < self.nodes) & (time_s - self._times[rank] <= self.hold_s + _SLACK_S)
        )
        return np.where(known, (self._mean if mean else self._gain)[at], np.nan)


def _number(table: Table, column: str, count: int, as_is: bool) -> tuple[Array, int]:
    """Labels as indices: themselves if they start at 0 or fit the scenario's count, else their natural order."""
    cells = table.cells(column)
    if cells.dtype.kind not in "iu":
        cells = np.strings.lower(cells.astype(str))
        table.require(~np.isin(cells, ("", "nan", "none")), column, "a number or a name")
    found, inverse = np.unique(cells, return_inverse=True)
    labels = [re.sub(r"^(\d+)[.,]0*$", r"\1", str(label)) for label in found]
    keys = [
        tuple((int(part), "") if part.isdecimal() else (-1, part) for part in re.findall(r"\d+|\D+", label))
        for label in labels
    ]
    numbers = [int(label) for label in labels if label.isdecimal() and len(label) < 10]
    if len(numbers) < len(labels) or not (as_is or min(numbers) == 0 or max(numbers) < count):
        place = {key: at for at, key in enumerate(sorted(set(keys)))}
        numbers = [place[key] for key in keys]
    return np.array(numbers)[inverse], max(numbers) + 1


def _seconds(table: Table, slot_s: float) -> Array:
    """Seconds from the first sample."""
    cells = table.cells("time")
    if cells.dtype.kind in "Mm":
        table.require(~np.isnat(cells), "time", "given")
        return (cells - cells.min()) / np.timedelta64(1, "s")
    if re.search(r"\d[:/]\d|\d-\d\d-", str(cells[0])):
        return _dates(table)
    times = table.numbers("time")
    table.require(np.isfinite(times), "time", "a number")
    if (
        table.names["time"] in ("time", "timestamp", "datetime")
        and 3e4 < times.min() < times.max() < times.min() + 1 < 8e4
    ):
        raise table.error(0, "time could be a spreadsheet's count of days; save it as dates, or name it time_s")
    return (times - times.min()) * _SECONDS.get(table.names["time"], slot_s)


def _dates(table: Table) -> Array:
    """Only differences matter, so the order of day and month need be known only where it changes them."""
    texts, inverse = np.unique(table.cells("time").astype(str), return_inverse=True)
    orders = [[_timestamp(text, day_first) for text in texts.tolist()] for day_first in (True, False)]
    readings = np.array(orders)[:, inverse]
    table.require(np.isfinite(readings).all(0), "time", "in seconds, or like 2024-03-31 14:05:09")
    readings -= readings[:, :1]
    table.require(readings[0] == readings[1], "time", "like 2024-03-31, since the order of day and month matters")
    return readings[0] - readings[0].min()


def _timestamp(text: str, day_first: bool) -> float:
    try:
        if re.fullmatch(r"\d\d?:\d\d:[\d.,]+", text):
            hours, minutes, seconds = map(float, text.replace(",", ".").split(":"))
            return 3600 * hours + 60 * minutes + seconds
        if re.match(r"\d{4}[-/]\d\d[-/]\d\d", text):
            moment = datetime.fromisoformat(text.replace("/", "-"))
        elif re.search(r"\d:\d\d:\d\d", text):  # 1:30 could be minutes or hours
            moment = parser.parse(text, dayfirst=day_first and not text[:4].isdecimal())
        else:
            return np.nan
    except (ValueError, OverflowError):
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _gains(table: Table, linear: bool) -> Array:
    values = table.numbers("gain")
    if np.isnan(values).all():
        raise BadInput(f"{table.path} holds no gains")
    if linear:
        table.require(~(values < 0) & ~np.isinf(values), "gain", "a linear power gain")
        return values
    if table.names["gain"] == "gain" and not (values < 0).any():
        raise BadInput(f"{table.path}: gain has no negative value, so it could be linear; give it in dB, as gain_db")
    values = -values if table.names["gain"] == "pathlossdb" else values
    table.require(~(values > 100), "gain", "in dB, and at most 100")
    return 10 ** (values / 10)

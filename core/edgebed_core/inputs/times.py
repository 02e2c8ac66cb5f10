"""A table's times, and the latest sample of each series at any time."""

import re
from datetime import UTC

import numpy as np
import pandas as pd
from dateutil import parser

from edgebed_core.arrays import Array
from edgebed_core.inputs.tables import Table

SLACK_S = 1e-6  # slot times and sample times that differ by rounding alone are equal
_DAY_S = 86400
_UNITS = {
    1.0: ("s", "sec", "secs", "seconds"),
    1e-3: ("ms", "msec", "millis", "milliseconds"),
    1e-6: ("us", "\u00b5s", "\u03bcs", "micros", "microseconds"),
    1e-9: ("ns", "nanos", "nanoseconds"),
    60.0: ("min", "minutes"),
    3600.0: ("h", "hours"),
}
_WORDS = ("time", "t", "timestamp", "ts", "datetime", "epoch", "unixtime", "utc", "elapsed", "elapsedtime")
_SECONDS = {word + unit: seconds for word in _WORDS for seconds, units in _UNITS.items() for unit in units}
_SECONDS |= dict.fromkeys(("seconds", "second", "secs", "sec", "secondselapsed", "timesteptime"), 1.0)
_NAMES = [*_WORDS[:3], *_SECONDS, *_WORDS[3:], "recordedat", "measuredat", "slot"]


def time_columns(names: list[str]) -> dict[str, str]:
    """Which of these plain names is the time, and which the date, if that has a column of its own."""
    found = [name for name in _NAMES if name in names]
    found += [name for name in names if re.search(r"^(date|local|utc|gps|sim)?time(?!zone|out|r$)|time(stamp)?$", name)]
    dates = [name for name in names if name in ("date", "utcdate", "localdate", "gpsdate")]
    if found and dates:
        return {"time": found[0], "date": dates[0]}
    return {"time": (found + dates)[0]} if found or dates else {}


def seconds(table: Table, slot_s: float) -> Array:
    """Each row's time in seconds from the first."""
    table.require(~table.empty("time"), "time", "given")
    cells = table.series("time")
    if cells.dtype.kind in "Mm":
        return (cells - cells.min()).dt.total_seconds().to_numpy()
    if re.search(r"\d[:/_]\d|\d-\d\d-|\d\.\d\d?\.\d|\dT\d", str(cells.iloc[0])):
        return _dates(table)
    times, name = table.numbers("time"), table.names["time"]
    table.require(np.isfinite(times), "time", "a number")
    first, last = times.min(), times.max()
    if name == "slot":
        return (times - first) * slot_s
    if name in _SECONDS:
        return (times - first) * _SECONDS[name]
    if name != "t" and 3e4 < first < last < first + 1 < 8e4:
        raise table.error(0, "time could be a spreadsheet's count of days; save it as dates, or name it time_s")
    if 1.99e13 < first < 2.1e13:  # as in 20240331140509, which no unit of Unix time reaches
        return _dates(table)
    # Unix time shows its unit by its size.
    unit_s = next((unit_s for unit_s in (1e-9, 1e-6, 1e-3) if first * unit_s > 1e8), 1.0)
    return (times - first) * unit_s


def _dates(table: Table) -> Array:
    """Only differences matter, so the order of day and month need be known only where it changes them."""
    text = table.text("time")
    clock = text.str.fullmatch(r"\d\d?:\d\d:\d\d([.,]\d+)?( ?[AaPp][Mm])?").all()
    if clock:
        text = (table.text("date") if "date" in table.names else "2000-01-01") + " " + text
    # Year first, with any marks between the parts: drive-test loggers write 2024.03.31_14.05.09.
    text = text.str.replace(
        r"^(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)[ _T-]?(\d\d)[-:.]?(\d\d)[-:.]?(\d\d)", r"\1-\2-\3 \4:\5:\6", regex=True
    ).str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    row_text, texts = pd.factorize(text)
    moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    readings = np.tile((moments - pd.Timestamp(0, tz=UTC)).total_seconds().to_numpy(), (2, 1))
    for at in np.flatnonzero(moments.isna()):
        readings[:, at] = [_timestamp(texts[at], day_first) for day_first in (True, False)]
        if np.isnan(readings[0, at]):
            break
    day_first_s, month_first_s = readings[:, row_text] - readings[:, :1]
    table.require(np.isfinite(day_first_s), "time", "in seconds, or like 2024-03-31 14:05:09")
    table.require(day_first_s == month_first_s, "time", "like 2024-03-31, since the order of day and month matters")
    time_s = day_first_s - day_first_s.min()
    if clock and "date" not in table.names:
        time_s = _over_midnight(time_s)
    return time_s.round(6)


def _timestamp(text: str, day_first: bool) -> float:
    if not re.search(r"\d:\d\d:\d\d", text):  # 1:30 could be minutes or hours
        return np.nan
    try:
        moment = parser.parse(text, dayfirst=day_first and not text[:4].isdecimal())
    except (ValueError, OverflowError):
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _over_midnight(time_s: Array) -> Array:
    """Times of day with a gap of nearly a day between them are those of one night."""
    times = np.unique(time_s)
    for before_s in times[:-1][np.diff(times) > 0.75 * _DAY_S]:
        time_s = np.where(time_s <= before_s, time_s + _DAY_S, time_s)
    return time_s - time_s.min()


class Timeline:
    """Samples of many series, in order of series and then of time. Of two at one time, the later row holds.

    `rows[sample]` is the row that each came from.
    """

    def __init__(self, series: Array, time_s: Array) -> None:
        rank, self._times = pd.factorize(time_s, sort=True)
        key = series.astype(np.int64) * len(self._times) + rank
        order = key.argsort(kind="stable")
        self.rows = order[np.diff(key[order], append=-1) != 0]
        self._key, self.series, self.time_s = key[self.rows], series[self.rows], time_s[self.rows]

    def latest(self, series: Array, time_s: Array | float) -> Array:
        """The last sample of each series up to that time, or -1."""
        rank = self._times.searchsorted(time_s + SLACK_S) - 1
        sample = self._key.searchsorted(series * len(self._times) + rank, "right") - 1
        return np.where(self.series[sample] == series, sample, -1)

"""The column of a log that says when each line happened."""

import re
import warnings
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.cells import is_missing
from dcc.io.tables.identifiers import Column
from dcc.matrix.lines import Lines
from dcc.matrix.names import listed
from dcc.storage.spill import Growing

# Not any date, which could be that of a birth or of a film's release. A file without a header has numbers.
_HEADING = re.compile(
    r"((invoice|order|purchase|transaction|event|rating|review|visit|view|click|created?)[ _.-]?)?"
    r"(date|time|date[ _]?time|time[ _]?stamp|ts|day|at)(:\w+)?|\d+",
    re.IGNORECASE,
)
# Since 1970, in seconds.
_FIRST_STAMP, _LAST_STAMP = 1e8, 4e9
_DATE = re.compile(
    r"([^\W_]+)(\W+)([^\W_]+)(\W+)(\d+)"
    r"(?:([ T,]+)\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?)(UTC|GMT|Z|[+-]\d\d:?\d\d)?)?"
)
_PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d([0-2]\d([0-5]\d){0,2})?")
# Days that are taken for years spread a log over about three decades.
_YEARS_OF_DAYS = 10 * 365 * 86400
_EPOCH = pd.Timestamp(0, tz="UTC")


def find_time(
    headings: Sequence[Any], sample: Callable[[int], list[str]], roles: Sequence[int], options: ReadOptions
) -> int | None:
    """The place of the one that is named, or else of the only one that is clearly so."""
    if options.time is False or (options.time is None and options.network):
        return None
    others = [place for place in range(len(headings)) if place not in roles]
    if options.time is not None:
        if not (named := [place for place in others if headings[place] == options.time]):
            rest = listed([headings[place] for place in others], 20) or "none"
            raise InputError(f"There is no column {options.time!r} for the times. The log's other columns are: {rest}.")
        return named[0]
    found = [at for at in others if _HEADING.fullmatch(str(headings[at])) and _are_dates(Column("", sample(at)))]
    return found[0] if len(found) == 1 else None


def _are_dates(column: Column) -> bool:
    return column.is_time or (bool(column.filled) and all(map(_written_forms, column.filled[:20])))


class Times:
    """Reads a column a part at a time. Day and month may come in either order, until a date settles that."""

    def __init__(self, heading: Any) -> None:
        self.heading, self.are_dates = heading, True
        self.zone: str | None = None
        self._readings: dict[str, Growing] | None = None
        self._fault = "has no time at all"

    def add(self, cells: pd.Series) -> None:
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.to_timestamp()
        elif cells.dtype.kind == "m":
            cells = cells.dt.total_seconds()
        if cells.dtype.kind == "O":
            cells = cells.astype(object).mask(
                cells.isin([own for own in cells.dropna().unique()[:1000] if is_missing(str(own))])
            )
        if self._readings is None:
            self._readings = {form: Growing(np.float64) for form in _forms_of(cells.dropna())}
            self.are_dates, self.zone = "number" not in self._readings, _zone_of(cells.dropna()[:1])
        for form, growing in list(self._readings.items()):
            times = _read_as(cells, form)
            if (is_unread := ~np.isfinite(times) & cells.notna().to_numpy()).any():
                self._fault = f"has {cells[is_unread].iloc[0]!r}, which is not written like its other times"
                self._readings.pop(form).finish()
            else:
                growing.extend(times)

    def finish(self) -> np.ndarray:
        """Seconds since 1970 for dates, and NaN for an empty cell."""
        readings = [growing.finish() for growing in (self._readings or {}).values()]
        if len(readings) > 1:
            spans = [np.nanmax(own) - np.nanmin(own) for own in readings]
            readings = [own for own, span in zip(readings, spans, strict=True) if span < min(spans) + _YEARS_OF_DAYS]
        if not all(np.array_equal(readings[0], other, equal_nan=True) for other in readings[1:]):
            self._fault, readings = "could have its days first, or its months or years", []
        if not readings:
            raise InputError(
                f"The column {self.heading!r} {self._fault}. Write dates as in 2011-11-30, or give numbers."
            )
        return readings[0]


def _forms_of(cells: pd.Series) -> list[str]:
    """The ways to read a column that starts with these cells."""
    if not len(cells):
        return []
    if cells.dtype.kind == "M" or hasattr(first := cells.iloc[0], "isoformat"):
        return ["ISO8601"]
    if np.isfinite(number := pd.to_numeric(first, errors="coerce")):
        if _PACKED_DATE.fullmatch(digits := f"{number:.0f}"):
            return ["%Y%m%d%H%M%S"[: len(digits) - 2]]
        units = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
        return [unit for unit, size in units.items() if _FIRST_STAMP < number / size < _LAST_STAMP] or ["number"]
    if pd.notna(pd.to_datetime(first, errors="coerce", format="ISO8601")) and first[:4].isdecimal():
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return _written_forms(first) or [guess_datetime_format(first) or "ISO8601"]


def _written_forms(text: str) -> list[str]:
    """pandas guesses only one form, and none for years of two digits."""
    if weekday := re.match(r"[A-Za-z]{3}([a-z]*day)?, ", text):
        return [f"{'%A' if weekday[1] else '%a'}, {form}" for form in _written_forms(text[weekday.end() :])]
    if not (match := _DATE.fullmatch(text)):
        return []
    clock = ""
    if match[6]:
        hours, half_day = ("%I", match[9][:-2] + "%p") if match[9] else ("%H", "")
        zone = match[11] if match[11] in ("UTC", "GMT") else "%z" * bool(match[11])
        clock = f"{match[6]}{hours}:%M{':%S' * bool(match[7])}{'.%f' * bool(match[8])}{half_day}{match[10]}{zone}"
    orders = (map(_directives, order, match.group(1, 3, 5)) for order in ("dmy", "mdy", "ymd"))
    return [f"{a}{match[2]}{b}{match[4]}{c}{clock}" for order in orders for a, b, c in product(*order)]


def _directives(part: str, text: str) -> list[str]:
    if not text.isdecimal():
        return ["%b", "%B"] * (part == "m")
    if part == "y":
        return {2: ["%y"], 4: ["%Y"]}.get(len(text), [])
    return [f"%{part}"] * (len(text) <= 2)


def _zone_of(first: pd.Series) -> str | None:
    """By name, or else as an offset."""
    if first.empty or not re.search(r":\d\d(\.\d+)? ?[+-]\d\d:?\d\d$", text := str(first.iloc[0])):
        return None
    zone, offset = getattr(first.iloc[0], "tzinfo", None), text.replace(":", "")[-5:]
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or f"{offset[:3]}:{offset[3:]}"


def _read_as(cells: pd.Series, form: str) -> np.ndarray:
    if form == "ISO8601" or "%" in form:
        texts = cells.astype(str).str.removesuffix(".0") if form.startswith("%Y%m") else cells
        dates = pd.to_datetime(texts, errors="coerce", format=form, utc=True)
        return (dates - _EPOCH).dt.total_seconds().to_numpy(np.float64)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return numbers / {"ms": 1e3, "us": 1e6, "ns": 1e9}.get(form, 1)


def moment_of(given: Any, log: Times | Lines, option: str) -> float:
    """One time of the user's, on the scale of a log's and in its zone."""
    times = Times(option)
    times.add(pd.Series([given]))
    wanted = "a date, as in 2011-11-30" if log.are_dates else "a number"
    try:
        (moment,) = times.finish()
    except InputError:
        moment = None
    if moment is None or times.are_dates != log.are_dates:
        raise InputError(f"{option}={given!r} must be {wanted}, as the log's times are.")
    if log.zone and not times.zone and not str(given).endswith(("Z", "UTC", "GMT")):
        local = pd.Timestamp(moment, unit="s").tz_localize(log.zone, ambiguous=True, nonexistent="shift_forward")
        return local.timestamp()
    return float(moment)

"""The column of a log that says when each line happened."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dcc._utils.errors import InputError
from dcc.io.options import ReadOptions
from dcc.io.tables.cells import is_missing
from dcc.io.tables.identifiers import Column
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
    found = [at for at in others if _HEADING.fullmatch(str(headings[at])) and Column("", sample(at)).is_time]
    return found[0] if len(found) == 1 else None


class Times:
    """Reads a column a part at a time. Day and month may come in either order, until a date settles that."""

    def __init__(self, heading: Any) -> None:
        self.heading, self.are_dates = heading, True
        self._readings: dict[str, Growing] | None = None
        self._fault = "has no time at all"

    def add(self, cells: pd.Series) -> None:
        if cells.dtype.kind == "O":
            cells = cells.astype(object).mask(
                cells.isin([own for own in cells.dropna().unique()[:1000] if is_missing(str(own))])
            )
        if self._readings is None:
            self._readings = {form: Growing(np.float64) for form in _forms_of(cells.dropna())}
            self.are_dates = "number" not in self._readings
        for form, growing in list(self._readings.items()):
            times = _read_as(cells, form)
            if (is_unread := ~np.isfinite(times) & cells.notna().to_numpy()).any():
                self._fault = f"has {cells[is_unread].iloc[0]!r}, which is not written like its other times"
                del self._readings[form]
            else:
                growing.extend(times)

    def finish(self) -> np.ndarray:
        """Seconds since 1970 for dates, and NaN for an empty cell."""
        readings = [growing.finish() for growing in (self._readings or {}).values()]
        if len(readings) > 1 and not np.array_equal(readings[0], readings[1], equal_nan=True):
            self._fault, readings = "could have its days first, or its months", []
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
        if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", f"{number:.0f}"):
            return ["%Y%m%d"]
        units = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
        return [unit for unit, size in units.items() if _FIRST_STAMP < number / size < _LAST_STAMP] or ["number"]
    if re.match(r"\d{4}-\d\d-\d\d", first):
        return ["ISO8601"]
    if short := re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d( \d\d?:\d\d(:\d\d)?)?", first):
        # pandas guesses no year of two digits.
        clock = " %H:%M" * bool(short[2]) + ":%S" * bool(short[3])
        return [short[1].join(parts) + clock for parts in (("%m", "%d", "%y"), ("%d", "%m", "%y"))]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forms = [guess_datetime_format(first, dayfirst) for dayfirst in (False, not first[:4].isdecimal())]
    return list(dict.fromkeys(form or "ISO8601" for form in forms))


def _read_as(cells: pd.Series, form: str) -> np.ndarray:
    if form == "ISO8601" or "%" in form:
        texts = cells.astype(str).str.removesuffix(".0") if form == "%Y%m%d" else cells
        dates = pd.to_datetime(texts, errors="coerce", format=form, utc=True)
        return (dates - _EPOCH).dt.total_seconds().to_numpy(np.float64)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return numbers / {"ms": 1e3, "us": 1e6, "ns": 1e9}.get(form, 1)


def moment_of(given: Any, are_dates: bool, option: str) -> float:
    """One time of the user's, on the scale of a log's."""
    times = Times(option)
    times.add(pd.Series([given]))
    if times.are_dates != are_dates:
        raise InputError(f"{option}={given!r} must be a {'date' if are_dates else 'number'}, as the log's times are.")
    return float(times.finish()[0])

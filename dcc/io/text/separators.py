"""Choosing the separator that makes a table of some lines."""

from collections import Counter
from typing import NamedTuple

from dcc._utils.errors import InputError
from dcc.io.tables.cells import WHITESPACE, is_single_number, split
from dcc.io.text.lines import Line

# The likelier a mark is to occur inside a cell, the later it comes.
_SEPARATORS = ("\t", ";", "::", ",", "|", WHITESPACE)
_LAST_LINES = 20


class _Reading(NamedTuple):
    separator: str
    width: int
    is_consistent: bool
    # How many lines are as wide as the table or its header, and how much of the last ones is read as numbers.
    n_regular: int
    n_digits: int


def find_separator(lines: list[Line], needs_numbers: bool = True) -> str:
    readings = [reading for separator in _SEPARATORS if (reading := _reading(lines, separator))]
    readings = [reading for reading in readings if reading.is_consistent] or readings
    if not readings:
        return ","
    first, last = readings[0], readings[-1]
    richest = max(readings, key=lambda reading: reading.n_digits)
    # Whitespace includes tabs, so it finds as many numbers as they do. It is a rival only to a table of one column.
    if (first.separator, last.separator) == ("\t", WHITESPACE):
        is_rival = first.n_digits and first.width == 2 < last.width and last.n_regular == first.n_regular
        richest = last if is_rival else max(readings[:-1], key=lambda reading: reading.n_digits)
    if richest is first or not needs_numbers or first.n_regular > richest.n_regular:
        return first.separator
    # Pairs such as "ann,Day 1" have no number.
    could_be_first = first.n_digits or (first.separator, richest.separator) == (",", WHITESPACE)
    if richest.n_regular > first.n_regular or not could_be_first:
        return richest.separator
    raise InputError(
        f"line {lines[-1].number} could be split at {first.separator!r} or at {richest.separator!r}. "
        "Name the separator with separator= (--separator)."
    )


def _reading(lines: list[Line], separator: str) -> _Reading | None:
    rows = [split(line.text, separator) for line in lines]
    last = rows[-_LAST_LINES:]
    if sum(len(row) > 1 for row in last) <= len(last) / 2:
        return None
    width, count = Counter(map(len, last[len(last) // 2 :])).most_common(1)[0]
    n_digits = sum(len(cell.strip()) for row in last for cell in row[:1000] if is_single_number(cell))
    n_regular = sum(len(row) >= max(width - 1, 2) for row in rows)
    return _Reading(separator, width, count > len(last) / 4, n_regular, n_digits)

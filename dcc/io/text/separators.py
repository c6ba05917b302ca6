"""Choosing the separator that makes a table of some lines."""

from collections import Counter
from dataclasses import dataclass

from dcc._utils.errors import InputError
from dcc.io.text.cells import WHITESPACE, is_single_number, split
from dcc.io.text.lines import Line

# The likelier a mark is to occur inside a cell, the later it comes.
_SEPARATORS = ("\t", ";", "::", ",", "|", WHITESPACE)
_LAST_LINES = 20


@dataclass(frozen=True)
class _Reading:
    separator: str
    is_consistent: bool
    # How many lines are as wide as the table or its header, and how much of the last ones is read as numbers.
    n_regular: int
    n_digits: int


def find_separator(lines: list[Line], needs_numbers: bool = True) -> str:
    readings = [reading for separator in _SEPARATORS if (reading := _reading(lines, separator))]
    readings = [reading for reading in readings if reading.is_consistent] or readings
    if not readings:
        return ","
    first = readings[0]
    # Whitespace includes tabs, so it would always find as many numbers as they do.
    rivals = [reading for reading in readings if (first.separator, reading.separator) != ("\t", WHITESPACE)]
    richest = max(rivals, key=lambda reading: reading.n_digits)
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
    n_digits = sum(len(cell.strip()) for row in last for cell in row if is_single_number(cell))
    return _Reading(separator, count > len(last) / 4, sum(len(row) >= max(width - 1, 2) for row in rows), n_digits)

"""Whether a table's contents suggest that two of its columns are the identifiers of a log, wherever they stand."""

import math
import re
from collections import Counter
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from dcc.io.tables.cells import is_missing, is_mostly_text
from dcc.io.tables.column_kinds import is_id_heading

# Of a rating or an answer.
_MOST_GRADES = 7
_DATE = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\w{1,3}[-/.]\d{2,4})([ T].*)?|(19|20)\d\d[01]\d[0-3]\d"
_TIME = re.compile(rf"{_DATE}|([7-9]|1\d)\d{{8}}(\d{{3}})*(\.\d+)?")


class Column:
    """A sample of one, as text."""

    def __init__(self, heading: object, cells: list[str]) -> None:
        self.heading, self.cells, self.filled = str(heading), cells, [cell for cell in cells if not is_missing(cell)]
        self.is_text, self.n_distinct = is_mostly_text(self.filled), len(set(self.filled))
        self.repeats = self.n_distinct < len(self.filled)
        self.is_time = bool(self.filled) and all(map(_TIME.fullmatch, self.filled))
        self.is_whole = not any(re.search(r"^-|[.,]\d*[1-9]", cell) for cell in self.filled)
        self.could_be_names = self.is_text or (self.is_whole and not self.is_time)
        self.numbers = np.nan_to_num(pd.to_numeric(self.filled or ["0"], errors="coerce"))

    def is_like_ids(self) -> bool:
        """Measurements crowd around a usual value. Numbered users spread evenly, or come one after another."""
        if self.is_text or is_id_heading(self.heading):
            return not self.is_time and 5 <= self.n_distinct < 0.9 * len(self.filled)
        # Uniform numbers have a standard deviation of 0.29 of their range. Any few numbers come close to that.
        is_even = len(self.numbers) >= 30 and self.numbers.std() > 0.25 * np.ptp(self.numbers)
        is_grouped = len(list(groupby(self.filled))) == self.n_distinct <= len(self.filled) / 2
        return self.n_distinct > _MOST_GRADES and bool(is_even or is_grouped)


def n_repeats(*columns: Column) -> int:
    return len(columns[0].cells) - len(set(zip(*(own.cells for own in columns), strict=True)))


def suggests_log(columns: list[Column], value: int | None, is_bare: bool) -> bool:
    """`value` is the column that is headed as a log's values are."""
    ids = [own for place, own in enumerate(columns) if own.could_be_names and place != value][:2]
    if is_bare and len(ids) == 2 and (ids[0].repeats or not ids[0].is_text):
        is_triple = len(columns) == 3 and ids == columns[:2] and not columns[2].is_text
        if is_triple or (value is not None and len(columns) < 6 and any(own.repeats for own in ids)):
            return True
    first, numeric = columns[0], [own for own in columns if not own.is_text]
    sizes = [(np.abs(own.numbers).mean(), own.n_distinct, own.is_whole) for own in numeric]
    # A matrix's columns are of much the same size and variety.
    are_alike = len(numeric) > 2 and (np.max(sizes, 0) <= 2 * np.min(sizes, 0)).all()
    is_daily = first.is_text and not first.repeats and len(first.filled[0]) <= len("2000-01-01")
    is_measured, has_times = sum(not o.is_whole for o in numeric) > 4, any(o.is_time for o in columns[is_daily:])
    has_names = not is_bare or (not first.repeats and (first.is_text or is_id_heading(first.heading)))
    names = [own for own in columns if own.could_be_names and own.repeats and own.n_distinct > 1]
    like = {own for own in names if own.is_like_ids() and not are_alike}
    for pair in combinations(names, 2):
        n_others, n_like, fewest = len(set(numeric) - set(pair)), len(like & set(pair)), min(o.n_distinct for o in pair)
        is_design = n_others > 2 and 0.75 * pair[0].n_distinct * pair[1].n_distinct <= len(first.cells)
        # Two long lists of words that vary apart, unlike a gene's symbol and its description.
        are_words = all(own.is_text and 2 * n_repeats(*pair) < n_repeats(own) for own in pair) and fewest > 30
        are_ids = n_like == 2 and n_others <= 4 and (has_times or not has_names)
        are_events = has_times and not is_measured and n_like and fewest >= 5 and (first.is_time or not has_names)
        is_key = not is_design and _is_key(*pair, math.comb(len(names), 2))
        if is_key or are_words or are_ids or are_events or (len(numeric) <= 1 and len(columns) <= 5):
            return True
    return is_bare and len(columns) == len(names) == 2 and min(own.n_distinct for own in names) > 2


def _is_key(first: Column, second: Column, n_tried: int) -> bool:
    """A log of values has each pair once, where chance would repeat some in all but one table of a hundred."""
    size, n_repeated = len(first.cells), n_repeats(first, second)
    alike = [sum(count * (count - 1) for count in Counter(own.cells).values()) for own in (first, second)]
    n_expected = alike[0] * alike[1] / (2 * size * (size - 1))
    return n_repeated <= 0.05 * size and n_expected > math.log(100 * n_tried) * (1 + n_repeated)

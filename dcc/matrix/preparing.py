"""The methods with which a `Matrix` is prepared for a fit."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, Self

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.matrix import steps
from dcc.matrix.names import Names
from dcc.matrix.selecting import positions_at, positions_named
from dcc.matrix.sources import Source

AXES = ("rows", "columns")
# A gigabyte as float32.
_MOST_CELLS_DENSIFIED = 2**28


def _statistics() -> ModuleType:
    """A pass over the matrix runs on the engine, which is itself built on `Matrix`."""
    from dcc.engine import statistics

    return statistics


class Preparing(ABC):
    """Each method gives a new matrix. One that takes `client` makes a pass now, on the workers or on threads."""

    source: Source
    rows: Names
    columns: Names

    @abstractmethod
    def then(self, step: steps.Step) -> Self: ...

    def names(self, axis: str) -> Names:
        return self.rows if axis == "rows" else self.columns

    def __getitem__(self, key: Any) -> Self:
        """By positions, slices or masks. Two lists give every pairing of them, and a single position keeps its axis."""
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > 2:
            raise InputError(f"A matrix takes two indices, not {len(keys)}.")
        matrix = self
        for axis, part in zip(AXES, keys, strict=False):
            if part is not Ellipsis and not (isinstance(part, slice) and part == slice(None)):
                positions = positions_at(part, self.names(axis), axis)
                matrix = matrix.then(steps.Select(axis, positions, "chosen by position"))
        return matrix

    # Python would otherwise iterate by indexing.
    __iter__ = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Self:
        return self.log1p() if (ufunc, method, options) == (np.log1p, "__call__", {}) else NotImplemented

    def sel(self, rows: Any = None, columns: Any = None) -> Self:
        """The rows and the columns with these names, in that order."""
        matrix = self
        for axis, asked in zip(AXES, (rows, columns), strict=True):
            if asked is not None:
                positions = positions_named(asked, self.names(axis), axis)
                matrix = matrix.then(steps.Select(axis, positions, "chosen by name"))
        return matrix

    @property
    def T(self) -> Self:
        """With rows and columns swapped."""
        return self.then(steps.Transpose())

    def filter(self, min_row_entries: int = 0, min_column_entries: int = 0, *, client: Any = None) -> Self:
        """Keep the rows with enough entries, and then the columns with enough in those rows.

        An entry is a cell that is neither zero nor missing.
        """
        check_integer("min_row_entries", min_row_entries, 0, required=True)
        check_integer("min_column_entries", min_column_entries, 0, required=True)
        matrix, counts = self, _statistics().entry_counts(self, min_row_entries, client)
        for axis, least, entries in zip(AXES, (min_row_entries, min_column_entries), counts, strict=True):
            if entries.max() < least:
                raise InputError(
                    f"The filter leaves no {axis}: min_{axis[:-1]}_entries is {least:,}, "
                    f"and the fullest has {entries.max():,.0f}. Lower it."
                )
            if least:
                reason = f"those with at least {least:,} {'entry' if least == 1 else 'entries'}"
                matrix = matrix.then(steps.Select(axis, np.flatnonzero(entries >= least), reason))
        return matrix

    def normalize_total(self, total: float | None = None, *, client: Any = None) -> Self:
        """Scale each row to this total. By default it is the median total of the rows that are not empty."""
        check_number("total", total, "(0, inf)")
        if total is None:
            totals = _statistics().row_totals(self, client)
            if not totals.any():
                raise InputError("normalize_total has nothing to scale: every value is zero or missing.")
            total = np.median(totals[totals > 0])
        return self.then(steps.NormalizeTotal(float(total)))

    def log1p(self) -> Self:
        """The natural logarithm of 1 plus each value. A value of -1 or less is refused when it is read."""
        return self.then(steps.Log1p())

    def standardize(self, axis: str = "rows", *, client: Any = None) -> Self:
        """Give each row, or each column, a mean of 0 and a standard deviation of 1. A constant one becomes 0."""
        check_choice("axis", axis, AXES)
        n_cells = self.rows.size * self.columns.size
        if self.source.fill == 0 and n_cells > _MOST_CELLS_DENSIFIED:
            raise InputError(
                f"standardize would make this sparse matrix dense, with {n_cells:,} cells; the limit is "
                f"{_MOST_CELLS_DENSIFIED:,}. Cut it down first with most_variable, or leave the step out."
            )
        moments = _statistics().moments(self, axis, client)
        return self.then(steps.Standardize(axis, moments.means, moments.deviations))

    def tfidf(self, *, client: Any = None) -> Self:
        """Weight each column by 1 + log((1 + rows) / (1 + its entries)), then scale each row to length 1."""
        n_entries = _statistics().entry_counts(self, 0, client)[1]
        return self.then(steps.Tfidf(1 + np.log((1 + self.rows.size) / (1 + n_entries))))

    def binarize(self, threshold: float = 0) -> Self:
        """1 for a value above `threshold`, and else 0. Missing cells stay missing."""
        check_number("threshold", threshold, "(-inf, inf)", required=True)
        if threshold < 0 and self.source.fill == 0:
            raise InputError("A negative threshold would make this sparse matrix dense. Use one of at least 0.")
        return self.then(steps.Binarize(float(threshold)))

    def most_variable(self, n: int, axis: str = "columns", *, client: Any = None) -> Self:
        """Keep the `n` columns, or rows, with the largest variance, in their order. If there are fewer, all stay."""
        check_integer("n", n, 1, required=True)
        check_choice("axis", axis, AXES)
        variances = _statistics().moments(self, axis, client).variances
        largest = np.argsort(-variances, kind="stable")[:n]
        return self.then(steps.Select(axis, np.sort(largest), "those with the largest variance"))

"""`dcc.Matrix`: a lazy matrix with the steps that prepare it. Some make a pass, so it stands above the engine."""

from typing import Any, Self

import numpy as np

from dcc._utils.errors import InputError
from dcc._utils.validation import check_choice, check_integer, check_number
from dcc.engine import statistics
from dcc.matrix import matrix as lazy
from dcc.matrix import steps
from dcc.matrix.batches import Batches
from dcc.matrix.names import AXES, OTHER
from dcc.storage.records import fields_of

# A gigabyte as float32.
_MOST_CELLS_DENSIFIED = 2**28


class Matrix(lazy.Matrix):
    """A matrix with named rows and columns, read one block of rows at a time. Get one from `dcc.open`.

    Each step gives a new matrix. One that takes `client` makes a pass now, on the workers or on threads.
    `notes` says what the reader set aside or noticed. The other fields, and methods without a docstring, are internal.
    """

    @classmethod
    def of(cls, matrix: lazy.Matrix) -> "Matrix":
        return matrix if isinstance(matrix, cls) else cls(**fields_of(matrix))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Self:
        return self.log1p() if (ufunc, method, options) == (np.log1p, "__call__", {}) else NotImplemented

    def filter(self, min_row_entries: int = 0, min_column_entries: int = 0, *, client: Any = None) -> Self:
        """Keep the rows with enough entries, and then the columns with enough in those rows.

        An entry is a cell that is neither zero nor missing.
        """
        check_integer("min_row_entries", min_row_entries, 0, required=True)
        check_integer("min_column_entries", min_column_entries, 0, required=True)
        matrix, counts = self, statistics.entry_counts(self, min_row_entries, client)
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

    def normalize_total(self, total: float | None = None, *, axis: str = "rows", client: Any = None) -> Self:
        """Scale each row, or each column, to this total. By default it is the median total of those that are not empty.

        `axis` is where the samples or cells are.
        """
        check_number("total", total, "(0, inf)")
        check_choice("axis", axis, AXES)
        if total is not None and axis == "rows":
            return self.then(steps.NormalizeTotal(float(total)))
        totals = statistics.totals(self, axis, client)
        if not totals.any():
            raise InputError("normalize_total has nothing to scale: every value is zero or missing.")
        total = float(total or np.median(totals[totals > 0]))
        return self.then(steps.NormalizeTotal(total) if axis == "rows" else steps.NormalizeColumnTotals(total, totals))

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
        moments = statistics.moments(self, axis, client)
        return self.then(steps.Standardize(axis, moments.means, moments.deviations))

    def tfidf(self, *, client: Any = None) -> Self:
        """Weight each column by 1 + log((1 + rows) / (1 + its entries)), then scale each row to length 1."""
        n_entries = statistics.entry_counts(self, 0, client)[1]
        return self.then(steps.Tfidf(1 + np.log((1 + self.rows.size) / (1 + n_entries))))

    def binarize(self, threshold: float = 0) -> Self:
        """1 for a value above `threshold`, and else 0. Missing cells stay missing."""
        check_number("threshold", threshold, "(-inf, inf)", required=True)
        if threshold < 0 and self.source.fill == 0:
            raise InputError("A negative threshold would make this sparse matrix dense. Use one of at least 0.")
        return self.then(steps.Binarize(float(threshold)))

    def most_variable(self, n: int, axis: str = "columns", *, batches: Any = None, client: Any = None) -> Self:
        """Keep the `n` columns, or rows, with the largest variance, in their order. If there are fewer, all stay.

        `batches` are those of the other axis, given as in `fit`. What is among the `n` most variable within most of
        them is then kept, with each batch counted by its size.
        """
        check_integer("n", n, 1, required=True)
        check_choice("axis", axis, AXES)
        if batches is not None:
            batches = Batches.of(batches, self.names(OTHER[axis]), OTHER[axis], "batches")
            batches.check_shared("batches")
            variances = statistics.batch_variances(self, batches, client)
            is_among = variances >= np.sort(variances, axis=1)[:, -n:][:, :1]
            best = np.lexsort((-batches.sizes @ variances, -batches.sizes @ (is_among & (variances > 0))))[:n]
            return self.then(steps.Select(axis, np.sort(best), f"{steps.BY_VARIANCE} within batches"))
        variances = statistics.moments(self, axis, client).variances
        largest = np.argsort(-variances, kind="stable")[:n]
        return self.then(steps.Select(axis, np.sort(largest), steps.BY_VARIANCE))

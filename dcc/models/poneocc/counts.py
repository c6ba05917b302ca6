"""Sequencing counts, with samples in the columns. As they are, each sample's depth would be their main signal."""

from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine import statistics
from dcc.matrix.matrix import Matrix
from dcc.matrix.stages import sampled_blocks
from dcc.matrix.steps import Log1p, NormalizeColumnTotals, NormalizeTotal, Transpose
from dcc.results.fit import Fit
from dcc.results.new_data import AS_IT_IS

PER_MILLION = 1e6
NOTE = (
    "The values look like raw counts, so each column was scaled to a million and log(1 + value) was taken. "
    f"That needs the samples in the columns. To use the values as they are, pass {AS_IT_IS}."
)
# Ratings and scores are whole numbers too, but their highest percent is not this many times their median.
_SKEW = 4
# In a sample of the median depth, as in the filter of edgeR.
_LEAST_COUNT = 10


def refuse_row_totals(matrix: Matrix) -> None:
    are_rows_scaled = are_columns_scaled = False
    for step in matrix.steps:
        are_rows_scaled |= isinstance(step, NormalizeTotal)
        are_columns_scaled |= isinstance(step, NormalizeColumnTotals)
        if isinstance(step, Transpose):
            are_rows_scaled, are_columns_scaled = are_columns_scaled, are_rows_scaled
    if are_rows_scaled and not are_columns_scaled:
        raise InputError(
            "The rows were scaled to a total, but PONEOCC compares the columns within each row, so it is the columns "
            "whose totals must agree. With genes in the rows, give it the raw counts, or use "
            "normalize_total(1e6, axis='columns') (--normalize-columns-to 1e6). With samples in the rows, transpose "
            f"after scaling, or use NBCC. To go on all the same, pass {AS_IT_IS}."
        )


def has_raw_counts(matrix: Matrix) -> bool:
    """As far as some runs of its rows tell."""
    counts = np.empty(0)
    for block in sampled_blocks(matrix.source):
        values = block.values[np.abs(block.values) > 0]
        if not np.all((values > 0) & (values < 2**31) & (values == values.round())):
            return False
        counts = np.append(counts, values)
    return bool(len(counts) and np.quantile(counts, 0.99) >= _SKEW * np.median(counts))


def as_log_per_million(matrix: Matrix, client: Any, n_threads: int | None) -> Matrix:
    totals = statistics.totals(matrix, "columns", client, n_threads)
    return matrix.then(NormalizeColumnTotals(PER_MILLION, totals)).then(Log1p())


def faintest(matrix: Matrix | Fit) -> float | None:
    """What a gene must reach, in logarithms of scaled counts. Below it, zeros and ones show only the depth."""
    steps = matrix.preparation.value_steps if matrix.preparation else []
    match steps[-2:]:
        case [NormalizeColumnTotals(total=total, totals=totals), Log1p()] if totals.any():
            return float(np.log1p(total * max(1 / PER_MILLION, _LEAST_COUNT / np.median(totals[totals > 0]))))
        case [NormalizeTotal(total=total), Log1p()]:
            return float(np.log1p(total / PER_MILLION))
    return None

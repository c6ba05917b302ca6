"""The steps that prepare a matrix, as data. Each holds the statistics that it was given, so a fit can store it."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcc._utils.errors import InputError
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock, first_cell, with_gaps
from dcc.matrix.histogram import Histogram
from dcc.matrix.names import Names
from dcc.storage.records import record

BY_VARIANCE = "those with the largest variance"


class StepError(InputError):
    """A step met a value that it cannot take."""


@record("Select")
class Select:
    """`reason` says how the `positions` were chosen."""

    axis: str
    positions: np.ndarray
    reason: str

    @property
    def is_by_variance(self) -> bool:
        return self.reason.startswith(BY_VARIANCE)

    def __str__(self) -> str:
        return f"Kept {len(self.positions):,} {self.axis}: {self.reason}"


@record("Transpose")
class Transpose:
    def __str__(self) -> str:
        return "Swapped rows and columns"


class ValueStep:
    """A step that changes values, one block at a time."""

    def apply(self, block: Block) -> Block:
        return replace(block, values=self.new_values(block).astype(block.values.dtype, copy=False))

    def new_values(self, block: Block) -> np.ndarray:
        raise NotImplementedError

    def fill_after(self, fill: float | None) -> float | None:
        return fill


@record("NormalizeTotal")
class NormalizeTotal(ValueStep):
    total: float

    def new_values(self, block: Block) -> np.ndarray:
        return _rows_scaled(block, block.values, totals_of(block, "rows") / self.total)

    def __str__(self) -> str:
        return f"Scaled each row to a total of {self.total:,.6g}"


@record("NormalizeColumnTotals")
class NormalizeColumnTotals(ValueStep):
    """No block holds whole columns, so their `totals` are measured first."""

    total: float
    totals: np.ndarray

    def new_values(self, block: Block) -> np.ndarray:
        check_counts(block, "normalize_total")
        return block.values * block.per_value(self.total / np.where(self.totals > 0, self.totals, 1), "columns")

    def __str__(self) -> str:
        return f"Scaled each column to a total of {self.total:,.7g}"


@record("Log1p")
class Log1p(ValueStep):
    def new_values(self, block: Block) -> np.ndarray:
        _refuse(block, block.values <= -1, "log1p needs values above -1")
        # NumPy vectorises `log`, but not `log1p`. What the sum has lost to rounding is put back.
        sums = 1 + block.values
        lost = 1 - sums
        lost += block.values
        lost /= sums
        return np.add(np.log(sums, out=sums), lost, out=sums)

    def __str__(self) -> str:
        return "Took log(1 + value)"


@record("Binarize")
class Binarize(ValueStep):
    threshold: float

    def new_values(self, block: Block) -> np.ndarray:
        return np.where(np.isnan(block.values), block.values, block.values > self.threshold)

    def __str__(self) -> str:
        return f"Made values above {self.threshold:g} 1, and the others 0"


@record("Standardize")
class Standardize(ValueStep):
    """A constant item has an infinite deviation, which makes it 0."""

    axis: str
    means: np.ndarray
    deviations: np.ndarray

    def at(self, positions: np.ndarray) -> "Standardize":
        return Standardize(self.axis, self.means[positions], self.deviations[positions])

    def apply(self, block: Block) -> Block:
        if isinstance(block, SparseBlock) and block.fill == 0:
            block = DenseBlock(block.start, block.dense_rows(slice(None)))
        return super().apply(block)

    def new_values(self, block: Block) -> np.ndarray:
        items = slice(block.start, block.start + block.shape[0]) if self.axis == "rows" else slice(None)
        centred = block.values - block.per_value(self.means[items], self.axis)
        return centred / block.per_value(self.deviations[items], self.axis)

    def fill_after(self, fill: float | None) -> float | None:
        return None if fill == 0 else fill

    def __str__(self) -> str:
        return f"Gave each {self.axis[:-1]} a mean of 0 and a standard deviation of 1"


@record("Tfidf")
class Tfidf(ValueStep):
    weights: np.ndarray

    def new_values(self, block: Block) -> np.ndarray:
        check_counts(block, "tfidf")
        weighted = block.values * block.per_value(self.weights, "columns")
        return _rows_scaled(block, weighted, np.sqrt(block.sums(gaps_as_zeros(weighted) ** 2, "rows")))

    def __str__(self) -> str:
        return "Weighted each column by its inverse document frequency, and scaled each row to length 1"


@record("MarkMissing")
class MarkMissing(ValueStep):
    codes: tuple[float, ...]

    def new_values(self, block: Block) -> np.ndarray:
        return with_gaps(block.values, self.codes)

    def __str__(self) -> str:
        return f"Marked as missing: {', '.join(f'{code:g}' for code in self.codes)}"


@record("SetAbsent")
class SetAbsent(ValueStep):
    fill: float

    def apply(self, block: Any) -> Block:
        return replace(block, fill=self.fill)

    def fill_after(self, fill: float | None) -> float | None:
        return self.fill

    def __str__(self) -> str:
        return f"Took absent cells to be {'zero' if self.fill == 0 else 'missing'}"


Step = Select | Transpose | ValueStep


@record("Preparation")
class Preparation:
    """The names before the first step, the steps, and once it is stored a histogram of each value step's input."""

    rows: Names
    columns: Names
    steps: tuple[Step, ...]
    histograms: tuple[Histogram | None, ...] = ()

    @property
    def value_steps(self) -> list[ValueStep]:
        return [step for step in self.steps if isinstance(step, ValueStep)]

    def loaded(self) -> "Preparation":
        return replace(self, rows=self.rows.loaded(), columns=self.columns.loaded())


def gaps_as_zeros(values: np.ndarray) -> np.ndarray:
    is_gap = np.isnan(values)
    return np.where(is_gap, 0, values) if is_gap.any() else values


def totals_of(block: Block, axis: str) -> np.ndarray:
    check_counts(block, "normalize_total")
    return block.sums(gaps_as_zeros(block.values), axis)


def check_counts(block: Block, step: str) -> None:
    _refuse(block, block.values < 0, f"{step} needs counts, or other values of at least 0")


def _rows_scaled(block: Block, values: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return values / block.per_value(np.where(divisors > 0, divisors, 1).astype(values.dtype), "rows")


def _refuse(block: Block, is_wrong: np.ndarray, need: str) -> None:
    if is_wrong.any():
        raise StepError(
            f"{need}, but {first_cell(block, is_wrong)} is {block.values[is_wrong][0]:g}. If that marks a gap, "
            "name it with missing= (--missing). If the matrix is transformed already, leave the step out."
        )

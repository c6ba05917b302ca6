"""What each row or column holds in all."""

from dataclasses import dataclass

import numpy as np

from dcc._numba.jit import kernel
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock
from dcc.matrix.names import AXES
from dcc.matrix.steps import gaps_as_zeros


@dataclass(frozen=True)
class Margin:
    """Per row, or per column: how many cells are observed, and the size factor."""

    observed: np.ndarray
    factors: np.ndarray


def counts_and_totals(block: Block, axis: str) -> tuple[np.ndarray, np.ndarray]:
    """For each row or column: the number of observed cells, and their sum."""
    is_gap, across = np.isnan(block.values), block.shape[axis == "rows"]
    has_gaps = is_gap.any()
    totals = block.sums(np.where(is_gap, 0, block.values) if has_gaps else block.values, axis)
    if isinstance(block, SparseBlock) and block.fill != 0:
        return block.sums(~is_gap, axis), totals
    return across - block.sums(is_gap, axis) if has_gaps else np.full(len(totals), float(across)), totals


def moments_of(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """For the rows, and for the columns: `counts_and_totals`, and the sums of squares."""
    if isinstance(block, DenseBlock):
        return _dense_moments(block.values)
    with np.errstate(over="ignore"):
        squares = np.square(gaps_as_zeros(block.values), dtype=np.float64)
    by_row, by_column = (np.array([*counts_and_totals(block, axis), block.sums(squares, axis)]) for axis in AXES)
    return by_row, by_column


@kernel
def _dense_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    by_row, by_column = np.empty((3, values.shape[0])), np.zeros((3, values.shape[1]))
    counts, totals, squares = by_column[0], by_column[1], by_column[2]
    for i in range(len(values)):
        row, count, total, square = values[i], 0.0, 0.0, 0.0
        for j in range(len(row)):
            seen, value = (1.0, np.float64(row[j])) if row[j] == row[j] else (0.0, np.float64(0))
            count, total, square = count + seen, total + value, square + value * value
            counts[j] += seen
            totals[j] += value
            squares[j] += value * value
        by_row[0, i], by_row[1, i], by_row[2, i] = count, total, square
    return by_row, by_column

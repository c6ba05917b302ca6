"""A bounded sample of a tall matrix's rows, on which a fit can do most of its searching."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcc.matrix.blocks import Block, stacked
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import source_of

_USUAL_ROWS = 8192
_FEWEST_ROWS = 256
# Short rows say little each, so they are taken until there are so many values in all, and in each column.
_FEWEST_VALUES, _VALUES_PER_COLUMN = 2**20, 200
_MOST_VALUES = 2**24
# A larger sample would save little.
LARGEST_SHARE = 0.25
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class RowSample:
    positions: np.ndarray
    matrix: Matrix

    @classmethod
    def of(cls, blocks: Sequence[Block], has_data: np.ndarray, share: float) -> "RowSample | None":
        """From what `sampled_from` made of each block. None if too few rows have data, as on a map of mostly sea."""
        positions = np.flatnonzero(is_sampled(np.arange(len(has_data)), share))
        if has_data[positions].sum() < max(min(len(positions) / 2, _USUAL_ROWS / 8), 1):
            return None
        return cls(positions, Matrix.unnamed(source_of(stacked(0, blocks))))


def sample_share(matrix: Matrix) -> float:
    """The share of the rows to take, or 0 if the matrix is too short for a sample to pay."""
    n_rows, n_columns = matrix.shape
    row_length = max(matrix.source.n_stored / n_rows, 1)
    n_values = max(_USUAL_ROWS * row_length, _FEWEST_VALUES, _VALUES_PER_COLUMN * n_columns)
    wanted = min(n_values, _MOST_VALUES) / row_length
    return wanted / n_rows if _FEWEST_ROWS <= wanted <= LARGEST_SHARE * n_rows else 0.0


def is_sampled(positions: np.ndarray, share: float) -> np.ndarray:
    """Evenly spread like a stride, but never in step with periodic data."""
    return positions * _GOLDEN_RATIO % 1 < share


def sampled_from(block: Block, share: float) -> Block:
    return block.take(np.flatnonzero(is_sampled(block.start + np.arange(block.shape[0]), share)), "rows")

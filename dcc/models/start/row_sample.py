"""A bounded sample of a tall matrix's rows, on which a fit can do most of its searching."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcc.matrix import derived
from dcc.matrix.blocks import Block, stacked
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import blocks_of, source_of

_USUAL_ROWS = 8192
_FEWEST_ROWS = 256
# Short rows say little each, so they are taken until there are so many values in all, and in each column.
_FEWEST_VALUES, _VALUES_PER_COLUMN = 2**20, 200
_MOST_VALUES = 2**24
# Beyond this, a sample has too few values in each column, and statistics per column outweigh a block of rows.
MANY_COLUMNS = 80_000
# A larger sample would save little.
LARGEST_SHARE = 0.25
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class RowSample:
    positions: np.ndarray
    matrix: Matrix

    @classmethod
    def of(cls, blocks: Sequence[Block], has_data: np.ndarray, share: float, axis: str = "rows") -> "RowSample | None":
        """From what `sampled_from` made of each block. None if too few rows have data, as on a map of mostly sea.

        Sampled columns become its rows.
        """
        positions = np.flatnonzero(is_sampled(np.arange(len(has_data)), share))
        if has_data[positions].sum() < max(min(len(positions) / 2, _USUAL_ROWS / 8), 1):
            return None
        source = source_of(stacked(0, blocks))
        if axis == "columns":
            source = source_of(stacked(0, list(blocks_of(derived.transposed(source)))))
        return cls(positions, Matrix.unnamed(source))


def is_wide(shape: tuple[int, int]) -> bool:
    return shape[1] > max(shape[0], MANY_COLUMNS)


def sample_share(matrix: Matrix, axis: str = "rows") -> float:
    """The share of the rows, or columns, to take. It is 0 if there are too few for a sample to pay."""
    n_items, n_across = matrix.shape if axis == "rows" else matrix.shape[::-1]
    length = max(matrix.source.n_stored / n_items, 1)
    n_values = min(max(_USUAL_ROWS * length, _FEWEST_VALUES, _VALUES_PER_COLUMN * n_across), _MOST_VALUES)
    is_too_thin = 4 * n_values < _VALUES_PER_COLUMN * n_across
    wanted = n_values / length
    return wanted / n_items if _FEWEST_ROWS <= wanted <= LARGEST_SHARE * n_items and not is_too_thin else 0.0


def is_sampled(positions: np.ndarray, share: float) -> np.ndarray:
    """Evenly spread like a stride, but never in step with periodic data."""
    return positions * _GOLDEN_RATIO % 1 < share


def sampled_from(block: Block, share: float, axis: str = "rows") -> Block:
    positions = block.start + np.arange(block.shape[0]) if axis == "rows" else np.arange(block.shape[1])
    return block.take(np.flatnonzero(is_sampled(positions, share)), axis)

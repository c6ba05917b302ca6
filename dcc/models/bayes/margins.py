"""What each row or column holds in all."""

from dataclasses import dataclass

import numpy as np

from dcc.matrix.blocks import Block, DenseBlock


@dataclass(frozen=True)
class Margin:
    """Per row, or per column: how many cells are observed, and the size factor."""

    observed: np.ndarray
    factors: np.ndarray


def moments_along(block: Block, axis: int) -> np.ndarray:
    """For each row (`axis` 0) or column (1): the number of observed cells, their sum and their sum of squares."""
    is_gap = np.isnan(block.values)
    filled = np.where(is_gap, 0, block.values) if is_gap.any() else block.values
    size, length = block.shape[axis], block.shape[1 - axis]
    if isinstance(block, DenseBlock):
        counts = length - np.count_nonzero(is_gap, axis=1 - axis) if is_gap.any() else np.full(size, length)
        squares = np.einsum(f"ij,ij->{'ij'[axis]}", filled, filled, dtype=np.float64)
        return np.array([counts, filled.sum(axis=1 - axis, dtype=np.float64), squares])
    items = block.indices if axis else block.entry_rows()
    counts = length - np.bincount(items, is_gap, size) if block.fill == 0 else np.bincount(items, ~is_gap, size)
    with np.errstate(over="ignore"):
        squares = np.square(filled, dtype=np.float64)
    return np.array([counts, np.bincount(items, filled, size), np.bincount(items, squares, size)], np.float64)

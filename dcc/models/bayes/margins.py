"""What each row or column holds in all."""

from dataclasses import dataclass

import numpy as np

from dcc.matrix.blocks import Block, SparseBlock
from dcc.matrix.steps import gaps_as_zeros
from dcc.results.partition import AXES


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


def moments_along(block: Block, axis: int) -> np.ndarray:
    """For each row (`axis` 0) or column (1): `counts_and_totals`, and the sum of squares."""
    filled = gaps_as_zeros(block.values)
    if isinstance(block, SparseBlock):
        with np.errstate(over="ignore"):
            squares = block.sums(np.square(filled, dtype=np.float64), AXES[axis])
    else:
        squares = np.einsum(f"ij,ij->{'ij'[axis]}", filled, filled, dtype=np.float64)
    return np.array([*counts_and_totals(block, AXES[axis]), squares])

"""What is taken out of rows before they are scaled: their levels in each batch, and all of a row that is too faint."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import Block, DenseBlock
from dcc.matrix.steps import gaps_as_zeros


def batch_means(rows: np.ndarray, batches: np.ndarray, n_batches: int) -> np.ndarray:
    """(rows, batches), and NaN where a row has no value in a batch."""
    members = one_hot(batches, n_batches)
    counts = ~np.isnan(rows) @ members
    return gaps_as_zeros(rows) @ members / np.where(counts > 0, counts, np.nan)


def without_means(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    """A row that varies only between batches must come out constant, and not as magnified rounding."""
    return np.where(np.isclose(values, means, 1e-12, 0), 0, values - means)


@dataclass(frozen=True)
class Cleaning:
    """`batches` are the columns'. A row must reach `floor` in `n_reaching` columns, or else it becomes constant."""

    batches: np.ndarray | None = None
    floor: float | None = None
    n_reaching: int = 0

    def at(self, columns: np.ndarray) -> "Cleaning":
        return self if self.batches is None else replace(self, batches=self.batches[columns])

    def reaches_floor(self, block: Block) -> np.ndarray:
        if self.floor is None:
            return np.ones(block.shape[0], bool)
        return block.sums(block.values >= self.floor, "rows") >= self.n_reaching

    def applied_to(self, rows: np.ndarray) -> np.ndarray:
        if self.floor is not None:
            rows = rows * self.reaches_floor(DenseBlock(0, rows))[:, None]
        if self.batches is None:
            return rows
        means = batch_means(rows, self.batches, self.batches.max(initial=0) + 1)[:, self.batches]
        return np.ascontiguousarray(without_means(rows, means), rows.dtype)


NO_CLEANING = Cleaning()

"""Lone cells that are so far from all others that they would set the scale of a whole fit. They are left out."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dcc.engine.sample import ENOUGH_ITEMS
from dcc.matrix.blocks import Block, DenseBlock

# A wild cell is this many times further out than the range of the ordinary values, and than its neighbours.
_FAR = 10
# So many wild cells may share a row or a column. More are a pattern, such as a marker gene.
_MOST_IN_LINE = 2


@dataclass(frozen=True)
class WildCells:
    """Positions in the matrix, and the values there."""

    rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    columns: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: "WildCells") -> "WildCells":
        return WildCells(*map(np.append, vars(self).values(), vars(other).values()))

    def transposed(self) -> "WildCells":
        return WildCells(self.columns, self.rows, self.values)

    def lone(self) -> "WildCells":
        """Without those that form a pattern down a column, which no single block of rows can see."""
        is_lone = np.bincount(self.columns)[self.columns] <= _MOST_IN_LINE
        return WildCells(self.rows[is_lone], self.columns[is_lone], self.values[is_lone])

    def removed_from(self, block: Block) -> Block:
        """The block with gaps in their place."""
        is_here = (self.rows >= block.start) & (self.rows < block.start + block.shape[0])
        if not is_here.any():
            return block
        rows, columns, values = self.rows[is_here] - block.start, self.columns[is_here], block.values.copy()
        if isinstance(block, DenseBlock):
            values[rows, columns] = np.nan
        else:
            listed = block.entry_rows().astype(np.int64) * block.n_columns + block.indices
            values[np.searchsorted(listed, rows * block.n_columns + columns)] = np.nan
        return replace(block, values=values)


def find_wild_cells(block: Block) -> WildCells:
    values = block.values.ravel()
    low, high = _ordinary_range(block)
    span = high - low
    if not span > 0 or max(np.nanmax(values) - high, low - np.nanmin(values)) <= _FAR * span:
        return WildCells()
    places = np.flatnonzero((values > high + span) | (values < low - span))
    if isinstance(block, DenseBlock):
        rows, columns = np.divmod(places, block.shape[1])
    else:
        rows, columns = block.entry_rows()[places], block.indices[places]
    excess = np.maximum(values[places] - high, low - values[places])
    usual = np.maximum(_largest_but_few(excess, rows), _largest_but_few(excess, columns))
    is_wild = excess > _FAR * np.maximum(usual, span)
    return WildCells(block.start + rows[is_wild].astype(np.int64), columns[is_wild], values[places[is_wild]])


def _ordinary_range(block: Block) -> tuple[float, float]:
    """That of all but the outer hundredths. Zeros are set aside first, or sparse data would have no range."""
    values = block.values.ravel()
    # An odd stride does not keep hitting the same few columns of a table of even width.
    sample = values[:: len(values) // ENOUGH_ITEMS | 1]
    ordered = np.sort(sample[(sample != 0) & ~np.isnan(sample)])
    n_outer = len(ordered) // 100 + _MOST_IN_LINE
    if len(ordered) < 10 * n_outer:
        return 0.0, 0.0
    low, high = float(ordered[n_outer]), float(ordered[-n_outer - 1])
    omits_zeros = not isinstance(block, DenseBlock) and block.fill == 0 and len(values) < np.prod(block.shape)
    has_zeros = omits_zeros or np.count_nonzero(sample == 0) > n_outer
    return (min(low, 0), max(high, 0)) if has_zeros else (low, high)


def _largest_but_few(excess: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """For each cell, the largest excess in its row or column once those that may be wild are set aside."""
    cells = pd.DataFrame({"line": lines, "excess": excess}).sort_values("excess", ascending=False)
    next_largest = cells.groupby("line").nth(_MOST_IN_LINE).set_index("line")["excess"]
    return next_largest.reindex(lines, fill_value=0).to_numpy()

"""The sample that a fit takes in its first pass, and does most of its searching on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc.matrix import derived
from dcc.matrix.blocks import Block, stacked
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import blocks_of, source_of
from dcc.storage import spill

# Beyond this, a sample has too few values in each column, and statistics per column outweigh a block of rows.
MANY_COLUMNS = 80_000
# A larger sample would save little, and a smaller one say little.
_LARGEST_SHARE, _FEWEST_ITEMS = 0.25, 128
_MOST_VALUES = 2**25
# For a summary of an axis that is worked out in memory: its centres, its neighbours, or how two labellings agree.
ENOUGH_ITEMS = 5000
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class SampleSize:
    """Short items say little each, so they are taken until there are enough values, in all and `per_position`."""

    usual_items: float
    fewest_items: int
    usual_values: int
    fewest_values: int = 0
    per_position: int = 0

    def n_items(self, n_positions: int, length: float) -> float:
        """Of items that have `length` entries in `n_positions`."""
        wanted = max(self.usual_items * length, self.fewest_values, self.per_position * n_positions)
        return max(min(wanted, self.usual_values), min(self.fewest_items * length, _MOST_VALUES)) / length

    def share(self, shape: tuple[int, int], n_entries: int | None = None) -> float:
        """The share of the first axis to take, or 0 if a sample would not pay."""
        length = shape[1] if n_entries is None else max(n_entries / shape[0], 1)
        n_items = self.n_items(shape[1], length)
        is_too_thin = 4 * n_items * length < self.per_position * shape[1]
        return n_items / shape[0] if _FEWEST_ITEMS <= n_items <= _LARGEST_SHARE * shape[0] and not is_too_thin else 0.0


FOR_CHAINS = SampleSize(8192, 256, 2**24, fewest_values=2**20, per_position=200)
# Weighing each value against every block costs far more.
FOR_MIXTURES = replace(FOR_CHAINS, usual_items=2048)
# A co-cluster may be a small part of the rows, so these take as many as they can.
ROWS_FOR_COCLUSTERS, COLUMNS_FOR_COCLUSTERS = SampleSize(np.inf, 512, 2**24), SampleSize(np.inf, 512, 2**23)
FOR_CUBES = SampleSize(8192, 512, 2**22)


@dataclass(frozen=True)
class Sample:
    """The items at `positions`, as the rows of a `matrix` in memory."""

    positions: np.ndarray
    matrix: Matrix

    @classmethod
    def of(
        cls, blocks: Sequence[Block], has_data: np.ndarray, share: float | np.ndarray, axis: str = "rows"
    ) -> "Sample | None":
        """From what `sampled_from` made of each block. None if too few items have data, as on a map of mostly sea."""
        positions = sampled_positions(len(has_data), share)
        if has_data[positions].sum() < max(min(len(positions) / 2, FOR_CHAINS.usual_items / 8), 1):
            return None
        source = source_of(stacked(0, blocks))
        if axis == "columns":
            source = source_of(stacked(0, list(blocks_of(derived.transposed(source)))))
        return cls(positions, Matrix.unnamed(source))


def is_wide(shape: tuple[int, int]) -> bool:
    return shape[1] > max(shape[0], MANY_COLUMNS)


def draws_of(positions: np.ndarray) -> np.ndarray:
    """In [0, 1). The lowest are evenly spread like a stride, but never in step with periodic data."""
    return positions * _GOLDEN_RATIO % 1


def is_sampled(positions: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    return draws_of(positions) < share


def sampled_positions(n_items: int, share: float | np.ndarray) -> np.ndarray:
    shares = np.broadcast_to(share, n_items)
    runs = (np.arange(piece.start, piece.stop) for piece in spill.pieces(n_items))
    return np.concatenate([run[is_sampled(run, shares[run])] for run in runs])


def enough_of(n_items: int) -> np.ndarray:
    """The positions of about `ENOUGH_ITEMS`."""
    return sampled_positions(n_items, ENOUGH_ITEMS / n_items)


def sampled_from(block: Block, share: float | np.ndarray, axis: str = "rows") -> Block:
    """There may be a `share` for each item."""
    positions = block.start + np.arange(block.shape[0]) if axis == "rows" else np.arange(block.shape[1])
    shares = share[positions] if isinstance(share, np.ndarray) else share
    return block.take(np.flatnonzero(is_sampled(positions, shares)), axis)

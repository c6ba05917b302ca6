"""What the first pass gathers about batches: their moments, and some items of each."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dcc.engine.memory import Footprint
from dcc.engine.sample import ENOUGH_ITEMS, FOR_CHAINS, is_sampled
from dcc.matrix.batches import Batches, BatchMoments
from dcc.matrix.blocks import Block, SparseBlock, by_item, stacked
from dcc.matrix.matrix import Matrix
from dcc.models.batches.make_up import MakeUp

# They tell a batch's make-up to within a few percent.
_ITEMS_PER_BATCH = 200


class Gathered(NamedTuple):
    moments: BatchMoments
    sampled: list[Block]


@dataclass(frozen=True)
class BatchSurvey:
    batches: Batches
    is_taken: np.ndarray
    is_counted: np.ndarray | None = None

    @classmethod
    def of(cls, batches: Batches, matrix: Matrix) -> "BatchSurvey":
        n_items = len(batches.codes)
        shares = np.minimum(np.maximum(_ITEMS_PER_BATCH / batches.sizes, ENOUGH_ITEMS / n_items), 1)[batches.codes]
        shares *= min(FOR_CHAINS.usual_values / max(shares.mean() * matrix.source.n_stored, 1), 1)
        return cls(batches, is_sampled(np.arange(n_items), shares))

    def without(self, is_left_out: np.ndarray) -> "BatchSurvey":
        return BatchSurvey(self.batches, self.is_taken & ~is_left_out, ~is_left_out)

    def gather(self, block: Block) -> Gathered:
        span = self.batches.span(block)
        moments = self.batches.moments(block, None if self.is_counted is None else self.is_counted[span])
        return Gathered(moments, [block.take(np.flatnonzero(self.is_taken[span]), self.batches.axis)])

    def sample(self, gathered: Gathered) -> "BatchSample | None":
        """None if it has too few items of each batch, or if it is a log, whose items have few cells in common."""
        block, codes = stacked(0, gathered.sampled), self.batches.codes[self.is_taken]
        if len(codes) < max(2 * len(np.unique(codes)), 2) or (isinstance(block, SparseBlock) and block.fill != 0):
            return None
        values, taken = block.values, self.batches.take(np.flatnonzero(self.is_taken))
        if (is_gap := np.isnan(values)).any():
            counts, totals, _ = gathered.moments.whole()
            values = np.where(is_gap, taken.per_value(totals / np.maximum(counts, 1), block), values)
        # A large mean would leave no precision for a variance. Sparse values have none, and are many.
        values = values if isinstance(block, SparseBlock) else values.astype(np.float64)
        make_up = MakeUp(codes, np.zeros_like(codes), len(self.batches.names))
        items = by_item(replace(block, values=values), self.batches.axis)
        return BatchSample(items.tocsr() if isinstance(block, SparseBlock) else items, make_up)


@dataclass(frozen=True)
class BatchSample:
    """`items` is a dense or a sparse array with a line for each. A missing cell has its batch's mean."""

    items: Any
    make_up: MakeUp


def with_batches(footprint: Footprint, batches: Batches, matrix: Matrix) -> Footprint:
    """The moments are three numbers for each batch and item across, and the estimate takes a few more."""
    if batches.axis == "columns":
        return replace(footprint, per_row=footprint.per_row + 64 * len(batches.names))
    return replace(footprint, statistics=max(footprint.statistics, 24 * len(batches.names) * matrix.shape[1]))

"""What the first pass gathers about batches: their moments, and some items of each."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dcc.engine.memory import Footprint
from dcc.engine.sample import ENOUGH_ITEMS, FOR_CHAINS, is_sampled
from dcc.matrix.batches import Batches, BatchMoments, by_item
from dcc.matrix.blocks import Block, stacked
from dcc.matrix.matrix import Matrix

# They tell a batch's make-up to within a few percent.
_ITEMS_PER_BATCH = 200


class Gathered(NamedTuple):
    moments: BatchMoments
    sampled: list[Block]


@dataclass(frozen=True)
class BatchSurvey:
    batches: Batches
    is_taken: np.ndarray

    @classmethod
    def of(cls, batches: Batches, matrix: Matrix) -> "BatchSurvey":
        n_items = len(batches.codes)
        shares = np.minimum(np.maximum(_ITEMS_PER_BATCH / batches.sizes, ENOUGH_ITEMS / n_items), 1)[batches.codes]
        shares *= min(FOR_CHAINS.usual_values / max(shares.mean() * matrix.source.n_stored, 1), 1)
        return cls(batches, is_sampled(np.arange(n_items), shares))

    def gather(self, block: Block) -> Gathered:
        span = slice(block.start, block.start + block.shape[0]) if self.batches.axis == "rows" else slice(None)
        return Gathered(
            self.batches.moments(block), [block.take(np.flatnonzero(self.is_taken[span]), self.batches.axis)]
        )

    def items(self, gathered: Gathered) -> Any:
        """The sampled items, as the lines of a dense or a sparse array."""
        return by_item(stacked(0, gathered.sampled), self.batches.axis)


def with_batches(footprint: Footprint, batches: Batches, matrix: Matrix) -> Footprint:
    """The moments are three numbers for each batch and item across, and the estimate takes a few more."""
    if batches.axis == "columns":
        return replace(footprint, per_row=footprint.per_row + 64 * len(batches.names))
    return replace(footprint, statistics=max(footprint.statistics, 24 * len(batches.names) * matrix.shape[1]))

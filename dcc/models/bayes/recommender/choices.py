"""A matrix as the recommender sees it, for markers and pictures."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.matrix.blocks import Block, SparseBlock
from dcc.matrix.steps import ValueStep


@dataclass(frozen=True)
class Choices(ValueStep):
    """0 for what was not chosen, and for a choice 1 or its weight."""

    weighted: bool

    def apply(self, block: Block) -> Block:
        block = super().apply(block)
        return replace(block, fill=0.0) if isinstance(block, SparseBlock) else block

    def new_values(self, block: Block) -> np.ndarray:
        weights = np.fmax(block.values, 0)
        return weights if self.weighted else weights > 0

    def fill_after(self, fill: float | None) -> float | None:
        return None if fill is None else 0.0

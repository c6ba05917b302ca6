"""What a batch does to each item of the other axis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dcc.matrix.batches import Batches, one_hot
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock
from dcc.matrix.names import OTHER
from dcc.matrix.steps import ValueStep
from dcc.storage.records import record


@record("BatchEffects")
class BatchEffects:
    """`table` is (batches, items across). Its numbers are factors of the cells' means, or else are added to them.

    The `usual` effects are those of all batches together. What is added includes each item's own level, which
    cannot be told from its batches' effects, so anomalies are left. Factors are shrunk towards 1, as if by
    `prior_counts` more.
    """

    batches: Batches
    table: np.ndarray
    usual: np.ndarray
    are_factors: bool
    prior_counts: float
    # Of ratings, which effects must not take beyond their scale.
    limits: tuple[float, ...] | None = None

    @property
    def axis(self) -> str:
        return self.batches.axis

    @property
    def is_neutral(self) -> bool:
        return bool((self.table == int(self.are_factors)).all())

    def transposed(self) -> "BatchEffects":
        return replace(self, batches=replace(self.batches, axis=OTHER[self.axis]))

    def take(self, positions: np.ndarray, axis: str) -> "BatchEffects":
        if axis == self.axis:
            return replace(self, batches=self.batches.take(positions))
        return replace(self, table=self.table[:, positions], usual=self.usual[positions])

    def with_unseen(self, n_rows: int, n_columns: int) -> "BatchEffects":
        """For so many items, and a last for position -1. Those that are added have the usual effects."""
        n_batched, n_across = (n_rows, n_columns) if self.axis == "rows" else (n_columns, n_rows)
        codes = np.pad(
            self.batches.codes, (0, n_batched + 1 - len(self.batches.codes)), constant_values=len(self.table)
        )
        table = np.vstack([self.table, self.usual])
        table = np.hstack([table, np.tile(table.mean(axis=1)[:, None], n_across + 1 - len(self.usual))])
        batches = replace(self.batches, names=np.append(self.batches.names, ""), codes=codes)
        return replace(self, batches=batches, table=table, usual=table[-1])

    def at(self, rows: Any, columns: Any) -> np.ndarray:
        """In the cells at these positions, which broadcast."""
        items, across = (rows, columns) if self.axis == "rows" else (columns, rows)
        return self.table[self.batches.codes[items], across]

    def per_value(self, block: Block) -> np.ndarray:
        return self.batches.per_value(self.table, block)

    def removed_from(self, block: Block) -> Block:
        """The listed values without the effects. If those are added, zeros that are left out would change too."""
        remove = np.divide if self.are_factors else np.subtract
        return replace(block, values=remove(block.values, self.per_value(block)).astype(block.values.dtype, order="C"))

    def within(self, block: Block) -> "BatchEffects":
        """For the block alone, as if it started at 0."""
        if self.axis == "columns":
            return self.take(np.arange(block.start, block.start + block.shape[0]), "rows")
        present, codes = np.unique(self.batches.in_block(block), return_inverse=True)
        batches = replace(self.batches, names=self.batches.names[present], codes=codes)
        # In this order, products with it need no copy.
        return replace(self, batches=batches, table=np.asfortranarray(self.table[present]))

    def factored(self, table: np.ndarray) -> tuple[Any, Any]:
        """Two thin matrices whose product has, in each cell, the number that `table` has for its batch."""
        members = one_hot(self.batches.codes, len(table)).astype(table.dtype)
        return (members, table) if self.axis == "rows" else (table.T, members.T)

    def differences(self, names: pd.Index) -> pd.DataFrame:
        """A line for each item across, with the items that differ most by batch first."""
        effects = np.log2(self.table / self.usual) if self.are_factors else self.table - self.usual
        centred = effects - np.average(effects, axis=0, weights=self.batches.sizes)
        spreads = np.sqrt(np.average(centred**2, axis=0, weights=self.batches.sizes))
        batches = pd.Index(self.batches.names, name=self.batches.heading or "batch")
        return pd.DataFrame(effects.T, names, batches).iloc[np.argsort(-spreads, kind="stable")]


@dataclass(frozen=True)
class WithoutEffects(ValueStep):
    """For showing a matrix as its fit saw it. Its blocks must have room for their zeros, if effects are added."""

    effects: BatchEffects

    def apply(self, block: Block) -> Block:
        if isinstance(block, SparseBlock) and self.fill_after(block.fill) is None:
            block = DenseBlock(block.start, block.dense_rows(slice(None)))
        return self.effects.removed_from(block)

    def fill_after(self, fill: float | None) -> float | None:
        return None if fill == 0 and not self.effects.are_factors else fill

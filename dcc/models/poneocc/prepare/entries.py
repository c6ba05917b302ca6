"""Scaled sparse rows, and sums over their cells that cost only by their entries.

With these, a pass finds the few rows that matter, and expands no others.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import SparseBlock, by_item, densified
from dcc.models.poneocc.prepare.cleaning import Cleaning, without_means
from dcc.models.poneocc.prepare.statistics import SufficientStatistics


@dataclass(frozen=True)
class ScaledEntries:
    """An absent cell has the `background` of its row and of its column's batch, which is NaN for a gap."""

    listed: SparseBlock
    background: np.ndarray
    batches: np.ndarray

    @classmethod
    def of(cls, block: SparseBlock, columns: np.ndarray, cleaning: Cleaning) -> "ScaledEntries":
        """A row that is left out is all NaN."""
        block = block.take(columns, "columns")
        batches = np.zeros(len(columns), int) if cleaning.batches is None else cleaning.batches
        rows, values, members = block.entry_rows(), block.values.astype(float), one_hot(batches, batches.max() + 1)
        n_listed = densified(by_item(replace(block, values=np.ones(len(values))), "rows") @ members)
        background = np.where(n_listed < members.sum(axis=0), block.fill, np.nan)
        raw = cls(replace(block, values=values), background, batches)
        counts = raw.products(0, members)
        means = raw.products(1, members) / np.where(counts > 0, counts, np.nan)
        values, background = without_means(values, means[rows, batches[block.indices]]), background - means
        lows, highs = np.fmin.reduce(background, axis=1), np.fmax.reduce(background, axis=1)
        np.fmin.at(lows, rows, values)
        np.fmax.at(highs, rows, values)
        ranges = np.where((highs > lows) & cleaning.reaches_floor(block), highs - lows, np.nan)
        return cls(replace(block, values=values / ranges[rows]), background / ranges[:, None], batches)

    def products(self, power: int, weights: Any) -> np.ndarray:
        """The observed values to this power, times `weights`, which has a line for each column and may be sparse."""
        in_batches = densified(self._members.T @ weights)
        return densified(self._departures[power] @ weights) + _raised(self.background, power) @ in_batches

    def n_observed(self) -> np.ndarray:
        return self.products(0, np.ones(len(self.batches)))

    def statistics(self) -> SufficientStatistics:
        return SufficientStatistics(
            *(
                departures.sum(axis=0) + _raised(self.background, power).sum(axis=0)[self.batches]
                for power, departures in enumerate(self._departures)
            )
        )

    @cached_property
    def _members(self) -> scipy.sparse.csr_array:
        return one_hot(self.batches, self.background.shape[1])

    @cached_property
    def _departures(self) -> list[scipy.sparse.csr_array]:
        """For the powers 0, 1 and 2: what each entry adds to its background."""
        listed, each = self.listed, []
        background = self.background[listed.entry_rows(), self.batches[listed.indices]]
        for power in range(3):
            values = _raised(listed.values, power) - _raised(background, power)
            each.append(by_item(replace(listed, values=values).only(values != 0), "rows"))
        return each


def _raised(values: np.ndarray, power: int) -> np.ndarray:
    return np.where(np.isnan(values), 0, values**power)

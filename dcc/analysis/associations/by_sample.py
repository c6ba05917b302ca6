"""Tests in which the replicates are samples of many items, such as donors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from dcc.analysis.associations.by_item import ratio, table_of, value_indicators
from dcc.matrix.batches import one_hot

# On either side of a comparison. One says nothing of how samples vary.
FEWEST_SAMPLES = 2


@dataclass(frozen=True)
class Composition:
    """`shares` is (groups, samples): how much of each sample a group has. `firsts` has an item of each sample."""

    shares: Any
    sizes: np.ndarray
    firsts: np.ndarray

    @classmethod
    def of(cls, indicators: Any, samples: np.ndarray) -> "Composition":
        _, firsts, codes, sizes = np.unique(samples, return_index=True, return_inverse=True, return_counts=True)
        return cls((indicators @ one_hot(codes, len(sizes))).multiply(1 / sizes).tocsr(), sizes, firsts)

    @property
    def angles(self) -> Any:
        """The arcsine of a share's root scatters alike for rare and common groups."""
        return self.shares.sqrt().minimum(1).arcsin()

    @property
    def noise(self) -> np.ndarray:
        """The variance that the draw of a sample's items alone gives its angle. Samples vary by no less."""
        return 0.25 / self.sizes

    def means(self, table: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of each column of `table`, inside each group and outside, with every sample counting alike."""
        sums, weights = self.shares @ table, self.shares.sum(axis=1)[:, None]
        return ratio(sums, weights), ratio(table.sum(axis=0) - sums, len(self.sizes) - weights)


def between_samples(composition: Composition, column: pd.Series) -> pd.DataFrame:
    """Whether the samples that have each value have more of a group than the others."""
    values, has_value = value_indicators(column, FEWEST_SAMPLES)
    is_tested, angles = has_value.sum(axis=0) <= len(column) - FEWEST_SAMPLES, composition.angles
    values, has_value, sides = values[is_tested], has_value[:, is_tested].toarray(), []
    for side in has_value, 1 - has_value:
        count = side.sum(axis=0)
        means = angles @ side / count
        variances = (angles.power(2) @ side - count * means**2) / (count - 1)
        sides += [means, np.sqrt(np.maximum(variances, composition.noise @ side / count)), count]
    inside, outside = composition.means(has_value)
    p_values = stats.ttest_ind_from_stats(*sides, equal_var=False).pvalue
    return table_of("Welch's t", values, inside, outside, inside - outside, p_values)


def trend_over_samples(composition: Composition, values: np.ndarray) -> pd.DataFrame:
    """Whether a group's share rises or falls with the rank of a sample's value."""
    ranks, angles = stats.rankdata(values) - (len(values) + 1) / 2, composition.angles
    explained, freedom = angles @ ranks / np.linalg.norm(ranks), len(values) - 2
    total = angles.power(2).sum(axis=1) - angles.sum(axis=1) ** 2 / len(values)
    variances = np.maximum(ratio(total - explained**2, freedom), composition.noise.mean())
    correlations = explained / np.sqrt(explained**2 + freedom * variances)
    p_values = 2 * stats.t.sf(np.abs(explained) / np.sqrt(variances), freedom)
    return table_of("trend", [""], *composition.means(values[:, None]), correlations, p_values)


def within_samples(indicators: Any, samples: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """Whether a group's items score higher than the others of their sample, sample after sample."""
    in_sample = one_hot(samples, samples.max() + 1)
    sizes, totals, squares = (in_sample.T @ scores**power for power in range(3))
    counts, sums = ((own @ in_sample).toarray() for own in (indicators, indicators.multiply(scores)))
    spreads = ratio(squares - ratio(totals**2, sizes), sizes - 1)
    gaps = np.ma.masked_invalid(
        np.where(spreads > 0, ratio(sums, counts) - ratio(totals - sums, sizes - counts), np.nan)
    )
    noise = np.ma.array(spreads * ratio(sizes, counts * (sizes - counts)), mask=gaps.mask).mean(axis=1)
    n_units, effects = gaps.count(axis=1), gaps.mean(axis=1).filled(np.nan)
    errors = np.sqrt(np.ma.maximum(gaps.var(axis=1, ddof=1), noise) / n_units).filled(np.nan)
    p_values = 2 * stats.t.sf(np.abs(effects) / errors, n_units - 1)
    return pd.DataFrame({"effect_size": effects, "p_value": p_values, "test": "paired t", "n_units": n_units})

"""Tests in which every item is a replicate. `indicators` is (groups, items) throughout."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from dcc.matrix.batches import one_hot

# Rarer values, such as identifiers, could never be significant, and would only add to the correction.
_FEWEST_ITEMS = 3
FIGURES = ["value", "inside", "outside", "effect_size", "p_value"]


def by_value(indicators: Any, column: pd.Series) -> pd.DataFrame:
    """A line for each group and value. A missing value is none of them."""
    values, has_value = value_indicators(column, _FEWEST_ITEMS)
    hits, sizes, totals = (indicators @ has_value).toarray(), indicators.sum(axis=1)[:, None], has_value.sum(axis=0)
    shape = len(column), totals, sizes
    tails = np.minimum(stats.hypergeom.sf(hits - 1, *shape), stats.hypergeom.cdf(hits, *shape))
    inside, outside = ratio(hits, sizes), ratio(totals - hits, len(column) - sizes)
    return table_of("hypergeometric", values, inside, outside, inside - outside, 2 * tails)


def by_rank(indicators: Any, values: np.ndarray) -> pd.DataFrame:
    ranks, sizes, sums = stats.rankdata(values) - (len(values) + 1) / 2, indicators.sum(axis=1), indicators @ values
    excess, n_pairs = indicators @ ranks, sizes * (len(values) - sizes)
    deviations = np.sqrt(n_pairs * ranks.var() / (len(values) - 1))
    p_values = 2 * stats.norm.sf(ratio(np.abs(excess) - 0.5, deviations))
    means = ratio(sums, sizes), ratio(values.sum() - sums, len(values) - sizes)
    return table_of("Mann-Whitney", [""], *means, ratio(2 * excess, n_pairs), p_values)


def value_indicators(column: pd.Series, fewest: int) -> tuple[np.ndarray, Any]:
    """The values that occur often enough, and (items, values): who has each."""
    codes, values = pd.factorize(column)
    common = np.flatnonzero(np.bincount(codes + 1)[1:] >= fewest)
    return np.asarray(values, object)[common], one_hot(codes + 1, len(values) + 1)[:, common + 1]


def ratio(numerators: Any, denominators: Any) -> np.ndarray:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def table_of(test: str, values: Any, *figures: np.ndarray) -> pd.DataFrame:
    """From the other `FIGURES`, each as (groups, values)."""
    n_groups = len(figures[0])
    columns = np.tile(np.array(values, object), n_groups), *map(np.ravel, figures)
    table = pd.DataFrame(dict(zip(FIGURES, columns, strict=True)))
    return table.assign(group=np.repeat(range(n_groups), len(values)), p_value=table["p_value"].clip(0, 1), test=test)

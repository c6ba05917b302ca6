"""Testing a fit's clusters against what else is known of their items."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy import stats

from dcc._utils.validation import check_choice, check_number
from dcc.analysis.groups import CORRECTIONS, Groups, adjusted, aligned_annotations, annotated_axis
from dcc.results.accessors import result_of

# Rarer values, such as identifiers, could never be significant, and would only add to the correction.
_FEWEST_ITEMS = 3
_HEADINGS = ["group", "annotation", "value", "inside", "outside", "effect_size", "p_value"]


def associate(
    model: Any, annotations: Any = None, axis: str | None = None, *, correction: str = "bonferroni", level: float = 0.05
) -> pd.DataFrame:
    """The annotations in which a cluster's items, or a co-cluster's, differ from the other items of `axis`.

    Parameters
    ----------
    model : a fitted model
    annotations : DataFrame or Series, optional
        Indexed by the items' names. By default, those that came with the matrix. Each value of a categorical column
        gets a two-sided hypergeometric test, and a numeric column a Mann-Whitney test. Dates count as days from the
        first. Missing values are left out.
    axis : "rows" or "columns", optional
        Whose clusters to test; by default the axis that the annotations describe, and the rows if both have some.
    correction : "bonferroni" or "fdr"
        For all the tests together.
    level : float
        The largest adjusted p-value to list; 1 lists all.

    Returns
    -------
    DataFrame
        The most significant first. `inside` and `outside` are the shares that have the `value`, or for numbers the
        means. `effect_size` runs from -1 to 1: the difference in shares, or the rank-biserial correlation.
    """
    check_choice("correction", correction, CORRECTIONS)
    check_number("level", level, "(0, 1]", required=True)
    result = result_of(model)
    groups = Groups.of(result, axis := axis or annotated_axis(result, annotations))
    indicators, parts = groups.indicators(), []
    for heading, column in aligned_annotations(annotations, result.names(axis), axis).items():
        is_known = (column.notna() & (column.astype(str) != "")).to_numpy()
        parts += [part.assign(annotation=heading) for part in _tests(indicators[:, is_known], column[is_known])]
    table = pd.concat(parts)[_HEADINGS].dropna(subset="effect_size") if parts else pd.DataFrame(columns=_HEADINGS)
    table = table.assign(adjusted_p_value=adjusted(table["p_value"].to_numpy(float), correction))
    return groups.keyed(table[table["adjusted_p_value"] <= level].sort_values("p_value", kind="stable"))


def _tests(indicators: Any, column: pd.Series) -> Iterator[pd.DataFrame]:
    if column.dtype.kind in "mM":
        column = (column - column.min()) / pd.Timedelta(days=1)
    elif column.dtype == object:
        column = column.astype(str)
    if column.nunique() < 2:
        return
    if column.dtype.kind not in "iuf" or column.nunique() == 2:
        yield _by_value(indicators, column)
    elif (column == (usual := column.mode()[0])).mean() > 0.5:
        # With so many ties, the normal approximation of the rank test is far too bold.
        yield _by_value(indicators, pd.Series(f"not {usual:g}", column.index).where(column != usual))
    else:
        yield _by_rank(indicators, column.to_numpy(np.float64))


def _by_value(indicators: Any, column: pd.Series) -> pd.DataFrame:
    codes, values = pd.factorize(column)
    totals = np.bincount(codes + 1)[1:]
    tested, has_value = np.flatnonzero(totals >= _FEWEST_ITEMS), np.flatnonzero(codes >= 0)
    one_hot = scipy.sparse.csc_array(
        (np.ones(len(has_value)), (has_value, codes[has_value])), (len(codes), len(values))
    )
    hits, sizes, totals = (indicators @ one_hot[:, tested]).toarray(), indicators.sum(axis=1)[:, None], totals[tested]
    shape = len(codes), totals, sizes
    tails = np.minimum(stats.hypergeom.sf(hits - 1, *shape), stats.hypergeom.cdf(hits, *shape))
    inside, outside = _ratio(hits, sizes), _ratio(totals - hits, len(codes) - sizes)
    groups, places = np.indices(hits.shape)
    figures = groups, np.asarray(values, object)[tested][places], inside, outside, inside - outside, 2 * tails
    return _table(*map(np.ravel, figures))


def _by_rank(indicators: Any, values: np.ndarray) -> pd.DataFrame:
    ranks, sizes, sums = stats.rankdata(values) - (len(values) + 1) / 2, indicators.sum(axis=1), indicators @ values
    excess, n_pairs = indicators @ ranks, sizes * (len(values) - sizes)
    deviations = np.sqrt(n_pairs * ranks.var() / (len(values) - 1))
    p_values = 2 * stats.norm.sf(_ratio(np.abs(excess) - 0.5, deviations))
    means = _ratio(sums, sizes), _ratio(values.sum() - sums, len(values) - sizes)
    return _table(np.arange(len(sizes)), "", *means, _ratio(2 * excess, n_pairs), p_values)


def _ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    return numerators / np.where(denominators > 0, denominators, np.nan)


def _table(*figures: Any) -> pd.DataFrame:
    table = pd.DataFrame(dict(zip([name for name in _HEADINGS if name != "annotation"], figures, strict=True)))
    return table.assign(p_value=table["p_value"].clip(0, 1))

"""How much more than a Poisson's counts scatter, from Pearson's residuals about a rough grid."""

from typing import NamedTuple

import numpy as np

from dcc.models.bayes.likelihoods.family import CellWeights, Fitted, Residuals

# Of weights without any noise, in units.
_LEAST_DISPERSION = 1e-3
# A column's dispersion is shrunk towards the matrix's, as if by this many more counts.
_PRIOR_COUNTS = 5
# Over-dispersed counts are also more skewed than the model's, and spare clusters would form to fit that.
_SKEW_ALLOWANCE = 1.2
_STEEPEST_SLOPE = 0.9


class CountScatter(NamedTuple):
    """A cell's variance is its mean times `dispersion` times 1 + `growth` times its block's rate, over its weight."""

    dispersion: float
    growth: float
    weights: CellWeights


def pearson_sums(cells: Fitted) -> np.ndarray:
    """Per column: Pearson's statistic, in a form to which zeros add nothing, and that by row size and by block rate."""
    terms = cells.values**2 / cells.means - cells.values
    factors = 1, cells.row_factors, cells.block_means
    return np.array([np.bincount(cells.columns, terms * factor, cells.n_columns) for factor in factors])


def count_scatter(residuals: Residuals, mean: float, unit: float | None) -> CountScatter | None:
    """None for counts that scatter as a Poisson's do.

    Large counts scatter most, so each column has a dispersion of its own, which rises in a straight line with a
    row's size and with a block's rate. A slope is the share of the dispersion that so rises.
    """
    pearson, by_size, by_rate = residuals.sums / residuals.free_share
    n_cells, least = residuals.n_cells.sum(), _LEAST_DISPERSION * unit if unit else 1
    overall = max(float(pearson.sum() / n_cells), least)
    if not unit and overall < 1 + 3 * np.sqrt(2 / (n_cells * residuals.free_share)):
        return None
    prior_cells = _PRIOR_COUNTS * overall / (mean * residuals.column_factors)
    by_column = np.maximum((pearson + prior_cells * overall) / (residuals.n_cells + prior_cells), least)

    def slope(products: np.ndarray, centres: np.ndarray | float, sum_of_squares: float) -> float:
        covariance = np.sum((products - centres * pearson) / by_column)
        return float(np.clip(covariance / max(sum_of_squares, 1e-6 * n_cells), 1e-6, _STEEPEST_SLOPE))

    sizes, rates = residuals.row_factors.astype(np.float64), residuals.block_means
    row_slope = slope(by_size, sizes.mean(), sizes.var() * n_cells)
    rate_slope = slope(by_rate / mean, rates / mean, residuals.block_variances @ residuals.n_cells / mean**2)
    dispersion, growth = overall * (1 - rate_slope), rate_slope / (1 - rate_slope) / mean
    column_weights = dispersion * (1 + growth * rates) / by_column / _SKEW_ALLOWANCE
    return CountScatter(dispersion, growth, CellWeights(column_weights.astype(np.float32), row_slope))

"""How columns differ whatever the row, as samples do in depth and in noise. No co-cluster should rest on that."""

import numpy as np

from dcc.engine.session import Engine
from dcc.matrix.blocks import tiles
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.prepare.entries import ScaledEntries
from dcc.models.poneocc.prepare.sampling import sampled_rows
from dcc.models.poneocc.prepare.scaling import ValidMask, standardised
from dcc.models.poneocc.prepare.sizes import SAMPLE_CELLS
from dcc.storage.records import record

_STANDARD_ERRORS = 3
_FITTING_ROUNDS = 5
# A co-cluster with up to this share of the rows leaves the spreads alone.
_SET_ASIDE = 0.2
# Of a column's relative variance. With more, as in very sparse rows, that rests on a few entries and is not used.
_MOST_CHANCE_VARIANCE = 0.5


@record("poneocc.ColumnEffects")
class ColumnEffects:
    """A row is a mix of `trends` plus noise, all times the columns' `spreads`.

    The trends are orthonormal. They span a constant, any batches and, if all rows follow the column means, those means
    and their squares, since a row may respond along a curve. `trend_share` is how much of a row's variance the means
    explain.
    """

    trends: np.ndarray
    spreads: np.ndarray
    trend_share: float

    @property
    def has_levels(self) -> bool:
        return self.trend_share > 0

    @property
    def freedom(self) -> float:
        """The share of a row's values that is still free to vary. Evidence that counts them all is too high."""
        return max(len(self.spreads) + 1 - len(self.trends), 1) / len(self.spreads)

    def least_evidence(self, n_rows: int) -> float:
        """The log likelihood ratio that about none of so many rows reaches by chance."""
        return float(np.log(n_rows) / self.freedom)

    def separated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's multiple of each trend, by least squares, and the rest, whose columns are exchangeable."""
        weighted, size = rows / self.spreads, len(self.trends)
        is_gap = np.isnan(weighted)
        gappy = np.flatnonzero(is_gap.any(axis=1))
        multiples = gaps_as_zeros(weighted) @ self.trends.T
        if len(gappy):
            products = (self.trends[:, None] * self.trends).reshape(size**2, -1)
            grams = (~is_gap[gappy] @ products.T).reshape(-1, size, size) + 1e-6 * np.eye(size)
            multiples[gappy] = np.linalg.solve(grams, multiples[gappy, :, None])[:, :, 0]
        # A matrix product is slow over a single trend.
        for span in tiles(*weighted.shape):
            weighted[span] -= multiples[span] @ self.trends if size > 1 else multiples[span] * self.trends
        return multiples, weighted

    def removed_from(self, rows: np.ndarray) -> np.ndarray:
        """The rows without these effects, standardised."""
        return standardised(self.separated(rows)[1])

    def products(self, rows: ScaledEntries, weights: np.ndarray) -> np.ndarray:
        """Sparse rows without these effects and standardised, times `weights`, which has a line for each column."""
        trends, scales = self.trends.T.astype(float), 1 / self.spreads[:, None].astype(float)
        counts, weights = rows.n_observed(), np.column_stack([weights, np.ones(len(weights))])
        multiples = moments = rows.products(1, trends * scales)
        if (counts < len(trends))[counts > 0].any():
            grams = np.stack([rows.products(0, trends * trend[:, None]) for trend in trends.T], axis=1)
            multiples = np.linalg.solve(grams + 1e-6 * np.eye(trends.shape[1]), moments[:, :, None])[:, :, 0]
        sums = rows.products(1, weights * scales)
        for trend, multiple in zip(trends.T, multiples.T, strict=True):
            sums -= multiple[:, None] * rows.products(0, weights * trend[:, None])
        means = sums[:, -1] / np.maximum(counts, 1)
        squares = rows.products(2, scales[:, 0] ** 2) - np.sum(multiples * moments, axis=1)
        variances = squares / np.maximum(counts, 1) - means**2
        deviations = np.sqrt(np.where(variances > 1e-10, variances, np.inf))
        return (sums - means[:, None] * rows.products(0, weights))[:, :-1] / deviations[:, None]


def find_column_effects(engine: Engine, valid: ValidMask) -> ColumnEffects:
    return _effects_in(standardised(sampled_rows(engine, valid, SAMPLE_CELLS // 2)), valid.cleaning.batches)


def _effects_in(rows: np.ndarray, batches: np.ndarray | None) -> ColumnEffects:
    """Means and spreads are fitted in turn, since noisy columns and gaps distort a first estimate of either."""
    n_trends = 3 if _is_shared_by_all(gaps_as_zeros(rows)) else 1
    means, spreads = _column_means(rows), np.ones(rows.shape[1], np.float32)
    for _ in range(_FITTING_ROUNDS):
        trends = _orthonormal_trends(means, spreads, n_trends, batches)
        rest = ColumnEffects(trends, spreads, 0.0).separated(rows)[1]
        means = means + spreads * _column_means(rest)
        # A column that sways the fit is left with less of its noise.
        leverages = np.minimum(np.sum(trends**2, axis=0), 0.9)
        rest /= np.sqrt(1 - leverages)
        rest = standardised(rest)
        spreads = spreads * _spreads(np.square(rest, out=rest))
    return ColumnEffects(
        _orthonormal_trends(means, spreads, n_trends, batches), spreads, float(means.var()) * (n_trends > 1)
    )


def _column_means(rows: np.ndarray) -> np.ndarray:
    is_seen = ~np.isnan(rows)
    return (rows.sum(axis=0, where=is_seen) / np.maximum(is_seen.sum(axis=0), 1)).astype(np.float32)


def _orthonormal_trends(
    means: np.ndarray, spreads: np.ndarray, n_trends: int, batches: np.ndarray | None
) -> np.ndarray:
    powers = np.vander(means.astype(np.float64), n_trends, increasing=True)
    if batches is not None:
        powers = np.hstack([powers, batches[:, None] == np.unique(batches)[1:]])
    return np.linalg.qr(powers / spreads[:, None])[0].T.astype(np.float32)


def _spreads(squares: np.ndarray) -> np.ndarray:
    """Each column's, shrunk to 1 as far as chance explains their differences (empirical Bayes).

    It overwrites the `squares` of standardised rows, since long rows leave no room for copies.
    """
    _set_aside_coclusters(squares)
    squares /= _column_means(squares).mean() + 1e-9
    excess = np.subtract(squares, 1, out=squares)
    differences, counts = _column_means(excess), np.maximum(np.sum(~np.isnan(excess), axis=0), 1)
    chance_variances = _column_means(np.square(excess, out=excess)) @ counts / counts.sum() / counts + 1e-9
    if np.median(chance_variances) > _MOST_CHANCE_VARIANCE:
        return np.ones(len(counts), np.float32)
    true_variance = max(np.mean(differences**2 - chance_variances), 0)
    return np.sqrt(1 + differences * true_variance / (true_variance + chance_variances)).astype(np.float32)


def _set_aside_coclusters(squares: np.ndarray) -> None:
    """NaN for the rows that are most extreme in the widest of the other columns.

    A co-cluster widens its columns too, but through the same rows in each.
    """
    excess = squares - 1
    excess[np.isnan(excess)] = 0
    for start in (0, 1):
        others = excess[:, 1 - start :: 2]
        extremity = others @ np.maximum(others.mean(axis=0), 0)
        squares[extremity > np.quantile(extremity, 1 - _SET_ASIDE), start::2] = np.nan


def _is_shared_by_all(rows: np.ndarray) -> bool:
    """Whether, even of the quarter of rows that follow the column means least, two in three do follow them.

    A co-cluster moves the means too, but only its own rows follow. Rows are chosen on one half of the columns and
    judged on the other.
    """
    if len(rows) < 8 or rows.shape[1] < 4:
        return False
    even, odd = (_following(rows[:, start::2]) for start in (0, 1))
    n_least = len(rows) // 4
    held_out = np.concatenate([odd[np.argsort(even)[:n_least]], even[np.argsort(odd)[:n_least]]])
    return bool(np.mean(held_out > 0) > max(2 / 3, 0.5 + _STANDARD_ERRORS * 0.5 / np.sqrt(len(held_out))))


def _following(rows: np.ndarray) -> np.ndarray:
    """Each row's covariance with the sum of the others."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred @ centred.sum(axis=0) - (centred**2).sum(axis=1)

"""How columns differ whatever the row, as samples do in depth and in noise. No co-cluster should rest on that."""

import numpy as np

from dcc.engine.session import Engine
from dcc.models.poneocc.sampling import study_sample
from dcc.models.poneocc.scaling import ValidMask, standardised
from dcc.storage.records import record

_SAMPLE_CELLS = 2**21
_STANDARD_ERRORS = 3


@record("poneocc.ColumnEffects")
class ColumnEffects:
    """Each row holds some mix of `trends`, which are orthonormal, and the rest of it varies as `spreads`.

    The trends are the column means and their squares, since a row may respond to them along a curve. There are
    none unless all rows follow the means. `trend_share` is how much of a row's variance they explain, on average.
    """

    trends: np.ndarray
    spreads: np.ndarray
    trend_share: float

    def separated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each centred row's multiple of each trend, and the rest, whose columns are exchangeable."""
        multiples, is_observed = np.empty((len(rows), len(self.trends)), np.float32), ~np.isnan(rows)
        for number, trend in enumerate(self.trends):
            multiples[:, number] = np.where(is_observed, rows, 0) @ trend / np.maximum(is_observed @ trend**2, 1e-6)
            rows = rows - np.outer(multiples[:, number], trend)
        return multiples, rows / self.spreads

    def removed_from(self, rows: np.ndarray) -> np.ndarray:
        """The rows without these effects, standardised."""
        return standardised(self.separated(rows)[1])


def find_column_effects(engine: Engine, valid: ValidMask) -> ColumnEffects:
    return study_sample(engine, valid, _SAMPLE_CELLS, _effects_in)


def _effects_in(sample: np.ndarray) -> ColumnEffects:
    rows = standardised(sample)
    filled = np.nan_to_num(rows)
    means = filled.mean(axis=0)
    trends = np.empty((0, len(means)), np.float32)
    if _is_shared_by_all(filled):
        trends = np.linalg.qr(np.vander(means, 3, increasing=True))[0].T[1:].astype(np.float32)
    rest = ColumnEffects(trends, np.ones_like(means), 0.0).removed_from(rows)
    trend_share = float(np.sum((filled @ trends.T) ** 2)) / filled.size
    return ColumnEffects(trends, _spreads(rest), trend_share)


def _spreads(standardised_rows: np.ndarray) -> np.ndarray:
    """Each column's, shrunk to 1 as far as chance explains their differences (empirical Bayes)."""
    excess = np.nan_to_num(standardised_rows**2 - 1)
    counts = np.maximum(np.sum(~np.isnan(standardised_rows), axis=0), 1)
    differences = excess.sum(axis=0) / counts
    chance_variances = np.sum(excess**2) / counts.sum() / counts + 1e-9
    true_variance = max(np.mean(differences**2 - chance_variances), 0)
    return np.sqrt(1 + differences * true_variance / (true_variance + chance_variances)).astype(np.float32)


def _is_shared_by_all(rows: np.ndarray) -> bool:
    """Whether even the quarter of rows that follow the column means least do follow them.

    A co-cluster moves the means too, but only its own rows follow. Rows are chosen on one half of the columns and
    judged on the other.
    """
    if len(rows) < 8 or rows.shape[1] < 4:
        return False
    even, odd = (_following(rows[:, start::2]) for start in (0, 1))
    n_least = len(rows) // 4
    held_out = np.concatenate([odd[np.argsort(even)[:n_least]], even[np.argsort(odd)[:n_least]]])
    return bool(held_out.mean() > _STANDARD_ERRORS * held_out.std() / np.sqrt(len(held_out)))


def _following(rows: np.ndarray) -> np.ndarray:
    """Each row's covariance with the sum of the others."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred @ centred.sum(axis=0) - (centred**2).sum(axis=1)

"""How surprising a row's shift is, and a whole level co-cluster, if each row's values could be in any order.

A row's evidence is the log likelihood ratio of a logistic regression of "inside" on its values. That is the
exponent in the saddlepoint approximation to the shuffling test, so it holds for ties, floors and heavy tails, and
one extreme cell counts as one cell.
"""

import numpy as np
from scipy.special import betaln, entr

from dcc._numba.jit import inlined, kernel
from dcc.matrix.blocks import tiles
from dcc.matrix.steps import gaps_as_zeros

_NEWTON_STEPS = 8
_LEAST_GAIN = 0.05
_LARGEST_LOGIT = 30.0
_BINS, _BINS_PER_DEVIATION = 128, 8


def log_p_value(n_members: int, evidence: float, n_inside: int, shape: tuple[int, int]) -> float:
    """A union bound over the sets of rows and columns. Twice a row's evidence is chi-squared by chance."""
    if not n_members:
        return 0.0
    tail = n_members / 2 * (1 + np.log(2 * evidence / n_members)) - evidence
    choices = -betaln(n_members + 1, shape[0] - n_members + 1) - betaln(n_inside + 1, shape[1] - n_inside + 1)
    return float(min(tail + choices, 0))


def ample_evidence(inside: np.ndarray) -> float:
    """Nearly that of a row whose sides do not overlap. Few columns can give no more."""
    return float(0.8 * len(inside) * (entr(inside.mean()) + entr(1 - inside.mean())))


def row_evidence(rows: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Of standardised rows."""
    evidence = np.empty(len(rows))
    for span in tiles(*rows.shape):
        _fill_evidence(*_grouped(rows[span], inside), evidence[span])
    return evidence


def _grouped(rows: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values, their sides and their counts, and how many of those each row has."""
    if rows.shape[1] <= 2 * _BINS:
        parts = np.broadcast_arrays(gaps_as_zeros(rows), inside, ~np.isnan(rows))
        return np.array(parts, np.float32), np.full(len(rows), rows.shape[1])
    groups, sizes = np.zeros((3, len(rows), 2 * _BINS), np.float32), np.empty(len(rows), np.int64)
    _fill_bins(rows, inside, groups, sizes)
    return groups, sizes


@kernel
def _fill_bins(rows: np.ndarray, inside: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> None:
    """Among many values, each side's close ones stand as one."""
    for i in range(len(rows)):
        row, values, sides, counts = rows[i], groups[0, i], groups[1, i], groups[2, i]
        n_observed = size = 0
        for j in range(len(row)):
            n_observed += row[j] == row[j]
        if n_observed <= len(values):
            for j in range(len(row)):
                if row[j] == row[j]:
                    values[size], sides[size], counts[size], size = row[j], inside[j], 1, size + 1
        else:
            for j in range(len(row)):
                if row[j] == row[j]:
                    place = np.uint32(min(max(row[j] * _BINS_PER_DEVIATION + _BINS / 2, 0), _BINS - 1))
                    values[np.uint32(place + _BINS * inside[j])] += row[j]
                    counts[np.uint32(place + _BINS * inside[j])] += 1
            for used in range(len(values)):
                if counts[used]:
                    values[size], sides[size], counts[size] = values[used] / counts[used], used >= _BINS, counts[used]
                    size += 1
        sizes[i] = size


@kernel
def _fill_evidence(groups: np.ndarray, sizes: np.ndarray, evidence: np.ndarray) -> None:
    for i, size in enumerate(sizes):
        evidence[i] = _logistic_gain(groups[0, i, :size], groups[1, i, :size], groups[2, i, :size])


@inlined
def _logistic_gain(values: np.ndarray, is_inside: np.ndarray, counts: np.ndarray) -> float:
    """Newton's method. Stopping early only understates the gain."""
    n_values = n_inside = 0.0
    for j in range(len(values)):
        n_values, n_inside = n_values + counts[j], n_inside + counts[j] * is_inside[j]
    share = n_inside / n_values
    null = n_values * (share * np.log(share) + (1 - share) * np.log(1 - share))
    intercept, slope = np.log(share / (1 - share)), 0.0
    best, best_intercept, best_slope = null, intercept, slope
    for step in range(_NEWTON_STEPS):
        likelihood = by_intercept = by_slope = weights = weighted = weighted_squares = 0.0
        for j in range(len(values)):
            logit = min(max(intercept + slope * values[j], -_LARGEST_LOGIT), _LARGEST_LOGIT)
            odds = np.exp(logit)
            chance = odds / (1 + odds)
            error, weight = counts[j] * (is_inside[j] - chance), counts[j] * chance * (1 - chance)
            likelihood += counts[j] * (is_inside[j] * logit - np.log(1 + odds))
            by_intercept, by_slope = by_intercept + error, by_slope + error * values[j]
            weights, weighted = weights + weight, weighted + weight * values[j]
            weighted_squares += weight * values[j] ** 2
        if step and likelihood < best:
            intercept, slope = (intercept + best_intercept) / 2, (slope + best_slope) / 2
            continue
        if step and likelihood < best + _LEAST_GAIN:
            return likelihood - null
        best, best_intercept, best_slope = likelihood, intercept, slope
        determinant = weights * weighted_squares - weighted**2 + 1e-9
        intercept += (weighted_squares * by_intercept - weighted * by_slope) / determinant
        slope += (weights * by_slope - weighted * by_intercept) / determinant
    return best - null

"""Kernels that compare every row of a tile with many candidates' profiles."""

import numpy as np

from dcc._numba.jit import inlined, kernel
from dcc.models.poneocc.grid.kernels import FLAT


def match_rows(
    tile: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    profiles: np.ndarray,
    least_observed: np.ndarray,
    standardise: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per candidate and row: the residue under the better sign, the row's mean, and its signed weight.

    The residue is the mean squared residue, or one minus the squared correlation if `standardise`.
    Candidate `c` has `columns[offsets[c]:offsets[c + 1]]`, and the same span of `profiles`.
    """
    # Columns first, so that the loops run along rows and vectorise however few columns there are.
    by_column = np.array(tile.T, np.float32, order="C")
    is_gap, found = np.isnan(by_column), np.empty((3, len(offsets) - 1, len(tile)))
    # NumPy reduces short lines slowly.
    has_gaps = is_gap.any(axis=1) if is_gap.any() else np.zeros(len(is_gap), bool)
    if has_gaps.any():
        by_column[is_gap] = 0
    candidates, totals = (offsets, columns, profiles, least_observed), np.empty((6, len(tile)))
    _match(by_column, is_gap, has_gaps, *candidates, standardise, totals, found)
    return found[0], found[1], found[2]


@kernel
def _match(
    by_column: np.ndarray,
    is_gap: np.ndarray,
    has_gaps: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    profiles: np.ndarray,
    least_observed: np.ndarray,
    standardise: bool,
    totals: np.ndarray,
    found: np.ndarray,
) -> None:
    n_rows, residues, means, weights = by_column.shape[1], found[0], found[1], found[2]
    x, xx, xt, lost, lost_t, lost_tt = totals[0], totals[1], totals[2], totals[3], totals[4], totals[5]
    for candidate in range(len(offsets) - 1):
        for i in range(n_rows):
            x[i] = xx[i] = xt[i] = lost[i] = lost_t[i] = lost_tt[i] = 0
        all_t, all_tt = 0.0, 0.0
        start, stop = offsets[candidate], offsets[candidate + 1]
        # Four columns at once share each load and store of the sums.
        for place in range(start, stop - 3, 4):
            j0, j1, j2, j3 = columns[place], columns[place + 1], columns[place + 2], columns[place + 3]
            t0, t1, t2, t3 = profiles[place], profiles[place + 1], profiles[place + 2], profiles[place + 3]
            for i in range(n_rows):
                a, b = np.float64(by_column[j0, i]), np.float64(by_column[j1, i])
                c, d = np.float64(by_column[j2, i]), np.float64(by_column[j3, i])
                x[i] += a + b + c + d
                xx[i] += a * a + b * b + c * c + d * d
                xt[i] += a * t0 + b * t1 + c * t2 + d * t3
        for place in range(start, stop):
            j, t = columns[place], profiles[place]
            all_t, all_tt = all_t + t, all_tt + t * t
            for i in range(n_rows if place >= stop - (stop - start) % 4 else 0):
                value = np.float64(by_column[j, i])
                x[i] += value
                xx[i] += value * value
                xt[i] += value * t
            if has_gaps[j]:
                for i in range(n_rows):
                    gap = np.float64(is_gap[j, i])
                    lost[i] += gap
                    lost_t[i] += gap * t
                    lost_tt[i] += gap * t * t
        for i in range(n_rows):
            count, t, tt = stop - start - lost[i], all_t - lost_t[i], all_tt - lost_tt[i]
            residue, means[candidate, i], weights[candidate, i] = _fit(count, x[i], xx[i], xt[i], t, tt, standardise)
            residues[candidate, i] = residue if count >= least_observed[candidate] else np.inf


@kernel
def residues_from(sums: np.ndarray, least_observed: np.ndarray, standardise: bool, residues: np.ndarray) -> None:
    """Fills in those of `match_rows`, from the arguments of `_fit` for each candidate and row."""
    for candidate in range(sums.shape[1]):
        for i in range(sums.shape[2]):
            count, x, xx = sums[0, candidate, i], sums[1, candidate, i], sums[2, candidate, i]
            xt, t, tt = sums[3, candidate, i], sums[4, candidate, i], sums[5, candidate, i]
            residue = _fit(count, x, xx, xt, t, tt, standardise)[0]
            residues[candidate, i] = residue if count >= least_observed[candidate] else np.inf


@inlined
def _fit(
    count: float, x: float, xx: float, xt: float, t: float, tt: float, standardise: bool
) -> tuple[float, float, float]:
    """The residue, mean and weight, from sums over the observed cells of a row `x` and a profile `t`."""
    inverse = 1 / count
    mean, level = x * inverse, t * inverse
    variance, energy = xx * inverse - mean * mean, tt * inverse - level * level
    covariance = xt * inverse - mean * level
    residue, weight = variance + energy - 2 * abs(covariance), 1.0
    if standardise:
        residue = 1 - covariance * covariance / (variance * energy) if min(variance, energy) > FLAT else 1.0
        weight = 1 / np.sqrt(variance) if variance > FLAT else 0.0
    return max(residue, 0.0), mean, weight if covariance >= 0 else -weight


@kernel
def add_members(
    tile: np.ndarray,
    is_member: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add each member, centred and weighted, to its candidate's statistics of all columns."""
    for candidate in range(len(is_member)):
        own_counts, own_sums, own_squares = counts[candidate], sums[candidate], squares[candidate]
        for i in range(len(tile)):
            if is_member[candidate, i]:
                row, mean, weight = tile[i], means[candidate, i], weights[candidate, i]
                for j in range(len(row)):
                    value = weight * (row[j] - mean) if row[j] == row[j] else 0.0
                    own_counts[j] += row[j] == row[j]
                    own_sums[j] += value
                    own_squares[j] += value * value

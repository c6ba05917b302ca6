"""The two halves of a probe's round. Each costs by the probe's own columns or rows, which are few."""

import numpy as np

from dcc._numba.jit import kernel
from dcc._numba.simd import WIDTH, load, prefetch, splat, store

TINY = np.float32(1e-9)
# The sums of so many rows stay in the processor's registers.
_BAND_ROWS = 2 * WIDTH


def in_bands(values: np.ndarray) -> np.ndarray:
    """(bands, columns, rows of a band), filled up with zeros."""
    n_whole = len(values) // _BAND_ROWS
    bands = np.zeros((n_whole + 1, values.shape[1], _BAND_ROWS), np.float32)
    bands[:-1] = values[: n_whole * _BAND_ROWS].reshape(n_whole, _BAND_ROWS, values.shape[1]).swapaxes(1, 2)
    bands[-1, :, : len(values) % _BAND_ROWS] = values[n_whole * _BAND_ROWS :].T
    return bands


@kernel
def row_sums(bands: np.ndarray, columns: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """(probes, 3, rows): over a probe's columns, the sums of a row's values, squares and products with the profile."""
    sums = np.empty((len(columns), 3, len(bands) * _BAND_ROWS), np.float32)
    for band in range(len(bands)):
        for probe in range(len(columns)):
            x = xx = xt = y = yy = yt = splat(0)
            for place in range(columns.shape[1]):
                column, t = columns[probe, place], splat(profiles[probe, place])
                a, b = load(bands, (band, column, 0)), load(bands, (band, column, WIDTH))
                x, xx, xt, y, yy, yt = x + a, xx + a * a, xt + a * t, y + b, yy + b * b, yt + b * t
            for part, (first, second) in enumerate(((x, y), (xx, yy), (xt, yt))):
                store(sums, (probe, part, band * _BAND_ROWS), first)
                store(sums, (probe, part, band * _BAND_ROWS + WIDTH), second)
    return sums


@kernel
def row_residues(
    sums: np.ndarray, width: int, energies: np.ndarray, variances: np.ndarray, standardise: bool, is_polishing: bool
) -> np.ndarray:
    """(probes, rows), from `row_sums`. `energies` are the profiles' variances, and `variances` the whole rows'."""
    residues, share = np.empty((len(sums), len(variances)), np.float32), np.float32(1 / width)
    for probe in range(len(sums)):
        x, xx, xt, own, energy = sums[probe, 0], sums[probe, 1], sums[probe, 2], residues[probe], energies[probe]
        for i in range(len(own)):
            mean, power, covariance = x[i] * share, xx[i] * share + TINY, xt[i] * share
            variance = power - mean * mean if power - mean * mean > TINY else TINY
            # While narrowing, a row's level inside counts as explained too: it tells columns apart.
            if standardise:
                own[i] = (variance - covariance * covariance / energy) / (variance if is_polishing else power)
            else:
                residue = variance + energy - abs(covariance + covariance)
                own[i] = residue if is_polishing else residue / (power + variances[i])
    return residues


@kernel
def fit_columns(
    values: np.ndarray, row_variances: np.ndarray, rows: np.ndarray, means: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Per probe and column: its rows' profile, their residue to it, and their power in units of their variances."""
    found, share = np.empty((3, len(rows), values.shape[1]), np.float32), np.float32(1 / rows.shape[1])
    for probe in range(len(rows)):
        sums, squares, powers = found[0, probe], found[1, probe], found[2, probe]
        for j in range(len(sums)):
            sums[j] = squares[j] = powers[j] = 0
        for place in range(rows.shape[1]):
            row, mean, weight = values[rows[probe, place]], means[probe, place], np.float32(1) / slopes[probe, place]
            precision = share / row_variances[rows[probe, place]]
            # The rows lie far apart, so the processor cannot foresee the next.
            for j in range(0, len(row), 2 * WIDTH):
                prefetch(values, (rows[probe, min(place + 2, rows.shape[1] - 1)], j))
            for j in range(len(row)):
                value = (row[j] - mean) * weight
                sums[j] += value
                squares[j] += value * value
                powers[j] += row[j] * row[j] * precision
        for j in range(len(sums)):
            sums[j] *= share
            squares[j] = max(squares[j] * share - sums[j] * sums[j], np.float32(0))
    return found


@kernel
def count_tracking(values: np.ndarray, anchors: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Per anchor and row: the columns within its window, or minus those within its mirror's if they are more."""
    tracks, zero, one = np.empty((len(anchors), len(values)), np.float32), np.float32(0), np.float32(1)
    for i in range(len(values)):
        for probe in range(len(anchors)):
            row, anchor, window, near, mirrored = values[i], anchors[probe], windows[probe], zero, zero
            for j in range(len(row)):
                near += one if abs(row[j] - anchor[j]) < window else zero
                mirrored += one if abs(row[j] + anchor[j]) < window else zero
            tracks[probe, i] = near if near >= mirrored else -mirrored
    return tracks

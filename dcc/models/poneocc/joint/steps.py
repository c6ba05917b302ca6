"""Describing a vector by a step: two levels, with its high values on one and its low values on the other."""

import numpy as np
from scipy.special import ndtri

from dcc.models.poneocc.prepare.scaling import standardised

# In standard deviations. Closer values count as tied.
_TIE = 1e-5


def explained_shares(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector in ascending order, and the share of its variance that a step after each place explains."""
    ordered, size = np.sort(vectors, axis=1), vectors.shape[1]
    centred, n_below = ordered - ordered.mean(axis=1, keepdims=True), np.arange(1, size, dtype=vectors.dtype)
    variances = np.mean(centred**2, axis=1, keepdims=True) + np.finfo(vectors.dtype).tiny
    shares = np.cumsum(centred, axis=1)[:, :-1] ** 2 / (n_below * (size - n_below)) / variances
    return ordered, np.where(np.diff(ordered, axis=1) > _TIE * np.sqrt(variances), shares, 0)


def smaller_sides(vectors: np.ndarray, ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For a step after each vector's place in `ordered`: which values are on the side that has fewer."""
    is_above = vectors > np.take_along_axis(ordered, places[:, None], axis=1)
    return is_above ^ (2 * np.count_nonzero(is_above, axis=1, keepdims=True) > vectors.shape[1])


def best_steps(vectors: np.ndarray, noise_shares: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """The smaller side of each vector's best step, and the share of its variance that the step explains.

    Halving noise explains much of it, so a step gets no credit for the `noise_shares` of the variance.
    """
    ordered, shares = explained_shares(vectors)
    by_noise = np.outer(noise_shares, _gaussian_share(np.arange(1, vectors.shape[1]) / vectors.shape[1]))
    places = np.where(shares > 0, shares - by_noise, -1).argmax(axis=1)
    return smaller_sides(vectors, ordered, places), shares[np.arange(len(places)), places]


def sharpness(explained_share: np.ndarray, side_share: np.ndarray) -> np.ndarray:
    """1 for a perfect step, and 0 for one that explains as much as it would of Gaussian values."""
    gaussian = _gaussian_share(side_share)
    return (explained_share - gaussian) / (1 - gaussian)


def merit(sharpness: np.ndarray, gain: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """By sharpness alone, subtypes would crowd out graded modules, and by gain alone the reverse."""
    return np.maximum(sharpness + 0.5, 0) * gain * np.log1p(n_rows)


def _gaussian_share(side_share: np.ndarray) -> np.ndarray:
    return np.exp(-(ndtri(side_share) ** 2)) / (2 * np.pi * side_share * (1 - side_share))


def correlations(patterns: np.ndarray) -> np.ndarray:
    """Between all pairs of patterns over the columns. A flat pattern correlates with none."""
    unit = np.nan_to_num(standardised(patterns.astype(np.float32)), copy=False)
    return unit @ unit.T / patterns.shape[1]


def first_of_each(sets: np.ndarray) -> np.ndarray:
    """Where each distinct row of booleans first occurs, in sorted order. NumPy's `axis=0` is slow on long rows."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]

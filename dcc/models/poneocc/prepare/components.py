"""Two ways to part the signals that singular vectors mix: into few rows each, and into few columns each."""

import warnings

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from dcc.models.poneocc.prepare.sizes import SAMPLE_CELLS

N_COMPONENTS = 40
# Singular values count from this far above the largest that noise would give.
_ABOVE_NOISE = 1.1
_N_REWEIGHTINGS = 10
# In a sparse pattern, entries below this share of the anchor's count as zero.
_NEGLIGIBLE = 0.1


def unmixing(singular_vectors: np.ndarray) -> np.ndarray:
    """Each of its rows combines the orthonormal columns of `singular_vectors` into one with a few large values."""
    whitened = singular_vectors.astype(np.float64) * np.sqrt(len(singular_vectors))
    with warnings.catch_warnings():
        # Components of pure noise never converge, and are not needed.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return FastICA(whiten=False, max_iter=100, tol=1e-3, random_state=0).fit(whitened).components_


def sparse_patterns(rows: np.ndarray) -> np.ndarray:
    """(patterns, columns): for each of some anchor columns, the sparsest mix of the rows' signals that has it.

    A co-cluster whose rows all lie in others too shows alone in no row, but it does here. The method is that of
    Spielman, Wang and Wright (2012), by reweighted least squares.
    """
    n_columns, signals = rows.shape[1], _signals(rows)
    # Rows without any signal only add noise.
    signals = _signals(rows[np.sum((rows @ signals.T) ** 2, axis=1) > len(signals) + 2 * np.log(max(len(rows), 1))])
    if not len(signals):
        return np.empty((0, n_columns))
    leverages = np.sum(signals**2, axis=0)
    anchors = np.argsort(-leverages, kind="stable")[: np.sum(leverages > leverages.mean() / 4)]
    most = np.clip(SAMPLE_CELLS // (4 * n_columns), len(signals), 3 * N_COMPONENTS)
    basis = np.vstack([signals, np.full(n_columns, n_columns**-0.5)])
    return np.array([_sparsest(basis, anchor) for anchor in anchors[:: -(-len(anchors) // most)]])


def _signals(rows: np.ndarray) -> np.ndarray:
    """The right singular vectors that stand above the noise."""
    (n_rows, n_columns), ranks = rows.shape, np.arange(1, min(N_COMPONENTS, min(rows.shape) // 2) + 1)
    if not len(ranks):
        return np.empty((0, n_columns), np.float32)
    _, values, vectors = randomized_svd(rows, len(ranks), random_state=0)
    left = np.einsum("ij,ij->", rows, rows, dtype=float) - np.cumsum(values.astype(float) ** 2)
    noise = np.sqrt(np.maximum(left / (n_rows - ranks) / (n_columns - ranks), 1e-4))
    return vectors[: ranks[values > _ABOVE_NOISE * noise * (n_rows**0.5 + n_columns**0.5)].max(initial=0)]


def _sparsest(basis: np.ndarray, anchor: int) -> np.ndarray:
    """First by the sum of its sizes, which has one minimum, and then by their logarithms, which part overlaps."""
    weights = np.ones(basis.shape[1])
    for number in range(_N_REWEIGHTINGS):
        pattern = np.linalg.solve((basis * weights) @ basis.T + 1e-9 * np.eye(len(basis)), basis[:, anchor]) @ basis
        pattern /= pattern[anchor]
        weights = (pattern**2 + _NEGLIGIBLE**2) ** (-0.5 if 2 * number < _N_REWEIGHTINGS else -1)
    return pattern

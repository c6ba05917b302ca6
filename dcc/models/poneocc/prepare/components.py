"""Independent components, which part the signals that singular vectors mix."""

import warnings

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning


def unmixing(singular_vectors: np.ndarray) -> np.ndarray:
    """Each of its rows combines the orthonormal columns of `singular_vectors` into one with a few large values."""
    whitened = singular_vectors.astype(np.float64) * np.sqrt(len(singular_vectors))
    with warnings.catch_warnings():
        # Components of pure noise never converge, and are not needed.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return FastICA(whiten=False, max_iter=100, tol=1e-3, random_state=0).fit(whitened).components_

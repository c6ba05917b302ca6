"""Choosing among levels as one chooses among Gaussian mixtures, by the Bayesian information criterion."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from dcc.models.hierarchy.points import TINY, Points

# From the points, their weights in each component, the components' shares and the ridge: log densities.
Scores = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]

_EM_ROUNDS = 5
# Added to covariances, as a share of the usual variance: shares and features have directions without any.
_RIDGE = 0.05


def best_mixture(points: Points, levels: list[np.ndarray]) -> np.ndarray:
    """The level whose groups make the best mixture, in the space that the finest centroids span."""
    directions = np.linalg.svd(points.centroids, full_matrices=False)[2][: len(points.sizes) - 1]
    coordinates = points.coordinates @ directions.T
    ridge = _RIDGE * np.mean((points.residuals @ directions.T) ** 2) + 1e-9 * coordinates.var() + TINY
    return max(levels, key=lambda groups: _criterion(coordinates, groups[points.labels], ridge))


def _criterion(coordinates: np.ndarray, labels: np.ndarray, ridge: float) -> float:
    """With one covariance for all components or one for each, whichever is better."""
    (n_points, n_dimensions), n_components = coordinates.shape, labels.max() + 1
    n_shared = n_components * (n_dimensions + 1)
    n_separate = n_shared + (n_components - 1) * n_dimensions * (n_dimensions + 1) / 2
    cost = np.log(n_points) / 2
    best = _log_likelihood(coordinates, labels, ridge, _shared_scores) - cost * n_shared
    if n_separate < n_points:
        best = max(best, _log_likelihood(coordinates, labels, ridge, _separate_scores) - cost * n_separate)
    return best


def _log_likelihood(coordinates: np.ndarray, labels: np.ndarray, ridge: float, scores_of: Scores) -> float:
    """After a few rounds of EM from `labels`."""
    responsibilities = np.eye(labels.max() + 1)[labels]
    for _ in range(_EM_ROUNDS):
        sizes = responsibilities.sum(axis=0) + TINY
        scores = scores_of(coordinates, responsibilities / sizes, sizes / len(labels), ridge) + np.log(
            sizes / len(labels)
        )
        totals = logsumexp(scores, axis=1, keepdims=True)
        responsibilities = np.exp(scores - totals)
    return float(totals.sum())


def _shared_scores(coordinates: np.ndarray, weights: np.ndarray, shares: np.ndarray, ridge: float) -> np.ndarray:
    means = weights.T @ coordinates
    covariance = coordinates.T @ coordinates / len(coordinates) - (means.T * shares) @ means
    return _log_densities(coordinates, means, covariance, ridge)


def _separate_scores(coordinates: np.ndarray, weights: np.ndarray, shares: np.ndarray, ridge: float) -> np.ndarray:
    scores = []
    for own in weights.T:
        mean = own @ coordinates
        covariance = ((coordinates - mean).T * own) @ (coordinates - mean)
        scores.append(_log_densities(coordinates, mean[None], covariance, ridge))
    return np.hstack(scores)


def _log_densities(coordinates: np.ndarray, means: np.ndarray, covariance: np.ndarray, ridge: float) -> np.ndarray:
    """(points, means), up to a constant."""
    variances, axes = np.linalg.eigh(covariance)
    deviations = np.sqrt(np.maximum(variances, 0) + ridge)
    whitening = axes / deviations
    squares = cdist(coordinates @ whitening, means @ whitening, "sqeuclidean")
    return -squares / 2 - np.log(deviations).sum()

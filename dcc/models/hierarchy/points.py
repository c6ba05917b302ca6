"""A sample of one axis's items as points, in which to see how far apart their clusters are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist, squareform

from dcc.models.labels import sum_by_label

TINY = 1e-12


@dataclass(frozen=True)
class Points:
    """Items of every cluster, with their `labels`. Each stands for `weights` items."""

    coordinates: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights)

    @cached_property
    def centroids(self) -> np.ndarray:
        return sum_by_label(self.coordinates, self.labels, len(self.sizes), self.weights) / self.sizes[:, None]

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.coordinates - self.centroids[self.labels]

    @property
    def between_variance(self) -> float:
        offsets = self.centroids - np.average(self.centroids, axis=0, weights=self.sizes)
        return float(np.average((offsets**2).sum(axis=1), weights=self.sizes))

    @property
    def variance(self) -> float:
        return self.between_variance + float(np.average((self.residuals**2).sum(axis=1), weights=self.weights))

    @property
    def explained(self) -> float:
        """The share of the variance that lies between the clusters, beyond what so many would get by chance."""
        n_free, left = len(self.labels) - len(self.sizes), 1 - self.between_variance / (self.variance + TINY)
        return max(1 - left * (len(self.labels) - 1) / n_free, 0) if n_free else 0

    def grouped(self, groups: np.ndarray) -> "Points":
        return replace(self, labels=groups[self.labels])

    def without_copies(self) -> "Points":
        """Identical items would be each other's only neighbours."""
        keyed = np.column_stack([self.labels, self.coordinates.astype(np.float32)])
        _, firsts, copied = np.unique(keyed, axis=0, return_index=True, return_inverse=True)
        return Points(self.coordinates[firsts], self.labels[firsts], np.bincount(copied.ravel(), self.weights))

    def separations(self, is_least: bool = False) -> np.ndarray:
        """The distance between each two clusters, in standard deviations along the line that joins them.

        The deviation is that of the wider of the two, or that of all clusters together if it is more. In many
        dimensions, the centroids of small clusters lie apart by noise alone; `is_least` takes twice that off.
        """
        counts, n_free = np.bincount(self.labels), len(self.labels) - len(self.sizes)
        if not n_free:
            return np.full((len(counts), len(counts)), 0 if is_least else np.inf)
        squares = squareform(pdist(self.centroids, "sqeuclidean"))
        # Each item's residual along the line from the origin to each centroid.
        along = self.residuals @ self.centroids.T
        pooled = squareform(pdist(along.T, "sqeuclidean")) / n_free
        from_own = along - np.take_along_axis(along, self.labels[:, None], 1)
        own = sum_by_label(from_own**2, self.labels, len(counts)) / np.maximum(counts - 1, 1)[:, None]
        variances = np.maximum(pooled, np.maximum(own, own.T)) / (squares + TINY)
        if is_least:
            spreads = np.bincount(self.labels, np.sum(self.residuals**2, axis=1))
            noise = np.maximum(spreads / np.maximum(counts - 1, 1), spreads.sum() / n_free) / counts
            squares = np.maximum(squares - 2 * np.add.outer(noise, noise), 0)
        return np.sqrt(squares / (variances + TINY))

"""A sample of one axis's items as points, in which to see how far apart their clusters are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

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

    def grouped(self, groups: np.ndarray) -> "Points":
        """Labelled by their cluster's group. Those of group -1 are left out."""
        labels = groups[self.labels]
        is_kept = labels >= 0 if (groups < 0).any() else slice(None)
        return Points(self.coordinates[is_kept], labels[is_kept], self.weights[is_kept])

    def drawn_in(self) -> "Points":
        """Halfway to unit length, so that how an item differs from the mean counts for more than how much."""
        lengths = np.linalg.norm(self.coordinates, axis=1, keepdims=True)
        return replace(self, coordinates=self.coordinates / np.sqrt(np.maximum(lengths, TINY)))

    def silhouettes(self) -> np.ndarray:
        """Each cluster's mean silhouette, by root mean square distances, which need no pairs of points."""
        points, labels, counts = np.arange(len(self.labels)), self.labels, np.bincount(self.labels)
        lengths = np.einsum("ij,ij->i", self.coordinates, self.coordinates)
        # Each point's mean square distance to each cluster, less its own square length.
        squares = self.coordinates @ (-2 * self.centroids.T)
        squares += np.bincount(labels, lengths * self.weights) / self.sizes
        own_squares = np.maximum(squares[points, labels] + lengths, 0)
        to_own = np.sqrt(own_squares * (counts / np.maximum(counts - 1, 1))[labels])
        squares[points, labels] = np.inf
        to_next = np.sqrt(np.maximum(squares.min(axis=1) + lengths, 0))
        widths = (to_next - to_own) / np.maximum(np.maximum(to_own, to_next), TINY)
        return np.bincount(labels, widths * self.weights) / self.sizes * (counts > 1)

    def separation(self, first: int, second: int) -> float:
        """The distance between two clusters, in pooled standard deviations along the line that joins them."""
        line, is_in = self.centroids[first] - self.centroids[second], np.isin(self.labels, (first, second))
        variance = np.average((self.residuals[is_in] @ line) ** 2, weights=self.weights[is_in])
        return float(line @ line / np.sqrt(variance + TINY))

"""Looking for the best labels of a table of totals that is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dcc.models.start.kmeans import kmeans, nearest
from dcc.models.triclustering.totals import block_totals, by_item, explained, means_of, merged, move_items, ward_merges

Labels = tuple[np.ndarray, ...]
Shape = tuple[int, ...]

_RANK = 16
_MOST_ROUNDS, _MOST_SWEEPS = 20, 10
# A search ends when a round gains less than this share of the squared error.
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Search:
    """`totals` is (2, rows, columns, layers). `squares` sums the cells' squares; a gain below `rounding` is none."""

    totals: np.ndarray
    squares: float
    rounding: float

    def squared_error(self, labels: Labels, shape: Shape) -> float:
        return max(self.squares - explained(block_totals(self.totals, labels, shape)), 0.0)

    def start(self, shape: Shape, rng: np.random.Generator) -> Labels:
        """Each axis is clustered in turn, by its means in the clusters of those before it."""
        totals, labels = self.totals, []
        for axis, n_clusters in enumerate(shape):
            labels.append(_first_labels(by_item(totals, axis), n_clusters, rng))
            totals = merged(totals, axis, labels[axis], n_clusters)
        return tuple(labels)

    def settled(
        self, labels: Labels, shape: Shape, axes: Sequence[int] = (0, 1, 2), n_rounds: int = _MOST_ROUNDS
    ) -> Labels:
        """After moving the items of `axes` until that gains next to nothing."""
        labels = tuple(own.astype(np.int32) for own in labels)
        small_gain = TOLERANCE * self.squared_error(labels, shape)
        for _ in range(n_rounds):
            if sum(self._move(labels, shape, axis, small_gain) for axis in axes) <= small_gain:
                break
        return labels

    def _move(self, labels: Labels, shape: Shape, axis: int, small_gain: float) -> float:
        others = [other for other in range(3) if other != axis]
        items, total = by_item(block_totals(self.totals, labels, shape, others), axis), 0.0
        for _ in range(_MOST_SWEEPS):
            total += (gain := move_items(items, labels[axis], shape[axis], self.rounding))
            if gain <= small_gain:
                break
        return total


def ward_groups(clusters: np.ndarray, n_groups: int) -> np.ndarray:
    """Each cluster's group, once they are merged down to `n_groups`."""
    groups = np.arange(clusters.shape[1])
    for kept, gone, _ in islice(ward_merges(clusters), max(len(groups) - n_groups, 0)):
        groups[groups == gone] = kept
    return np.unique(groups, return_inverse=True)[1]


def _first_labels(items: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """k-means often puts two groups under one centre, so it gets twice as many, which are then merged."""
    points = np.sqrt(items[0]) * (means_of(items) - means_of(items.sum(axis=1)))
    if min(points.shape) > (rank := max(_RANK, n_clusters)):
        vectors, lengths, _ = randomized_svd(points, rank, n_iter=2, random_state=int(rng.integers(2**31)))
        points = vectors * lengths
    centres = kmeans(points, min(2 * n_clusters, len(points)), rng)
    labels = nearest(points, centres)
    return ward_groups(merged(items, 0, labels, len(centres)), n_clusters)[labels]

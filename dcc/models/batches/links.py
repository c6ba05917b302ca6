"""What batches say of whether two clusters are one type."""

import numpy as np

from dcc.matrix.batches import Batches
from dcc.models.labels import overlaps

# With this share of its members in one batch, a cluster is that batch's own.
_OWN = 0.95
_FEWEST_EXPECTED = 3
_WEIGHT = 0.25


def link_weights(labels: np.ndarray, n_clusters: int, batches: Batches) -> np.ndarray:
    """(clusters, clusters). Links count less between one batch's own cluster and one that this batch shares.

    If the two were slices of one type, the other batches would have both.
    """
    table = overlaps(labels, batches.codes, (n_clusters, len(batches.names)))
    sizes = table.sum(axis=1)
    is_own, at_home = table.max(axis=1) >= _OWN * sizes, table[:, table.argmax(axis=1)].T
    expected_elsewhere = sizes[:, None] * (1 - at_home / np.maximum(sizes, 1))
    is_apart = np.outer(is_own, ~is_own) & (np.minimum(at_home, expected_elsewhere) >= _FEWEST_EXPECTED)
    return np.where(is_apart | is_apart.T, _WEIGHT, 1)

"""After a warm start, the earlier fit's level and numbers. Users have named those segments, and built on them."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from dcc._utils.validation import present
from dcc.models.bayes.posterior.clustering import Clustering, PerAxis
from dcc.models.bayes.posterior.hierarchy import reported
from dcc.models.labels import overlaps, sum_by_groups

# If the new clusters can hold no more than this share of the items in their earlier groups, the data has changed.
_LEAST_KEPT = 0.7


def earlier_groups(finest: np.ndarray, earlier: np.ndarray, supported: np.ndarray) -> np.ndarray:
    """Each finest cluster with most of its items' earlier group. A `supported` group of new items stays its own."""
    shared = overlaps(finest, earlier, (len(supported), max(earlier.max(), 0) + 1))
    if shared.max(axis=1).sum() <= _LEAST_KEPT * shared.sum():
        return supported
    of_groups = sum_by_groups(shared, supported, axis=0)
    is_new = 2 * of_groups.sum(axis=1) < np.bincount(supported[finest[finest >= 0]], minlength=len(of_groups))
    groups = np.where(shared.any(axis=1), shared.argmax(axis=1), of_groups.argmax(axis=1)[supported])
    return np.unique(np.where(is_new[supported], shared.shape[1] + supported, groups), return_inverse=True)[1]


def with_earlier_numbers(clustering: Clustering, earlier: PerAxis) -> Clustering:
    """Numbers have no gaps, so that of a cluster which is gone passes to another."""
    level, partition = present(clustering.level), reported(clustering)[0]
    groups, ranks = dict(level.groups), dict(level.ranks)
    for axis, labels in earlier.items():
        now = partition.along(axis)
        shared = overlaps(now.labels[:], labels, (now.n_clusters, max(labels.max() + 1, now.n_clusters)))
        numbers = linear_sum_assignment(shared[:, : now.n_clusters], maximize=True)[1]
        groups[axis], ranks[axis] = numbers[groups[axis]].astype(np.int32), ranks[axis][np.argsort(numbers)]
    return replace(clustering, level=replace(level, groups=groups, ranks=ranks))

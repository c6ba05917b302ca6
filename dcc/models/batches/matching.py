"""Rough types of some items, which match across batches. Without them, a batch's make-up would pass for its effect."""

from typing import Any

import numpy as np
import scipy.sparse

from dcc.matrix.batches import densified, one_hot
from dcc.models.hierarchy.points import TINY
from dcc.models.labels import compact, sum_by_label
from dcc.models.start.kmeans import kmeans, nearest
from dcc.models.start.svd import POWER_PASSES

_MOST_TYPES, _ITEMS_PER_TYPE = 20, 5
_N_TRIES = 20


def has_enough(codes: np.ndarray) -> bool:
    return len(codes) > 1 and len(codes) >= 2 * len(np.unique(codes))


def without_gaps(items: Any, codes: np.ndarray, moments: np.ndarray) -> Any:
    """A missing cell gets its batch's mean."""
    means = moments[1] / np.maximum(moments[0], 1)
    if not scipy.sparse.issparse(items):
        return np.where(np.isnan(items), means[codes], items)
    items = items.tocoo(copy=True)
    is_gap = np.isnan(items.data)
    items.data[is_gap] = means[codes[items.row[is_gap]], items.col[is_gap]]
    return items.tocsr()


def points_of(items: Any, are_counts: bool) -> Any:
    """Standardised, though not centred. Counts become the roots of their shares first."""
    if are_counts:
        items = (scipy.sparse.diags_array(1 / np.maximum(items.sum(axis=1), TINY)) @ items) ** 0.5
    variances = (items**2).mean(axis=0) - items.mean(axis=0) ** 2
    return items @ scipy.sparse.diags_array(np.maximum(variances, TINY) ** (-0.25 if are_counts else -0.5))


def differ_by_batch(points: Any, codes: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the batches' means are further apart than those of shuffled batches."""
    centre = points.mean(axis=0)

    def between(own: np.ndarray) -> float:
        return float(np.bincount(own) @ ((_means(points, own) - centre) ** 2).sum(axis=1))

    shuffled = [between(rng.permutation(codes)) for _ in range(_N_TRIES)]
    return between(codes) > max(shuffled) + 3 * np.std(shuffled)


def matched_labels(points: Any, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_types = int(np.clip(np.median(np.bincount(codes)[codes]) // _ITEMS_PER_TYPE, 1, _MOST_TYPES))
    places = _projected(points, codes, n_types, rng)
    shifts = np.zeros((codes.max() + 1, places.shape[1]))
    centres = kmeans(places, n_types, rng)
    for _ in range(30):
        labels = nearest(places - shifts[codes], centres)
        centres = (
            sum_by_label(places - shifts[codes], labels, len(centres))
            / np.maximum(np.bincount(labels, minlength=len(centres)), 1)[:, None]
        )
        shifts = _means(places - centres[labels], codes)
    return compact(labels)[0]


def _projected(points: Any, codes: np.ndarray, rank: int, rng: np.random.Generator) -> np.ndarray:
    """On the directions in which items differ within a batch. Types differ along those, and batches mostly do not."""
    basis = rng.normal(size=(points.shape[1], min(rank, points.shape[1])))
    for _ in range(POWER_PASSES + 1):
        places = points @ basis
        basis = np.linalg.qr(points.T @ (places - _means(places, codes)[codes]))[0]
    return points @ basis


def _means(points: Any, codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return densified(one_hot(codes, len(sizes), 1 / sizes[codes]).T.tocsr() @ points)

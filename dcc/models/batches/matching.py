"""Rough types of some items, which match across batches. Without them, a batch's make-up would pass for its effect."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from dcc.models.batches.make_up import MakeUp, sums_by
from dcc.models.hierarchy.points import TINY, Points
from dcc.models.hierarchy.support import GAP
from dcc.models.labels import compact
from dcc.models.start.kmeans import kmeans, nearest
from dcc.models.start.svd import POWER_PASSES

_MOST_TYPES = 10
# Fewer of a type in a batch are probably strays, and say nothing of the batch.
_FEWEST_SHARED = 10
_N_SHUFFLES = 20


def points_of(items: Any, are_counts: bool) -> Any:
    """Standardised, though not centred. Counts become the roots of their shares, which leaves less to even out."""
    if are_counts:
        items = (scipy.sparse.diags_array(1 / np.maximum(items.sum(axis=1), TINY)) @ items) ** 0.5
    variances = (items**2).mean(axis=0) - items.mean(axis=0) ** 2
    return items @ scipy.sparse.diags_array(np.maximum(variances, TINY) ** (-0.25 if are_counts else -0.5))


def differ_by_batch(points: Any, make_up: MakeUp, rng: np.random.Generator) -> bool:
    """Whether the batches' means are clearly further apart than those of shuffled batches."""
    sizes = np.bincount(make_up.codes, minlength=make_up.n_batches)

    def between(codes: np.ndarray) -> float:
        return float(sizes @ (replace(make_up, codes=codes).deviations(points) ** 2).sum(axis=1))

    shuffled = [between(rng.permutation(make_up.codes)) for _ in range(_N_SHUFFLES)]
    return between(make_up.codes) > max(shuffled) + 3 * float(np.std(shuffled))


def with_types(points: Any, make_up: MakeUp, rng: np.random.Generator) -> MakeUp:
    """Types differ along the directions in which items differ within a batch, and batches mostly do not.

    So a first clustering along those lines the batches up. In a second, only gaps part the types: slices of a
    continuum would follow whatever is left of the batches.
    """
    basis = _directions(points, make_up.codes, make_up.deviations(points), rng)
    make_up = _without_strays(make_up, _clustered(points @ basis, rng).labels)
    shifts = make_up.shifts(points)
    basis = _directions(points, make_up.codes, shifts, rng)
    slices = _clustered(points @ basis - (shifts @ basis)[make_up.codes], rng)
    return _without_strays(make_up, connected_components(slices.separations() < GAP)[1][slices.labels])


def _directions(points: Any, codes: np.ndarray, shifts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The principal ones of the points less their batches' shifts, which must not make sparse points dense."""
    basis = rng.normal(size=(points.shape[1], min(_MOST_TYPES, points.shape[1])))
    for _ in range(POWER_PASSES + 1):
        places = points @ basis - (shifts @ basis)[codes]
        places -= places.mean(axis=0)
        basis = np.linalg.qr(points.T @ places - shifts.T @ sums_by(places, codes, len(shifts)))[0]
    return basis


def _clustered(places: np.ndarray, rng: np.random.Generator) -> Points:
    places = places - places.mean(axis=0)
    return Points(places, compact(nearest(places, kmeans(places, _MOST_TYPES, rng)))[0], np.ones(len(places)))


def _without_strays(make_up: MakeUp, types: np.ndarray) -> MakeUp:
    """A batch's strays become a type that no other batch has."""
    pairs = types.astype(np.int64) * make_up.n_batches + make_up.codes
    is_stray = np.bincount(pairs)[pairs] < _FEWEST_SHARED
    return replace(make_up, types=compact(np.where(is_stray, types.max() + 1 + make_up.codes, types))[0])

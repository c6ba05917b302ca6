"""Rough types of some items, which match across batches. Without them, a batch's make-up would pass for its effect."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from dcc._utils.validation import present
from dcc.engine.sample import ENOUGH_ITEMS
from dcc.models.batches.make_up import PRIOR_COUNTS, MakeUp, sums_by
from dcc.models.batches.survey import BatchSample
from dcc.models.hierarchy.points import TINY, Points
from dcc.models.hierarchy.support import GAP
from dcc.models.labels import compact
from dcc.models.start.kmeans import kmeans, nearest
from dcc.models.start.svd import POWER_PASSES

_MOST_TYPES = 10
# Fewer of a type in a batch are probably strays, and say nothing of the batch.
_FEWEST_SHARED = 10
# In median distances between paired clusters. Two that are further apart are types that only one batch has each.
_FURTHEST_PAIR = 1.25
_MOST_TRIES, _N_SHUFFLES = 7, 10


def points_of(items: Any, make_up: MakeUp, are_counts: bool) -> Any:
    """Standardised within batches, though not centred. Counts become the roots of their shares, and only half so."""
    n_items = items.shape[0]
    if are_counts:
        items = _scaled(items, 1 / np.maximum(items @ np.ones(items.shape[1]), TINY), axis=0) ** 0.5
    squares = np.ones(n_items) @ items**2 / n_items
    variances = squares - (np.ones(n_items) @ items / n_items) ** 2
    if not are_counts:
        sizes = np.bincount(make_up.codes, minlength=make_up.n_batches)
        variances -= sizes @ make_up.deviations(items) ** 2 / n_items
    scales = np.maximum(variances, TINY * np.where(squares > 0, squares, 1)) ** (-0.25 if are_counts else -0.5)
    return _scaled(items, scales, axis=1)


def _scaled(items: Any, factors: np.ndarray, axis: int) -> Any:
    """SciPy's own products copy a sparse array several times over."""
    if isinstance(items, np.ndarray):
        return items * np.expand_dims(factors, 1 - axis)
    factors = factors.astype(items.dtype)
    values = np.repeat(factors, np.diff(items.indptr)) if axis == 0 else factors[items.indices]
    values *= items.data
    return scipy.sparse.csr_array((values, items.indices, items.indptr), items.shape)


def differ_by_batch(points: Any, make_up: MakeUp, rng: np.random.Generator) -> bool:
    """Whether the batches' means are clearly further apart than those of shuffled batches."""
    sizes = np.bincount(make_up.codes, minlength=make_up.n_batches)

    def between(codes: np.ndarray) -> float:
        return float(sizes @ (replace(make_up, codes=codes).deviations(points) ** 2).sum(axis=1))

    shuffled = [between(rng.permutation(make_up.codes)) for _ in range(_N_SHUFFLES)]
    # Among few items, a shuffle can come close to the batches themselves.
    return between(make_up.codes) > min(max(shuffled) + 3 * np.std(shuffled), 2 * np.mean(shuffled))


def with_types(sample: BatchSample, points: Any, count: float | None, rng: np.random.Generator) -> MakeUp:
    """With `count`, the weight that stands for one, effects are factors.

    One wrong pair of clusters can spoil a try, so the most typical of several is taken. A large sample gets one.
    """
    n_tries = _MOST_TRIES * ENOUGH_ITEMS // sample.items.shape[0]
    tries = [_try(sample, points, count, rng) for _ in range(np.clip(n_tries, 1, _MOST_TRIES))]
    outcomes = [own.expected_deviations(points).ravel() for own in tries]
    return tries[int(cdist(outcomes, outcomes).sum(axis=1).argmin())]


def _try(sample: BatchSample, points: Any, count: float | None, rng: np.random.Generator) -> MakeUp:
    """Pairs of clusters line the batches up. Then only gaps part the types, since slices of a continuum would follow
    whatever is left of the batches.
    """
    make_up = _paired(sample, points, count, rng)
    if count:
        points = points_of(make_up.divided(sample.items, PRIOR_COUNTS * count), make_up, are_counts=True)
    places = _principal(points, make_up.codes, make_up.shifts(points), rng)[0]
    # Many slices can bridge a narrow gap, so fewer are tried until one shows.
    for n_slices in range(_MOST_TYPES, 1, -1):
        slices = _clustered(places, n_slices, rng)
        n_types, types = connected_components(slices.separations() < GAP)
        if n_types > 1:
            break
    return _without_strays(make_up, types[slices.labels])


def _paired(sample: BatchSample, points: Any, count: float | None, rng: np.random.Generator) -> MakeUp:
    """Each batch is clustered alone, and its clusters take the types of their mutual nearest in the largest batch.

    They are compared along the directions in which items differ within a batch, as types do and batches mostly do
    not. Counts are compared as logarithms, so that factors move all clusters alike.
    """
    items, make_up = sample.items, sample.make_up
    deviations = make_up.deviations(points)
    places, basis = _principal(points, make_up.codes, deviations, rng)
    # Shifts that dwarf the types would hide them, so their likely part along each direction comes off.
    of_shifts = np.mean(deviations**2) * (basis**2).sum(axis=0)
    shifts = deviations @ basis * of_shifts / (of_shifts + places.var(axis=0) + TINY)
    ones = np.ones(items.shape[0])
    shares = ones @ items / max(items.sum(), TINY)
    basis = basis * np.sqrt(ones @ points**2 / len(ones))[:, None] if count else basis
    types, sizes, reference = np.empty_like(make_up.codes), np.bincount(make_up.codes), None
    for number, code in enumerate(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]):
        members = np.flatnonzero(make_up.codes == code)
        n_clusters = int(np.clip(len(members) // (2 * _FEWEST_SHARED), 1, _MOST_TYPES))
        labels = _clustered(places[members], n_clusters, rng).labels
        if count:
            sums = sums_by(items[members], labels, labels.max() + 1)
            profiles = np.log((sums + count) / (sums.sum(axis=1)[:, None] * shares + count)) @ basis
        else:
            profiles = (
                sums_by(points[members] @ basis - shifts[code], labels, labels.max() + 1) / np.bincount(labels)[:, None]
            )
        reference = profiles if reference is None else reference
        partners = _mutual_nearest(profiles, reference)
        types[members] = np.where(partners[labels] >= 0, partners[labels], number * _MOST_TYPES + labels)
    return replace(make_up, types=compact(types)[0])


def _mutual_nearest(profiles: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each one's partner in the `reference`, or -1."""
    table = cdist(profiles, reference)
    partners, distances = table.argmin(axis=1), table.min(axis=1)
    is_mutual = table.argmin(axis=0)[partners] == np.arange(len(partners))
    return np.where(is_mutual & (distances <= _FURTHEST_PAIR * np.median(distances[is_mutual])), partners, -1)


def _principal(
    points: Any, codes: np.ndarray, shifts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The principal components of the points less their batches' shifts, and their basis. Sparse points stay so.

    The last is taken for noise, and each is scaled by how far it stands above that.
    """

    def places_along(basis: np.ndarray) -> np.ndarray:
        places = points @ basis - (shifts @ basis)[codes]
        return places - places.mean(axis=0)

    basis = rng.normal(size=(points.shape[1], min(_MOST_TYPES, points.shape[1])))
    for _ in range(POWER_PASSES + 1):
        places = places_along(basis)
        basis = np.linalg.qr(points.T @ places - shifts.T @ sums_by(places, codes, len(shifts)))[0]
    _, sizes, rotation = np.linalg.svd(places_along(basis), full_matrices=False)
    noise = sizes[-1] if len(sizes) > 1 else 0
    basis = basis @ rotation.T * np.sqrt(1 - (noise / np.maximum(sizes, TINY)) ** 2)
    return places_along(basis), basis


def _clustered(places: np.ndarray, n_clusters: int, rng: np.random.Generator) -> Points:
    places = places - places.mean(axis=0)
    return Points(places, compact(nearest(places, kmeans(places, n_clusters, rng)))[0], np.ones(len(places)))


def _without_strays(make_up: MakeUp, types: np.ndarray) -> MakeUp:
    """A batch's strays become a type that no other batch has."""
    pooled, lines = replace(make_up, types=types).pooled()
    is_stray = present(pooled.counts)[lines] < _FEWEST_SHARED
    return replace(make_up, types=compact(np.where(is_stray, types.max() + 1 + make_up.codes, types))[0])

"""k-means: on points in memory, or on all rows through a sample."""

from collections.abc import Callable

import numpy as np

from dcc.engine.sample import ENOUGH_ITEMS
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.labels import sum_by_label
from dcc.models.start.svd import Operand

_ROUNDS = 10


def kmeans(points: np.ndarray, n_clusters: int, rng: np.random.Generator, n_starts: int = 1) -> np.ndarray:
    """At most `n_clusters` centres, from k-means++. scikit-learn's own adds in an order that depends on its threads."""
    if n_starts == 1:
        return _from_one_start(points, n_clusters, rng)
    return ranked_kmeans(points, n_clusters, rng, n_starts)[0]


def ranked_kmeans(points: np.ndarray, n_clusters: int, rng: np.random.Generator, n_starts: int) -> list[np.ndarray]:
    """The centres from each start, best first."""
    found = [_from_one_start(points, n_clusters, rng) for _ in range(n_starts)]
    return sorted(found, key=lambda own: ((points - own[nearest(points, own)]) ** 2).sum())


def _from_one_start(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    seeds, distances = [points[rng.integers(len(points))]], np.inf
    while len(seeds) < n_clusters:
        distances = np.minimum(distances, ((points - seeds[-1]) ** 2).sum(axis=1))
        if not np.sum(distances) > 0:
            break
        seeds.append(points[rng.choice(len(points), p=distances / np.sum(distances))])
    centres = np.array(seeds)
    for _ in range(_ROUNDS):
        labels = nearest(points, centres)
        sizes = np.bincount(labels, minlength=len(centres))[:, None]
        centres = np.where(sizes > 0, sum_by_label(points, labels, len(centres)) / np.maximum(sizes, 1), centres)
    return centres


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1).astype(np.int32)


def row_kmeans(
    engine: Engine,
    operand: Operand,
    embed: Callable[[Work], np.ndarray],
    n_clusters: int,
    rng: np.random.Generator,
    n_starts: int = 1,
) -> np.ndarray:
    """Labels of the points that `embed` makes of each block's rows. One pass samples them, and one labels all."""
    fraction = ENOUGH_ITEMS / engine.matrix.shape[0]
    sample = operand.sweep(engine, _sample_points, (embed, fraction)).statistics
    centres = kmeans(np.concatenate(sample), n_clusters, rng, n_starts)
    return operand.sweep(engine, _label_points, (embed, centres)).rows["labels"]


def _sample_points(work: Work) -> Outcome:
    embed, fraction = work.shared
    points = embed(work)
    return Outcome([points[work.rng().random(len(points)) < fraction]])


def _label_points(work: Work) -> Outcome:
    embed, centres = work.shared
    return Outcome(rows={"labels": nearest(embed(work), centres)})

"""A first grid, from k-means on the matrix's leading singular vectors."""

from dataclasses import dataclass

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.models.bayes.grid import BlockGrid, tally_grid
from dcc.models.bayes.items import Data
from dcc.models.bayes.labels import sum_by_label

_RANK = 12
_POWER_PASSES = 3
_SAMPLED_ROWS = 5000
_KMEANS_ROUNDS = 10


@dataclass(frozen=True)
class _Projection:
    basis: np.ndarray
    share: float = 0.0
    centres: np.ndarray | None = None


def seed_grid(engine: Engine, data: Data, shape: tuple[int, int]) -> BlockGrid:
    """A grid of `shape`, in which some clusters may be empty."""
    rng, (n_rows, n_columns) = engine.rng(), data.survey.shape
    rows = {"factors": data.survey.rows.factors}
    products = rng.normal(size=(n_columns, min(_RANK, n_columns)))
    for _ in range(_POWER_PASSES):
        basis = np.linalg.qr(products)[0]
        products = engine.sweep(_multiply, basis, view=data.view, rows=rows).statistics
    basis, strengths, _ = np.linalg.svd(products, full_matrices=False)
    points = _per_unit(basis * np.sqrt(strengths), data.survey.columns.observed, data.survey.columns.factors)
    columns = _nearest(points, _kmeans(points, shape[1], rng))
    sample = engine.sweep(_place_rows, _Projection(basis, _SAMPLED_ROWS / n_rows), view=data.view, rows=rows).statistics
    centres = _kmeans(np.concatenate(sample), shape[0], rng)
    labels = engine.sweep(_place_rows, _Projection(basis, centres=centres), view=data.view, rows=rows).rows["labels"]
    return tally_grid(engine, data, labels, columns, shape)


def _per_unit(points: np.ndarray, observed: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """So that items are not grouped by how much of them was seen."""
    return points / np.sqrt(np.maximum(observed, 1) * factors)[:, None]


def _multiply(work: Work) -> Outcome:
    deviations = work.block.deviations(work.rows["factors"])
    return Outcome((deviations.T @ (deviations @ work.shared.astype(deviations.dtype))).astype(np.float64))


def _place_rows(work: Work) -> Outcome:
    entries, projection, factors = work.block, work.shared, work.rows["factors"]
    deviations = entries.deviations(factors)
    points = _per_unit(deviations @ projection.basis.astype(deviations.dtype), entries.n_observed(), factors)
    if projection.centres is None:
        return Outcome([points[work.rng().random(len(points)) < projection.share]])
    return Outcome(rows={"labels": _nearest(points, projection.centres)})


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1).astype(np.int32)


def _kmeans(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++. scikit-learn's own adds in an order that depends on its threads."""
    centres, distances = [points[rng.integers(len(points))]], np.inf
    while len(centres) < n_clusters:
        distances = np.minimum(distances, ((points - centres[-1]) ** 2).sum(axis=1))
        if not np.sum(distances) > 0:
            break
        centres.append(points[rng.choice(len(points), p=distances / np.sum(distances))])
    means = np.array(centres)
    for _ in range(_KMEANS_ROUNDS):
        labels = _nearest(points, means)
        sizes = np.bincount(labels, minlength=len(means))[:, None]
        means = np.where(sizes > 0, sum_by_label(points, labels, len(means)) / np.maximum(sizes, 1), means)
    return means

"""New rows that are alike, in pools. One row seldom has values enough to show that it is of a new kind."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from dcc.engine.sample import ENOUGH_ITEMS
from dcc.matrix.batches import one_hot
from dcc.models.bayes.predict.fitted import Fitted
from dcc.models.start.kmeans import kmeans, nearest

POOL_SIZE = 20
_MOST_POOLS, _MOST_SUMS = 200, 2**23
# As a share of the usual distance between two fitted rows' clusters: pools further apart are of other kinds.
_APART = 0.7
_N_NEIGHBOURS = 10


class Offsets(NamedTuple):
    """Squared distances, per pool: to one side of its rows' nearest examples, between those, and from their mean."""

    aside: np.ndarray
    spacings: np.ndarray
    contrasts: np.ndarray


@dataclass(frozen=True)
class Pools:
    """`labels` has each row's pool, or -1. `make_up` has each pool's shares of the finest clusters.

    `are_apart` marks for each pool those of other kinds: in its own batch, if that has any.
    """

    labels: np.ndarray
    make_up: np.ndarray
    are_apart: np.ndarray

    @classmethod
    def of(cls, fitted: Fitted, means: np.ndarray, clusters: np.ndarray, batches: np.ndarray) -> "Pools":
        """From the rows' means in the finest column clusters, their finest clusters, and batches. -1 leaves one out."""
        points, labels = np.nan_to_num(fitted.points(means)), np.full(len(means), -1)
        n_pools = min(len(means) / POOL_SIZE, _MOST_POOLS, _MOST_SUMS / fitted.fit.columns.size)
        for rows in (own for batch, own in pd.Series(batches).groupby(batches).indices.items() if batch >= 0):
            labels[rows] = labels.max() + 1 + _by_kmeans(points[rows], max(int(n_pools * len(rows) / len(means)), 1))
        members = one_hot(labels + 1, labels.max() + 2)[:, 1:].T
        members = members.multiply(1 / members.sum(axis=1)[:, None])
        make_up = (members @ one_hot(clusters, len(fitted.finest.blocks[0]))).toarray()

        centres = fitted.points(fitted.fit.result.family.mean(fitted.finest.blocks[0]))
        shares = (sizes := fitted.fit.result.clustering.rows.sizes) / sizes.sum()
        usual = shares @ cdist(centres, centres, "sqeuclidean") @ shares
        are_apart = cdist(make_up @ centres, make_up @ centres, "sqeuclidean") > _APART**2 * usual + 1e-12
        in_batch = are_apart & np.equal.outer(*[(members @ batches).round()] * 2)
        return cls(labels, make_up, np.where(in_batch.any(axis=1, keepdims=True), in_batch, are_apart))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1)[1:]

    def members(self, rows: slice = slice(None)) -> Any:
        """(pools, rows)."""
        return one_hot(self.labels[rows] + 1, len(self.make_up) + 1)[:, 1:].T

    def of_other_kinds(self, figures: np.ndarray) -> np.ndarray:
        """For each pool, the median of those that are unlike it. That is what another batch or study does to all."""
        return np.array([np.median(figures[own]) if own.any() else 0 for own in self.are_apart])

    def offsets(self, examples: np.ndarray, points: np.ndarray) -> "Offsets":
        examples, rng = np.nan_to_num(examples), np.random.default_rng(0)
        search = NearestNeighbors(n_neighbors=min(_N_NEIGHBOURS, len(examples) - 1)).fit(examples)
        spacings, offsets = (search.kneighbors()[0] ** 2).mean(axis=1), np.zeros((3, len(self.make_up)))
        for pool in range(len(self.make_up)):
            own = np.nan_to_num(points[rng.permutation(np.flatnonzero(self.labels == pool))[: 2 * POOL_SIZE]])
            gaps = own - examples[neighbours := search.kneighbors(own, return_distance=False)].mean(axis=1)
            chance = gaps.var(axis=0).sum() / max(len(own) - 1, 1)
            from_middle = ((own.mean(axis=0) - examples.mean(axis=0)) ** 2).sum()
            offsets[:, pool] = (gaps.mean(axis=0) ** 2).sum() - chance, spacings[neighbours].mean() + 1e-12, from_middle
        return Offsets(*offsets)


def _by_kmeans(points: np.ndarray, n_pools: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    centres = kmeans(points[rng.permutation(len(points))[:ENOUGH_ITEMS]], n_pools, rng)
    parts = np.array_split(points, len(points) // ENOUGH_ITEMS + 1)
    return np.unique(np.concatenate([nearest(part, centres) for part in parts]), return_inverse=True)[1]

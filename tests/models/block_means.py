"""A model from outside the package: double k-means, which fits a mean to each block of a grid."""

from dataclasses import dataclass

import numpy as np

from dcc.engine.stages import Report
from dcc.engine.tasks import Outcome
from dcc.models.base import Model
from dcc.models.registry import register
from dcc.models.spec import MAX_ITER, Flag, ModelSpec
from dcc.models.start.spectral import spectral_labels
from dcc.results.partition import Assignment, Partition
from dcc.storage.records import record


@record("BlockMeans.State")
class State:
    iteration: int
    rows: np.ndarray
    columns: np.ndarray
    means: np.ndarray | None = None


def closest(points, centres):
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)


def update_rows(work):
    """On a worker: label one block's rows, and sum each cluster's rows."""
    n_clusters, profiles = work.shared
    values = np.nan_to_num(work.block.dense_rows(slice(None))).astype(float)
    labels = work.rows["labels"] if profiles is None else closest(values, profiles)
    indicators = np.eye(n_clusters)[labels]
    return Outcome((indicators.T @ values, indicators.sum(axis=0), (values**2).sum()), {"labels": labels})


@dataclass(frozen=True)
class DoubleKMeans:
    n_clusters: int
    max_iter: int

    def init(self, engine):
        return State(0, *spectral_labels(engine, (self.n_clusters, self.n_clusters)))

    def step(self, state, engine):
        profiles = None if state.means is None else state.means[:, state.columns]
        swept = engine.sweep(update_rows, (self.n_clusters, profiles), rows={"labels": state.rows})
        (sums, sizes, squares), columns = swept.statistics, state.columns
        if state.means is not None:
            weights = np.sqrt(np.maximum(sizes, 1))
            columns = closest(sums.T / weights, state.means.T * weights)
        indicators = np.eye(self.n_clusters)[columns]
        cells = np.outer(sizes, indicators.sum(axis=0))
        means = sums @ indicators / np.maximum(cells, 1)
        iteration, squared_error = state.iteration + 1, squares - (cells * means**2).sum()
        report = Report("updating", squared_error, fraction=iteration / self.max_iter)
        return State(iteration, swept.rows["labels"], columns, means), report

    def finish(self, state, engine):
        means = state.means[: state.rows.max() + 1, : state.columns.max() + 1]
        return Partition(Assignment(state.rows), Assignment(state.columns), {"mean": means})


class BlockMeans(Model):
    def __init__(self, *, n_clusters=3, max_iter=5, random_state=0):
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.random_state = random_state

    def _compute(self, run):
        return run.iterate("update", DoubleKMeans(self.n_clusters, self.max_iter)), run.history


register(ModelSpec("BlockMeans", __name__, (Flag("n_clusters", int, "clusters on each axis"), MAX_ITER)))

"""The passes over the unfolded matrix: a survey that also takes a sample, and the labelling of the rows."""

from dataclasses import dataclass, replace

import numpy as np

from dcc._numba.jit import kernel
from dcc.engine.sample import FOR_CUBES, sampled_from
from dcc.engine.session import Engine
from dcc.engine.statistics import Moments
from dcc.engine.tasks import Outcome, Work
from dcc.models.triclustering.totals import means_of
from dcc.storage.records import record


@record("Triclustering.Scaling")
class Scaling:
    """Per unfolded column. Values are centred before they are summed, so that a large mean costs no precision."""

    centres: np.ndarray
    factors: np.ndarray


@dataclass(frozen=True)
class Survey:
    """`columns` are the unfolded ones. Every row of `sample` has some data."""

    columns: Moments
    n_rows_with_data: int
    sample: np.ndarray


def sample_size(shape: tuple[int, int], n_row_clusters: int) -> int:
    return min(max(int(FOR_CUBES.n_items(shape[1], shape[1])), 4 * n_row_clusters), shape[0])


def survey(engine: Engine, n_row_clusters: int) -> Survey:
    """If most rows are empty, as on a map of mostly sea, a second pass takes a larger share of them."""
    n_wanted = sample_size(engine.matrix.shape, n_row_clusters)
    columns, n_with_data, parts = engine.sweep(_survey_block, n_wanted / engine.matrix.shape[0]).statistics
    if sum(map(len, parts)) < min(n_wanted / 2, n_with_data):
        parts = engine.sweep(_survey_block, n_wanted / n_with_data).statistics[2]
    return Survey(columns, n_with_data, np.concatenate(parts))


def _survey_block(work: Work) -> Outcome:
    sample = sampled_from(work.block, work.shared).values
    n_with_data = int(_has_data(work.block.values).sum())
    return Outcome((Moments.of(work.block, "columns"), n_with_data, [sample[_has_data(sample)]]))


def _has_data(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values).all(axis=1)


@dataclass(frozen=True)
class Misfit:
    """The row that would gain most by a cluster of its own: the `gain`, and its `means`. `total` sums all gains."""

    gain: float
    means: np.ndarray
    total: float

    def __add__(self, other: "Misfit") -> "Misfit":
        return replace(other if other.gain > self.gain else self, total=self.total + other.total)


def label_rows(work: Work) -> Outcome:
    """Each row goes to the nearest means. It gives the totals per row cluster and unfolded column, and the misfit."""
    (scaling, groups, means), values = work.shared, work.block.values
    totals = np.zeros((2, len(values), means.shape[1]))
    _add_by_group(values, scaling.centres, scaling.factors, groups, totals)
    labels = (totals[0] @ (means**2).T - 2 * totals[1] @ means.T).argmin(axis=1).astype(np.int32)
    own = np.where(totals[0] > 0, means_of(totals), means[labels])
    gains = np.sum(totals[0] * (own - means[labels]) ** 2, axis=1)
    misfit = Misfit(gains.max(), own[gains.argmax()], gains.sum())
    by_column = column_totals(values, scaling, labels, len(means))
    return Outcome((by_column, misfit), {"labels": np.where(totals[0].any(axis=1), labels, -1)})


def column_totals(values: np.ndarray, scaling: Scaling, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    totals = np.zeros((2, n_clusters, values.shape[1]))
    _add_by_cluster(values, scaling.centres, scaling.factors, labels.astype(np.int32), totals)
    return totals


@kernel
def _add_by_group(
    values: np.ndarray, centres: np.ndarray, factors: np.ndarray, groups: np.ndarray, totals: np.ndarray
) -> None:
    for i in range(len(values)):
        for j in range(values.shape[1]):
            value = (values[i, j] - centres[j]) * factors[j]
            totals[0, i, groups[j]] += value == value
            totals[1, i, groups[j]] += value if value == value else 0.0


@kernel
def _add_by_cluster(
    values: np.ndarray, centres: np.ndarray, factors: np.ndarray, labels: np.ndarray, totals: np.ndarray
) -> None:
    for i in range(len(values)):
        counts, sums = totals[0, labels[i]], totals[1, labels[i]]
        for j in range(values.shape[1]):
            value = (values[i, j] - centres[j]) * factors[j]
            counts[j] += value == value
            sums[j] += value if value == value else 0.0

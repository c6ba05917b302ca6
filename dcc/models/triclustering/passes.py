"""The passes over the unfolded matrix: a survey that also takes a sample, and the labelling of the rows."""

from dataclasses import dataclass

import numpy as np

from dcc._numba.jit import kernel
from dcc.engine.sample import FOR_CUBES, is_sampled
from dcc.engine.session import Engine
from dcc.engine.statistics import Moments
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import DenseBlock
from dcc.models.batches.effects import estimate_effects, residual_moments
from dcc.models.batches.survey import BatchSurvey
from dcc.models.triclustering.totals import means_of
from dcc.results.batch_effects import BatchEffects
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
    # With batches, the sample is without their effects, and these are the `residual_moments`.
    effects: BatchEffects | None = None
    residuals: np.ndarray | None = None


def sample_size(shape: tuple[int, int], n_row_clusters: int) -> int:
    return min(max(int(FOR_CUBES.n_items(shape[1], shape[1])), 4 * n_row_clusters), shape[0])


def survey(engine: Engine, n_row_clusters: int, batches: Batches | None) -> Survey:
    """If most rows are empty, as on a map of mostly sea, a second pass takes a larger share of them."""
    n_wanted, by_batch = (
        sample_size(engine.matrix.shape, n_row_clusters),
        BatchSurvey.of(batches, engine.matrix) if batches else None,
    )
    swept = engine.sweep(_survey_block, (n_wanted / engine.matrix.shape[0], by_batch))
    columns, n_with_data, parts, gathered = swept.statistics
    if sum(len(rows) for rows, _ in parts) < min(n_wanted / 2, n_with_data):
        parts = engine.sweep(_survey_block, (n_wanted / n_with_data, None)).statistics[2]
    rows, sample = (np.concatenate(own) for own in zip(*parts, strict=True))
    if by_batch is None:
        return Survey(columns, n_with_data, sample)
    effects = estimate_effects(by_batch, gathered, are_factors=False)[0]
    sample = effects.take(rows, "rows").removed_from(DenseBlock(0, sample)).values
    return Survey(columns, n_with_data, sample, effects, residual_moments(effects, gathered.moments.whole()))


def _survey_block(work: Work) -> Outcome:
    (share, by_batch), has_data = work.shared, _has_data(work.block.values)
    rows = np.flatnonzero(is_sampled(np.arange(work.start, work.stop), share) & has_data)
    sampled, gathered = [(work.start + rows, work.block.values[rows])], by_batch and by_batch.gather(work.block)
    return Outcome((Moments.of(work.block, "columns"), int(has_data.sum()), sampled, gathered))


def _has_data(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values).all(axis=1)


@record("Triclustering.Reach")
class Reach:
    """A row is far from a cluster if means of its own would gain over `most_gain`.

    Clusters after the first `n_usual` take only rows that are far from all of those, or they would drift into one.
    """

    n_usual: int
    most_gain: float


def label_rows(work: Work) -> Outcome:
    """Each row goes to the nearest means.

    The statistics are the totals per row cluster and unfolded column, and the means of a row that is far from all.
    """
    scaling, groups, means, reach, effects = work.shared
    values = (effects.removed_from(work.block) if effects else work.block).values
    totals = np.zeros((2, len(values), means.shape[1]))
    _add_by_group(values, scaling.centres, scaling.factors, groups, totals)
    gains = totals[0] @ (means**2).T - 2 * totals[1] @ means.T + np.sum(totals[1] * means_of(totals), axis=1)[:, None]
    gains[gains[:, : reach.n_usual].min(axis=1) <= reach.most_gain, reach.n_usual :] = np.inf
    labels, far = gains.argmin(axis=1).astype(np.int32), np.flatnonzero(gains.min(axis=1) > reach.most_gain)
    # One wild cell does not make a row far.
    squares = np.nan_to_num((values[far] - scaling.centres) * scaling.factors - means[labels[far]][:, groups]) ** 2
    far = far[squares.sum(axis=1) - squares.max(axis=1) > reach.most_gain][:1]
    seeds = list(np.where(totals[0, far] > 0, means_of(totals[:, far]), means[labels[far]]))
    by_column = column_totals(values, scaling, labels, len(means))
    return Outcome((by_column, seeds), {"labels": np.where(totals[0].any(axis=1), labels, -1)})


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

"""Intervals for blocks' means that allow for doubt about the labels.

Items are labelled by their values, and some wrongly. So a block's cells have a more extreme and a steadier mean than
their true values have. The samples, whose labels are drawn, show by how much.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from dcc._utils.validation import present
from dcc.matrix.names import AXES
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.posterior.clustering import Clustering, pooled
from dcc.models.bayes.posterior.hierarchy import basis_of
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.bayes.schedule import MOST_SAMPLES
from dcc.models.labels import overlaps, sum_blocks
from dcc.results.partition import Assignment


def with_mean_shifts(finest: Clustering, posterior: Posterior, family: Family) -> Clustering:
    """In each sample, a block's true mean is that of the sample's blocks in which its cells lie."""
    means, samples = family.mean(present(finest.point).blocks[0]), []
    for sample in range(0, len(posterior.blocks), -(-len(posterior.blocks) // MOST_SAMPLES)):
        rows, columns = (_shares(finest.along(axis), getattr(posterior, axis).members[:, sample]) for axis in AXES)
        drawn = family.mean(posterior.blocks[sample, : rows.shape[1], : columns.shape[1]])
        samples.append(rows @ drawn @ columns.T - means)
    shifts, level = np.array(samples), present(finest.level)
    if level.refined:
        rows, columns = (_shares(level.refined.along(axis), finest.along(axis).labels[:]) for axis in AXES)
        carried = rows @ (means + shifts) @ columns.T - family.mean(present(level.refined.point).blocks[0])
        level = replace(level, refined=replace(level.refined, mean_shifts=carried))
    return replace(finest, mean_shifts=shifts, level=level)


def unknown_shifts(shape: tuple[int, ...]) -> np.ndarray:
    """For a point estimate of a mixture. Most of the doubt is in the memberships, so it can give no interval."""
    return np.full((1, *shape), np.nan)


def credible_intervals(
    clustering: Clustering, family: Family, blocks: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of the reported `blocks`. Each spans the interval that takes the labels as given, and that which does not."""
    means, (lower, upper) = family.mean(blocks), family.interval(blocks, level)
    if basis_of(clustering).mean_shifts is None:
        return lower, upper
    shifts = _reported_shifts(clustering)
    centres, margins = means + shifts.mean(axis=0), stats.norm.interval(level)[1] * shifts.std(axis=0)
    least, most = family.mean_range
    return (
        np.clip(centres - np.hypot(means - lower, margins), least, lower),
        np.clip(centres + np.hypot(upper - means, margins), upper, most),
    )


def _reported_shifts(clustering: Clustering) -> np.ndarray:
    """A reported block's is the mean of its parts', by area."""
    basis, level = basis_of(clustering), clustering.level
    if level is None:
        return present(basis.mean_shifts)
    areas = np.outer(basis.rows.sizes, basis.columns.sizes)
    parts = np.dstack([areas, *(basis.mean_shifts * areas)])
    sums = np.moveaxis(pooled(sum_blocks(parts, level.groups["rows"], level.groups["columns"]), level.regions), -1, 0)
    return sums[1:] / np.maximum(sums[0], 1)


def _shares(axis: Assignment, other_labels: np.ndarray) -> np.ndarray:
    """Of each cluster, in each of the others."""
    counts = overlaps(axis.labels[:], other_labels, (axis.n_clusters, int(other_labels.max()) + 1))
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

"""Intervals for blocks' means that allow for doubt about the labels.

Items are labelled by their values, so a block's members have a more extreme and a steadier mean than the block has.
The samples, whose labels are drawn, show by how much.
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
from dcc.models.labels import overlaps, sum_blocks
from dcc.results.partition import Assignment

_MOST_SAMPLES = 100


def with_mean_shifts(finest: Clustering, posterior: Posterior, family: Family) -> Clustering:
    """In each sample, a cluster is represented by the one that has most of its members."""
    means, samples = family.mean(present(finest.point).blocks[0]), []
    for sample in range(0, len(posterior.blocks), -(-len(posterior.blocks) // _MOST_SAMPLES)):
        rows, columns = (
            _overlaps(finest.along(axis), getattr(posterior, axis).members[:, sample]).argmax(axis=1) for axis in AXES
        )
        samples.append(family.mean(posterior.blocks[sample][np.ix_(rows, columns)]) - means)
    shifts, level = np.array(samples), present(finest.level)
    if level.refined:
        rows, columns = (_overlaps(level.refined.along(axis), finest.along(axis).labels[:]) for axis in AXES)
        carried = rows @ shifts @ columns.T / np.outer(rows.sum(axis=1), columns.sum(axis=1))
        level = replace(level, refined=replace(level.refined, mean_shifts=carried))
    return replace(finest, mean_shifts=shifts, level=level)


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
    return sums[1:] / sums[0]


def _overlaps(axis: Assignment, other_labels: np.ndarray) -> np.ndarray:
    return overlaps(axis.labels[:], other_labels, (axis.n_clusters, int(other_labels.max()) + 1))

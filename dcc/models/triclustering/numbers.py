"""How many clusters each axis has, where the user does not say.

A fine grid is merged for as long as the integrated classification likelihood gains. That finds true blocks. In a
smooth field every cut is significant, so there an axis keeps the clusters that explain a useful share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from dcc.models.triclustering.search import Labels, Search, Shape, ward_groups
from dcc.models.triclustering.totals import block_totals, by_item, merge_costs, merged, ward_merges

MOST_INFERRED = 32
# Clusters are distinct if the last gains this many times what one more would. Halving an even spread gives 8.
_CLEAR_GAP = 10
_USEFUL_SHARE = 0.02
_FINE_ROUNDS = 2
# In noise variances. Without a bound, one wild cell would get a cluster on every axis.
_MOST_PER_CELL = 25


@dataclass(frozen=True)
class Numbers:
    """`labels` are a start with `shape` clusters. `smooth_axes` have finer structure that was left out."""

    shape: Shape
    labels: Labels
    smooth_axes: tuple[int, ...]


def infer_numbers(search: Search, wanted: Sequence[int | None], rng: np.random.Generator) -> Numbers:
    fine = _fine_shape(search.totals.shape[1:], wanted)
    labels = search.settled(search.start(fine, rng), fine, n_rounds=_FINE_ROUNDS)
    blocks = block_totals(search.totals, labels, fine)
    n_free = max(blocks[0].sum() - np.count_nonzero(blocks[0]), 1)
    variance = search.squared_error(labels, fine) / n_free + search.rounding
    free_axes = [axis for axis, number in enumerate(wanted) if number is None]
    groups = _supported_groups(blocks, labels, free_axes, variance)
    shape, smooth_axes = [int(own.max()) + 1 for own in groups], []
    # Each axis is judged at the level that those before it have kept.
    for axis in free_axes:
        others = [other for other in range(3) if other != axis]
        clusters = by_item(block_totals(blocks, groups, shape, others), axis)
        n_useful = _useful_number([cost for *_, cost in ward_merges(clusters)][::-1], shape[axis])
        if n_useful < shape[axis]:
            shape[axis], groups[axis] = n_useful, ward_groups(clusters, n_useful)
            smooth_axes.append(axis)
    start = tuple(own[fine_labels] for own, fine_labels in zip(groups, labels, strict=True))
    return Numbers(tuple(shape), start, tuple(smooth_axes))


def _fine_shape(sizes: Shape, wanted: Sequence[int | None]) -> Shape:
    """The longest axis has two items to a cluster, so that some error is left by which to judge the noise."""
    most = [max(size // 2, 1) if axis == np.argmax(sizes) else size for axis, size in enumerate(sizes)]
    return tuple(number or min(size, MOST_INFERRED) for number, size in zip(wanted, most, strict=True))


def _supported_groups(blocks: np.ndarray, labels: Labels, axes: Sequence[int], variance: float) -> list[np.ndarray]:
    """Per axis, each fine cluster's group. The merge that is cheapest beside what it saves goes first."""
    groups, cost_of_mean = [np.arange(size) for size in blocks.shape[1:]], np.log(blocks[0].sum() + 1)
    while True:
        best = 1.0, -1, 0
        for axis in axes:
            clusters = by_item(blocks, axis)
            sizes = np.bincount(groups[axis][labels[axis]], minlength=clusters.shape[1])
            joint, own = np.add.outer(sizes, sizes), xlogy(sizes, sizes)
            savings = clusters.shape[2] * cost_of_mean + 2 * (xlogy(joint, joint) - np.add.outer(own, own))
            ratios = merge_costs(clusters, _MOST_PER_CELL * variance) / (variance * savings)
            best = min(best, (ratios.min(), axis, int(ratios.argmin())))
        if (axis := best[1]) < 0:
            return groups
        renumbered = np.arange(size := blocks.shape[axis + 1])
        kept, gone = divmod(best[2], size)
        renumbered[gone] = kept
        renumbered = np.unique(renumbered, return_inverse=True)[1]
        blocks, groups[axis] = merged(blocks, axis, renumbered, size - 1), renumbered[groups[axis]]


def _useful_number(gains: list[float], n_supported: int) -> int:
    """`gains` are those of the second cluster, the third, and so on."""
    kept, further = np.array(gains[: n_supported - 1]), gains[n_supported - 1 :]
    if n_supported == 1 or (further and kept[-1] > _CLEAR_GAP * further[0]):
        return n_supported
    return 1 + int(np.count_nonzero(kept >= _USEFUL_SHARE * kept.sum()))

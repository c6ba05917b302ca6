"""A fit's one clustering: labels in a canonical order, with their probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcc.matrix.blocks import tiles
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.bayes.trees.layout import Layout
from dcc.models.labels import looked_up
from dcc.results.partition import Assignment, cluster_sizes
from dcc.storage import spill
from dcc.storage.records import Sliceable, record, stored

# Something for each of "rows" and "columns".
PerAxis = dict[str, np.ndarray]
# Between two parts of a mixture that are closer than this ratio, give or take so many of the samples' standard
# deviations, chance decides.
_CLEARLY_LARGER, _DEVIATIONS = 1.5, 3


@record("Clustering")
class Clustering:
    """`point` is this clustering as a posterior of one sample, or None where the data was never seen.

    `regions` numbers the grid's blocks so that those of one co-cluster share a number. Clusters are numbered
    from the largest down. `layout` is the tree of a Mondrian partition. With a `hierarchy` and a `level`, this is
    the finest level of several. `mean_shifts` has how far each block's mean in each sample is from that here.
    """

    rows: Assignment
    columns: Assignment
    point: Posterior | None
    regions: np.ndarray
    layout: Layout | None = stored(name="details", default=None)
    hierarchy: "Hierarchy | None" = None
    level: "Level | None" = None
    mean_shifts: np.ndarray | None = None

    def along(self, axis: str) -> Assignment:
        return self.rows if axis == "rows" else self.columns


@dataclass(frozen=True)
class Chain:
    """What one chain leaves. Of several, the clustering of the one with the highest `merit` is reported."""

    posterior: Posterior
    clustering: Clustering
    merit: float


def canonical_order(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Clusters by size, and equal ones by their first member."""
    # The last place takes the label -1.
    firsts = np.full(n_clusters + 1, len(labels))
    for piece in spill.pieces(len(labels)):
        np.minimum.at(firsts, labels[piece], np.arange(piece.start, piece.stop))
    return np.lexsort((firsts[:-1], -cluster_sizes(labels, n_clusters)))


def assign(probabilities: np.ndarray, has_data: np.ndarray, drop_empty: bool) -> tuple[Assignment, np.ndarray]:
    """Each item in its likeliest cluster; also the old number of each cluster."""

    def likeliest(own: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        return np.where(is_known, own.argmax(axis=1), -1).astype(np.int32)

    labels = spill.by_pieces(likeliest, probabilities, has_data)
    return numbered(labels, probabilities, drop_empty)


def assign_again(samples: np.ndarray, has_data: np.ndarray, earlier: np.ndarray) -> tuple[Assignment, np.ndarray]:
    """As `assign`, for (items, samples, clusters) mixtures after a warm start.

    Numbers stay, and an item moves only to a part that is clearly larger than that of its `earlier` cluster.
    """
    means, labels = spill.empty((len(samples), samples.shape[2]), samples.dtype), np.empty(len(samples), np.int32)
    for items in tiles(len(samples), samples[0].size):
        means[items], places = (own := samples[items]).mean(axis=1), np.arange(len(own))
        best = means[items].argmax(axis=1)
        gaps = own[places, :, best] - _CLEARLY_LARGER * own[places, :, earlier[items]]
        labels[items] = np.where(
            (earlier[items] < 0) | (gaps.mean(axis=1) > _DEVIATIONS * gaps.std(axis=1)), best, earlier[items]
        )
    return Assignment(np.where(has_data, labels, -1), means), np.arange(samples.shape[2])


def numbered(labels: np.ndarray, probabilities: np.ndarray, drop_empty: bool) -> tuple[Assignment, np.ndarray]:
    """With the clusters in canonical order; also the old number of each."""
    order = canonical_order(labels, probabilities.shape[1])
    if drop_empty:
        order = order[: np.count_nonzero(cluster_sizes(labels))]
    renumbered = np.full(probabilities.shape[1] + 1, -1, np.int32)
    renumbered[order] = np.arange(len(order))
    kept = spill.empty((len(labels), len(order)), probabilities.dtype)
    for items in tiles(*kept.shape):
        tile = np.maximum(probabilities[items][:, order], np.float32(1e-30))
        kept[items] = tile / tile.sum(axis=1, keepdims=True)
    return Assignment(looked_up(renumbered, labels), kept), order


def grid_regions(shape: Sequence[int]) -> np.ndarray:
    """Every block on its own."""
    return np.arange(shape[0] * shape[1]).reshape(shape)


def pooled(blocks: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Each block's statistics replaced by those of its whole region."""
    return region_sums(blocks, regions)[regions]


def region_sums(blocks: np.ndarray, regions: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(regions.ravel(), part.ravel()) for part in np.moveaxis(blocks, -1, 0)])


@record("Level")
class Level:
    """The level that is reported. Its clusters are `groups` of the finest ones, or of those of `refined`.

    `refined` is the clustering after its `refined_axes` were iterated at the numbers that the user gave. On any
    other axis it has the finest clusters. `regions` and `layout` are as in a `Clustering`.
    """

    groups: PerAxis
    ranks: PerAxis
    regions: np.ndarray
    layout: Layout | None = None
    refined: Clustering | None = None
    refined_axes: tuple[str, ...] = ()
    smooth_axes: tuple[str, ...] = ()
    blurred_axes: tuple[str, ...] = ()

    @classmethod
    def of_grid(cls, groups: PerAxis, ranks: PerAxis, refined: Clustering, refined_axes: tuple[str, ...]) -> "Level":
        regions = grid_regions((len(ranks["rows"]), len(ranks["columns"])))
        return cls(groups, ranks, regions, None, refined, refined_axes)


@record("Examples")
class Examples:
    """A sample of one axis: its `positions`, and each one's `Family.item_means` in the finest clusters across."""

    positions: np.ndarray
    means: Sliceable = stored(lazy=True)


@record("Hierarchy")
class Hierarchy:
    """`blocks` has the finest grid's statistics, not pooled by region. It is None if the data was never seen.

    `weight` is how much this matrix counted in the hierarchy of the rows, if it is one of several views.
    """

    linkages: PerAxis
    blocks: np.ndarray | None
    weight: float = 1.0
    examples: dict[str, Examples] | None = None

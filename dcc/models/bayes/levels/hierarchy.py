"""A fit's hierarchies, and its clustering at any level of them. Nothing here needs the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc.models.bayes.clustering import Clustering, canonical_order, grid_regions, pooled
from dcc.models.bayes.levels.linkage import group_linkage, group_ranks, ward_linkage
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.mondrian.nesting import nested_regions
from dcc.models.labels import sum_blocks, sum_by_groups
from dcc.results.partition import AXES, Assignment, Partition
from dcc.storage.records import record

# Something for each of "rows" and "columns".
PerAxis = dict[str, np.ndarray]


@record("Level")
class Level:
    """The level that is reported. Its clusters are `groups` of the finest ones, or of those of `refined`.

    `refined` is the clustering after its `refined_axes` were iterated at the numbers that the user gave. On any
    other axis it has the finest clusters. `regions` and `layout` are as in a `Clustering`.
    """

    groups: PerAxis
    ranks: PerAxis
    regions: np.ndarray
    layout: Any = None
    refined: Clustering | None = None
    refined_axes: tuple[str, ...] = ()
    smooth_axes: tuple[str, ...] = ()

    @classmethod
    def of_grid(cls, groups: PerAxis, ranks: PerAxis, refined: Clustering, refined_axes: tuple[str, ...]) -> "Level":
        regions = grid_regions((len(ranks["rows"]), len(ranks["columns"])))
        return cls(groups, ranks, regions, None, refined, refined_axes)


@record("Hierarchy")
class Hierarchy:
    """`blocks` has the finest grid's statistics, not pooled by region. It is None if the data was never seen."""

    linkages: PerAxis
    blocks: np.ndarray | None

    @classmethod
    def of_blocks(cls, finest: Clustering, family: Family) -> "Hierarchy":
        """For a fit of format 1. The blocks of a region share its statistics in proportion to their areas."""
        areas = np.outer(finest.rows.sizes, finest.columns.sizes)[:, :, None].astype(np.float64)
        blocks = finest.point.blocks[0] * areas / pooled(areas, finest.regions)
        linkages = {
            axis: ward_linkage(family.describe(sums)[0], finest.along(axis).sizes)
            for axis, sums in zip(AXES, (blocks, blocks.swapaxes(0, 1)), strict=True)
        }
        return cls(linkages, blocks)


def at_level(finest: Clustering, family: Family | None, groups: PerAxis) -> Clustering:
    """`finest`, reporting `groups` of its clusters."""
    groups = {axis: _largest_first(groups[axis], finest.along(axis)) for axis in AXES}
    ranks = {axis: group_ranks(finest.hierarchy.linkages[axis], groups[axis]) for axis in AXES}
    shape = len(ranks["rows"]), len(ranks["columns"])
    regions, layout = grid_regions(shape), None
    if shape == finest.regions.shape:
        regions, layout = finest.regions, finest.layout
    elif finest.layout and family and finest.hierarchy.blocks is not None:
        regions, layout = nested_regions(family, sum_blocks(finest.hierarchy.blocks, groups["rows"], groups["columns"]))
    return replace(finest, level=Level(groups, layout.ranks if layout else ranks, regions, layout))


def at_finest_level(finest: Clustering) -> Clustering:
    return at_level(finest, None, {axis: np.arange(finest.along(axis).n_clusters) for axis in AXES})


def basis_of(clustering: Clustering) -> Clustering:
    """That whose clusters are grouped for the report."""
    return (clustering.level and clustering.level.refined) or clustering


def reported(clustering: Clustering) -> tuple[Partition, np.ndarray | None]:
    """The partition at the fit's level, and the statistics of its blocks' regions."""
    level, basis = clustering.level, basis_of(clustering)
    if level is None:
        ranks = clustering.layout and clustering.layout.ranks
        blocks = None if clustering.point is None else clustering.point.blocks[0]
        return Partition(clustering.rows, clustering.columns, None, clustering.regions, ranks), blocks
    rows, columns = (_grouped(basis.along(axis), level.groups[axis]) for axis in AXES)
    blocks = basis.point.blocks[0] if level.refined else clustering.hierarchy.blocks
    if blocks is not None:
        blocks = pooled(sum_blocks(blocks, level.groups["rows"], level.groups["columns"]), level.regions)
    # Refined clusters and nested blocks are not ordered by the hierarchy.
    axes = [axis for axis in AXES if axis not in level.refined_axes and not level.layout]
    trees = {axis: group_linkage(clustering.hierarchy.linkages[axis], level.groups[axis]) for axis in axes}
    return Partition(rows, columns, None, level.regions, level.ranks, is_listed_by_rank=True, trees=trees), blocks


def _largest_first(groups: np.ndarray, finest: Assignment) -> np.ndarray:
    order = canonical_order(np.append(groups, -1)[finest.labels[:]], groups.max() + 1)
    return np.argsort(order).astype(np.int32)[groups]


def _grouped(finest: Assignment, groups: np.ndarray) -> Assignment:
    if np.array_equal(groups, np.arange(len(groups))):
        return finest
    return Assignment(_GroupLabels(finest.labels, groups), _GroupProbabilities(finest.probabilities, groups))


@dataclass(frozen=True)
class _GroupLabels:
    """Worked out when it is sliced, since the finest level of a large fit stays in its store."""

    labels: Any
    groups: np.ndarray

    def __getitem__(self, items: Any) -> np.ndarray:
        return np.append(self.groups, np.int32(-1))[self.labels[items]]


@dataclass(frozen=True)
class _GroupProbabilities:
    probabilities: Any
    groups: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.probabilities.shape[0], int(self.groups.max()) + 1

    def __getitem__(self, items: Any) -> np.ndarray:
        return np.minimum(sum_by_groups(self.probabilities[items], self.groups, axis=1), 1)

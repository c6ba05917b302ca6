"""A fit's hierarchies, and its clustering at any level of them. Nothing here needs the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._utils.validation import present
from dcc.matrix.names import AXES
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.posterior.clustering import (
    Clustering,
    Hierarchy,
    Level,
    PerAxis,
    canonical_order,
    grid_regions,
    pooled,
)
from dcc.models.bayes.trees.nesting import nested_regions
from dcc.models.hierarchy.linkage import group_linkage, group_ranks, linkage_by_distance
from dcc.models.labels import looked_up, sum_blocks, sum_by_groups
from dcc.results.partition import Assignment, Partition
from dcc.storage.records import Sliceable


def at_level(finest: Clustering, family: Family | None, groups: PerAxis) -> Clustering:
    """`finest`, reporting `groups` of its clusters."""
    groups, hierarchy = (
        {axis: _largest_first(groups[axis], finest.along(axis)) for axis in AXES},
        present(finest.hierarchy),
    )
    ranks = {axis: group_ranks(hierarchy.linkages[axis], groups[axis]) for axis in AXES}
    shape = len(ranks["rows"]), len(ranks["columns"])
    regions, layout = grid_regions(shape), None
    if shape == finest.regions.shape:
        regions, layout = finest.regions, finest.layout
    elif finest.layout and family and hierarchy.blocks is not None:
        regions, layout = nested_regions(family, sum_blocks(hierarchy.blocks, groups["rows"], groups["columns"]))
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
        ranks = clustering.layout.ranks if clustering.layout else None
        blocks = None if clustering.point is None else clustering.point.blocks[0]
        return Partition(clustering.rows, clustering.columns, None, clustering.regions, ranks), blocks
    rows, columns = (_grouped(basis.along(axis), level.groups[axis]) for axis in AXES)
    blocks = present(basis.point).blocks[0] if level.refined else present(clustering.hierarchy).blocks
    if blocks is not None:
        blocks = pooled(sum_blocks(blocks, level.groups["rows"], level.groups["columns"]), level.regions)
    # Refined clusters and nested blocks are not ordered by the hierarchy.
    axes = [axis for axis in AXES if axis not in level.refined_axes and not level.layout]
    trees = {axis: group_linkage(present(clustering.hierarchy).linkages[axis], level.groups[axis]) for axis in axes}
    subclusters = {
        axis: (clustering.along(axis).labels, group_ranks(linkage, np.arange(len(linkage) + 1)))
        for axis, linkage in present(clustering.hierarchy).linkages.items()
    }
    return Partition(rows, columns, None, level.regions, level.ranks, True, trees, subclusters), blocks


def _largest_first(groups: np.ndarray, finest: Assignment) -> np.ndarray:
    order = canonical_order(looked_up(np.append(groups, -1).astype(np.int32), finest.labels[:]), groups.max() + 1)
    return np.argsort(order).astype(np.int32)[groups]


def _grouped(finest: Assignment, groups: np.ndarray) -> Assignment:
    if np.array_equal(groups, np.arange(len(groups))):
        return finest
    return Assignment(_Grouped(finest.labels, groups), _Grouped(present(finest.probabilities), groups))


@dataclass(frozen=True)
class _Grouped:
    """Labels or probabilities. They are worked out when sliced, since the finest of a large fit stay in its store."""

    finest: Sliceable
    groups: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.finest), int(self.groups.max()) + 1)[: len(self.finest.shape)]

    def __len__(self) -> int:
        return len(self.finest)

    def __getitem__(self, items: Any) -> np.ndarray:
        if len(self.finest.shape) == 1:
            return np.append(self.groups, np.int32(-1))[self.finest[items]]
        return np.minimum(sum_by_groups(self.finest[items], self.groups, axis=1), 1)


def hierarchy_of_blocks(finest: Clustering, family: Family) -> Hierarchy:
    """For a fit without one. The blocks of a region share its statistics in proportion to their areas."""
    areas = np.outer(finest.rows.sizes, finest.columns.sizes)[:, :, None].astype(np.float64)
    blocks = present(finest.point).blocks[0] * areas / pooled(areas, finest.regions)
    linkages = {
        axis: linkage_by_distance(family.describe(sums)[0], finest.along(axis).sizes)
        for axis, sums in zip(AXES, (blocks, blocks.swapaxes(0, 1)), strict=True)
    }
    return Hierarchy(linkages, blocks)

"""The end of a fit: hierarchies over the finest clusters, and the level to report."""

from dataclasses import replace

import numpy as np

from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Clustering
from dcc.models.bayes.items import Data
from dcc.models.bayes.levels.descriptions import describe_clusters
from dcc.models.bayes.levels.hierarchy import Hierarchy, Level, at_level
from dcc.models.bayes.levels.linkage import cut_linkage
from dcc.models.bayes.levels.refinement import refined
from dcc.models.bayes.levels.support import supported_level
from dcc.results.partition import AXES


def with_level(engine: Engine, data: Data, finest: Clustering, wanted: dict[str, int]) -> Clustering:
    """`wanted` has the number of clusters on any axis for which the user gave one."""
    described = describe_clusters(engine, data, finest.rows, finest.columns)
    supports = {axis: supported_level(described.points[axis], described.scatters[axis]) for axis in AXES}
    hierarchy = Hierarchy({axis: support.linkage for axis, support in supports.items()}, described.blocks)
    groups = {axis: support.groups for axis, support in supports.items()}
    for axis, number in wanted.items():
        groups[axis] = cut_linkage(hierarchy.linkages[axis], min(number, len(groups[axis])))
    clustering = at_level(replace(finest, hierarchy=hierarchy), data.summary.family, groups)
    if wanted:
        clustering = _at_wanted_numbers(engine, data, clustering, wanted)
    smooth_axes = tuple(axis for axis in AXES if supports[axis].is_smooth and axis not in wanted)
    return replace(clustering, level=replace(clustering.level, smooth_axes=smooth_axes))


def _at_wanted_numbers(engine: Engine, data: Data, clustering: Clustering, wanted: dict[str, int]) -> Clustering:
    level = clustering.level
    starts = {axis: np.append(level.groups[axis], 0)[clustering.along(axis).labels] for axis in wanted}
    basis, groups, ranks = refined(engine, data, clustering, starts, wanted), dict(level.groups), dict(level.ranks)
    for axis, number in wanted.items():
        # A refined cluster stands where its members stood before.
        labels = basis.along(axis).labels
        places = (
            np.bincount(labels[labels >= 0], level.ranks[axis][starts[axis]][labels >= 0]) / basis.along(axis).sizes
        )
        groups[axis], ranks[axis] = np.arange(number, dtype=np.int32), np.argsort(np.argsort(places, kind="stable"))
    return replace(clustering, level=Level.of_grid(groups, ranks, basis, tuple(wanted)))

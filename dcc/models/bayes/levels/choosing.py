"""The end of a fit: hierarchies over the finest clusters, and the level to report."""

from dataclasses import replace
from functools import partial

import numpy as np

from dcc._utils.validation import present
from dcc.engine.stages import Run
from dcc.matrix.names import AXES
from dcc.models.batches.links import link_weights
from dcc.models.bayes.data.items import Data
from dcc.models.bayes.levels.descriptions import describe_clusters
from dcc.models.bayes.levels.refinement import refined
from dcc.models.bayes.posterior.clustering import Clustering, Hierarchy, Level
from dcc.models.bayes.posterior.hierarchy import at_level
from dcc.models.hierarchy.linkage import cut_linkage
from dcc.models.hierarchy.support import supported_level

_NO_SCATTER = 1e-3


def with_level(run: Run, data: Data, finest: Clustering) -> Clustering:
    describe = partial(describe_clusters, data=data, rows=finest.rows, columns=finest.columns)
    described, wanted = run.once("report", describe, until=0 if data.wanted else 1), data.wanted
    # Copies of an item say no more than it does, unless the whole matrix is made of constant blocks.
    is_noiseless = max(scatter.excess for scatter in described.scatters.values()) < _NO_SCATTER
    points = {axis: own if is_noiseless else own.without_copies() for axis, own in described.points.items()}
    weights = {}
    if (effects := data.summary.effects) and not effects.is_neutral:
        batched = finest.along(effects.axis)
        weights[effects.axis] = link_weights(batched.labels[:], batched.n_clusters, effects.batches)
    supports = {axis: supported_level(points[axis], described.scatters[axis], weights.get(axis, 1)) for axis in AXES}
    hierarchy = Hierarchy({axis: support.linkage for axis, support in supports.items()}, described.blocks)
    groups = {axis: support.groups for axis, support in supports.items()}
    for axis, number in wanted.items():
        groups[axis] = cut_linkage(hierarchy.linkages[axis], min(number, len(groups[axis])))
    clustering = at_level(replace(finest, hierarchy=hierarchy), data.summary.family, groups)
    if wanted:
        clustering = _at_wanted_numbers(run, data, clustering)
    chosen = {axis: support for axis, support in supports.items() if axis not in wanted}
    level = replace(
        present(clustering.level),
        smooth_axes=tuple(axis for axis, support in chosen.items() if support.is_smooth),
        blurred_axes=tuple(axis for axis, support in chosen.items() if support.is_blurred),
    )
    return replace(clustering, level=level)


def _at_wanted_numbers(run: Run, data: Data, clustering: Clustering) -> Clustering:
    level, wanted = present(clustering.level), data.wanted
    starts = {axis: np.append(level.groups[axis], 0)[clustering.along(axis).labels[:]] for axis in wanted}
    basis, groups, ranks = refined(run, data, clustering, starts), dict(level.groups), dict(level.ranks)
    for axis, number in wanted.items():
        # A refined cluster stands where its members stood before.
        labels = basis.along(axis).labels[:]
        places = (
            np.bincount(labels[labels >= 0], level.ranks[axis][starts[axis]][labels >= 0]) / basis.along(axis).sizes
        )
        groups[axis], ranks[axis] = np.arange(number, dtype=np.int32), np.argsort(np.argsort(places, kind="stable"))
    return replace(clustering, level=Level.of_grid(groups, ranks, basis, tuple(wanted)))

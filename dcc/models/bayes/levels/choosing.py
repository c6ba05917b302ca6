"""The end of a fit: hierarchies over the finest clusters, and the level to report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dcc._utils.validation import present
from dcc.engine.stages import Run
from dcc.matrix.views import own_rows
from dcc.models.batches.links import link_weights
from dcc.models.bayes.data.items import Data
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.levels.descriptions import Described, describe_clusters
from dcc.models.bayes.levels.refinement import refined
from dcc.models.bayes.posterior.clustering import Clustering, Hierarchy, Level, PerAxis
from dcc.models.bayes.posterior.hierarchy import at_level
from dcc.models.hierarchy.linkage import cut_linkage
from dcc.models.hierarchy.support import Support, supported_level
from dcc.results.partition import Assignment

_NO_SCATTER = 1e-3


def with_level(run: Run, data: Data, finest: Clustering) -> Clustering:
    return with_levels(run, Views((data,)), [finest])[0]


def with_levels(run: Run, views: Views, finest: Sequence[Clustering]) -> list[Clustering]:
    """For each view. They share the hierarchy of the rows, and its level."""
    wanted = views.first.wanted
    described = run.once("report", partial(describe_clusters, views=views, finest=finest), until=0 if wanted else 1)
    # Copies of an item say no more than it does, unless the whole matrix is made of constant blocks.
    is_noiseless = max(own.scatter.excess for own in (described.rows, *described.columns)) < _NO_SCATTER

    def support_of(axis: str, own: Described, assignment: Assignment, each: Sequence[Data]) -> Support:
        points = own.points if is_noiseless else own.points.without_copies()
        return supported_level(points, own.scatter, _link_weights(axis, assignment, each))

    rows, clusterings, supports = support_of("rows", described.rows, finest[0].rows, views.each), [], []
    for number, (data, own) in enumerate(zip(views, finest, strict=True)):
        supports.append(
            {"rows": rows, "columns": support_of("columns", described.columns[number], own.columns, [data])}
        )
        linkages = {axis: support.linkage for axis, support in supports[-1].items()}
        groups = {axis: support.groups for axis, support in supports[-1].items()}
        for axis, count in data.wanted.items():
            groups[axis] = cut_linkage(linkages[axis], min(count, len(groups[axis])))
        hierarchy = Hierarchy(linkages, described.blocks[number], float(described.weights[number]))
        clusterings.append(at_level(replace(own, hierarchy=hierarchy), data.summary.family, groups))
    if wanted:
        clusterings = _at_wanted_numbers(run, views, clusterings)
    return [_with_doubts(*parts, wanted) for parts in zip(clusterings, supports, strict=True)]


def _link_weights(axis: str, assignment: Assignment, views: Sequence[Data]) -> np.ndarray | float:
    weights: np.ndarray | float = 1
    for data in views:
        if (effects := data.summary.effects) and effects.axis == axis and not effects.is_neutral:
            labels = own_rows(assignment.labels[:], data.positions if axis == "rows" else None)
            weights = np.minimum(weights, link_weights(labels, assignment.n_clusters, effects.batches))
    return weights


def _with_doubts(clustering: Clustering, supports: dict[str, Support], wanted: dict[str, int]) -> Clustering:
    chosen = {axis: support for axis, support in supports.items() if axis not in wanted}
    level = replace(
        present(clustering.level),
        smooth_axes=tuple(axis for axis, support in chosen.items() if support.is_smooth),
        blurred_axes=tuple(axis for axis, support in chosen.items() if support.is_blurred),
    )
    return replace(clustering, level=level)


def _at_wanted_numbers(run: Run, views: Views, clusterings: list[Clustering]) -> list[Clustering]:
    starts = [
        {axis: np.append(present(own.level).groups[axis], 0)[own.along(axis).labels[:]] for axis in views.first.wanted}
        for own in clusterings
    ]
    return list(map(_reporting_refined, clusterings, refined(run, views, clusterings, starts), starts))


def _reporting_refined(clustering: Clustering, basis: Clustering, starts: PerAxis) -> Clustering:
    level = present(clustering.level)
    groups, ranks = dict(level.groups), dict(level.ranks)
    for axis, start in starts.items():
        # A refined cluster stands where its members stood before.
        labels, sizes = basis.along(axis).labels[:], basis.along(axis).sizes
        places = np.bincount(labels[labels >= 0], level.ranks[axis][start][labels >= 0]) / sizes
        groups[axis], ranks[axis] = np.arange(len(sizes), dtype=np.int32), np.argsort(np.argsort(places, kind="stable"))
    return replace(clustering, level=Level.of_grid(groups, ranks, basis, tuple(starts)))

"""The end of a fit: hierarchies over the finest clusters, and the level to report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dcc._utils.validation import present
from dcc.engine.stages import Run
from dcc.matrix.views import own_rows
from dcc.models.batches.links import link_weights
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.levels.continuing import earlier_groups, with_earlier_numbers
from dcc.models.bayes.levels.descriptions import Described, Descriptions, describe_clusters
from dcc.models.bayes.levels.refinement import refined
from dcc.models.bayes.posterior.clustering import Clustering, Hierarchy, Level, PerAxis
from dcc.models.bayes.posterior.hierarchy import at_level
from dcc.models.hierarchy.linkage import cut_linkage
from dcc.models.hierarchy.support import Support, supported_level
from dcc.models.labels import compact
from dcc.models.start.kmeans import kmeans, nearest
from dcc.results.partition import Assignment

_NO_SCATTER = 1e-3
_KMEANS_TRIES = 10


def with_level(run: Run, data: Data, finest: Clustering) -> Clustering:
    return with_levels(run, Views((data,)), [finest])[0]


def with_levels(run: Run, views: Views, finest: Sequence[Clustering]) -> list[Clustering]:
    """For each view. They share the hierarchy of the rows, and its level."""
    wanted, start = views.first.wanted, views.first.start
    described = run.once("report", partial(describe_clusters, views=views, finest=finest), until=0 if wanted else 1)
    # Copies of an item say no more than it does, unless the whole matrix is made of constant blocks.
    is_noiseless = max(own.scatter.excess for own in (described.rows, *described.columns)) < _NO_SCATTER

    def support_of(axis: str, own: Described, assignment: Assignment, each: Sequence[Data]) -> Support:
        points = own.points if is_noiseless else own.points.without_copies()
        revise = partial(earlier_groups, assignment.labels[:], start.reported[axis]) if start else None
        return supported_level(points, own.scatter, _link_weights(axis, assignment, each), revise)

    rows, *columns = run.session.threads.each(
        partial(support_of, "rows", described.rows, finest[0].rows, views.each),
        *(
            partial(support_of, "columns", own, clustering.columns, [data])
            for own, clustering, data in zip(described.columns, finest, views, strict=True)
        ),
    )
    clusterings, supports = [], [{"rows": rows, "columns": own} for own in columns]
    for number, (data, own) in enumerate(zip(views, finest, strict=True)):
        linkages = {axis: support.linkage for axis, support in supports[number].items()}
        groups = {axis: support.groups for axis, support in supports[number].items()}
        for axis, count in data.wanted.items():
            groups[axis] = cut_linkage(linkages[axis], min(count, len(groups[axis])))
        weight = float(described.weights[number])
        hierarchy = Hierarchy(linkages, described.blocks[number], weight, described.examples[number])
        clusterings.append(at_level(replace(own, hierarchy=hierarchy), data.summary.family, groups))
    if wanted:
        clusterings = _at_wanted_numbers(run, views, clusterings, described)
    if start:
        clusterings = [with_earlier_numbers(own, start.reported) for own in clusterings]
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


def _at_wanted_numbers(
    run: Run, views: Views, clusterings: list[Clustering], described: Descriptions
) -> list[Clustering]:
    cuts = [
        {axis: np.append(present(own.level).groups[axis], 0)[own.along(axis).labels[:]] for axis in views.first.wanted}
        for own in clusterings
    ]
    starts = cuts
    if "rows" in views.first.wanted and any(data.has_categories for data in views):
        # Categories break the graph of neighbours into pieces, so the top of its tree says little.
        rows = _by_kmeans(described, clusterings[0].rows, views.first.wanted["rows"], run.engine.rng())
        starts = [own | {"rows": rows} for own in cuts]
    return list(map(_reporting_refined, clusterings, refined(run, views, clusterings, starts), cuts))


def _by_kmeans(described: Descriptions, finest: Assignment, number: int, rng: np.random.Generator) -> np.ndarray:
    """Of the finest clusters, or if they are too few of the sampled rows. Any other row goes with its cluster."""
    points = described.rows.points
    places = points.coordinates if number > finest.n_clusters else points.centroids[points.labels]
    tries = [kmeans(places, number, rng) for _ in range(_KMEANS_TRIES)]
    centres = min(tries, key=lambda own: np.sum((places - own[nearest(places, own)]) ** 2))
    labels = nearest(points.centroids, centres)[finest.labels[:]]
    labels[described.is_sampled] = nearest(places, centres)
    return compact(labels)[0]


def _reporting_refined(clustering: Clustering, basis: Clustering, starts: PerAxis) -> Clustering:
    level = present(clustering.level)
    groups, ranks = dict(level.groups), dict(level.ranks)
    for axis, start in starts.items():
        # A refined cluster stands where its members stood before.
        labels, sizes = basis.along(axis).labels[:], basis.along(axis).sizes
        places = np.bincount(labels[labels >= 0], level.ranks[axis][start][labels >= 0]) / sizes
        groups[axis], ranks[axis] = np.arange(len(sizes), dtype=np.int32), np.argsort(np.argsort(places, kind="stable"))
    return replace(clustering, level=Level.of_grid(groups, ranks, basis, tuple(starts)))

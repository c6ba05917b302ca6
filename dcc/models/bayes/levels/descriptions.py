"""Describing a sample of rows, and one of columns, by their statistics in each cluster of the other axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dcc.engine.sample import ENOUGH_ITEMS
from dcc.engine.session import Engine
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import Block, densified, tiles
from dcc.matrix.views import among, on_all_rows, own_rows
from dcc.models.batches.make_up import divided
from dcc.models.bayes.data.batch_entries import BatchEntries
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.dense_entries import DenseEntries
from dcc.models.bayes.data.entries import Encoding, Entries, prepare_entries
from dcc.models.bayes.data.grid import BlockGrid, Labelling
from dcc.models.bayes.data.items import LocalItems, local_items
from dcc.models.bayes.data.row_items import ClusterSums, Relabelled, column_sums
from dcc.models.bayes.data.summary import DataSummary
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.levels.scatter import scatter_of
from dcc.models.bayes.levels.weighting import Aspects, weighted_points
from dcc.models.bayes.likelihoods.evidence import Evidence
from dcc.models.bayes.likelihoods.features import Side
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.models.bayes.posterior.clustering import Clustering, Examples
from dcc.models.hierarchy.points import Points
from dcc.models.hierarchy.support import Scatter
from dcc.models.labels import in_some_cluster, narrowed, sum_by_label
from dcc.results.partition import Assignment
from dcc.storage import spill

_LEAST_PER_CLUSTER = 40


class Described(NamedTuple):
    points: Points
    scatter: Scatter


@dataclass(frozen=True)
class Descriptions:
    """Of the rows, and for each view: its columns, the statistics of its `blocks`, and its weight among the rows."""

    rows: Described
    is_sampled: np.ndarray
    columns: list[Described]
    blocks: list[np.ndarray]
    weights: np.ndarray
    examples: list[dict[str, Examples]]


@dataclass(frozen=True)
class _OfView:
    """`row_aspects` are those of the sampled rows that it has, and `row_items` are all of the sampled rows."""

    grid: BlockGrid
    columns: Described
    row_items: LocalItems
    row_aspects: list[Aspects]
    examples: dict[str, Examples]


def describe_clusters(engine: Engine, views: Views, finest: Sequence[Clustering]) -> Descriptions:
    """It takes one pass over each view, and two over its columns if they are many."""
    rng, rows = engine.rng(), finest[0].rows
    is_sampled = views.with_rows_of_each(_sample(rows, rng))
    each = [_describe_view(engine, *parts, is_sampled, rng) for parts in zip(views, finest, strict=True)]
    evidence = sum((view.row_items.evidence for view in each), Evidence(()))
    items = LocalItems(np.hstack([view.row_items.vectors for view in each]), evidence, rng)
    scatter = scatter_of(items, np.hstack([view.grid.row_sums() for view in each]), rows.labels[is_sampled], rows.sizes)
    points, weights = weighted_points([own for view in each for own in view.row_aspects], rows, is_sampled)
    columns, blocks = [view.columns for view in each], [view.grid.blocks for view in each]
    weights, examples = weights if len(each) > 1 else np.ones(1), [view.examples for view in each]
    return Descriptions(Described(points, scatter), is_sampled, columns, blocks, weights, examples)


def _describe_view(
    engine: Engine, data: Data, finest: Clustering, is_sampled: np.ndarray, rng: np.random.Generator
) -> _OfView:
    summary, columns, n_row_clusters = data.summary, finest.columns, finest.rows.n_clusters
    engine, is_column_sampled = engine.of_view(data.number), _sample(columns, rng)
    row_labels = in_some_cluster(own_rows(finest.rows.labels[:], data.positions))
    column_labels = in_some_cluster(columns.labels)
    places, is_own_sampled = among(np.flatnonzero(is_sampled), data.positions)[0], own_rows(is_sampled, data.positions)
    shape, sampled_side = (n_row_clusters, columns.n_clusters), data.rows.take(is_own_sampled)

    modelled, described = _summed(engine, data, row_labels, column_labels, shape, is_own_sampled)
    row_items = local_items(summary.family, np.concatenate(modelled.by_row), sampled_side, rng)
    row_items = replace(row_items, vectors=on_all_rows(row_items.vectors, places, int(is_sampled.sum())))
    features = sum_by_label(data.rows.features.statistics(data.rows.encoded), row_labels, n_row_clusters)
    summed = Relabelled(row_labels, ClusterSums(modelled.by_column, features))
    with data.alone.column_items(engine, summed).remembered() as all_columns:
        grid = BlockGrid.of(Labelling(row_labels, features), all_columns, column_labels, columns.n_clusters)
        scatter = scatter_of(all_columns, grid.transposed().row_sums(), columns.labels[:], columns.sizes)
    if data.has_many_columns:
        labels = column_labels, row_labels
        across = _summed(engine.transposed(), data.transposed, *labels, shape[::-1], is_column_sampled)[1]
        by_column = np.concatenate(across.by_row)
    else:
        by_column = described.by_column[:, is_column_sampled].swapaxes(0, 1)
    by_row = np.concatenate(described.by_row)
    of_rows = _aspects(by_row, summary, "rows", is_own_sampled, column_labels)
    of_columns = _aspects(by_column, summary, "columns", is_column_sampled, row_labels)
    column_aspects = [Aspects(of_columns), *_of_features(data.columns.take(is_column_sampled))]
    points = weighted_points(column_aspects, columns, is_column_sampled)[0]
    # New items are placed only as the user's rows.
    axis, is_taken, sums = (
        ("columns", is_column_sampled, by_column) if data.is_transposed else ("rows", is_own_sampled, by_row)
    )
    examples = {axis: Examples(np.flatnonzero(is_taken), summary.family.item_means(sums))}
    row_aspects = [Aspects(of_rows, places, data.part), *_of_features(sampled_side)]
    return _OfView(grid, Described(points, scatter), row_items, row_aspects, examples)


def _of_features(side: Side) -> list[Aspects]:
    """Together they are one more view."""
    parts = side.features.evidence.split(side.features.statistics(side.encoded))
    return [Aspects([family.describe(sums)[0] for family, sums in parts])] if parts else []


def _summed(
    engine: Engine,
    data: Data,
    row_labels: np.ndarray,
    column_labels: np.ndarray,
    shape: tuple[int, int],
    is_sampled: np.ndarray,
) -> tuple["_Sums", "_Sums"]:
    """As the model sees the values, and as they are described."""
    summary = data.summary
    state = {"labels": narrowed(row_labels, shape[0]), "is_sampled": is_sampled}
    if summary.family.has_size_factors:
        state |= {"factors": summary.rows.factors, "weighted_factors": summary.weighted_row_factors}
    shared = column_labels, shape
    return engine.sweep(_sum_both_ways, shared, form=Form(None, _prepare, summary.encoding()), rows=state).statistics


def _sample(axis: Assignment, rng: np.random.Generator) -> np.ndarray:
    """Whether each item is taken. Every cluster gets enough to be judged by, or is taken whole."""
    sizes = axis.sizes
    chances = np.clip(_LEAST_PER_CLUSTER / sizes, min(ENOUGH_ITEMS / sizes.sum(), 1), 1)
    runs = (axis.labels[piece] for piece in spill.pieces(len(axis.labels)))
    return np.concatenate([rng.random(len(run)) < np.append(chances, 0)[run] for run in runs])


def _aspects(
    sums: np.ndarray, summary: DataSummary, axis: str, is_sampled: np.ndarray, labels_across: np.ndarray
) -> list[np.ndarray]:
    """A batch's depth and dropouts shift its roots even without its factors, so that shift comes off too."""
    family, effects, sample = summary.family, summary.effects, summary.batch_sample
    aspects = family.describe(sums)
    if not (effects and sample and effects.axis == axis):
        return aspects
    clusters, (pooled, lines) = one_hot(labels_across, sums.shape[1]), sample.make_up.pooled()
    totals = np.zeros((len(pooled.codes), sums.shape[1]))
    for items in tiles(len(lines), sums.shape[1]):
        roots = family.for_describing(divided(sample.items[items], sample.make_up.codes[items], effects.table))
        np.add.at(totals, lines[items], family.describe(densified(roots @ clusters)[..., None])[0])
    return [aspects[0] - pooled.shifts(totals)[effects.batches.codes[is_sampled]]]


def _prepare(block: Block, encoding: Encoding) -> list[Entries | DenseEntries | BatchEntries]:
    """As the model sees it and, where that differs, as it is described."""
    modelled = prepare_entries(block, encoding)
    if encoding.effects and encoding.effects.are_factors:
        # Ones that have been divided are weights.
        block, encoding = encoding.effects.removed_from(block), replace(encoding, family=Poisson(1, 1), effects=None)
    values = encoding.family.for_describing(block.values)
    if values is block.values and encoding.weights is None:
        return [modelled]
    return [modelled, prepare_entries(replace(block, values=values), replace(encoding, weights=None))]


class _Sums(NamedTuple):
    """Per block, the statistics of its sampled rows; and the `column_sums`."""

    by_row: list[np.ndarray]
    by_column: np.ndarray


def _sum_both_ways(work: Work) -> Outcome:
    (column_labels, shape), sampled = work.shared, np.flatnonzero(work.rows["is_sampled"])
    labels, ones = work.rows["labels"].astype(np.int32), np.ones(work.stop - work.start, np.float32)
    factors = (work.rows.get(name, ones) for name in ("weighted_factors", "factors"))
    sums = [
        _Sums(
            [entries.row_statistics(sampled, own, column_labels, shape[1])], column_sums(entries, own, labels, shape[0])
        )
        for entries, own in zip(work.block, factors, strict=False)
    ]
    return Outcome((sums[0], sums[-1]))

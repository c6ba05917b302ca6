"""Describing a sample of rows, and one of columns, by their statistics in each cluster of the other axis."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dcc.engine.sample import ENOUGH_ITEMS
from dcc.engine.session import Engine
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import Block, densified, tiles
from dcc.models.batches.make_up import divided
from dcc.models.bayes.data.batch_entries import BatchEntries
from dcc.models.bayes.data.dense_entries import DenseEntries
from dcc.models.bayes.data.entries import Encoding, Entries, prepare_entries
from dcc.models.bayes.data.grid import BlockGrid, Labelling
from dcc.models.bayes.data.items import ClusterSums, Data, Relabelled, column_sums, local_items
from dcc.models.bayes.data.summary import DataSummary
from dcc.models.bayes.levels.scatter import scatter_of
from dcc.models.bayes.likelihoods.features import Side
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.models.hierarchy.points import TINY, Points
from dcc.models.hierarchy.support import Scatter
from dcc.models.labels import sum_by_label
from dcc.results.partition import Assignment

_LEAST_PER_CLUSTER = 40


@dataclass(frozen=True)
class Descriptions:
    """The statistics of the grid's `blocks` and, by axis, the sampled points and their scatter."""

    blocks: np.ndarray
    points: dict[str, Points]
    scatters: dict[str, Scatter]


def describe_clusters(engine: Engine, data: Data, rows: Assignment, columns: Assignment) -> Descriptions:
    """It takes one pass, and three over the columns if they are many."""
    rng, family = engine.rng(), data.summary.family
    is_row_sampled, is_column_sampled = _sample(rows, rng), _sample(columns, rng)
    row_labels, column_labels = rows.labels[:].clip(0), columns.labels[:].clip(0)
    modelled, described = _summed(engine, data, rows, columns, is_row_sampled)

    sampled_rows = local_items(family, np.concatenate(modelled.by_row), data.rows.take(is_row_sampled), rng)
    features = sum_by_label(data.rows.features.statistics(data.rows.encoded), row_labels, rows.n_clusters)
    all_columns = data.column_items(engine, Relabelled(row_labels, ClusterSums(modelled.by_column, features)))
    grid = BlockGrid.of(Labelling(row_labels, features), all_columns, column_labels, columns.n_clusters)
    scatters = {
        "rows": scatter_of(sampled_rows, grid.row_sums(), rows.labels[is_row_sampled], rows.sizes),
        "columns": scatter_of(all_columns, grid.transposed().row_sums(), columns.labels[:], columns.sizes),
    }
    if data.has_many_columns:
        across = _summed(engine.transposed(), data.transposed, columns, rows, is_column_sampled)[1]
        by_column = np.concatenate(across.by_row)
    else:
        by_column = described.by_column[:, is_column_sampled].swapaxes(0, 1)
    row_aspects = _aspects(np.concatenate(described.by_row), data.summary, "rows", is_row_sampled, column_labels)
    column_aspects = _aspects(by_column, data.summary, "columns", is_column_sampled, row_labels)
    points = {
        "rows": _points(row_aspects, data.rows, rows, is_row_sampled),
        "columns": _points(column_aspects, data.columns, columns, is_column_sampled),
    }
    return Descriptions(grid.blocks, points, scatters)


def _summed(
    engine: Engine, data: Data, rows: Assignment, columns: Assignment, is_sampled: np.ndarray
) -> tuple["_Sums", "_Sums"]:
    """As the model sees the values, and as they are described."""
    summary = data.summary
    state = {
        "labels": rows.labels[:].clip(0),
        "is_sampled": is_sampled,
        "factors": summary.rows.factors,
        "weighted_factors": summary.weighted_row_factors,
    }
    shared = columns.labels[:].clip(0), (rows.n_clusters, columns.n_clusters)
    return engine.sweep(_sum_both_ways, shared, form=Form(None, _prepare, summary.encoding()), rows=state).statistics


def _sample(axis: Assignment, rng: np.random.Generator) -> np.ndarray:
    """Whether each item is taken. Every cluster gets enough to be judged by, or is taken whole."""
    sizes = axis.sizes
    chances = np.clip(_LEAST_PER_CLUSTER / sizes, min(ENOUGH_ITEMS / sizes.sum(), 1), 1)
    return rng.random(len(axis.labels)) < np.append(chances, 0)[axis.labels[:]]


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


def _points(aspects: list[np.ndarray], side: Side, axis: Assignment, is_sampled: np.ndarray) -> Points:
    """An aspect, such as the means, the spreads or a feature, counts as much as the clusters differ in it."""
    labels = axis.labels[is_sampled]
    weights = axis.sizes[labels] / np.bincount(labels)[labels]
    features = side.features.split(side.features.statistics(side.encoded[is_sampled]))
    aspects = aspects + [family.describe(sums[:, None])[0] for family, sums in features]
    parts = [Points(_half_standardised(aspect, weights), labels, weights) for aspect in aspects]
    most = max(part.between_variance for part in parts) + TINY
    return Points(
        np.hstack([part.coordinates * np.sqrt(part.between_variance / most) for part in parts]), labels, weights
    )


def _half_standardised(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As they are, a few coordinates rule; standardised, the noisy ones do."""
    centred = coordinates - np.average(coordinates, axis=0, weights=weights)
    return centred / (np.average(centred**2, axis=0, weights=weights) + TINY) ** 0.25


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
    sums = [
        _Sums(
            [entries.row_statistics(sampled, work.rows[factors], column_labels, shape[1])],
            column_sums(entries, work.rows[factors], work.rows["labels"], shape[0]),
        )
        for entries, factors in zip(work.block, ("weighted_factors", "factors"), strict=False)
    ]
    return Outcome((sums[0], sums[-1]))

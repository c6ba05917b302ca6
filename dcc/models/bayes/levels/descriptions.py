"""Describing a sample of rows, and one of columns, by their statistics in each cluster of the other axis."""

from dataclasses import replace

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, View, Work
from dcc.matrix.blocks import Block
from dcc.models.bayes.dense_entries import DenseEntries
from dcc.models.bayes.entries import Encoding, Entries, prepare_entries
from dcc.models.bayes.features import Side
from dcc.models.bayes.items import Data
from dcc.models.bayes.levels.points import TINY, Points
from dcc.results.partition import Assignment

_SAMPLED_ITEMS = 5000
_LEAST_PER_CLUSTER = 40


def describe_items(engine: Engine, data: Data, rows: Assignment, columns: Assignment) -> tuple[Points, Points]:
    """It takes one pass."""
    rng, summary = engine.rng(), data.summary
    is_row_sampled, is_column_sampled = _sample(rows, rng), _sample(columns, rng)
    view = View(None, _prepare, replace(summary.encoding(), weights=None))
    state = {"labels": rows.labels.clip(0), "is_sampled": is_row_sampled, "factors": summary.rows.factors}
    shared = columns.labels.clip(0), is_column_sampled, (rows.n_clusters, columns.n_clusters)
    by_row, by_column = engine.sweep(_sum_samples, shared, view=view, rows=state).statistics
    return (
        _points(summary.family.describe(np.concatenate(by_row)), data.rows, rows, is_row_sampled),
        _points(summary.family.describe(by_column.swapaxes(0, 1)), data.columns, columns, is_column_sampled),
    )


def _sample(axis: Assignment, rng: np.random.Generator) -> np.ndarray:
    """Whether each item is taken. Small clusters are taken whole."""
    sizes = axis.sizes
    chances = np.clip(_LEAST_PER_CLUSTER / sizes, min(_SAMPLED_ITEMS / sizes.sum(), 1), 1)
    return rng.random(len(axis.labels)) < np.append(chances, 0)[axis.labels]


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


def _prepare(block: Block, encoding: Encoding) -> Entries | DenseEntries:
    return prepare_entries(replace(block, values=encoding.family.for_describing(block.values)), encoding)


def _sum_samples(work: Work) -> Outcome:
    (column_labels, is_column_sampled, shape), factors = work.shared, work.rows["factors"]
    by_row = work.block.row_statistics(np.flatnonzero(work.rows["is_sampled"]), factors, column_labels, shape[1])
    by_column = work.block.column_statistics(factors, work.rows["labels"], shape[0])
    return Outcome(([by_row], by_column[:, is_column_sampled]))

"""The effects of batches: how far a batch's sums are from those that its make-up explains."""

from dataclasses import replace

import numpy as np

from dcc.matrix.blocks import Block
from dcc.matrix.dates import DATE_PARTS
from dcc.models.batches import matching
from dcc.models.batches.make_up import PRIOR_COUNTS
from dcc.models.batches.survey import BatchSample, BatchSurvey, Gathered
from dcc.models.hierarchy.points import TINY
from dcc.results.batch_effects import BatchEffects


def estimate_effects(
    survey: BatchSurvey, gathered: Gathered, are_factors: bool
) -> tuple[BatchEffects, BatchSample | None]:
    """With the sample and its types, if the batches differ."""
    batches, (n_cells, totals, _), sample = survey.batches, gathered.moments.whole(), survey.sample(gathered)
    count = _one_count(gathered.sampled) if are_factors else None
    prior, means = PRIOR_COUNTS * (count or 0), totals.sum(axis=0) / np.maximum(n_cells.sum(axis=0), 1)
    # Every year has each month, so their make-up is the same, and anomalies should be the usual ones.
    are_dates = not are_factors and batches.heading in DATE_PARTS
    usual = np.ones(len(means), np.float32) if are_factors else means
    effects = BatchEffects(batches, np.tile(usual, (len(batches.names), 1)), usual, are_factors, prior)
    expected = means if are_factors else np.zeros(1)
    if sample and not are_dates:
        # The same for any seed, so that fits share one likelihood, and can be pooled.
        rng, points = np.random.default_rng(0), matching.points_of(sample.items, sample.make_up, are_factors)
        if not matching.differ_by_batch(points, sample.make_up, rng):
            none = np.full(effects.table.shape, are_factors, np.float32)
            return replace(effects, table=none, usual=none[0]), None
        sample = replace(sample, make_up=matching.with_types(sample, points, count, rng))
        if are_factors:
            expected = expected * sample.make_up.expected_ratios(sample.items, prior)
        else:
            expected = sample.make_up.expected_deviations(sample.items)
    return replace(effects, table=effects_table(effects, n_cells, totals, expected)), sample


def effects_table(like: BatchEffects, n_cells: np.ndarray, totals: np.ndarray, means: np.ndarray) -> np.ndarray:
    """`means` are what a batch's cells would have without effects: for factors, up to the batch's size factor."""
    if not like.are_factors:
        # One cell would leave nothing of itself. An anomaly has to be zero then.
        fewest = 1 if like.batches.heading in DATE_PARTS else 2
        return np.where(n_cells >= fewest, totals / np.maximum(n_cells, 1) - means, like.usual)
    expected = n_cells * np.maximum(means, 0)
    expected *= (totals.sum(axis=1) / np.maximum(expected.sum(axis=1), TINY))[:, None]
    return ((totals + like.prior_counts) / (expected + like.prior_counts)).astype(np.float32)


def residual_moments(effects: BatchEffects, moments: np.ndarray) -> np.ndarray:
    """The batches' `moments`, of what added effects leave."""
    (counts, totals, squares), table = moments, effects.table
    return np.array([counts, totals - counts * table, np.maximum(squares - 2 * table * totals + counts * table**2, 0)])


def _one_count(blocks: list[Block]) -> float:
    """The weight that stands for it: 1 for counts, and otherwise that of a small entry."""
    entries = np.concatenate([block.values[block.values > 0] for block in blocks])
    return float(np.quantile(entries, 0.1)) if len(entries) else 1.0

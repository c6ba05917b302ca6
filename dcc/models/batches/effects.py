"""The effects of batches: how far a batch's sums are from those that its make-up explains."""

from dataclasses import replace

import numpy as np

from dcc.matrix.blocks import Block
from dcc.models.batches import matching
from dcc.models.batches.make_up import PRIOR_COUNTS
from dcc.models.batches.survey import BatchSample, BatchSurvey, Gathered
from dcc.models.hierarchy.points import TINY
from dcc.results.batch_effects import BatchEffects


def estimate_effects(
    survey: BatchSurvey, gathered: Gathered, are_factors: bool
) -> tuple[BatchEffects, BatchSample | None]:
    """With the sample and its types, if the batches differ."""
    batches, moments, sample = survey.batches, gathered.moments.whole(), survey.sample(gathered)
    count = _one_count(gathered.sampled) if are_factors else None
    prior_size = PRIOR_COUNTS * count if count else _prior_cells(moments)
    means = moments[1].sum(axis=0) / np.maximum(moments[0].sum(axis=0), 1)
    usual = np.ones(len(means), np.float32) if are_factors else means
    effects = BatchEffects(batches, np.tile(usual, (len(batches.names), 1)), usual, are_factors, prior_size)
    expected = means if are_factors else np.zeros(1)
    if sample:
        # The same for any seed, so that fits share one likelihood, and can be pooled.
        rng = np.random.default_rng(0)
        if not matching.differ_by_batch(matching.points_of(sample.items, are_factors), sample.make_up, rng):
            return effects, None
        sample = replace(sample, make_up=matching.with_types(sample, count, rng))
        if are_factors:
            expected = means * sample.make_up.expected_ratios(sample.items, prior_size)
        else:
            expected = sample.make_up.expected_deviations(sample.items)
    return replace(effects, table=shrunk_effects(effects, moments[0], moments[1], expected)), sample


def shrunk_effects(like: BatchEffects, n_cells: np.ndarray, totals: np.ndarray, means: np.ndarray) -> np.ndarray:
    """`means` are what a batch's cells would have without effects: for factors, up to the batch's size factor."""
    if not like.are_factors:
        return like.usual + (totals - n_cells * (like.usual + means)) / (n_cells + like.prior_size)
    expected = n_cells * np.maximum(means, 0)
    expected *= (totals.sum(axis=1) / np.maximum(expected.sum(axis=1), TINY))[:, None]
    return ((totals + like.prior_size) / (expected + like.prior_size)).astype(np.float32)


def _one_count(blocks: list[Block]) -> float:
    """The weight that stands for it: 1 for counts, and otherwise that of a small entry."""
    entries = np.concatenate([block.values[block.values > 0] for block in blocks])
    return float(np.quantile(entries, 0.1)) if len(entries) else 1.0


def _prior_cells(moments: np.ndarray) -> float:
    """The variance within batches over that between them, by an analysis of variance of all items across at once."""
    counts, totals, squares = moments.sum(axis=1)
    counts = np.maximum(counts, 1)
    overall = squares - totals**2 / counts
    between = (moments[1] ** 2 / np.maximum(moments[0], 1)).sum(axis=0) - totals**2 / counts
    varies = overall > TINY * squares
    counts, n_batches = counts[varies], np.count_nonzero(moments[0], axis=0)[varies]
    between = counts @ (between[varies] / overall[varies])
    within = max((counts.sum() - between) / max((counts - n_batches).sum(), 1), TINY)
    n_effective = np.sum(counts - (moments[0] ** 2).sum(axis=0)[varies] / counts)
    return float(within * max(n_effective, 1) / max(between - within * (n_batches - 1).sum(), TINY))

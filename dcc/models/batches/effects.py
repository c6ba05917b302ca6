"""The effects of batches: how far a batch's sums are from those that its make-up explains."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcc.matrix.batches import densified, one_hot
from dcc.matrix.blocks import SparseBlock
from dcc.models.batches import matching
from dcc.models.batches.survey import BatchSurvey, Gathered
from dcc.models.hierarchy.points import TINY
from dcc.results.batch_effects import BatchEffects

_PRIOR_COUNTS = 5
_ROUNDS = 30


def estimate_effects(survey: BatchSurvey, gathered: Gathered, count: float | None) -> BatchEffects:
    """With `count`, the weight that stands for one, the effects are factors."""
    batches, moments, are_factors = survey.batches, gathered.moments.whole(), count is not None
    prior_size = _prior_cells(moments) if count is None else _PRIOR_COUNTS * count
    means = moments[1].sum(axis=0) / np.maximum(moments[0].sum(axis=0), 1)
    usual = np.ones(len(means), np.float32) if are_factors else means
    effects = BatchEffects(batches, np.tile(usual, (len(batches.names), 1)), usual, are_factors, prior_size)
    expected = np.broadcast_to(means if are_factors else 0.0, moments[0].shape)
    codes, first = batches.codes[survey.is_taken], gathered.sampled[0]
    if matching.has_enough(codes) and not (isinstance(first, SparseBlock) and first.fill != 0):
        items = matching.without_gaps(survey.items(gathered), codes, moments)
        # The same for any seed, so that fits share one likelihood, and can be pooled.
        rng = np.random.default_rng(0)
        points = matching.points_of(items, are_factors)
        if not matching.differ_by_batch(points, codes, rng):
            return effects
        labels = matching.matched_labels(points, codes, rng)
        seeming = _by_make_up(items, codes, labels, effects)
        expected = means * seeming if are_factors else seeming
    return replace(effects, table=shrunk_effects(effects, moments[0], moments[1], expected))


def shrunk_effects(like: BatchEffects, n_cells: np.ndarray, totals: np.ndarray, means: np.ndarray) -> np.ndarray:
    """`means` are what a batch's cells would have without effects: for factors, up to the batch's size factor."""
    if not like.are_factors:
        return like.usual + (totals - n_cells * (like.usual + means)) / (n_cells + like.prior_size)
    expected = n_cells * np.maximum(means, 0)
    expected *= (totals.sum(axis=1) / np.maximum(expected.sum(axis=1), TINY))[:, None]
    return ((totals + like.prior_size) / (expected + like.prior_size)).astype(np.float32)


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


def _by_make_up(items: Any, codes: np.ndarray, labels: np.ndarray, like: BatchEffects) -> np.ndarray:
    """(batches, items across): the effects that a batch seems to have because of the types in it.

    It is a two-way fit to the sample, of batches and types. What that cannot tell apart stays with the batch.
    """
    n_batches, sizes = len(like.table), np.ravel(items.sum(axis=1)) if like.are_factors else np.ones(len(codes))
    in_batch, in_type = one_hot(codes, n_batches).T, one_hot(labels, labels.max() + 1).T
    by_batch, by_type = densified(in_batch @ items), densified(in_type @ items)
    make_up = (one_hot(codes, n_batches, sizes).T @ in_type.T).toarray()
    batch_sizes, type_sizes = (np.maximum(make_up.sum(axis=axis), TINY)[:, None] for axis in (1, 0))
    overall = by_batch.sum(axis=0) / max(sizes.sum(), TINY)
    expected = np.tile(overall, (n_batches, 1))
    for _ in range(_ROUNDS):
        if like.are_factors:
            factors = (by_batch + like.prior_size) / (batch_sizes * expected + like.prior_size)
            profiles = by_type / np.maximum(make_up.T @ factors, TINY)
        else:
            profiles = (by_type - make_up.T @ (by_batch / batch_sizes - expected)) / type_sizes
        expected = np.where(batch_sizes > TINY, make_up @ profiles / batch_sizes, overall)
    return expected / np.maximum(overall, TINY) + (overall == 0) if like.are_factors else expected - overall

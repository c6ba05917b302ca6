"""Memberships for rows that the fit never saw. For columns, the predictor is transposed."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from dcc.matrix.blocks import SparseBlock
from dcc.models.bayes.features import Features
from dcc.models.bayes.posterior import Memberships
from dcc.models.bayes.predict.predictor import Lookup, Predictor
from dcc.models.labels import sum_by_label

_FOLDING_ROUNDS = 20
_CHUNK_ENTRIES = 4096


def by_features(axis: Memberships, features: Features, encoded: np.ndarray) -> np.ndarray:
    """(items, samples, clusters) probabilities from the prior and any features alone."""
    with np.errstate(divide="ignore"):
        scores = np.log(axis.prior) + np.zeros((len(encoded), 1, 1), np.float32)
    for (family, sums), values in zip(features.split(axis.features), encoded.T, strict=True):
        is_known = ~np.isnan(values)
        scores[is_known] += family.log_predictive(sums[None], values[is_known, None, None], np.ones(1))
    return softmax(scores, axis=2).astype(np.float32)


def by_entries(
    predictor: Predictor, entries: SparseBlock, columns: np.ndarray, memberships: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`memberships` updated with the rows' entries, and the rows' size factors. `columns` maps theirs to the fit's."""
    axis, n_rows, rows = predictor.posterior.rows, entries.shape[0], entries.entry_rows()
    encoded = predictor.family.encode(entries.values).astype(np.float64)
    column_factors = predictor.exposures(np.array(-1), columns)[entries.indices]
    factors = predictor.family.size_factors(
        np.bincount(rows, column_factors, n_rows), np.bincount(rows, entries.values, n_rows)
    )
    exposures, across = factors[rows] * column_factors, Lookup(predictor.posterior.columns, columns)
    updated = np.empty_like(memberships)
    for sample, sums in enumerate(predictor.posterior.blocks):
        likelihoods, column_weights = np.empty((len(rows), len(sums))), across.memberships(sample)
        for start in range(0, len(rows), _CHUNK_ENTRIES):
            part = slice(start, start + _CHUNK_ENTRIES)
            densities = predictor.densities(sums, encoded[part], exposures[part])[0]
            likelihoods[part] = np.einsum("nkl,nl->nk", densities, column_weights[entries.indices[part]])
        weights = memberships[:, sample]
        if axis.is_soft:
            for _ in range(_FOLDING_ROUNDS):
                joint = weights[rows] * likelihoods
                weights = axis.prior[sample] + sum_by_label(joint / joint.sum(axis=1, keepdims=True), rows, n_rows)
            updated[:, sample] = weights / weights.sum(axis=1, keepdims=True)
        else:
            with np.errstate(divide="ignore"):
                updated[:, sample] = softmax(np.log(weights) + sum_by_label(np.log(likelihoods), rows, n_rows), axis=1)
    return updated, factors


def completion_log_likelihood(predictor: Predictor, entries: SparseBlock, columns: np.ndarray) -> float:
    """Of all `entries`, each given the half of its row that it is not in."""
    axis, n_rows, rows = predictor.posterior.rows, entries.shape[0], entries.entry_rows()
    is_odd = (np.arange(len(rows)) - entries.indptr[rows]) % 2 == 1
    prior, total = by_features(axis, Features(), np.empty((n_rows, 0))), 0.0
    for is_given in (is_odd, ~is_odd):
        memberships, factors = by_entries(predictor, entries.only(is_given), columns, prior)
        posterior = replace(predictor.posterior, rows=replace(axis, placed=memberships))
        n_fitted = len(axis.members)
        placed = replace(predictor, posterior=posterior, row_factors=np.append(np.ones(n_fitted), factors))
        held = ~is_given
        total += placed.log_likelihoods(
            n_fitted + rows[held], columns[entries.indices[held]], entries.values[held]
        ).sum()
    return float(total)

"""Memberships for rows that the fit never saw. For columns, the predictor is transposed."""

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
        own = memberships[:, sample]
        if axis.is_soft:
            for _ in range(_FOLDING_ROUNDS):
                joint = own[rows] * likelihoods
                own = axis.prior[sample] + sum_by_label(joint / joint.sum(axis=1, keepdims=True), rows, n_rows)
            updated[:, sample] = own / own.sum(axis=1, keepdims=True)
        else:
            with np.errstate(divide="ignore"):
                updated[:, sample] = softmax(np.log(own) + sum_by_label(np.log(likelihoods), rows, n_rows), axis=1)
    return updated, factors

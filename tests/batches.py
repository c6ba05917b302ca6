"""Matrices of known types, made in batches."""

from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
import scipy.sparse

import dcc

EVEN, UNEVEN = [[1, 1, 1]] * 3, [[9, 1], [1, 9]]


class Batched(NamedTuple):
    """`means` are the cells' own, and `effects` each batch's, as logarithms unless the values are Gaussian."""

    values: np.ndarray
    means: np.ndarray
    batches: np.ndarray
    types: np.ndarray
    effects: np.ndarray

    def to_anndata(self):
        obs = pd.DataFrame({"donor": [f"d{batch}" for batch in self.batches]}).rename(index="cell {}".format)
        var = pd.DataFrame(index=[f"gene {number}" for number in range(self.values.shape[1])])
        return anndata.AnnData(scipy.sparse.csr_matrix(self.values), obs, var)


def in_batches(kind="counts", make_up=EVEN, shape=(600, 120), seed=0, effect=0.7):
    """Each type is raised in a sixth of the columns. The batches take turns, and have the types by their `make_up`."""
    rng, shares = np.random.default_rng(seed), np.divide(make_up, np.sum(make_up, axis=1)[:, None])
    batches = np.arange(shape[0]) % len(shares)
    types = np.array([rng.choice(shares.shape[1], p=shares[batch]) for batch in batches])
    effects = rng.normal(0, effect, (len(shares), shape[1]))
    levels = 1.5 * (types[:, None] == np.arange(shape[1]) % 6) + effects[batches]
    if kind == "gaussian":
        means = 10 + 1.5 * levels
        return Batched(rng.normal(means), means, batches, types, 1.5 * effects)
    if kind == "counts":
        means = np.exp(levels) * rng.uniform(0.5, 1.5, (shape[0], 1))
        return Batched(rng.poisson(means).astype(float), means, batches, types, effects)
    means = 1 / (1 + np.exp({"binary": 1, "sparse binary": 3}[kind] - 1.5 * levels))
    return Batched((rng.random(shape) < means).astype(float), means, batches, types, effects)


COUNTS = in_batches()
MODELS = [
    dcc.NBCC(max_iter=40),
    dcc.Mondrian(max_iter=20),
    dcc.LDCC(n_row_clusters=3, n_column_clusters=4, max_iter=40),
    dcc.Ensemble(dcc.NBCC(max_iter=20), n_runs=3, max_iter=20),
]
by_name = {"ids": lambda value: type(value).__name__ if hasattr(value, "fit") else None}

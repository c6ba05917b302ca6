"""Each sampler against its enumerated posterior. Each test also shows that a wrong posterior is told apart."""

from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
import pytest

import dcc
from tests.enumeration import block_evidence, canonical, distance, partitions, restaurant, urn

BINARY = np.array([[1, 1, 0], [1, np.nan, 0], [0, 0, 1]])
REAL = np.array([[0.1, 2.0], [0.3, 1.4], [1.9, np.nan]])
LENGTH = {"burn_in": 20, "n_samples": 4000, "max_iter": 4020}
pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("values", "likelihood", "block_rows", "discount", "feature"),
    [
        (BINARY, "bernoulli", 3, 0.0, None),
        (BINARY, "bernoulli", 1, 0.4, [0, 1, 1]),
        (REAL, "gaussian", 2, 0.2, None),
    ],
)
def test_nbcc(values, likelihood, block_rows, discount, feature):
    model = dcc.NBCC(likelihood=likelihood, concentration=0.8, discount=discount, **LENGTH)
    features = feature and pd.DataFrame({"kind": feature})
    result = model.fit(dcc.open(values, block_rows=block_rows), row_features=features, n_threads=1)._fit.result
    chains = (map(canonical, axis.members.T) for axis in (result.posterior.rows, result.posterior.columns))
    visited = list(zip(*chains, strict=True))

    def log_posterior(rows, columns, discount):
        total = restaurant(rows, 0.8, discount) + restaurant(columns, 0.8, discount)
        for k in set(rows):
            inside = np.equal(rows, k)
            total += sum(block_evidence(result.family, values[inside][:, np.equal(columns, m)]) for m in set(columns))
            total += urn(np.array(feature)[inside], result.rows.features.each[0].family.prior) if feature else 0
        return total

    states = list(product(*map(partitions, values.shape)))
    assert distance(visited, {state: log_posterior(*state, discount) for state in states}) < 0.055
    assert distance(visited, {state: log_posterior(*state, discount + 0.25) for state in states}) > 0.1


@pytest.mark.parametrize(("block_rows", "rows"), [(3, [0, 1, 2]), (1, [0, 2])])
def test_nbcc_on_views(block_rows, rows):
    """The real view has only these `rows`."""
    views = {"binary": dcc.open(BINARY[:, 1:], block_rows=block_rows), "real": pd.DataFrame(REAL).iloc[rows]}
    model = dcc.NBCC(likelihood={"real": "gaussian"}, concentration=0.8, **LENGTH).fit(views, n_threads=1)
    binary, real = (view.fit.result for view in model.result_.views)
    axes = binary.posterior.rows, binary.posterior.columns, real.posterior.columns
    visited = list(zip(*(map(canonical, axis.members.T) for axis in axes), strict=True))
    standardised = np.where(np.isin(range(3), rows)[:, None], (REAL - real.units.centres) / real.units.scales, np.nan)

    def log_posterior(state, powers):
        total = sum(restaurant(labels, 0.8, 0) for labels in state)
        for result, values, columns, power in zip(
            (binary, real), (BINARY[:, 1:], standardised), state[1:], powers, strict=True
        ):
            for k, m in product(set(state[0]), set(columns)):
                total += power * block_evidence(result.family, values[np.equal(state[0], k)][:, np.equal(columns, m)])
        return total

    states = list(product(partitions(3), partitions(2), partitions(2)))
    assert distance(visited, {state: log_posterior(state, (1, 1)) for state in states}) < 0.055
    for without_one in (0, 1), (1, 0):
        assert distance(visited, {state: log_posterior(state, without_one) for state in states}) > 0.1


@pytest.mark.parametrize(
    ("inference", "block_rows", "likelihood"),
    [
        *product(["gibbs", "collapsed-gibbs"], [2, 1], ["bernoulli"]),
        ("gibbs", 1, "gaussian"),
        ("collapsed-gibbs", 2, "gaussian"),
    ],
)
def test_ldcc(inference, block_rows, likelihood):
    values = np.array([[1.0, 1.0], [0.0, 1.0]]) if likelihood == "bernoulli" else np.array([[0.1, 0.3], [1.5, 0.9]])
    sizes = {"n_row_clusters": 2, "n_column_clusters": 2}
    model = dcc.LDCC(
        inference=inference, likelihood=likelihood, concentration=0.4, **sizes, burn_in=20, n_samples=10_000
    )
    result = model.fit(dcc.open(values, block_rows=block_rows), n_threads=1)._fit.result
    blocks = result.posterior.blocks
    occupancy = blocks.sum(axis=-1) if likelihood == "bernoulli" else blocks[..., 0]

    def outline(counts):
        """How many entries each block has, whichever way the clusters are numbered."""
        return min(tuple(counts[::a, ::b].ravel().tolist()) for a in (1, -1) for b in (1, -1))

    def posterior(concentration):
        weights = defaultdict(float)
        for first, second in product(np.reshape(list(product([0, 1], repeat=4)), (-1, 2, 2)), repeat=2):
            total = sum(urn(labels, [concentration] * 2) for labels in (*first, *second.T))
            total += sum(block_evidence(result.family, values[2 * first + second == block]) for block in range(4))
            weights[outline(np.bincount((2 * first + second).ravel(), minlength=4).reshape(2, 2))] += np.exp(total)
        return {state: np.log(weight) for state, weight in weights.items()}

    visited = [outline(counts) for counts in occupancy.astype(int)]
    assert distance(visited, posterior(0.4)) < 0.04
    assert distance(visited, posterior(0.1)) > 0.08

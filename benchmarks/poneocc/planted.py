"""Blocks that are simply raised."""

from itertools import product
from types import SimpleNamespace

import numpy as np
from sklearn.datasets import make_biclusters

import dcc
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import cases, repeats, sized
from dcc.metrics import recovery, relevance

N_DRAWS, N_GENES = 3, sized(10_000, 200)


def subtypes(n_genes, overlapping, modules, shift, seed):
    """The simulation of UnPaSt (Hartung et al. 2024): subtypes of 5, 10, 25 and 50% of 200 samples, in 10,000 genes."""
    rng = np.random.default_rng(seed)
    values, genes, samples, truth = rng.normal(size=(N_GENES, 200)), rng.permutation(N_GENES), rng.permutation(200), []
    for size in (10, 20, 50, 100):
        rows, genes = np.split(genes, [n_genes])
        columns, samples = np.split(rng.permutation(200) if overlapping else samples, [size])
        values[np.ix_(rows, columns)] += shift
        truth.append(SimpleNamespace(rows=np.sort(rows), columns=np.sort(columns)))
    for _ in range(4 if modules else 0):
        rows, genes = np.split(genes, [500])
        values[rows] = 0.5 * rng.normal(size=200) + 0.75**0.5 * values[rows]
    return values, truth


def one_block(seed, shifts=3):
    rng = np.random.default_rng(seed)
    values, rows, columns = rng.normal(size=(500, 100)), rng.permutation(500)[:60], rng.permutation(100)[:25]
    values[np.ix_(rows, columns)] += shifts
    return values, [SimpleNamespace(rows=np.sort(rows), columns=np.sort(columns))]


def diagonal_blocks(seed):
    """As in scikit-learn's example of spectral co-clustering."""
    values, rows, columns = make_biclusters((300, 300), 5, noise=5, random_state=seed)
    return values, [
        SimpleNamespace(rows=np.flatnonzero(r), columns=np.flatnonzero(c)) for r, c in zip(rows, columns, strict=True)
    ]


def scores(draws):
    """Mean recovery and relevance."""
    pairs = [(dcc.PONEOCC().fit(values).coclusters_, truth) for values, truth in draws]
    return np.mean([(recovery(*pair), relevance(*pair)) for pair in pairs], axis=0)


def show(title, draws, target):
    recovered, relevant = scores(draws)
    show_ratio(title, recovered, target, f"relevance {relevant:.2f}")


def raised():
    for (n_genes, shift), overlapping, modules in cases(product([(5, 4), (50, 4), (500, 4), (50, 2)], (0, 1), (0, 1))):
        title = f"{n_genes} genes up by {shift}" + overlapping * ", overlapping" + modules * ", modules"
        draws = (subtypes(n_genes, overlapping, modules, shift, seed) for seed in repeats(N_DRAWS))
        show(title, draws, ">= 0.9" if shift == 4 else ">= 0.8")
    show("make_biclusters", map(diagonal_blocks, repeats(10)), ">= 0.95")
    unequal = np.linspace(3, 12, 60)[:, None]
    show("60 x 25 raised by 3 to 12", (one_block(seed, unequal) for seed in repeats(10)), ">= 0.95")
    show("60 x 25 raised by 3 in 500 x 100", map(one_block, repeats(10)), ">= 0.95")

"""Matrices that hold no co-cluster."""

import numpy as np

import dcc
from benchmarks.harness.measuring import show_ratio
from benchmarks.harness.settings import DATA, cases, sized

N_DRAWS = sized(20, 1)
SHAPE = sized((1000, 60), (100, 20))


def with_size_factors(rng):
    return rng.poisson(np.outer(rng.lognormal(1, 1, SHAPE[0]), rng.lognormal(0, 0.5, SHAPE[1])))


def with_gaps(rng):
    is_gap = rng.random(SHAPE) < rng.uniform(0, 0.7, SHAPE[1])
    return np.where(is_gap, np.nan, rng.normal(rng.normal(0, 3, SHAPE[1]), size=SHAPE))


def draws():
    """By title, a function from a random generator to a matrix."""
    gasch = dcc.open(DATA / "expression/gasch.tsv").to_numpy()
    return {
        "Gasch, each column shuffled": lambda rng: rng.permuted(gasch, axis=0),
        "column means, deviation 0.5": lambda rng: rng.normal(rng.normal(0, 0.5, SHAPE[1]), size=SHAPE),
        "column deviations, 15% apart": lambda rng: rng.normal(0, rng.lognormal(0, 0.15, SHAPE[1]), SHAPE),
        "column means and gaps": with_gaps,
        "columns in other units": lambda rng: rng.normal(
            rng.lognormal(0, 2, SHAPE[1]), rng.lognormal(0, 1, SHAPE[1]), SHAPE
        ),
        "Poisson with size factors": with_size_factors,
        "log1p of that": lambda rng: np.log1p(with_size_factors(rng)),
        "zero rates by column": lambda rng: (
            rng.lognormal(size=SHAPE) * (rng.random(SHAPE) < rng.uniform(0.1, 0.9, SHAPE[1]))
        ),
        "log1p of Poisson(0.1)": lambda rng: np.log1p(rng.poisson(0.1, (500, 300))),
        "Gaussian": lambda rng: rng.normal(size=(1000, 100)),
        "Student's t(3)": lambda rng: rng.standard_t(3, (1000, 100)),
        "uniform, 15 x 12": lambda rng: rng.random((15, 12)),
        "Gasch, each row shuffled": lambda rng: rng.permuted(gasch, axis=1),
    }


def nulls():
    for title, draw in cases(draws().items()):
        counts = [len(dcc.PONEOCC().fit(draw(np.random.default_rng(seed))).coclusters_) for seed in range(N_DRAWS)]
        show_ratio(f"Share with any: {title}", np.count_nonzero(counts) / N_DRAWS, "<= 0.1", f"at most {max(counts)}")

"""The Dirichlet distribution, along the last axis."""

import numpy as np
from scipy.special import digamma, gammaln

LEAST_POSITIVE = 1e-300


def dirichlet_log_marginal(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    total = prior.sum()
    return (gammaln(counts + prior) - gammaln(prior)).sum(-1) + gammaln(total) - gammaln(counts.sum(-1) + total)


def dirichlet_draw(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    draws = rng.standard_gamma(shapes) + LEAST_POSITIVE
    return draws / draws.sum(-1, keepdims=True)


def dirichlet_expected_log(shapes: np.ndarray) -> np.ndarray:
    return digamma(shapes) - digamma(shapes.sum(-1, keepdims=True))

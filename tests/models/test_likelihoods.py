import numpy as np
import pytest
import scipy.sparse
from scipy import stats

import dcc
from dcc.models.bayes.data.entries import Encoding, prepare_entries
from dcc.models.bayes.ldcc.random_draws import gamma_draws, uniforms
from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.likelihoods.gaussian import Gaussian, HeavyTailed
from dcc.models.bayes.likelihoods.poisson import NegativeBinomial, Poisson

VALUES = np.array([0.0, 2, 2, 1, 0, 2])
FAMILIES = [Categorical(np.arange(3.0), np.array([0.5, 1, 2])), Poisson(1.0, 0.7), Gaussian(0.5, 2.0)]
each_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
NEGATIVE_BINOMIAL = NegativeBinomial(1.0, 0.7, dispersion=1.5, growth=0.4)
each_set_of_statistics = pytest.mark.parametrize(
    "family", [*FAMILIES, HeavyTailed(0.2, 0.3)], ids=lambda family: type(family).__name__
)


@each_family
def test_the_marginal_is_the_product_of_predictives(family):
    encoded = family.encode(VALUES).astype(float)
    each = family.observed_statistics(encoded)
    before = each.cumsum(axis=0) - each
    base_measure = {
        "poisson": stats.poisson.logpmf(VALUES, 1) + 1,
        "gaussian": np.full(6, stats.norm.logpdf(0, 0, 2)),
    }
    expected = family.log_marginal(each.sum(axis=0)) + np.sum(base_measure.get(family.name, 0))
    assert family.log_predictive(before, encoded, np.ones(6)).sum() == pytest.approx(expected)


@each_family
def test_draws_agree_with_the_expected_weights_and_the_interval(family):
    sums = family.observed_statistics(family.encode(VALUES)).sum(axis=0)
    draws = family.draw(np.tile(sums, (40_000, 1)), np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(axis=0), family.expected(sums), atol=0.02, rtol=0.02)
    if family.name == "categorical":
        means = np.exp(draws) @ family.classes
    else:
        means = -draws[:, 1] if family.name == "poisson" else 0.5 - draws[:, 1] / draws[:, 2]
    np.testing.assert_allclose(np.quantile(means, [0.05, 0.95]), family.interval(sums, 0.9), atol=0.03)


@pytest.mark.parametrize("family", [NEGATIVE_BINOMIAL, HeavyTailed(0.2, 0.3, weight=0.2)], ids=repr)
def test_an_adapted_marginal_is_the_mean_likelihood_under_the_prior(family):
    rng, sums = np.random.default_rng(0), family.observed_statistics(family.encode(VALUES)).sum(axis=0)
    from_prior, from_posterior = (family.draw(np.tile(given, (200_000, 1)), rng) for given in (0 * sums, sums))
    assert np.log(np.exp(from_prior @ sums).mean()) == pytest.approx(family.log_marginal(sums), abs=0.02)
    np.testing.assert_allclose(from_posterior.mean(axis=0), family.expected(sums), atol=0.01)


def test_over_dispersed_predictions_have_the_stated_mean_and_variance():
    counts, sums = np.arange(500.0), np.array([3e6, 1e6])
    chances = np.exp(NEGATIVE_BINOMIAL.log_predictive(sums, counts, np.full(500, 2.0)))
    moments = chances.sum(), chances @ counts, chances @ (counts - 6) ** 2
    assert moments == pytest.approx((1, 6, 6 * 1.5 * (1 + 0.4 * 3)), rel=1e-3)


@each_set_of_statistics
@pytest.mark.parametrize("gap", [np.nan, 1])
def test_sparse_dense_and_listed_entries_give_the_same_statistics(family, gap):
    rng = np.random.default_rng(0)
    values = rng.choice([0, 0, 0, 1, 2, gap], (9, 7))
    row_factors, column_factors = rng.uniform(0.5, 2, (2, 9)) if family.name == "poisson" else np.ones((2, 9))
    dense, listed, sparse = (
        prepare_entries(next(dcc.open(source).blocks()), Encoding(family, column_factors[:7], gap != 1, lists_all))
        for source, lists_all in ((values, False), (values, True), (scipy.sparse.csr_array(values), False))
    )
    assert len(sparse.values) < len(listed.values)
    for measure in (
        lambda entries: entries.row_statistics(np.arange(9), row_factors, np.arange(7) % 3, 3),
        lambda entries: entries.column_statistics(row_factors, np.arange(9) % 2, 2),
    ):
        np.testing.assert_allclose(measure(sparse), measure(listed), atol=1e-5)
        np.testing.assert_allclose(measure(dense), measure(listed), atol=1e-5)


@pytest.mark.parametrize("shape", [0.15, 1, 7.5, 900, 5000])
def test_vectorised_gamma_draws_follow_the_gamma_distribution(shape):
    draws = gamma_draws(np.full(200_000, shape), np.random.default_rng(0))
    assert stats.kstest(draws.astype(float), stats.gamma(shape).cdf).pvalue > 0.001


@each_set_of_statistics
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_a_familys_kernel_adds_up_its_statistics(family, layout):
    rng = np.random.default_rng(0)
    factors = rng.uniform(0.5, 2, (2, 9)) if family.has_size_factors else np.ones((2, 9))
    block = next(dcc.open(layout(rng.choice([0, 0, 1, 2, np.nan], (9, 9)))).blocks())
    entries = prepare_entries(block, Encoding(family, factors[1], True, lists_all=layout is np.asarray))
    arguments = entries.cells(factors[0]), np.array([7, 0, 3]), np.int32([1, 0, 1]), np.arange(9, dtype=np.int32) % 3
    fast, plain = np.zeros((2, 2, 3, family.width))
    family.add_entries(*arguments, fast)
    Family.add_entries(family, *arguments, plain)
    assert plain.any()
    np.testing.assert_allclose(fast, plain, atol=1e-6)


def test_vectorised_uniforms_are_uniform_and_independent():
    numbers = uniforms(200_001, np.random.default_rng(0)).astype(float)
    assert len(numbers) == 200_001
    assert 0 < numbers.min() < numbers.max() < 1
    assert stats.kstest(numbers, "uniform").pvalue > 0.001
    # Neighbours, and the two numbers that come from one 64-bit word.
    for lag in (1, 100_001):
        assert stats.pearsonr(numbers[:-lag], numbers[lag:]).pvalue > 0.001

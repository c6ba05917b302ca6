import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import dcc
from dcc.metrics import recovery
from dcc.models.poneocc.counts import has_raw_counts
from tests.models.test_poneocc import assert_same_fit

pytestmark = pytest.mark.filterwarnings("ignore:The values look like raw counts", "ignore:Left out")
SUBTYPE = np.arange(30), np.arange(15)


def counts(seed):
    """Genes by samples of unequal depth. The last 100 genes are all but silent."""
    rng = np.random.default_rng(seed)
    rates = np.outer(np.r_[[2000] * 30, np.random.default_rng(0).lognormal(8, 1.5, 470), [0.1] * 100], np.ones(60))
    rates[np.ix_(*SUBTYPE)] *= 5
    values = rng.poisson(rates * rng.gamma(10, 0.1, rates.shape) * rng.uniform(2, 8, 60))
    return pd.DataFrame(values).add_prefix("gene ", axis=0).add_prefix(f"sample {seed} ")


@pytest.fixture(scope="module")
def model():
    with pytest.warns(UserWarning, match="look like raw counts"):
        return dcc.PONEOCC().fit(counts(0))


def test_raw_counts_are_fitted_as_logarithms_per_million_without_the_silent_genes(model):
    (found,) = model.coclusters_
    assert recovery([found], [SUBTYPE]) >= 0.95
    assert model.left_out_rows_.tolist() == list(range(500, 600))
    assert not any("grossly" in note for note in model.result_.notes)
    assert_same_fit(model, dcc.PONEOCC().fit(dcc.open(counts(0)).normalize_total(1e6, axis="columns").log1p()))


def test_the_steps_are_saved_and_new_counts_take_them(model, tmp_path):
    model.save(tmp_path / "fit.zarr")
    loaded = dcc.load(tmp_path / "fit.zarr")
    assert loaded.place_columns(3 * counts(1))["member"][0].tolist() == (np.arange(60) < 15).tolist()
    assert dcc.markers(loaded, counts(0)).equals(dcc.markers(model, counts(0)))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_faint_genes_that_are_zero_in_the_same_shallow_samples_are_no_cocluster():
    rng = np.random.default_rng(0)
    assert (
        dcc.PONEOCC().fit(rng.poisson(np.outer(rng.lognormal(1, 1, 1000), rng.lognormal(0, 0.5, 60)))).coclusters_ == []
    )


def test_counts_that_are_declared_prepared_stay_as_they_are():
    assert dcc.PONEOCC(measure="level").fit(dcc.open(counts(0), prepared=True)).result_.fit.preparation is None


def test_ratings_scores_and_measurements_are_not_taken_for_counts():
    rng = np.random.default_rng(0)
    others = rng.integers(0, 2, (99, 50)), rng.integers(1, 6, (99, 50)), rng.integers(0, 256, (99, 50)), counts(0) - 1
    assert not any(has_raw_counts(dcc.open(values)) for values in (*others, np.log1p(counts(0))))
    assert has_raw_counts(dcc.open(scipy.sparse.csr_array(counts(0).to_numpy())))


def test_scaling_the_genes_to_a_total_is_refused_and_scaling_the_samples_is_not():
    with pytest.raises(dcc.InputError, match="axis='columns'"):
        dcc.PONEOCC().fit(dcc.open(counts(0)).normalize_total().log1p())
    by_sample = dcc.open(counts(0).T).normalize_total().log1p().T
    assert recovery(dcc.PONEOCC(measure="level").fit(by_sample).coclusters_, [SUBTYPE]) >= 0.95


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("total", [None, 1e6])
def test_columns_are_scaled_to_a_total(layout, total):
    values = counts(0).to_numpy() * (np.arange(60) > 0)
    sums = values.sum(axis=0)
    scaled = dcc.open(layout(values), block_rows=70).normalize_total(total, axis="columns")
    expected = values / np.maximum(sums, 1) * (total or np.median(sums[1:]))
    np.testing.assert_allclose(scaled.to_numpy(), expected, rtol=1e-5)
    np.testing.assert_allclose(scaled[5:9, 3:20].T.to_numpy(), expected[5:9, 3:20].T, rtol=1e-5)

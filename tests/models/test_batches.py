"""Fits that are told which donor, plate or month each item is from."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import xarray as xr
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import homogeneity_score

import dcc
from dcc.matrix.batches import Batches
from dcc.matrix.blocks import DenseBlock
from dcc.models.base import Where
from dcc.models.batches.links import link_weights
from dcc.models.bayes.data.entries import Encoding, prepare_entries
from dcc.models.bayes.likelihoods.gaussian import Gaussian, HeavyTailed
from dcc.models.bayes.likelihoods.poisson import Poisson
from dcc.results.batch_effects import BatchEffects
from tests.batches import COUNTS, MODELS, UNEVEN, by_name, in_batches
from tests.comparing import assert_identical
from tests.samples import shrink_samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("family", [Poisson(1, 1), Gaussian(0.5, 2), HeavyTailed(0.5, 0.3)], ids=repr)
@pytest.mark.parametrize("axis", ["rows", "columns"])
@pytest.mark.parametrize("form", ["dense", "zero", "missing"])
def test_statistics_are_the_sums_over_each_cell(family, axis, form):
    rng, shape = np.random.default_rng(0), (14, 9)
    values = np.where(rng.random(shape) < 0.15, np.nan, rng.poisson(1.0, shape))
    cells = values if form == "dense" else scipy.sparse.csr_array(values)
    block = dcc.open(cells, **{} if form == "dense" else {"absent": form}).source.read(4, 14)
    n_batched, n_across = shape if axis == "rows" else shape[::-1]
    batches = Batches(axis, np.array(list("abc")), rng.integers(3, size=n_batched, dtype=np.int32))
    effects = BatchEffects(batches, rng.uniform(0.2, 2, (3, n_across)), np.ones(n_across), family.has_size_factors, 5)
    row_factors, column_factors = (rng.uniform(1, 1 + family.has_size_factors, n).astype(np.float32) for n in (10, 9))
    entries = prepare_entries(block, Encoding(family, column_factors, True, False, effects=effects))

    own, dense = effects.at(np.arange(4, 14)[:, None], np.arange(9)), block.dense_rows(slice(None))
    exposures = np.outer(row_factors, column_factors) * (own if effects.are_factors else 1)
    encoded = family.encode(dense if effects.are_factors else dense - own)
    each = family.observed_statistics(encoded.ravel(), exposures.ravel()).reshape(10, 9, -1)
    rows, columns, some = np.arange(10) % 3, np.arange(9) % 2, np.array([7, 2, 3])
    by_row = np.einsum("ijs,jl->ils", each, np.eye(2)[columns])[some]
    np.testing.assert_allclose(entries.row_statistics(some, row_factors, columns, 2), by_row, rtol=1e-4, atol=1e-4)
    by_column = np.einsum("ijs,ik->kjs", each, np.eye(3)[rows])
    np.testing.assert_allclose(entries.column_statistics(row_factors, rows, 3), by_column, rtol=1e-4, atol=1e-4)
    assert isinstance(block, DenseBlock) == (form == "dense")


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, **by_name)
@pytest.mark.parametrize("kind", ["counts", "gaussian", "binary"])
def test_batches_do_not_decide_the_clusters(model, kind):
    data = in_batches(kind, shape=(450, 240), effect=0.7 if kind == "binary" else 1.2)
    assert ari(clone(model).fit(data.values, row_batches=data.batches).row_labels_, data.types) >= 0.95
    if not (isinstance(model, dcc.LDCC) and kind == "binary"):
        assert ari(clone(model).fit(data.values).row_labels_, data.types) < 0.6


@pytest.mark.parametrize("model", MODELS[:3], **by_name)
@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_nor_do_batches_of_columns(model, kind):
    data = in_batches(kind, shape=(300, 120))
    model = clone(model).set_params(
        **{"n_row_clusters": 4, "n_column_clusters": 3} if isinstance(model, dcc.LDCC) else {}
    )
    matrix = dcc.open(data.values.T, block_rows=50)
    assert ari(model.fit(matrix, column_batches=data.batches).column_labels_, data.types) >= 0.95


def test_groups_that_differ_only_in_their_share_of_ones():
    rng, is_high, batches = np.random.default_rng(0), np.arange(600) < 300, np.arange(600) % 2
    chances = 1 / (1 + np.exp(1 - 1.5 * is_high[:, None] + rng.normal(0, 0.7, (2, 240))[batches]))
    ones = rng.random(chances.shape) < chances
    assert ari(dcc.NBCC(max_iter=40).fit(ones, row_batches=batches).row_labels_, is_high) >= 0.95


def test_sparse_ones_in_batches():
    data = in_batches("sparse binary", shape=(600, 480))
    model = dcc.NBCC(max_iter=40).fit(scipy.sparse.csr_array(data.values), row_batches=data.batches)
    assert model.likelihood_ == "bernoulli"
    assert ari(model.row_labels_, data.types) >= 0.95


def test_sparse_gaussian_values_give_the_fit_of_dense_ones():
    values = np.log1p(COUNTS.values)
    model = dcc.NBCC(likelihood="gaussian", max_iter=30)
    fits = [clone(model).fit(own, row_batches=COUNTS.batches) for own in (values, scipy.sparse.csr_array(values))]
    assert min(ari(fit.row_labels_, COUNTS.types) for fit in fits) >= 0.95
    pd.testing.assert_frame_equal(fits[0].batch_effects_, fits[1].batch_effects_)


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
@pytest.mark.parametrize("make_up", [UNEVEN, [[1, 1, 1, 0], [1, 1, 0, 1]], [[9, 9, 1, 1], [1, 1, 9, 9]]], ids=str)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_batch_s_make_up_is_not_its_effect(kind, make_up, seed):
    data = in_batches(kind, make_up, (1000, 120), seed)
    assert ari(dcc.NBCC(max_iter=40).fit(data.values, row_batches=data.batches).row_labels_, data.types) >= 0.95


def test_links_count_less_between_a_batch_s_own_cluster_and_one_that_it_shares():
    members = {"shared": [50, 50], "first": [40, 0], "second": [0, 40], "too few to tell": [4, 0], "mixed": [30, 10]}
    labels, codes = (np.repeat(own.ravel(), np.ravel(list(members.values()))) for own in np.indices((5, 2)))
    weights = link_weights(labels, 5, Batches("rows", np.array(["a", "b"]), codes))
    assert np.argwhere(np.triu(weights < 1)).tolist() == [[0, 1], [0, 2], [1, 4], [2, 4]]


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_the_table_of_effects_has_the_planted_ones_largest_first(kind):
    data = in_batches(kind, UNEVEN)
    table = dcc.NBCC(max_iter=4).fit(data.values, row_batches=data.batches).batch_effects_
    found = (table["1"] - table["0"]) * (np.log(2) if kind == "counts" else 1)
    errors = found - np.diff(data.effects, axis=0)[0][table.index]
    assert errors.std() < 0.2
    assert found.abs().iloc[:10].min() > found.abs().iloc[10:].max() - 1e-6


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_batches_that_mean_nothing_change_nothing(kind):
    data, meaningless = in_batches(kind, effect=0), np.random.default_rng(1).integers(5, size=600)
    with pytest.warns(UserWarning, match="no more than by chance"):
        model = dcc.NBCC(max_iter=20).fit(data.values, row_batches=meaningless)
    np.testing.assert_array_equal(model.row_probabilities_, dcc.NBCC(max_iter=20).fit(data.values).row_probabilities_)


@pytest.mark.parametrize("effect", [7, 20])
@pytest.mark.parametrize("seed", range(3))
def test_effects_may_dwarf_the_types(effect, seed):
    data = in_batches("gaussian", seed=seed, effect=effect)
    assert ari(dcc.NBCC(max_iter=30).fit(data.values, row_batches=data.batches).row_labels_, data.types) >= 0.95


@pytest.mark.parametrize("n_rows", [6, 8, 16])
@pytest.mark.slow
def test_large_effects_are_seen_in_few_items(n_rows):
    for seed in range(10):
        data = in_batches("gaussian", [[1]] * 2, (n_rows, 60), seed, effect=5)
        assert dcc.NBCC(max_iter=1).fit(data.values, row_batches=data.batches).batch_effects_.to_numpy().any()


@pytest.mark.parametrize("cells", [np.s_[:2], np.s_[:, :2]], ids=["batched", "across"])
@pytest.mark.parametrize("axis", ["row", "column"])
def test_items_on_another_scale_do_not_decide_the_effects(cells, axis):
    data = in_batches("gaussian", shape=(300, 120))
    data.values[cells] *= 1000
    model = dcc.NBCC(max_iter=30).fit(
        data.values if axis == "row" else data.values.T, **{f"{axis}_batches": data.batches}
    )
    # Two rows of loud noise may split the columns' types, with batches or without, but must not mix them.
    score = homogeneity_score if axis == "column" and cells != np.s_[:2] else ari
    assert score(data.types, getattr(model, f"{axis}_labels_")) >= 0.9


def test_two_years_give_their_anomalies():
    cube = monthly_cube("standard")[0].isel(time=slice(26), variable=0)
    model = dcc.NBCC(max_iter=1).fit(dcc.open(cube, column_dims="time"), column_batches="month")
    expected = cube.groupby("time.month").mean() - cube.mean("time")
    np.testing.assert_allclose(model.batch_effects_.sort_index(), expected.transpose("x", "month"), atol=1e-3)


def test_columns_in_different_units_with_gaps():
    data, units = in_batches("gaussian"), np.geomspace(1e-3, 1e3, 120)
    values = np.where(np.random.default_rng(0).random((600, 120)) < 0.2, np.nan, data.values * units)
    model = dcc.NBCC(max_iter=30).fit(values, row_batches=data.batches)
    assert ari(model.row_labels_, data.types) >= 0.95
    rows, columns = np.nonzero(np.isnan(values))
    assert np.std(model.predict(rows, columns) / units[columns] - data.means[rows, columns]) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("transposes", [False, True])
def test_a_sampled_fit_has_the_same_bits_on_a_cluster(transposes, cluster, monkeypatch, tmp_path):
    shrink_samples(monkeypatch.setattr)
    data = in_batches(make_up=[[1, 1, 1]] * 20, shape=(3000, 60))
    counts, option = (data.values.T, "column_batches") if transposes else (data.values, "row_batches")
    matrix = dcc.convert(scipy.sparse.csr_array(counts), tmp_path / "m", block_rows=len(counts) // 3)
    here, there = (dcc.NBCC(max_iter=30).fit(matrix, **{option: data.batches}, client=own) for own in (None, cluster))
    assert_identical(here, there)
    assert ari(here.column_labels_ if transposes else here.row_labels_, data.types) >= 0.9


@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_clusters_are_searched_again_with_their_batches(kind, monkeypatch):
    shrink_samples(monkeypatch.setattr)
    data, stages = in_batches(kind, [[1] * 2] * 4, (3000, 60)), set()
    model, inputs = dcc.NBCC(max_clusters=4, max_iter=20), {"row_batches": data.batches}
    # The columns need all their room, which is what starts that search.
    values = (
        data.values + 3 * np.outer(data.types, np.arange(60) % 6 == 2) + np.outer(data.types, np.arange(60) % 6 == 3)
    )
    model._fit_matrix(dcc.open(values), Where(), lambda report: stages.add(report.stage), inputs)
    assert "search the subclusters" in stages
    assert ari(model.row_labels_, data.types) >= 0.95


@pytest.mark.slow
def test_a_job_and_a_saved_fit_keep_the_batches(cluster, tmp_path):
    cells, model = COUNTS.to_anndata(), dcc.NBCC(max_iter=6)
    with pytest.raises(dcc.InputError, match="no annotation"):
        dcc.submit(model, cells, output=tmp_path / "fit", client=cluster, row_batches="plate")
    loaded = dcc.submit(model, cells, output=tmp_path / "fit", client=cluster, row_batches="donor").result()
    pd.testing.assert_frame_equal(loaded.batch_effects_, model.fit(cells, row_batches="donor").batch_effects_)
    pd.testing.assert_frame_equal(loaded.place_rows(cells), model.place_rows(cells))


def test_a_checkpoint_is_of_one_set_of_batches(tmp_path):
    dcc.NBCC(max_iter=4).fit(COUNTS.values, row_batches=COUNTS.batches, checkpoint=tmp_path / "c")
    with pytest.raises(dcc.InputError, match="batches"):
        dcc.NBCC(max_iter=4).fit(COUNTS.values, row_batches=COUNTS.batches[::-1], checkpoint=tmp_path / "c")


def monthly_cube(calendar):
    """Three regions have anomalies of their own, under a seasonal cycle and a mean that vary across all of them."""
    rng, regions = np.random.default_rng(0), np.arange(150) % 3
    anomalies = rng.normal(size=(3, 6, 2))[regions][:, np.arange(72) // 12] + rng.normal(0, 0.5, (150, 72, 2))
    values = anomalies + rng.normal(280, 5, (150, 4, 2))[:, (np.arange(72) + 1) % 12 // 3]
    time = xr.date_range("2001", periods=72, freq="MS", calendar=calendar)
    return xr.DataArray(values, {"time": time, "variable": ["a", "b"]}, ("x", "time", "variable")), regions


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@pytest.mark.parametrize("part", ["month", "season"])
@pytest.mark.slow
def test_a_cube_is_clustered_on_its_anomalies(calendar, part):
    cube, regions = monthly_cube(calendar)
    anomalies = cube.groupby(f"time.{part}") - cube.groupby(f"time.{part}").mean()
    for model, pick, dims in (
        (dcc.NBCC(max_iter=20), {"variable": 0}, {"column_dims": "time"}),
        (dcc.Triclustering(scale_layers=True), {}, {"column_dims": "time", "layer_dims": "variable"}),
    ):
        expected = clone(model).fit(dcc.open(anomalies.isel(pick), **dims))
        model.fit(dcc.open(cube.isel(pick), **dims, block_rows=40), column_batches=part)
        assert ari(model.row_labels_, expected.row_labels_) == ari(model.row_labels_, regions) == 1
        np.testing.assert_allclose(np.sort(model.summary()["mean"]), np.sort(expected.summary()["mean"]), atol=0.02)


def test_three_way_data_in_batches_of_rows():
    data = in_batches("gaussian")
    model = dcc.Triclustering().fit(data.values.reshape(600, 60, 2), row_batches=data.batches)
    assert ari(model.row_labels_, data.types) >= 0.95
    assert model.squared_error_ < 1.5 * data.values.size


def test_estimated_counts_are_counts_though_they_are_fractional_and_dense():
    rng = np.random.default_rng(0)
    values = rng.poisson(COUNTS.means * rng.lognormal(0, 2.5, 120)) * rng.uniform(0.9, 1.1, (600, 120))
    assert 0.1 < np.mean(values == 0) < 0.5
    assert dcc.NBCC(max_iter=2).fit(values).likelihood_ == "poisson"


def test_categories_are_taken_for_numbers_unless_they_were_asked_for():
    ratings = np.clip(np.round(in_batches("gaussian").values - 8), 1, 5)
    model = dcc.NBCC(max_iter=10).fit(ratings, row_batches=COUNTS.batches)
    predicted = model.predict(*np.indices(ratings.shape).reshape(2, -1))
    assert (model.likelihood_, predicted.min() >= 1, predicted.max()) == ("gaussian", True, 5)
    with pytest.raises(dcc.InputError, match="do not apply to likelihood='categorical'"):
        dcc.NBCC(likelihood="categorical").fit(ratings, row_batches=COUNTS.batches)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["counts", "gaussian"])
def test_batches_that_are_the_clusters_are_pointed_out(kind):
    data = in_batches(kind, effect=0)
    with pytest.warns(UserWarning, match="no clear clusters that the batches share"):
        dcc.NBCC().fit(data.values, row_batches=data.types)


def test_a_fit_that_follows_an_unnamed_batch_names_the_option():
    with pytest.warns(UserWarning, match="row_batches='donor'"):
        dcc.NBCC(max_iter=20).fit(COUNTS.to_anndata())
    assert not [
        note for note in dcc.NBCC(max_iter=20).fit(in_batches(effect=0).to_anndata()).result_.notes if "batch" in note
    ]

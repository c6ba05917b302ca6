"""Three-way fits, against planted blocks and against squared errors that are computed cell by cell."""

import itertools
from concurrent.futures import CancelledError
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari

import dcc
from dcc.models.base import Where
from dcc.storage.location import Location
from tests.comparing import assert_identical
from tests.stopping import stop

BLOCKS = 4, 3, 2


def planted(shape=(120, 30, 6), blocks=BLOCKS, noise=1, missing=0.2, seed=0):
    rng = np.random.default_rng(seed)
    labels = [rng.permutation(size) % count for size, count in zip(shape, blocks, strict=True)]
    values = rng.normal(0, 2, blocks)[np.ix_(*labels)] + rng.normal(0, noise, shape)
    return np.where(rng.random(shape) < missing, np.nan, values), labels


def labels_of(model):
    return [model.row_labels_, model.column_labels_, model.layer_labels_]


def squared_error(values, labels):
    blocks = (values[np.ix_(*map(np.equal, labels, block))] for block in itertools.product(*map(set, labels)))
    observed = (cells[~np.isnan(cells)] for cells in blocks)
    return sum(cells.var() * cells.size for cells in observed if cells.size)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("numbers", [BLOCKS, (None, None, None), (None, 3, None)])
def test_planted_blocks_are_recovered(numbers, seed):
    values, labels = planted(seed=seed)
    model = dcc.Triclustering(*numbers).fit(values)
    assert min(map(ari, labels, labels_of(model))) >= 0.99
    assert model.result_.notes == []


def test_means_and_error_are_those_of_the_cells_even_far_from_zero():
    values = planted()[0] + 1e8
    model = dcc.Triclustering(5, 4, 3).fit(values)
    assert model.squared_error_ == pytest.approx(squared_error(values, labels_of(model)))
    for number, line in model.summary()[::7].iterrows():
        cells = values[np.ix_(*model.get_indices(number))]
        np.testing.assert_array_equal(model.get_submatrix(number, values), cells)
        assert (line["mean"], line.n_observed) == pytest.approx((np.nanmean(cells), np.isfinite(cells).sum()), abs=1e-5)
    assert np.all(np.diff(model.history_.objective) <= 1e-6)


def test_a_tiny_fit_is_the_best_of_all_labellings():
    values = np.random.default_rng(0).normal(size=(5, 4, 3))
    every = itertools.product(*([(0, *rest) for rest in itertools.product((0, 1), repeat=n - 1)] for n in values.shape))
    least = min(squared_error(values, labels) for labels in every)
    assert dcc.Triclustering(2, 2, 2, n_init=30).fit(values).squared_error_ == pytest.approx(least)


def test_one_layer_gives_the_two_way_answer():
    values = planted((120, 60, 1), (4, 3, 1), noise=0.5)[0]
    three_way, two_way = dcc.Triclustering().fit(values), dcc.NBCC().fit(values[:, :, 0])
    assert ari(three_way.row_labels_, two_way.row_labels_) == ari(three_way.column_labels_, two_way.column_labels_) == 1
    assert np.sort(three_way.summary()["mean"]) == pytest.approx(np.sort(two_way.summary()["mean"]), abs=0.02)
    with pytest.warns(UserWarning, match="single layer"):
        assert dcc.Triclustering().fit(values[:, :, 0]).summary().equals(three_way.summary())


@pytest.mark.slow
def test_the_same_bits_on_a_cluster_in_a_job_and_after_a_stop(cluster, tmp_path):
    matrix, model = dcc.open(planted(noise=4)[0], layer_dims=2, block_rows=25), dcc.Triclustering()
    expected = clone(model).fit(matrix, n_threads=1)
    assert_identical(clone(model).fit(matrix, client=cluster), expected)
    assert_identical(dcc.submit(model, matrix, output=tmp_path / "fit", client=cluster).result(), expected)
    with suppress(CancelledError):
        clone(model)._fit_matrix(matrix, Where(checkpoint=Location.of(tmp_path / "checkpoint")), stop, {})
    assert_identical(clone(model).fit(matrix, checkpoint=tmp_path / "checkpoint"), expected)


def test_rows_outside_the_sample_are_labelled_and_empty_items_are_not(monkeypatch):
    monkeypatch.setattr("dcc.models.triclustering.passes.sample_size", lambda *_: 100)
    values, labels = planted((5000, 20, 5))
    values[300:] = values[:, 3] = values[:, :, 1] = np.nan
    labels[0][300:] = labels[1][3] = labels[2][1] = -1
    for ours, theirs in zip(labels_of(dcc.Triclustering().fit(values)), labels, strict=True):
        assert ari(ours, theirs) == 1
        assert np.array_equal(ours < 0, theirs < 0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.random.default_rng(0).normal(size=(300, 40, 5)), (1, 1, 1)),
        (np.full((10, 5, 3), 0.1), (1, 1, 1)),
        (planted(noise=0, missing=0)[0], BLOCKS),
        (planted((400, 48, 8), (20, 12, 4), noise=0.5)[0], (20, 12, 4)),
    ],
    ids=["noise", "constant", "exact", "many"],
)
def test_inferred_numbers(values, expected):
    assert dcc.Triclustering().fit(values).block_means_.shape == expected


def test_a_wild_cell_splits_no_columns_or_layers():
    values, labels = planted()
    values[0, 0, 0] = 50
    assert min(map(ari, labels[1:], labels_of(dcc.Triclustering().fit(values))[1:])) == 1


def test_a_smooth_field_gets_a_few_clusters_and_a_note():
    values = np.linspace(0, 100, 2000)[:, None, None] + np.random.default_rng(0).normal(size=(2000, 10, 3))
    with pytest.warns(UserWarning, match="The rows differ by degrees"):
        assert 3 <= len(dcc.Triclustering().fit(values).block_means_) <= 8


@pytest.mark.parametrize(("factor", "shift", "message"), [(100, 0, "0 varies"), (1, 1000, "0 lies about")])
def test_layers_in_other_units_are_pointed_out_and_can_be_scaled(factor, shift, message):
    values, labels = planted()
    values[:, :, 0] = values[:, :, 0] * factor + shift
    with pytest.warns(UserWarning, match=f"different scales: {message}"):
        dcc.Triclustering(*BLOCKS).fit(values)
    assert min(map(ari, labels, labels_of(dcc.Triclustering(scale_layers=True).fit(values)))) == 1


def test_limits_that_bind_are_pointed_out():
    with pytest.warns(UserWarning, match="rows fill only 4 of the 6"):
        dcc.Triclustering(6, 3, 2).fit(planted(noise=0, missing=0)[0])
    with pytest.warns(UserWarning, match="Raise max_iter"):
        dcc.Triclustering(*BLOCKS, max_iter=1).fit(planted()[0])


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (dcc.Triclustering(n_layer_clusters=7), planted()[0], "too many for 6 layers"),
        (dcc.Triclustering(0), planted()[0], "n_row_clusters"),
        (dcc.Triclustering(), np.full((3, 3, 3), np.nan), "Every cell is missing"),
        (dcc.Triclustering(), np.zeros((3, 3, 3, 3)), "4-dimensional"),
        (dcc.Triclustering(), scipy.sparse.eye_array(3), "dense data"),
        (dcc.NBCC(), planted()[0], "fit it with Triclustering"),
        (dcc.NBCC(), dcc.open(planted()[0], layer_dims=2), "has layers too"),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, data, message):
    with pytest.raises(dcc.InputError, match=f"(?i){message}"):
        model.fit(data)


@pytest.mark.parametrize("n_rows", [400, pytest.param(60_000, marks=pytest.mark.slow)], ids=["short", "sampled"])
def test_a_few_far_rows_get_a_cluster(n_rows):
    rng, far = np.random.default_rng(0), [4, 100, 208]
    array = np.tile(rng.normal(0, 3, (4, 3, 2)), (n_rows // 4, 10, 3)) + rng.normal(size=(n_rows, 30, 6))
    array[far, ::3, ::2] += 30
    labels = dcc.Triclustering().fit(array).row_labels_
    assert (labels.max(), np.flatnonzero(labels == 4).tolist()) == (4, far)


def test_outliers_in_the_noise_do_not_split_the_clusters_of_a_tall_array():
    rng, rows = np.random.default_rng(0), np.arange(40_000) % 3
    means = rng.normal(0, 3, (3, 2, 2))[rows][:, np.arange(6) % 2]
    assert ari(dcc.Triclustering().fit(means + rng.standard_t(4, means.shape)).row_labels_, rows) >= 0.95

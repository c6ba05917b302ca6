"""Columns in different units."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import adjusted_rand_score as ari

import dcc

pytestmark = pytest.mark.filterwarnings("ignore:The columns seem to be in different units")
MEANS = 2 * np.array([[0, 1, 2], [1, 0, 2], [2, 1, 0], [0, 2.5, 0.5]])


def in_units(shape, seed=0):
    """A checkerboard, its values in other units, and each column's origin and unit."""
    board, rng = dcc.datasets.make_checkerboard(shape, means=MEANS, noise=1), np.random.default_rng(seed)
    units = 10 ** rng.uniform(-2, 3, shape[1])
    origins = units * rng.normal(0, 20, shape[1])
    return board, origins + units * board.matrix.to_numpy(), origins, units


@pytest.mark.parametrize(
    "model",
    [dcc.NBCC(), dcc.Mondrian(max_iter=40), dcc.LDCC(n_row_clusters=4, n_column_clusters=3, max_iter=60)],
    ids=repr,
)
def test_the_groups_are_found_and_the_user_is_told(model):
    board, values, _, _ = in_units((400, 30))
    with pytest.warns(UserWarning, match="each is standardised"):
        model.fit(dcc.open(values, block_rows=150))
    assert ari(model.row_labels_, board.row_labels) >= 0.9
    assert ari(model.column_labels_, board.column_labels) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(150_000, 30), (60, 90_000)], ids=["tall", "wide"])
def test_a_sample_is_standardised_like_the_whole(shape):
    board, values, _, _ = in_units(shape)
    model = dcc.NBCC().fit(values)
    assert ari(model.row_labels_, board.row_labels) >= 0.9
    assert ari(model.column_labels_, board.column_labels) >= 0.9


def test_predictions_are_in_each_columns_own_unit(tmp_path):
    board, values, origins, units = in_units((400, 30))
    is_held = np.random.default_rng(1).random(values.shape) < 0.1
    given, held = np.where(is_held, np.nan, values), np.where(is_held, values, np.nan)
    dcc.NBCC().fit(given).save(tmp_path / "fit")
    model, (rows, columns) = dcc.load(tmp_path / "fit"), np.nonzero(is_held)
    predicted = model.predict(rows, columns)
    errors = (predicted - origins[columns]) / units[columns] - MEANS[
        board.row_labels[rows], board.column_labels[columns]
    ]
    assert np.abs(errors).mean() < 0.2
    np.testing.assert_allclose(model.impute(given, tmp_path / "filled").to_numpy()[is_held], predicted, rtol=1e-4)
    # That of a normal distribution with each cell's true mean and spread.
    assert model.perplexity(held) == pytest.approx(
        np.sqrt(2 * np.pi * np.e) * np.exp(np.log(units[columns]).mean()), 0.05
    )


def test_new_rows_and_columns_are_placed():
    _, values, _, _ = in_units((400, 30))
    model = dcc.NBCC().fit(values)
    np.testing.assert_array_equal(model.predict(values[:50]), model.row_labels_[:50])
    placed = model.place_columns(2 * values + 7)
    np.testing.assert_array_equal(placed.to_numpy().argmax(axis=1), model.column_labels_)
    with pytest.raises(dcc.InputError, match="Fit again with them"):
        model.with_columns(values)


def test_a_sparse_matrix_keeps_its_zeros():
    board, _, _, units = in_units((400, 30))
    values = units * board.matrix.to_numpy() * (np.random.default_rng(1).random((400, 30)) < 0.9)
    model = dcc.NBCC().fit(scipy.sparse.csr_array(values))
    assert ari(model.row_labels_, board.row_labels) >= 0.8


@pytest.mark.parametrize(
    ("means", "noise"),
    [([[0, 15, 30]], 1), ([[5, 0, 30], [0, 0, 30], [-5, 0, 30]], 1), ([[4, 4, 8, 12], [6.8, 4, 8, 12]], 0.1)],
)
def test_columns_on_one_scale_keep_their_levels(means, noise):
    board = dcc.datasets.make_checkerboard((300, 36), means=means, noise=noise)
    assert ari(dcc.NBCC().fit(board.matrix).column_labels_, board.column_labels) == 1


def test_wide_columns_of_noise_do_not_hide_the_others():
    board = dcc.datasets.make_checkerboard((300, 30), means=MEANS, noise=1)
    values = np.hstack([board.matrix.to_numpy(), np.random.default_rng(0).normal(0, 1000, (300, 10))])
    assert ari(dcc.NBCC().fit(values).row_labels_, board.row_labels) >= 0.9


def test_a_fit_in_raw_units_is_not_pooled_with_a_standardised_one(monkeypatch):
    values = in_units((100, 12))[1]
    fits = [dcc.NBCC(max_iter=10).fit(values)]
    monkeypatch.setattr("dcc.models.bayes.data.summary.are_in_different_units", lambda *given: False)
    fits.append(dcc.NBCC(max_iter=10).fit(values))
    with pytest.raises(dcc.InputError, match="cannot predict"):
        dcc.Ensemble.from_results(fits).predict([0], [0])


def test_the_heatmap_shows_every_column():
    values = in_units((100, 12))[1]
    picture = dcc.plots.heatmap(dcc.NBCC(max_iter=10).fit(values), values).images[0].get_array()
    np.testing.assert_allclose(picture.std(axis=0), 1, atol=0.01)
